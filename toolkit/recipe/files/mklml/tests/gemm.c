/* An unpacked and a packed gemm, compiled against only MKLROOT. */
#include <mkl.h>

int main(void) {
    const float a[] = {1, 2, 3, 4}, b[] = {5, 6, 7, 8}, expected[] = {19, 22, 43, 50};
    float result[4], packed_result[4];
    float *cblas_sgemm_alloc(CBLAS_IDENTIFIER, MKL_INT, MKL_INT, MKL_INT);
    void cblas_sgemm_free(float *);

    cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, 2, 2, 2, 1, a, 2, b, 2, 0, result, 2);
    float *packed = cblas_sgemm_alloc(CblasBMatrix, 2, 2, 2);
    cblas_sgemm_pack(CblasRowMajor, CblasBMatrix, CblasNoTrans, 2, 2, 2, 1, b, 2, packed);
    cblas_sgemm_compute(
            CblasRowMajor, CblasNoTrans, CblasPacked, 2, 2, 2, a, 2, packed, 2, 0, packed_result, 2);
    cblas_sgemm_free(packed);
    for (int i = 0; i < 4; ++i)
        if (result[i] != expected[i] || packed_result[i] != expected[i]) return 1;
    return 0;
}
