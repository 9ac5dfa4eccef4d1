/* Milliseconds for a batch of gemm calls made inside a parallel region, as oneDNN's gemm-based
 * convolution and batched matmul make them. Usage: cblas SIZE blas|dnnl */
#include <dnnl.h>
#include <omp.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

void cblas_sgemm(int, int, int, int, int, int, float, const float *, int, const float *, int, float,
        float *, int);
enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, BATCH = 64, REPEATS = 9 };

int main(int argc, char **argv) {
    const int n = atoi(argv[1]);
    float *a = calloc(n * n, sizeof *a), *outputs = calloc(BATCH * n * n, sizeof *outputs);
    double total_seconds = 0;
    usleep(400000); /* OpenBLAS's threads spin for a while after it is loaded */
    for (int repeat = -1; repeat < REPEATS; ++repeat) {
        const double start = omp_get_wtime();
#pragma omp parallel for
        for (int i = 0; i < BATCH; ++i) {
            float *c = outputs + i * n * n;
            if (argv[2][0] == 'b')
                cblas_sgemm(ROW_MAJOR, NO_TRANSPOSE, NO_TRANSPOSE, n, n, n, 1, a, n, a, n, 0, c, n);
            else
                dnnl_sgemm('N', 'N', n, n, n, 1, a, n, a, n, 0, c, n);
        }
        if (repeat >= 0) total_seconds += omp_get_wtime() - start;
    }
    printf("%.1f\n", total_seconds / REPEATS * 1e3);
}
