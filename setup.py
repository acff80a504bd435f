"""Build the Cython kernels: one C file per module, compiled once per instruction set."""

import os
import re
import shutil
import sysconfig
from pathlib import Path

import numpy
from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

PACKAGE = "tallybayes.kernels"
KERNELS = Path("src/tallybayes/kernels")
GENERATED = Path("build/cython")
# Cython's own run-time support, shared so that it is compiled once instead of into each module.
RUNTIME = "cython_runtime_support"
# These have no loops for vectors to speed up, so one build serves every processor.
BUILT_ONCE = {
    RUNTIME,
    *(pyx.stem for pyx in KERNELS.glob("text/*.pyx")),
    "bin_joining",
    "cell_codes",
    "cpu",
    "distinct",
    "joining",
    "look_alikes",
    "records",
    "resemblance",
    "sketch_counter",
    "workspace",
}

AVX2 = ["-mavx2", "-mfma"]
AVX512 = [*AVX2, "-mavx512f", "-mavx512bw", "-mavx512dq", "-mavx512vl"]
ISA_FLAGS = {
    "unix": {"avx2": AVX2, "avx512": [*AVX512, "-mprefer-vector-width=512"]},
    "msvc": {"avx2": ["/arch:AVX2"], "avx512": ["/arch:AVX512"]},
}
# Without traps, a compiler may turn branches on floats into vector selects. No value changes.
COMMON_FLAGS = {"unix": ["-O3", "-fno-trapping-math", "-fno-math-errno"], "msvc": ["/O2"]}

CHECKED = os.environ.get("TALLYBAYES_CHECKED") == "1"
N_CORES = os.process_cpu_count()


def instruction_sets() -> list[str]:
    """The builds that suit the target, which in a cross build is not this machine."""
    targets = re.findall(r"-arch\s+(\S+)", os.environ.get("ARCHFLAGS", ""))
    targets = targets or [sysconfig.get_platform()]
    on_x86 = all(target.endswith(("x86_64", "amd64")) for target in targets)
    return ["baseline", "avx2", "avx512"] if on_x86 else ["baseline"]


def extension(name: str, source: Path) -> Extension:
    return Extension(
        name,
        [source.as_posix()],
        include_dirs=[KERNELS.as_posix(), (KERNELS / "common").as_posix(), numpy.get_include()],
        define_macros=[("NPY_NO_DEPRECATED_API", "NPY_1_7_API_VERSION")],
        depends=[header.as_posix() for header in KERNELS.rglob("*.h")],
    )


def extensions() -> list[Extension]:
    generated = GENERATED / ("checked" if CHECKED else "fast")
    generated.mkdir(parents=True, exist_ok=True)
    modules = [
        extension(".".join(pyx.with_suffix("").parts[1:]), pyx)
        for pyx in sorted(KERNELS.rglob("*.pyx"))
    ]
    modules.append(Extension(f"{PACKAGE}.{RUNTIME}", [(generated / f"{RUNTIME}.c").as_posix()]))
    built = []
    for module in cythonize(
        modules,
        build_dir=str(generated),
        include_path=["src"],
        nthreads=N_CORES,
        shared_utility_qualified_name=f"{PACKAGE}.{RUNTIME}",
        compiler_directives={
            "language_level": 3,
            "boundscheck": CHECKED,
            "initializedcheck": CHECKED,
            "wraparound": False,
            "cdivision": True,
            "auto_pickle": False,
            "freethreading_compatible": True,
        },
    ):
        package, _, name = module.name.rpartition(".")
        source = Path(module.sources[0])
        if name in BUILT_ONCE:
            built.append(extension(module.name, source))
            continue
        for isa in instruction_sets():
            # Object files are named after their source, so each build needs its own copy.
            (generated / isa).mkdir(exist_ok=True)
            copy = Path(shutil.copy2(source, generated / isa))
            built.append(extension(f"{package}.{isa}.{name}", copy))
    # The largest go first, so that no core is left with a long one at the end.
    return sorted(built, key=lambda module: os.path.getsize(module.sources[0]), reverse=True)


class BuildKernels(build_ext):
    def finalize_options(self) -> None:
        super().finalize_options()
        self.parallel = self.parallel or N_CORES

    def build_extensions(self) -> None:
        style = "msvc" if self.compiler.compiler_type == "msvc" else "unix"
        for module in self.extensions:
            isa = module.name.split(".")[-2]
            module.extra_compile_args = COMMON_FLAGS[style] + ISA_FLAGS[style].get(isa, [])
            if style == "unix" and not CHECKED:
                module.extra_compile_args.append("-g0")
        if style == "msvc":
            self.compiler.initialize()  # its lazy set-up is not safe from parallel builds
        super().build_extensions()

    def copy_extensions_to_source(self) -> None:
        for module in self.extensions:
            Path("src", *module.name.split(".")[:-1]).mkdir(exist_ok=True)
        super().copy_extensions_to_source()


# Cython's worker processes import this file.
if __name__ == "__main__":
    setup(ext_modules=extensions(), cmdclass={"build_ext": BuildKernels})
