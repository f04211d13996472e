// pthread_cancel must never end a thread in the middle of a goro call, which would leave locks held and
// references counted. So each of libc's cancellation points is called with cancellation forbidden.
// tests/cancellation/check_symbols looks for any that is not.
#pragma once

#include <pthread.h>

// Returns the earlier state. It takes no lock, and so may be used anywhere.
static inline int goro_forbid_cancellation(void) {
    int earlier;
    pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &earlier);
    return earlier;
}

static inline void goro_restore_cancellation(const int *earlier) {
    if (*earlier != PTHREAD_CANCEL_DISABLE)
        pthread_setcancelstate(*earlier, NULL);
}

#define GORO_RESTORES_CANCELLATION \
    const int cancellation_state __attribute__((cleanup(goro_restore_cancellation), unused))

// Until the enclosing block is left. The block must not park.
#define GORO_FORBID_CANCELLATION GORO_RESTORES_CANCELLATION = goro_forbid_cancellation()
