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
#define CREATE_DESC(type, ...) type::primitive_desc(type::desc(__VA_ARGS__), cpu)
#else
#define CREATE_DESC(type, ...) type::primitive_desc(cpu, __VA_ARGS__)
#endif

int check_onednn() {
    float x[MAX_ELEMENTS], w[MAX_ELEMENTS], y[MAX_ELEMENTS];
    fill_tensor(x, MAX_ELEMENTS, 7);
    fill_tensor(w, MAX_ELEMENTS, 5);
    engine cpu(engine::kind::cpu, 0);
    stream cpu_stream(cpu);
    auto execute_primitive = [&](const primitive &op, const primitive_desc_base &desc) {
        op.execute(cpu_stream,
                {{SRC, memory(desc.src_desc(), cpu, x)},
                        {WEIGHTS, memory(desc.weights_desc(), cpu, w)},
                        {DST, memory(desc.dst_desc(), cpu, y)}});
        cpu_stream.wait();
    };
    const auto f32 = memory::data_type::f32;
    const auto ab = memory::format_tag::ab, abcd = memory::format_tag::abcd;

    if (HAS_MATMUL) {
        const memory::desc a({M, K}, f32, ab), b({K, N}, f32, ab), c({M, N}, f32, ab);
        const auto matmul_desc = CREATE_DESC(matmul, a, b, c);
        execute_primitive(matmul(matmul_desc), matmul_desc);
        if (check_matmul(x, w, y)) return 1;
#if DNNL_VERSION_MAJOR < 3 // MXNet reads a descriptor's struct, and scales its outputs
        primitive_attr doubled;
        doubled.set_output_scales(0, {2});
        const matmul::primitive_desc scaled(matmul::desc(a, b, c), doubled, cpu);
        execute_primitive(matmul(scaled), scaled);
        for (int i = 0; i < c.data.dims[0] * c.data.dims[1]; ++i) y[i] /= 2;
        if (check_matmul(x, w, y)) return 1;
#endif
    }
    if (!HAS_CONVOLUTION) return 0;
    const auto convolution_desc = CREATE_DESC(convolution_forward, prop_kind::forward_inference,
            algorithm::convolution_direct, {{1, IC, IN, IN}, f32, abcd},
            {{OC, IC, WINDOW, WINDOW}, f32, abcd}, {{1, OC, OUT, OUT}, f32, abcd}, {1, 1}, {0, 0},
            {0, 0});
    execute_primitive(convolution_forward(convolution_desc), convolution_desc);
    return check_convolution(x, w, y);
}
