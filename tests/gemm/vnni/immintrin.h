/* Stands in for AVX-VNNI, which few test machines have: unsigned bytes times signed ones, summed in fours. */
typedef unsigned __m256i __attribute__((vector_size(32)));

static inline __m256i _mm256_dpbusd_avx_epi32(__m256i sums, __m256i a, __m256i b)
{
    for (int lane = 0; lane < 8; lane++)
        for (int shift = 0; shift < 32; shift += 8)
            sums[lane] += (unsigned)((unsigned char)(a[lane] >> shift) * (signed char)(b[lane] >> shift));
    return sums;
}
