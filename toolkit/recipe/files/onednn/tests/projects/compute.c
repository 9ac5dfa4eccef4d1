/* A matmul and a convolution through the C API. */
#if MXNET_USE_MKLDNN == 1
#include <mkldnn.h>
#define API(name) PASTE(mkldnn_, name)
#define ARG(name) MKLDNN_ARG_##name
#else
#include <dnnl.h>
#define API(name) PASTE(dnnl_, name)
#define ARG(name) DNNL_ARG_##name
#endif

#include <stdlib.h>

#define PASTE(prefix, name) prefix##name

#include "numbers.h"

#define CHECK(call) \
    if (API(call) != API(success)) fprintf(stderr, "error: %s failed\n", #call), exit(1)

static float data[3][MAX_ELEMENTS];
static API(engine_t) cpu;
static API(memory_desc_t) shapes[3];
static API(primitive_desc_t) op_desc;
static const API(dims_t) one = {1, 1}, zero = {0, 0};

#if DNNL_VERSION_MAJOR < 3 /* a memory descriptor is a struct, and each operation has one too */
#define SHAPE(i) (&shapes[i])
#define INIT_MEMORY_DESC memory_desc_init_by_strides

static void create_matmul_desc(void) {
    API(matmul_desc_t) operation;
    CHECK(matmul_desc_init(&operation, SHAPE(0), SHAPE(1), NULL, SHAPE(2)));
    CHECK(primitive_desc_create(&op_desc, &operation, NULL, cpu, NULL));
}

static void create_convolution_desc(void) {
    API(convolution_desc_t) operation;
    CHECK(convolution_forward_desc_init(&operation, API(forward_inference), API(convolution_direct),
            SHAPE(0), SHAPE(1), NULL, SHAPE(2), one, zero, zero));
    CHECK(primitive_desc_create(&op_desc, &operation, NULL, cpu, NULL));
}
#else
#define SHAPE(i) shapes[i]
#define INIT_MEMORY_DESC memory_desc_create_with_strides

static void create_matmul_desc(void) {
    CHECK(matmul_primitive_desc_create(&op_desc, cpu, SHAPE(0), SHAPE(1), NULL, SHAPE(2), NULL));
}

static void create_convolution_desc(void) {
    CHECK(convolution_forward_primitive_desc_create(&op_desc, cpu, API(forward_inference),
            API(convolution_direct), SHAPE(0), SHAPE(1), NULL, SHAPE(2), one, zero, zero, zero,
            NULL));
}
#endif

static void set_shapes(int rank, API(dims_t) dims[3]) {
    for (int i = 0; i < 3; ++i) CHECK(INIT_MEMORY_DESC(&shapes[i], rank, dims[i], API(f32), NULL));
}

static void execute_primitive(void) {
    API(exec_arg_t) args[3] = {{ARG(SRC), NULL}, {ARG(WEIGHTS), NULL}, {ARG(DST), NULL}};
    API(primitive_t) op;
    API(stream_t) cpu_stream;
    for (int i = 0; i < 3; ++i) CHECK(memory_create(&args[i].memory, SHAPE(i), cpu, data[i]));
    CHECK(stream_create(&cpu_stream, cpu, API(stream_default_flags)));
    CHECK(primitive_create(&op, op_desc));
    CHECK(primitive_execute(op, cpu_stream, 3, args));
    CHECK(stream_wait(cpu_stream));
}

int check_onednn(void) {
    API(dims_t) matmul_dims[3] = {{M, K}, {K, N}, {M, N}};
    API(dims_t) convolution_dims[3] = {{1, IC, IN, IN}, {OC, IC, WINDOW, WINDOW}, {1, OC, OUT, OUT}};
    fill_tensor(data[0], MAX_ELEMENTS, 7);
    fill_tensor(data[1], MAX_ELEMENTS, 5);
    CHECK(engine_create(&cpu, API(cpu), 0));

    if (HAS_MATMUL) {
        set_shapes(2, matmul_dims);
        create_matmul_desc();
        execute_primitive();
        if (check_matmul(data[0], data[1], data[2])) return 1;
    }
    if (!HAS_CONVOLUTION) return 0;
    set_shapes(4, convolution_dims);
    create_convolution_desc();
    execute_primitive();
    return check_convolution(data[0], data[1], data[2]);
}
