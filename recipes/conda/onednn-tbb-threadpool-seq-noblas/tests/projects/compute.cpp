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
        matmul::primitive_desc product(cpu, {{M, K}, f32, ab}, {{K, N}, f32, ab}, {{M, N}, f32, ab});
        run(matmul(product), product);
        if (wrong_matmul(x, w, y)) return 1;
    }
    if (!HAS_CONVOLUTION) return 0;
    convolution_forward::primitive_desc filter(cpu, prop_kind::forward_inference,
            algorithm::convolution_direct, {{1, IC, IN, IN}, f32, abcd},
            {{OC, IC, WINDOW, WINDOW}, f32, abcd}, {{1, OC, OUT, OUT}, f32, abcd}, {1, 1}, {0, 0},
            {0, 0});
    run(convolution_forward(filter), filter);
    return wrong_convolution(x, w, y);
}
