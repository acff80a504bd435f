/* The widest vector of doubles that this build's instruction set has, and its few operations.
 *
 * GCC and Clang get their portable vector extension. MSVC lacks it and gets intrinsics;
 * define TALLYBAYES_INTRINSICS to build that form with any compiler.
 */
#ifndef TALLYBAYES_VECTOR_H
#define TALLYBAYES_VECTOR_H

#include <stdint.h>
#include <string.h>

#if defined(__AVX512F__)
#define LANES 8
#elif defined(__AVX2__)
#define LANES 4
#else
#define LANES 2
#endif

#if defined(_MSC_VER) || defined(TALLYBAYES_INTRINSICS)

#if defined(_M_ARM64) || defined(__aarch64__)
#include <arm_neon.h>
typedef float64x2_t vec;
#define vec_load vld1q_f64
#define vec_load_floats(address) vcvt_f64_f32(vld1_f32(address))
#define vec_store vst1q_f64
#define vec_splat vdupq_n_f64
#define vec_add vaddq_f64
#define vec_sub vsubq_f64
#define vec_mul vmulq_f64
#define vec_or(a, b) vreinterpretq_f64_u64(vorrq_u64(vreinterpretq_u64_f64(a), vreinterpretq_u64_f64(b)))
#define vec_fma(a, b, c) vfmaq_f64(c, a, b)
#define prefetch(address) ((void)(address))
#else
#include <immintrin.h>
#if LANES == 8
typedef __m512d vec;
#define X86(name) _mm512_##name##_pd
#define vec_load_floats(address) _mm512_cvtps_pd(_mm256_loadu_ps(address))
#elif LANES == 4
typedef __m256d vec;
#define X86(name) _mm256_##name##_pd
#define vec_load_floats(address) _mm256_cvtps_pd(_mm_loadu_ps(address))
#else
typedef __m128d vec;
#define X86(name) _mm_##name##_pd
#define vec_load_floats(address) _mm_cvtps_pd(_mm_castsi128_ps(_mm_loadl_epi64((const void *)(address))))
#endif
#define vec_load X86(loadu)
#define vec_store X86(storeu)
#define vec_splat X86(set1)
#define vec_add X86(add)
#define vec_sub X86(sub)
#define vec_mul X86(mul)
#define vec_or X86(or)
#if LANES == 2
#define vec_fma(a, b, c) vec_add(vec_mul(a, b), c)
#else
#define vec_fma X86(fmadd)
#endif
#define prefetch(address) _mm_prefetch((const char *)(address), _MM_HINT_T0)
#endif

#else

typedef double vec __attribute__((vector_size(8 * LANES)));
typedef double unaligned_vec __attribute__((vector_size(8 * LANES), aligned(8), may_alias));
#define vec_load(address) (*(const unaligned_vec *)(address))
typedef float unaligned_floats __attribute__((vector_size(4 * LANES), aligned(4), may_alias));
#define vec_load_floats(address) __builtin_convertvector(*(const unaligned_floats *)(address), vec)
#define vec_store(address, a) (*(unaligned_vec *)(address) = (a))
#define vec_splat(x) ((x) - (vec){0})
#define vec_add(a, b) ((a) + (b))
#define vec_sub(a, b) ((a) - (b))
#define vec_mul(a, b) ((a) * (b))
typedef uint64_t vec_bits __attribute__((vector_size(8 * LANES)));
#define vec_or(a, b) ((vec)((vec_bits)(a) | (vec_bits)(b)))
#define vec_fma(a, b, c) ((a) * (b) + (c))
/* Without the empty asm, GCC deletes a loop that does nothing but prefetch. */
#define prefetch(address) do { __builtin_prefetch(address); __asm__ volatile(""); } while (0)

#endif

/* Pointers that promise to overlap nothing else, which Cython has no way to spell. */
typedef double *__restrict sole_reals;
typedef int32_t *__restrict sole_ints;
typedef uint8_t *__restrict sole_bytes;

static inline uint64_t to_bits(double x) { uint64_t bits; memcpy(&bits, &x, 8); return bits; }
static inline double from_bits(uint64_t bits) { double x; memcpy(&x, &bits, 8); return x; }

#endif
