/* Loads a plug-in as Python loads an extension module: privately, in a process without oneDNN. */
#include <stdio.h>
#ifdef _WIN32
#include <windows.h>
#define dlopen(path, flags) LoadLibraryA(path)
#define dlsym GetProcAddress
#define dlerror() "LoadLibrary failed"
#else
#include <dlfcn.h>
#endif

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[argc - 1], RTLD_NOW | RTLD_LOCAL);
    int (*check)(void) = plugin ? (int (*)(void))dlsym(plugin, "check_onednn") : NULL;
    if (check) return check();
    fprintf(stderr, "error: cannot load the plug-in: %s\n", dlerror());
    return 1;
}
