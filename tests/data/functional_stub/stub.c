/* The part of oneDNN's C API that the post-build tests call on a library with only ELTWISE. */
#include <dnnl.h>
#include <stdlib.h>

#ifndef INJECTED_STATEMENT /* a test defines it to break the library */
#define INJECTED_STATEMENT
#endif
#define RETURN_HANDLE(result, value) return *result = (void *)(value), dnnl_success

struct dnnl_memory_desc {
    size_t element_count;
};
static struct dnnl_memory_desc empty_desc;

static dnnl_memory_desc_t create_desc(size_t element_count) {
    dnnl_memory_desc_t desc = malloc(sizeof *desc);
    desc->element_count = element_count;
    return desc;
}

const dnnl_version_t *dnnl_version(void) {
    static const dnnl_version_t version = {3, 7, 2, "N/A", DNNL_RUNTIME_OMP, DNNL_RUNTIME_NONE};
    return &version;
}

const char *dnnl_verbose_prefix(void) { return "onednn_verbose,"; }

dnnl_status_t dnnl_engine_create(dnnl_engine_t *engine, dnnl_engine_kind_t kind, size_t index) {
    RETURN_HANDLE(engine, &empty_desc);
}

dnnl_status_t dnnl_stream_create(dnnl_stream_t *stream, dnnl_engine_t engine, unsigned flags) {
    RETURN_HANDLE(stream, &empty_desc);
}

dnnl_status_t dnnl_stream_get_engine(const_dnnl_stream_t stream, dnnl_engine_t *engine) {
    RETURN_HANDLE(engine, &empty_desc);
}

dnnl_status_t dnnl_stream_wait(dnnl_stream_t stream) { return dnnl_success; }

dnnl_status_t dnnl_primitive_attr_create(dnnl_primitive_attr_t *attr) { RETURN_HANDLE(attr, &empty_desc); }

dnnl_status_t dnnl_memory_desc_create_with_tag(dnnl_memory_desc_t *desc, int rank,
        const dnnl_dims_t dims, dnnl_data_type_t type, dnnl_format_tag_t layout) {
    size_t element_count = rank > 0;
    while (rank--) element_count *= dims[rank];
    RETURN_HANDLE(desc, create_desc(element_count));
}

dnnl_status_t dnnl_memory_desc_clone(dnnl_memory_desc_t *copy, const_dnnl_memory_desc_t desc) {
    RETURN_HANDLE(copy, create_desc(desc->element_count));
}

size_t dnnl_memory_desc_get_size(const_dnnl_memory_desc_t desc) {
    return desc->element_count * sizeof(float);
}

/* A memory object is its data. A primitive and its descriptor are a memory descriptor. */
dnnl_status_t dnnl_memory_create(
        dnnl_memory_t *memory, const_dnnl_memory_desc_t desc, dnnl_engine_t engine, void *data) {
    RETURN_HANDLE(memory, calloc(desc->element_count, sizeof(float)));
}

dnnl_status_t dnnl_memory_get_data_handle(const_dnnl_memory_t memory, void **data) {
    RETURN_HANDLE(data, memory);
}

dnnl_status_t dnnl_eltwise_forward_primitive_desc_create(dnnl_primitive_desc_t *primitive_desc,
        dnnl_engine_t engine, dnnl_prop_kind_t pass, dnnl_alg_kind_t algorithm,
        const_dnnl_memory_desc_t src, const_dnnl_memory_desc_t dst, float alpha, float beta,
        const_dnnl_primitive_attr_t attr) {
    RETURN_HANDLE(primitive_desc, create_desc(src->element_count));
}

const_dnnl_memory_desc_t dnnl_primitive_desc_query_md(
        const_dnnl_primitive_desc_t primitive_desc, dnnl_query_t what, int arg) {
    return arg == DNNL_ARG_SRC || arg == DNNL_ARG_DST ? (const_dnnl_memory_desc_t)primitive_desc : &empty_desc;
}

dnnl_status_t dnnl_primitive_desc_query(
        const_dnnl_primitive_desc_t primitive_desc, dnnl_query_t what, int index, void *name) {
    RETURN_HANDLE((const char **)name, "ref:any");
}

dnnl_status_t dnnl_primitive_create(dnnl_primitive_t *primitive, const_dnnl_primitive_desc_t primitive_desc) {
    RETURN_HANDLE(primitive, primitive_desc);
}

dnnl_status_t dnnl_primitive_execute(
        const_dnnl_primitive_t primitive, dnnl_stream_t stream, int count, const dnnl_exec_arg_t *args) {
    const int is_src_first = args[0].arg == DNNL_ARG_SRC;
    const float *src = (float *)args[!is_src_first].memory;
    float *dst = (float *)args[is_src_first].memory;
#pragma omp parallel for
    for (size_t i = 0; i < ((const_dnnl_memory_desc_t)primitive)->element_count; ++i)
        dst[i] = src[i] > 0 ? src[i] : 0;
    INJECTED_STATEMENT;
    return dnnl_success;
}

/* The tests' inputs are integers, and an emulator is much faster with integer arithmetic. */
#define MULTIPLY(b_column_stride, b_row_stride) \
    _Pragma("omp parallel for") for (long i = 0; i < m * n; ++i) { \
        const long row = i / n * lda, column = i % n * (b_column_stride); \
        int sum = 0; \
        for (long j = 0; j < k; ++j) sum += (int)a[row + j] * (int)b[column + j * (b_row_stride)]; \
        c[i] = sum; \
    } \
    return dnnl_success

dnnl_status_t dnnl_sgemm(char transpose_a, char transpose_b, dnnl_dim_t m, dnnl_dim_t n, dnnl_dim_t k,
        float alpha, const float *a, dnnl_dim_t lda, const float *b, dnnl_dim_t ldb, float beta,
        float *c, dnnl_dim_t ldc) {
    MULTIPLY(transpose_b == 'T' ? ldb : 1, transpose_b == 'T' ? 1 : ldb);
}

dnnl_status_t dnnl_gemm_u8s8s32(char transpose_a, char transpose_b, char offset, dnnl_dim_t m, dnnl_dim_t n,
        dnnl_dim_t k, float alpha, const uint8_t *a, dnnl_dim_t lda, uint8_t a0, const int8_t *b,
        dnnl_dim_t ldb, int8_t b0, float beta, int32_t *c, dnnl_dim_t ldc, const int32_t *c0) {
    MULTIPLY(1, ldb);
}
