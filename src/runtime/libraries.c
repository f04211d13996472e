// How the runtime comes to know the program's modules: <goro/base.h> has each announce itself, and the
// program may declare others.
#undef GORO_LIBRARY_SOURCE // This is the one file that announces the library's own module.

#include "frames/modules.h"
#include "goro.h"
#include "os/errors.h"
#include "sched/exceptions.h"
#include "wrappers/redirect.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

// Workers keep pointers to a C++ runtime's thread-locals, so that must stay loaded too. A module that cannot
// be made movable stays foreign, which is safe.
static bool make_movable(const struct goro_image *image, void *(*cxx_runtime)(void)) {
    if (cxx_runtime)
        goro_keep_function((goro_function)cxx_runtime);
    return (!cxx_runtime || goro_add_cxx_runtime(cxx_runtime)) && goro_module_make_movable(image);
}

void go_module_loaded(void (*function)(void), void *(*cxx_runtime)(void)) {
    struct goro_image image;
    if (!goro_module_is_movable((uintptr_t)function) && goro_image_at((uintptr_t)function, &image)) {
        make_movable(&image, cxx_runtime);
#if GORO_PTHREAD_WRAPPERS
        goro_redirect_later_calls(); // This also draws the wrappers out of libgoro.a.
#endif
    }
    goro_module_note_file((uintptr_t)function);
}

// A name may stop short of a dot or a version: "gtk" and "gtk-3" both begin "gtk-3.so.0".
static bool begins_with_name(const char *file, const char *name) {
    size_t length = strlen(name);
    if (!length || strncmp(file, name, length) != 0)
        return false;
    const char *rest = file + length;
    if (isdigit((unsigned char)*rest))
        return !isdigit((unsigned char)rest[-1]);
    return !*rest || *rest == '.' || (*rest == '-' && isdigit((unsigned char)rest[1]));
}

static bool is_same_file(const char *path, const char *other_path) {
    GORO_KEEP_ERRNO;
    struct stat one, other;
    return stat(path, &one) == 0 && stat(other_path, &other) == 0 && one.st_dev == other.st_dev &&
           one.st_ino == other.st_ino;
}

static bool is_named(const char *path, const char *name) {
    const char *slash = strrchr(path, '/'), *file = slash ? slash + 1 : path;
    if (strchr(name, '/'))
        return is_same_file(path, name);
    return begins_with_name(file, name) || (strncmp(file, "lib", 3) == 0 && begins_with_name(file + 3, name));
}

int go_declare_movable(const char *library) {
    int result = -ENOENT;
    struct goro_image image;
    for (size_t number = 0; goro_image_numbered(number, &image); number++) {
        if (library ? !is_named(image.path, library) : *image.path != '\0')
            continue;
        if (!make_movable(&image, goro_image_symbol(&image, "__cxa_get_globals")))
            return -ENOMEM;
        goro_module_excuse_tables(image.start);
        result = 0;
    }
    return result;
}
