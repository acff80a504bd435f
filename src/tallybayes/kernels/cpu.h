/* Which kernel builds the processor and its operating system can run. Built at baseline flags. */
#ifndef TALLYBAYES_CPU_H
#define TALLYBAYES_CPU_H

#if defined(__x86_64__) || (defined(_M_X64) && !defined(_M_ARM64EC))

#ifdef _MSC_VER
#include <immintrin.h>
#include <intrin.h>
#define read_cpuid(leaf, r) __cpuidex((int *)(r), leaf, 0)
static unsigned saved_registers(void) { return (unsigned)_xgetbv(0); }
#else
#include <cpuid.h>
#define read_cpuid(leaf, r) __cpuid_count(leaf, 0, (r)[0], (r)[1], (r)[2], (r)[3])
static unsigned saved_registers(void) {
    unsigned low, high;
    __asm__ volatile("xgetbv" : "=a"(low), "=d"(high) : "c"(0));
    return low;
}
#endif

#define HAS_ALL(bits, wanted) (((bits) & (wanted)) == (wanted))

/* 0 for baseline, 1 for AVX2, 2 for AVX-512. MSVC's /arch also assumes BMI and AVX-512 CD. */
static int cpu_level(void) {
    const unsigned fma_osxsave_avx = 1u << 12 | 1u << 27 | 1u << 28;
    const unsigned bmi_avx2 = 1u << 3 | 1u << 5 | 1u << 8;
    const unsigned avx512_f_dq_cd_bw_vl = 1u << 16 | 1u << 17 | 1u << 28 | 1u << 30 | 1u << 31;
    const unsigned ymm_state = 0x06, zmm_state = 0xe6;
    unsigned r[4];
    read_cpuid(0, r);
    if (r[0] < 7) return 0;
    read_cpuid(1, r);
    if (!HAS_ALL(r[2], fma_osxsave_avx) || !HAS_ALL(saved_registers(), ymm_state)) return 0;
    read_cpuid(7, r);
    if (!HAS_ALL(r[1], bmi_avx2)) return 0;
    return HAS_ALL(r[1], avx512_f_dq_cd_bw_vl) && HAS_ALL(saved_registers(), zmm_state) ? 2 : 1;
}

#else
static int cpu_level(void) { return 0; }
#endif

#endif
