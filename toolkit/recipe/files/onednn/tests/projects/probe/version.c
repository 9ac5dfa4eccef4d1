/* The headers must describe the library that is loaded. */
#include <dnnl.h>
#include <stdio.h>

int main(void) {
    const dnnl_version_t *loaded = dnnl_version();
    if (loaded->major == DNNL_VERSION_MAJOR && loaded->minor == DNNL_VERSION_MINOR
            && loaded->patch == DNNL_VERSION_PATCH && loaded->cpu_runtime == DNNL_CPU_RUNTIME)
        return 0;
    fprintf(stderr,
            "error: the headers are version %d.%d.%d for CPU runtime %u, "
            "but the library is version %d.%d.%d for CPU runtime %u\n",
            DNNL_VERSION_MAJOR, DNNL_VERSION_MINOR, DNNL_VERSION_PATCH, DNNL_CPU_RUNTIME,
            loaded->major, loaded->minor, loaded->patch, loaded->cpu_runtime);
    return 1;
}
