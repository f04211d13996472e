// A row of scripts/test-toolchains that is meant for an old glibc proves nothing if it runs with the host's.
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

TEST(glibc_is_the_one_that_the_row_names, RUN_ONCE) {
    const char *expected = getenv("TEST_GLIBC");
    if (!expected)
        skip_test("TEST_GLIBC names no version");
    char running[64];
    assert_in_range(confstr(_CS_GNU_LIBC_VERSION, running, sizeof running), 1, sizeof running);
    assert_string_equal(running + strlen("glibc "), expected);
#ifdef __GLIBC__
    assert_int_equal(__GLIBC_MINOR__, strtol(expected + strlen("2."), NULL, 10)); // the headers too
#endif
}
