// What the tests of dumps and reports share.
#pragma once

#include "support/harness.h"

#include <dlfcn.h>
#include <regex.h>
#include <stdio.h>
#include <stdlib.h>

// Each function so marked has a frame of its own. KEEP_FRAME after its last call keeps that from being a
// jump.
#define OWN_FRAME __attribute__((noinline))
#define KEEP_FRAME __asm__ volatile("" ::: "memory")

// The rest of a line, and a line that is one call.
#define REST "[^\n]*\n"
#define CALLS "(    " REST ")*"

// Its public calls; and its others, if it was built without the debug information that tells them apart.
#define OWN_CALLS "(    go_" REST "|    [^\n]*\\+0x" REST ")*"

static inline void need_stacks(void) {
#ifndef __GLIBC__
    skip_test("there may be no unwinder for this C library");
#endif
}

static inline void need_names(void) {
    void *(*load)(const char *, int) = (void *(*)(const char *, int))dlsym(RTLD_DEFAULT, "dlopen");
    if (!load || !load("libdw.so.1", RTLD_LAZY))
        skip_test("there is no libdw for this program");
}

static inline bool matches(const char *text, const char *pattern) {
    regex_t compiled;
    assert_int_equal(regcomp(&compiled, pattern, REG_EXTENDED | REG_NOSUB), 0);
    bool found = regexec(&compiled, text, 0, NULL, 0) == 0;
    regfree(&compiled);
    return found;
}

// The arguments after `text` are a format for an extended regular expression.
#define assert_matches(text, ...)                                                \
    do {                                                                         \
        char pattern_[1024];                                                     \
        snprintf(pattern_, sizeof pattern_, __VA_ARGS__);                        \
        const char *text_ = (text);                                              \
        if (!matches(text_, pattern_))                                           \
            fprintf(stderr, "no match for\n%s\nin\n%.6000s\n", pattern_, text_); \
        assert_true(matches(text_, pattern_));                                   \
    } while (0)
