// A row of scripts/test-toolchains that is meant for an old system proves nothing if it runs on the host's.
// It names what it expects in these variables.
#include "support/harness.h"

#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>

static const char *expected(const char *variable) {
    const char *value = getenv(variable);
    if (!value)
        skip_test("any version will do");
    return value;
}

#ifdef __GLIBC__
TEST(glibc_is_the_expected_one, RUN_ONCE) {
    char running[64];
    assert_in_range(confstr(_CS_GNU_LIBC_VERSION, running, sizeof running), 1, sizeof running);
    assert_string_equal(running + strlen("glibc "), expected("TEST_GLIBC"));
    assert_int_equal(strtol(running + strlen("glibc 2."), NULL, 10), __GLIBC_MINOR__); // that of the headers
}
#endif

TEST(the_kernel_is_the_expected_one, RUN_ONCE) {
    struct utsname system;
    assert_int_equal(uname(&system), 0);
    char *minor = strchr(system.release, '.') + 1;
    minor[strspn(minor, "0123456789")] = '\0';
    assert_string_equal(system.release, expected("TEST_KERNEL"));
}
