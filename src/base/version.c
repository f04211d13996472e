#include <goro/base.h>

const char *go_version(void) {
    return GORO_VERSION;
}
