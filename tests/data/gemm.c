/* Compare oneDNN's f32 and int8 gemm with naive loops, for each transposition, with and without C.
   Print the instruction set in use. With any argument, add an error to the expected values. */
#include <dnnl.h>
#include <stdio.h>

enum { MAX_ELEMENTS = 450 * 450 };
static float a[MAX_ELEMENTS], b[MAX_ELEMENTS], c[MAX_ELEMENTS];
static uint8_t a8[MAX_ELEMENTS];
static int8_t b8[MAX_ELEMENTS];
static int32_t c32[MAX_ELEMENTS];

static int has_mismatch(int m, int n, int k, int transpose_a, int transpose_b, int beta, int injected_error) {
    int lda = transpose_a ? m : k, ldb = transpose_b ? k : n;
    int32_t offset = 0;
    for (int i = 0; i < MAX_ELEMENTS; ++i) {
        a[i] = a8[i] = i % 7;
        b[i] = b8[i] = i % 11 - 5;
        c[i] = c32[i] = i % 3;
    }
    char ta = "NT"[transpose_a], tb = "NT"[transpose_b];
    if (dnnl_sgemm(ta, tb, m, n, k, 1, a, lda, b, ldb, beta, c, n)) return 1;
    if (dnnl_gemm_u8s8s32(ta, tb, 'F', m, n, k, 1, a8, lda, 0, b8, ldb, 0, beta, c32, n, &offset))
        return 1;
    for (int index = 0; index < m * n; ++index) {
        int row = index / n, column = index % n, sum = beta * (index % 3) + injected_error;
        for (int i = 0; i < k; ++i)
            sum += a8[transpose_a ? i * lda + row : row * lda + i]
                    * b8[transpose_b ? column * ldb + i : i * ldb + column];
        if (c[index] != sum || c32[index] != sum) return 1;
    }
    return 0;
}

int main(int argc, char **argv) {
    /* Vectors, small matrices and large ones each have kernels of their own. */
    static const int sizes[][3] = {{1, 67, 35}, {67, 1, 35}, {3, 45, 70}, {29, 31, 37}, {447, 431, 419}};
    printf("%d\n", (int)dnnl_get_effective_cpu_isa());
    for (int i = 0; i < 5 * 8; ++i) {
        const int *size = sizes[i / 8];
        if (has_mismatch(size[0], size[1], size[2], i & 1, i >> 1 & 1, i >> 2 & 1, argc > 1))
            return fprintf(stderr, "wrong result in case %d\n", i), 1;
    }
    return 0;
}
