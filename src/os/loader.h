// What the dynamic linker knows of the program and its shared libraries. Each call takes its locks, and so is
// not for use inside the runtime.
#pragma once

#include "base/compiler.h"

// The program, or one shared library.
struct goro_image {
    const char *path;     // Empty for the program.
    uintptr_t start, end; // Its code lies between them.
    // Its .eh_frame_hdr or, if the linker made none, its .eh_frame. Either may be NULL.
    const uint8_t *table_index, *tables;
};

// Each is false if there is no such image.
bool goro_image_at(uintptr_t address, struct goro_image *image);
bool goro_image_numbered(size_t number, struct goro_image *image); // From 0.

// Makes dlclose leave the image in place.
void goro_image_keep(const struct goro_image *image);

// What `name` means to the image, which is kept. NULL if nothing that it can see exports that.
void *goro_image_symbol(const struct goro_image *image, const char *name);

// dlopen. In a fully static program it opens nothing.
void *goro_open_library(const char *path, int flags);
