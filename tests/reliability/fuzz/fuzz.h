// What the libFuzzer targets share. Each is built with the parser's own sources, under the sanitizers.
#pragma once

#include <assert.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

// Checks the parser on text that is alone in its allocation, so that reading past its end is caught.
static void check(const char *text);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    char *text = strndup((const char *)data, size);
    check(text);
    free(text);
    return 0;
}
