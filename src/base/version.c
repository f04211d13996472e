#include <goro/base.h>

const char *go_version(void) {
    return GORO_VERSION;
}

void go_library_with_abi_1(void) {}
