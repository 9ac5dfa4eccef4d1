// A matmul and a convolution through the C++ API.
#if MXNET_USE_MKLDNN == 1
#include <mkldnn.hpp>
namespace mkldnn { // old code reopens the namespace
struct consumer_extension {};
}
using namespace mkldnn;
enum { SRC = MKLDNN_ARG_SRC, WEIGHTS = MKLDNN_ARG_WEIGHTS, DST = MKLDNN_ARG_DST };
#else
#include <dnnl.hpp>
using namespace dnnl;
enum { SRC = DNNL_ARG_SRC, WEIGHTS = DNNL_ARG_WEIGHTS, DST = DNNL_ARG_DST };
#endif

#include "numbers.h"

#if DNNL_VERSION_MAJOR < 3 // each operation has a descriptor of its own
#define PLAN(kind, ...) kind::primitive_desc(kind::desc(__VA_ARGS__), cpu)
#else
#define PLAN(kind, ...) kind::primitive_desc(cpu, __VA_ARGS__)
#endif

int check_onednn() {
    float x[MOST], w[MOST], y[MOST];
    fill(x, MOST, 7);
    fill(w, MOST, 5);
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    auto run = [&](const primitive &step, const primitive_desc_base &shapes) {
        step.execute(queue,
                {{SRC, memory(shapes.src_desc(), cpu, x)},
                        {WEIGHTS, memory(shapes.weights_desc(), cpu, w)},
                        {DST, memory(shapes.dst_desc(), cpu, y)}});
        queue.wait();
    };
    const auto f32 = memory::data_type::f32;
    const auto ab = memory::format_tag::ab, abcd = memory::format_tag::abcd;

    if (HAS_MATMUL) {
        const memory::desc a({M, K}, f32, ab), b({K, N}, f32, ab), c({M, N}, f32, ab);
        const auto product = PLAN(matmul, a, b, c);
        run(matmul(product), product);
        if (wrong_matmul(x, w, y)) return 1;
#if DNNL_VERSION_MAJOR < 3 // MXNet reads a descriptor's struct, and scales its outputs
        primitive_attr doubled;
        doubled.set_output_scales(0, {2});
        const matmul::primitive_desc scaled(matmul::desc(a, b, c), doubled, cpu);
        run(matmul(scaled), scaled);
        for (int at = 0; at < c.data.dims[0] * c.data.dims[1]; ++at) y[at] /= 2;
        if (wrong_matmul(x, w, y)) return 1;
#endif
    }
    if (!HAS_CONVOLUTION) return 0;
    const auto filter = PLAN(convolution_forward, prop_kind::forward_inference,
            algorithm::convolution_direct, {{1, IC, IN, IN}, f32, abcd},
            {{OC, IC, WINDOW, WINDOW}, f32, abcd}, {{1, OC, OUT, OUT}, f32, abcd}, {1, 1}, {0, 0},
            {0, 0});
    run(convolution_forward(filter), filter);
    return wrong_convolution(x, w, y);
}
