// Runs oneDNN, and prints "key value" lines that binary_checks.py evaluates.
//
// This executable interposes GOMP_parallel and the CBLAS entry points, to report which library
// provides each of them to oneDNN.
#include <dirent.h>
#include <dlfcn.h>
#include <link.h>
#include <sys/wait.h>
#include <unistd.h>

#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <thread>
#include <vector>

#include <dnnl.h>
#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_THREADPOOL
#include <dnnl_threadpool.h>
#include <dnnl_threadpool_iface.hpp>
#endif

#include "primitives.hpp"

#define CHECK(call) \
    if (call != dnnl_success) fprintf(stderr, "error: %s failed\n", #call), exit(1)

static const char *get_library_path(const void *address) {
    Dl_info info;
    return address && dladdr(address, &info) ? info.dli_fname : "";
}

static thread_local bool in_region, is_counted;
static std::atomic<int> worker_count;

static void count_worker() {
    if (!is_counted) ++worker_count;
    is_counted = true;
}

// Prints the library that provides `name`, and returns its function.
template <typename F> static F *resolve_next(F *, const char *name) {
    void *next = dlsym(RTLD_NEXT, name);
    printf("%s %s\n", name, get_library_path(next));
    return reinterpret_cast<F *>(next);
}

extern "C" void GOMP_parallel(void (*body)(void *), void *data, unsigned threads, unsigned flags) {
    static auto next = resolve_next(GOMP_parallel, "GOMP_parallel");
    struct region_t {
        void (*body)(void *);
        void *data;
    } region {body, data};
    next([](void *shared) {
        count_worker();
        const bool outer = in_region;
        in_region = true;
        static_cast<region_t *>(shared)->body(static_cast<region_t *>(shared)->data);
        in_region = outer;
    }, &region, threads, flags);
}

extern "C" void cblas_sgemm(int order, int ta, int tb, int m, int n, int k, float alpha,
        const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc) {
    static auto next = resolve_next(cblas_sgemm, "cblas_sgemm");
    if (in_region) puts("blas_in_parallel_region yes");
    next(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

// The cblas wheels call scipy-openblas32, whose names have a prefix.
extern "C" void scipy_cblas_sgemm(int order, int ta, int tb, int m, int n, int k, float alpha,
        const float *a, int lda, const float *b, int ldb, float beta, float *c, int ldc) {
    static auto next = resolve_next(scipy_cblas_sgemm, "scipy_cblas_sgemm");
    if (in_region) puts("blas_in_parallel_region yes");
    next(order, ta, tb, m, n, k, alpha, a, lda, b, ldb, beta, c, ldc);
}

extern "C" void cblas_gemm_s8u8s32(int order, int ta, int tb, int offset, int m, int n, int k,
        float alpha, const void *a, int lda, int8_t ao, const void *b, int ldb, int8_t bo,
        float beta, int *c, int ldc, const int *co) {
    static auto next = resolve_next(cblas_gemm_s8u8s32, "cblas_gemm_s8u8s32");
    next(order, ta, tb, offset, m, n, k, alpha, a, lda, ao, b, ldb, bo, beta, c, ldc, co);
}

enum { SIDE = 384 };

template <typename A, typename B, typename C, typename Gemm> static void check_gemm(Gemm gemm) {
    std::vector<A> a(SIDE * SIDE);
    std::vector<B> b(SIDE * SIDE);
    std::vector<C> c(SIDE * SIDE);
    for (int i = 0; i < SIDE * SIDE; ++i) a[i] = i % 7, b[i] = i % 5 - 2;
    CHECK(gemm(a.data(), b.data(), c.data()));
    for (int i = 0; i < SIDE * SIDE; i += 97) {
        C sum = 0;
        for (int k = 0; k < SIDE; ++k) sum += a[i / SIDE * SIDE + k] * b[k * SIDE + i % SIDE];
        if (c[i] != sum) fprintf(stderr, "error: gemm returned an incorrect result\n"), exit(1);
    }
}

static void check_sgemm() {
    check_gemm<float, float, float>([](float *a, float *b, float *c) {
        return dnnl_sgemm('N', 'N', SIDE, SIDE, SIDE, 1, a, SIDE, b, SIDE, 0, c, SIDE);
    });
}

#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_THREADPOOL
static struct : dnnl::threadpool_interop::threadpool_iface {
    int get_num_threads() const override { return 2; }
    bool get_in_parallel() const override { return in_region; }
    uint64_t get_flags() const override { return 0; }
    virtual void wait() {} // in the interface of later releases only
    void parallel_for(int count, const std::function<void(int, int)> &body) override {
        std::vector<std::thread> threads;
        for (int i = 0; i < count; ++i)
            threads.emplace_back([&, i] { in_region = true, count_worker(), body(i, count); });
        for (auto &thread : threads) thread.join();
    }
} pool;
#endif

static int count_threads() {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    while (dirent *task = readdir(tasks)) count += task->d_name[0] != '.';
    closedir(tasks);
    return count;
}

// An emulator has threads of its own. They are counted before any library's constructor runs.
static int other_threads;
static void count_other_threads() { other_threads = count_threads() - 1; }
__attribute__((used, section(".preinit_array"))) static void (*const preinit)()
        = count_other_threads;

// A runtime is a library that itself defines the OpenMP entry points, whatever its name.
static void print_runtimes() {
    std::vector<const char *> files;
    dl_iterate_phdr([](dl_phdr_info *library, size_t, void *list) {
        static_cast<std::vector<const char *> *>(list)->push_back(library->dlpi_name);
        return 0;
    }, &files);
    for (const char *file : files)
        if (void *library = *file ? dlopen(file, RTLD_LAZY | RTLD_NOLOAD) : nullptr)
            if (!strcmp(get_library_path(dlsym(library, "GOMP_barrier")), file)) printf("openmp %s\n", file);
}

// GNU's runtime hangs in the child, unless the parent first releases its worker threads.
static void check_fork(const char *mode) {
    if (!strcmp(mode, "paused")) {
        const int soft = 1;
        if (void *pause = dlsym(RTLD_DEFAULT, "omp_pause_resource_all"))
            reinterpret_cast<int (*)(int)>(pause)(soft);
    }
    fflush(stdout);
#ifdef __x86_64__
    const int seconds = 20;
#else
    const int seconds = 200; // it may be emulated
#endif
    if (fork() == 0) alarm(seconds), check_sgemm(), _exit(0);
    int status = 1;
    wait(&status);
    printf("fork %s\n", status == 0 ? "works" : "fails");
}

int main(int argc, char **argv) {
    dnnl_engine_t cpu;
    dnnl_stream_t queue;
    printf("library %s\n", get_library_path(dlsym(RTLD_DEFAULT, "dnnl_version")));
    printf("cpu_runtime %u\n", dnnl_version()->cpu_runtime);
    CHECK(dnnl_engine_create(&cpu, dnnl_cpu, 0));
#if DNNL_CPU_RUNTIME == DNNL_RUNTIME_THREADPOOL
    CHECK(dnnl_threadpool_interop_stream_create(&queue, cpu, &pool));
#else
    CHECK(dnnl_stream_create(&queue, cpu, dnnl_stream_default_flags));
#endif
    dnnl::stream wrapped;
    wrapped.reset(queue);
    run_primitives(wrapped);
    printf("threads %d\n", worker_count ? worker_count.load() : count_threads() - other_threads);
    if (getenv("PROBE_ONLY_PRIMITIVES")) return 0;

    check_sgemm();
    check_gemm<uint8_t, int8_t, int>([](uint8_t *a, int8_t *b, int *c) {
        const int zero = 0;
        return dnnl_gemm_u8s8s32(
                'N', 'N', 'F', SIDE, SIDE, SIDE, 1, a, SIDE, 0, b, SIDE, 0, 0, c, SIDE, &zero);
    });
    if (dlsym(RTLD_NEXT, "GOMP_parallel")) GOMP_parallel([](void *) { check_sgemm(); }, nullptr, 2, 0);

    if (argc > 1) {
        void *other_library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
        if (!other_library) return fprintf(stderr, "error: %s\n", dlerror()), 1;
        auto count_matches
                = reinterpret_cast<int (*)(void *)>(dlsym(other_library, "count_matching_threads"));
        if (void *thread_number = dlsym(RTLD_DEFAULT, "omp_get_thread_num"))
            printf("matching_threads %d\n", count_matches(thread_number));
    }
    print_runtimes();
    if (const char *mode = getenv("PROBE_FORK")) check_fork(mode);
}
