/* Functions that libstdc++ gained after GCC 7, defined in terms of older exports.
 *
 * cxx_compat.py redirects libdnnl's import of NAME to onednn_compat_NAME. The prefix is required:
 * under the original names these would interpose on libstdc++'s own calls, and recurse forever.
 */
#include <dlfcn.h>

#define REPLACES(name) __asm__("onednn_compat_" name)

typedef struct {
    void *exception_object;
} exception_ptr;

void construct_exception_ptr(exception_ptr *self, void *exception_object)
        __asm__("_ZNSt15__exception_ptr13exception_ptrC1EPv");
_Noreturn void terminate(void) __asm__("_ZSt9terminatev");
_Noreturn void __cxa_throw_bad_array_new_length(void);
void *__cxa_begin_catch(void *unwind_exception);

/* The destructor is inline in newer headers, so libdnnl may export a copy that calls back into
 * release_reference. A lookup through libstdc++'s own handle cannot find that copy. */
static void (*destroy_exception_ptr)(exception_ptr *self);

__attribute__((constructor)) static void resolve_destructor(void) {
    void *library = dlopen("libstdc++.so.6", RTLD_LAZY | RTLD_NOLOAD); /* a DT_NEEDED of this file */
    destroy_exception_ptr = dlsym(library, "_ZNSt15__exception_ptr13exception_ptrD1Ev");
}

void add_reference(exception_ptr *self) REPLACES("_ZNSt15__exception_ptr13exception_ptr9_M_addrefEv");
void add_reference(exception_ptr *self) {
    exception_ptr copy; /* never destroyed, so the reference count stays incremented */
    construct_exception_ptr(&copy, self->exception_object);
}

void release_reference(exception_ptr *self) REPLACES("_ZNSt15__exception_ptr13exception_ptr10_M_releaseEv");
void release_reference(exception_ptr *self) {
    destroy_exception_ptr(self);
}

void throw_bad_array_new_length(void) REPLACES("_ZSt28__throw_bad_array_new_lengthv");
void throw_bad_array_new_length(void) {
    __cxa_throw_bad_array_new_length();
}

void call_terminate(void *unwind_exception) REPLACES("__cxa_call_terminate");
void call_terminate(void *unwind_exception) {
    /* The terminate handler finds the exception through std::current_exception(). */
    if (unwind_exception) __cxa_begin_catch(unwind_exception);
    terminate();
}
