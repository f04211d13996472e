// For a plugin that holds libgoro.a: libc's pages cannot be made writable, as where its symbol table lies
// among its code and the system forbids writing to code.
#include <dlfcn.h>
#include <errno.h>
#include <stdio.h>
#include <sys/mman.h>

extern typeof(mprotect) real_mprotect __asm__("__real_mprotect"), refusing_mprotect
    __asm__("__wrap_mprotect");

static bool is_in_image_of(const void *address, const char *function) {
    Dl_info one, other;
    return dladdr(address, &one) && dladdr(dlsym(RTLD_DEFAULT, function), &other) &&
           one.dli_fbase == other.dli_fbase;
}

int refusing_mprotect(void *address, size_t size, int protection) {
    if (!is_in_image_of(address, "puts") && !is_in_image_of(address, "pthread_join"))
        return real_mprotect(address, size, protection);
    puts("refused");
    errno = EPERM;
    return -1;
}
