// Runs each of oneDNN's primitives once, on tensors that are large enough for several threads.
// Prints "primitive NAME" for each that works, so that a library with only some of them can be tested.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <unordered_map>

#include <dnnl.hpp>

// Every input is all ones, so the first output element shows whether the result is correct.
static void run_on_ones(const char *name, float expected, const dnnl::primitive_desc_base &desc,
        dnnl::stream &queue) {
    if (!desc) return; // the library has no implementation
    std::unordered_map<int, dnnl::memory> args;
    for (int arg : {DNNL_ARG_SRC, DNNL_ARG_SRC_1, DNNL_ARG_MULTIPLE_SRC, DNNL_ARG_MULTIPLE_SRC + 1,
                 DNNL_ARG_WEIGHTS, DNNL_ARG_WEIGHTS_ITER, DNNL_ARG_BIAS, DNNL_ARG_DST}) {
        const auto shape = desc.query_md(dnnl::query::exec_arg_md, arg);
        if (!shape.get_size()) continue;
        args[arg] = dnnl::memory(shape, queue.get_engine());
        auto *data = static_cast<float *>(args[arg].get_data_handle());
        std::fill_n(data, shape.get_size() / sizeof(float), arg == DNNL_ARG_DST ? -7 : 1);
    }
    dnnl::primitive(desc.get()).execute(queue, args);
    queue.wait();
    const float actual = *static_cast<float *>(args[DNNL_ARG_DST].get_data_handle());
    if (!(std::fabs(actual - expected) < 1e-3))
        fprintf(stderr, "error: %s returned %g, expected %g\n", name, actual, expected), exit(1);
    printf("primitive %s\nkernel %s\n", name, desc.impl_info_str());
}

static void run_primitives(dnnl::stream &queue) {
    using namespace dnnl;
    using tag = memory::format_tag;
    const auto shape = [](memory::dims dims, tag layout) {
        return memory::desc(dims, memory::data_type::f32, layout);
    };
    const int n = 32;
    const auto cpu = queue.get_engine();
    const auto infer = prop_kind::forward_inference;
    const auto image = shape({n, n, n, n}, tag::abcd), filter = shape({n, n, 1, 1}, tag::abcd);
    const auto matrix = shape({n * n, n}, tag::ab), square = shape({n, n}, tag::ab);
    const auto steps = shape({1, n, n}, tag::tnc), cell = shape({1, 1, n, 1, n}, tag::ldigo);
    const memory::desc none;
    const std::vector<memory::desc> inputs {image, image};
    const memory::dims one {1, 1}, zero {0, 0};
    const auto no_flags = normalization_flags::none;

#if DNNL_VERSION_MAJOR < 3 // a missing implementation is reported only by an exception
#define TRY(name, expected, desc) \
    try { run_on_ones(name, expected, desc, queue); } catch (const error &) {}
#define RUN(name, expected, type, ...) \
    TRY(name, expected, type::primitive_desc(type::desc(__VA_ARGS__), cpu))
    RUN("BATCH_NORMALIZATION", 0, batch_normalization_forward, infer, image, 1.f, no_flags);
    RUN("ELTWISE", 1, eltwise_forward, infer, algorithm::eltwise_relu, image, 0.f, 0.f);
    RUN("LAYER_NORMALIZATION", 0, layer_normalization_forward, infer, image, 1.f, no_flags);
    RUN("LRN", 0.5, lrn_forward, infer, algorithm::lrn_across_channels, image, 1, 1, 1, 1);
    RUN("POOLING", 1, pooling_forward, infer, algorithm::pooling_max, image, image, one, one, zero,
            zero);
    RUN("PRELU", 1, prelu_forward, infer, image, image);
    RUN("SHUFFLE", 1, shuffle_forward, infer, image, 1, 2);
    RUN("SOFTMAX", 1.f / n, softmax_forward, infer, image, 1);
    TRY("REORDER", 1, reorder::primitive_desc(cpu, image, cpu, shape({n, n, n, n}, tag::acdb)));
    TRY("CONCAT", 1, concat::primitive_desc(0, inputs, cpu));
    TRY("SUM", 2, sum::primitive_desc({1, 1}, inputs, cpu));
#else
#define RUN(name, expected, type, ...) \
    run_on_ones(name, expected, type::primitive_desc(cpu, __VA_ARGS__, primitive_attr(), true), queue)
    RUN("BATCH_NORMALIZATION", 0, batch_normalization_forward, infer, image, image, 1.f, no_flags);
    RUN("ELTWISE", 1, eltwise_forward, infer, algorithm::eltwise_relu, image, image, 0.f, 0.f);
#ifdef BUILD_GROUP_NORMALIZATION // since 3.3
    RUN("GROUP_NORMALIZATION", 0, group_normalization_forward, infer, image, image, 2, 1.f, no_flags);
#endif
    RUN("LAYER_NORMALIZATION", 0, layer_normalization_forward, infer, image, image, 1.f, no_flags);
    RUN("LRN", 0.5, lrn_forward, infer, algorithm::lrn_across_channels, image, image, 1, 1, 1, 1);
    RUN("POOLING", 1, pooling_forward, infer, algorithm::pooling_max, image, image, one, one, zero,
            zero, zero);
    RUN("PRELU", 1, prelu_forward, infer, image, image, image);
    RUN("REORDER", 1, reorder, image, cpu, shape({n, n, n, n}, tag::acdb));
    RUN("SHUFFLE", 1, shuffle_forward, infer, image, image, 1, 2);
    RUN("SOFTMAX", 1.f / n, softmax_forward, infer, algorithm::softmax_accurate, image, image, 1);
    // In the first 3.x releases, these two report a missing implementation only by an exception.
    concat::primitive_desc concat_desc;
    sum::primitive_desc sum_desc;
    try { concat_desc = concat::primitive_desc(cpu, 0, inputs); } catch (const error &) {}
    try { sum_desc = sum::primitive_desc(cpu, {1, 1}, inputs); } catch (const error &) {}
    run_on_ones("CONCAT", 1, concat_desc, queue);
    run_on_ones("SUM", 2, sum_desc, queue);
#endif
    // These take the same arguments in 2.x and 3.x.
    RUN("BINARY", 2, binary, algorithm::binary_add, image, image, image);
    RUN("CONVOLUTION", n, convolution_forward, infer, algorithm::convolution_direct, image, filter,
            image, one, zero, zero);
    RUN("DECONVOLUTION", n, deconvolution_forward, infer, algorithm::deconvolution_direct, image,
            filter, image, one, zero, zero);
    RUN("INNER_PRODUCT", n, inner_product_forward, infer, matrix, square, matrix);
    RUN("MATMUL", n, matmul, matrix, square, matrix);
    RUN("REDUCTION", n * n, reduction, algorithm::reduction_sum, image, filter, 0, 0);
    RUN("RESAMPLING", 1, resampling_forward, infer, algorithm::resampling_nearest, image, image);
    RUN("RNN", n + 1, vanilla_rnn_forward, infer, algorithm::eltwise_relu,
            rnn_direction::unidirectional_left2right, steps, none, cell, cell,
            shape({1, 1, 1, n}, tag::ldgo), steps, none);
#undef RUN
}
