// The dynamic symbols and relocations of a loaded image. Nothing here allocates or takes a lock.
#pragma once

#include "wrappers/table.h"

#include <link.h>

struct goro_relocations {
    const ElfW(Rela) * first, *end;
};

// All zero but for `image`, if it has no dynamic section.
struct goro_symbols {
    const struct dl_phdr_info *image;
    ElfW(Sym) * table;
    const char *names;
    const uint32_t *gnu_hash, *hash; // Either may be NULL.
    const ElfW(Half) * versions;     // May be NULL.
    struct goro_relocations data, calls;
};

struct goro_symbols goro_symbols_of(const struct dl_phdr_info *image);

// The image's definitions of one function: a symbol for each of its versions.
struct goro_definitions {
    int count;
    ElfW(Sym) * symbols[4];
};
struct goro_definitions goro_symbols_find(const struct goro_symbols *symbols, const char *name);

// The function's default version if it has one, or NULL if the image does not define it.
goro_any_function *goro_symbols_function(const struct goro_symbols *symbols, const char *name);

// The loaded segment that holds the address, or NULL.
const ElfW(Phdr) * goro_segment_at(const struct dl_phdr_info *image, uintptr_t address);
