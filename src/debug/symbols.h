// Names for code addresses, from libdw where it is installed. These calls use malloc, the loader's lock and
// some 200 KiB of stack, so they run on threads of src/debug's own.
#pragma once

#include "base/compiler.h"

enum { GORO_MAX_INLINING = 12 };

// What is not known is NULL.
struct goro_location {
    uintptr_t address;
    const char *module; // The program or library, in which the address is at `offset`. The loader's string.
    uintptr_t offset;
    size_t count; // At least 1. More where functions were inlined, innermost first.
    struct goro_place {
        const char *function, *file;
        int line;
        bool internal; // In goro, and not one of its public calls.
    } places[GORO_MAX_INLINING];
    char exported_name[256]; // A copy, since its library may be unloaded.
};

struct goro_symbols;

// NULL when out of memory.
struct goro_symbols *goro_symbols_open(void);
void goro_symbols_close(struct goro_symbols *symbols);

bool goro_symbols_have_libdw(const struct goro_symbols *symbols);

// The result lasts until the next call.
const struct goro_location *goro_locate(struct goro_symbols *symbols, uintptr_t address);
