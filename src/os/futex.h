// The kernel's futex operations. Its own header is not installed beside every libc.
#pragma once

enum {
    GORO_FUTEX_WAKE = 1,
    GORO_FUTEX_WAIT_UNTIL = 9, // FUTEX_WAIT_BITSET, whose deadline is a time rather than a duration.
    GORO_FUTEX_PRIVATE = 128,
    GORO_FUTEX_ON_REAL_TIME = 256,
};
