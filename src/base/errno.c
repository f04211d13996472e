// The accessor behind <goro/base.h>'s errno.
#include <goro/base.h>

__attribute__((noinline)) int *go_errno_location(void) {
    // The barrier stops link-time optimisation from finding that this function is as cacheable as libc's.
    int *location = __errno_location();
    __asm__ volatile("" : "+r"(location) : : "memory");
    return location;
}
