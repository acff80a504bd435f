"""The processor probe."""

cdef extern from "cpu.h":
    int cpu_level()


def instruction_sets():
    """The kernel builds that this processor can run, slowest first."""
    return ["baseline", "avx2", "avx512"][:cpu_level() + 1]
