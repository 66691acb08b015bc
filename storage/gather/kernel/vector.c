/* AVX2 kernels, for a packed destination. None reads past the last byte of the last item. */
#include "storage/gather/kernel/kernel.h"

#include <string.h>

#if defined(__x86_64__)

#include <float.h>
#include <immintrin.h>
#include <math.h>

#define AVX2 __attribute__((target("avx2")))

enum {
    VECTOR = 32,
    LANE = 16,
    LINE = 64
};

AVX2 static __m256i load(const uint8_t *from)
{
    return _mm256_loadu_si256((const __m256i *)from);
}

AVX2 static void store(uint8_t *to, __m256i value)
{
    _mm256_storeu_si256((__m256i *)to, value);
}

AVX2 static size_t swap_packed(const kernel_work *work)
{
    const uint8_t *from = work->from.data;
    uint8_t *to = work->to.data;
    uint8_t order[VECTOR];
    for (size_t i = 0; i < VECTOR; i++)
        order[i] = (uint8_t)((i % LANE) ^ (work->size - 1));
    __m256i shuffle = load(order);
    size_t bytes = work->count * work->size / VECTOR * VECTOR;
    for (size_t at = 0; at < bytes; at += VECTOR)
        store(to + at, _mm256_shuffle_epi8(load(from + at), shuffle));
    return bytes / work->size;
}

AVX2 static size_t copy_alternate(const kernel_work *work)
{
    const uint8_t *from = work->from.data;
    uint8_t *to = work->to.data;
    size_t size = work->size;
    uint8_t order[VECTOR];
    for (size_t i = 0; i < VECTOR; i++)
        order[i] = (uint8_t)(i % 8 + (i % 8 & ~(size - 1)));
    __m256i shuffle = load(order);
    size_t bytes = (work->count - 1) * size / VECTOR * VECTOR;
    for (size_t at = 0; at < bytes; at += VECTOR) {
        __m256i low = _mm256_shuffle_epi8(load(from + 2 * at), shuffle);
        __m256i high = _mm256_shuffle_epi8(load(from + 2 * at + VECTOR), shuffle);
        store(to + at, _mm256_permute4x64_epi64(_mm256_unpacklo_epi64(low, high), 0xD8));
    }
    return bytes / size;
}

AVX2 static size_t copy_repeated(const kernel_work *work)
{
    uint8_t *to = work->to.data;
    uint8_t pattern[VECTOR];
    for (size_t i = 0; i < VECTOR; i++)
        pattern[i] = work->from.data[i & (work->size - 1)];
    __m256i value = load(pattern);
    size_t bytes = work->count * work->size / VECTOR * VECTOR;
    for (size_t at = 0; at < bytes; at += VECTOR)
        store(to + at, value);
    return bytes / work->size;
}

AVX2 static size_t widen_packed(const kernel_work *work)
{
    const uint8_t *from = work->from.data;
    uint8_t *to = work->to.data;
    size_t count = work->count / 4 * 4;
    for (size_t i = 0; i < count; i += 4) {
        __m128 narrow = _mm_castsi128_ps(_mm_loadu_si128((const __m128i *)(from + 4 * i)));
        store(to + 8 * i, _mm256_castpd_si256(_mm256_cvtps_pd(narrow)));
    }
    return count;
}

AVX2 static size_t narrow_packed(const kernel_work *work)
{
    const uint8_t *from = work->from.data;
    uint8_t *to = work->to.data;
    size_t count = work->count / 4 * 4;
    const __m256d sign = _mm256_set1_pd(-0.0);
    for (size_t i = 0; i < count; i += 4) {
        __m256d wide = _mm256_castsi256_pd(load(from + 8 * i));
        __m256d beyond =
            _mm256_cmp_pd(_mm256_andnot_pd(sign, wide), _mm256_set1_pd(FLT_MAX), _CMP_GT_OQ);
        __m256d infinity = _mm256_or_pd(_mm256_and_pd(sign, wide), _mm256_set1_pd(INFINITY));
        __m128 narrow = _mm256_cvtpd_ps(_mm256_blendv_pd(wide, infinity, beyond));
        _mm_storeu_si128((__m128i *)(to + 4 * i), _mm_castps_si128(narrow));
    }
    return count;
}

size_t kernel_run_vector(const kernel_work *work)
{
    if (work->from.index || work->to.index || work->count == 0 || !__builtin_cpu_supports("avx2"))
        return 0;
    size_t from = work->from.step;
    size_t to = work->to.step;
    if (work->action == KERNEL_WIDEN)
        return from == sizeof(float) && to == sizeof(double) ? widen_packed(work) : 0;
    if (work->action == KERNEL_NARROW)
        return from == sizeof(double) && to == sizeof(float) ? narrow_packed(work) : 0;
    if (to != work->size || (to != 1 && to != 2 && to != 4 && to != 8))
        return 0;
    if (work->action == KERNEL_SWAP)
        return from == to ? swap_packed(work) : 0;
    if (from == 0)
        return copy_repeated(work);
    return from == 2 * to ? copy_alternate(work) : 0;
}

void kernel_copy_non_temporal(uint8_t *to, const uint8_t *from, size_t size)
{
    size_t at = -(uintptr_t)to % LINE;
    at = at < size ? at : size;
    memcpy(to, from, at);
    for (; at + LINE <= size; at += LINE) {
#pragma GCC unroll 4
        for (size_t part = 0; part < LINE; part += LANE)
            _mm_stream_si128((__m128i *)(to + at + part),
                             _mm_loadu_si128((const __m128i *)(from + at + part)));
    }
    memcpy(to + at, from + at, size - at);
}

void kernel_end_streaming(void)
{
    _mm_sfence();
}

#else

void kernel_copy_non_temporal(uint8_t *to, const uint8_t *from, size_t size)
{
    memcpy(to, from, size);
}

void kernel_end_streaming(void)
{
}

size_t kernel_run_vector(const kernel_work *work)
{
    (void)work;
    return 0;
}

#endif
