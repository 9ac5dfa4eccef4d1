// Runs a primitive of the installed oneDNN, and checks which threading runtime it uses.
#ifdef ROOT_mkldnn
#include <mkldnn.hpp>
using namespace mkldnn;
#else
#include <dnnl.hpp>
using namespace dnnl;
#endif
#include <fstream>
#include <iostream>
#include <regex>
#ifdef __linux__
#include <dlfcn.h>
#endif

int fail(const std::string &message) { return std::cerr << message << '\n', 1; }

int main() {
    if (version()->cpu_runtime != CPU_RUNTIME) return fail("built for another CPU runtime");
#if BUILD_PRIMITIVE_ALL || BUILD_ELTWISE
    engine cpu(engine::kind::cpu, 0);
    stream queue(cpu);
    const int count = 1 << 20;
    const memory::desc shape({count}, memory::data_type::f32, memory::format_tag::a);
    memory data(shape, cpu);
    float *values = data.map_data<float>();
    for (int i = 0; i < count; ++i) values[i] = i % 9;
    data.unmap_data(values);
    const auto kind = prop_kind::forward_inference;
#if DNNL_VERSION_MAJOR < 3
    eltwise_forward square({{kind, algorithm::eltwise_square, shape}, cpu});
#else
    eltwise_forward square({cpu, kind, algorithm::eltwise_square, shape, shape});
#endif
    square.execute(queue, {{DNNL_ARG_SRC, data}, {DNNL_ARG_DST, data}});
    queue.wait();
    values = data.map_data<float>();
    for (int i = 0; i < count; ++i)
        if (values[i] != (i % 9) * (i % 9)) return fail("incorrect result");
    data.unmap_data(values);
#endif
#if defined(__linux__) && CPU_RUNTIME == DNNL_RUNTIME_OMP
    // Any other gcc-built package loads this name, and must get the same runtime.
    if (!dlopen("libgomp.so.1", RTLD_NOW)) return fail(dlerror());
    std::ifstream maps("/proc/self/maps");
    const std::regex any_runtime("/lib(g|i)?omp5?\\.so"), expected_runtime("/(lib)?" RUNTIME "\\.so");
    for (std::string line; std::getline(maps, line);)
        if (std::regex_search(line, any_runtime) && !std::regex_search(line, expected_runtime))
            return fail("an OpenMP runtime other than " RUNTIME ": " + line);
#endif
}
