/* Represents any other package built with gcc -fopenmp. */
#include <omp.h>

/* Returns how many threads of a parallel region here have the same number in oneDNN's runtime. */
int count_matching_threads(int (*get_onednn_thread_number)(void)) {
    int count = 0;
#pragma omp parallel num_threads(2) reduction(+ : count)
    count += omp_get_thread_num() == get_onednn_thread_number();
    return count;
}
