/* The problems that every consumer solves, and their expected results. All values are exact in f32. */
#ifndef NUMBERS_H
#define NUMBERS_H

#include <stdio.h>

enum { M = 13, K = 17, N = 19 };                               /* matmul */
enum { IC = 3, OC = 4, IN = 7, WINDOW = 3, OUT = IN - WINDOW + 1 }; /* convolution */
enum { MAX_ELEMENTS = 512 };                                   /* floats in the largest tensor */

/* dnnl_config.h, included before this, defines which primitives the library is built with. */
#define HAS_MATMUL (BUILD_PRIMITIVE_ALL || BUILD_MATMUL)
#define HAS_CONVOLUTION (BUILD_PRIMITIVE_ALL || BUILD_CONVOLUTION)

#ifdef __cplusplus
extern "C"
#endif
int check_onednn(void);

static inline void fill_tensor(float *data, int count, int seed) {
    for (int i = 0; i < count; ++i) data[i] = (float)((i * seed + 3) % 11 - 5);
}

/* These three return 1, and print an error, if a result is incorrect. */
static inline int check_element(const char *operation, int index, float actual, float expected) {
    if (actual == expected) return 0;
    fprintf(stderr, "error: %s returned %g at index %d, expected %g\n", operation, actual, index,
            expected);
    return 1;
}

static inline int check_matmul(const float *a, const float *b, const float *c) {
    for (int i = 0; i < M * N; ++i) {
        float sum = 0;
        for (int k = 0; k < K; ++k) sum += a[i / N * K + k] * b[k * N + i % N];
        if (check_element("matmul", i, c[i], sum)) return 1;
    }
    return 0;
}

static inline int check_convolution(const float *image, const float *weights, const float *out) {
    const int taps = IC * WINDOW * WINDOW;
    for (int i = 0; i < OC * OUT * OUT; ++i) {
        float sum = 0;
        for (int tap = 0; tap < taps; ++tap) {
            const int y = i / OUT % OUT + tap / WINDOW % WINDOW, x = i % OUT + tap % WINDOW;
            sum += image[(tap / (WINDOW * WINDOW) * IN + y) * IN + x]
                    * weights[i / (OUT * OUT) * taps + tap];
        }
        if (check_element("convolution", i, out[i], sum)) return 1;
    }
    return 0;
}

#endif
