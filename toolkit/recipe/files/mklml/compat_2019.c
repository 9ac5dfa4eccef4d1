/* The functions that the library needs to replace MKLML 2019. */
#include <mkl.h>
#include <omp.h>

/* OpenMP 5.1's `masked`, which MKL uses and the libiomp5.so inside Paddle predates. Not exported. */
int __kmpc_masked(void *location, int thread, int filter) { return omp_get_thread_num() == filter; }

void __kmpc_end_masked(void *location, int thread) {}

/* MKL has removed the four functions below, and Paddle still calls them for packed gemm. */
enum { ALIGNMENT = 64 };

float *cblas_sgemm_alloc(CBLAS_IDENTIFIER identifier, MKL_INT m, MKL_INT n, MKL_INT k) {
    return mkl_malloc(cblas_sgemm_pack_get_size(identifier, m, n, k), ALIGNMENT);
}

double *cblas_dgemm_alloc(CBLAS_IDENTIFIER identifier, MKL_INT m, MKL_INT n, MKL_INT k) {
    return mkl_malloc(cblas_dgemm_pack_get_size(identifier, m, n, k), ALIGNMENT);
}

void cblas_sgemm_free(float *packed) { mkl_free(packed); }

void cblas_dgemm_free(double *packed) { mkl_free(packed); }
