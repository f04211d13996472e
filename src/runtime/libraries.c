// How the runtime comes to know the program's modules: <goro/base.h> has each announce itself, and the
// program may declare others.
#undef GORO_LIBRARY_SOURCE // This is the one file that announces the library's own module.

#include "core/scheduler.h"
#include "frames/modules.h"
#include "frames/sites.h"
#include "goro.h"
#include "os/errors.h"
#include "sched/exceptions.h"
#include "wrappers/redirect.h"

#include <ctype.h>
#include <string.h>
#include <sys/stat.h>

// Workers keep pointers to its thread-locals, so it must stay loaded.
static bool adopt_cxx_runtime(void *(*cxx_runtime)(void)) {
    struct goro_image image;
    if (goro_image_at((uintptr_t)cxx_runtime, &image))
        goro_image_keep(&image);
    return !cxx_runtime || goro_add_cxx_runtime(cxx_runtime);
}

// A module that cannot be entered stays foreign, which is safe.
void go_module_loaded(void (*function)(void), void *(*cxx_runtime)(void)) {
    uintptr_t address = (uintptr_t)function;
    struct goro_image image;
    if (!goro_module_is_known(address) && adopt_cxx_runtime(cxx_runtime) && goro_image_at(address, &image)) {
        goro_module_add(&image);
        goro_module_keep((uintptr_t)adopt_cxx_runtime); // Signal handlers and threads point into goro's own.
#if GORO_PTHREAD_WRAPPERS
        goro_redirect_later_calls(); // This also draws the wrappers out of libgoro.a.
#endif
    }
    if (!goro_module_has_tables_for(address)) // Then neither has the rest of its file.
        goro_module_excuse_tables(address);
}

// Destructors also run at exit, when goroutines may still be in the module.
void go_module_unloading(void (*function)(void)) {
    uintptr_t start, end;
    if (!load_relaxed(&goro_scheduler.exiting) && goro_module_remove((uintptr_t)function, &start, &end))
        goro_sites_forget(start, end);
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
        if (!goro_module_add(&image))
            return -ENOMEM;
        goro_module_keep(image.start);
        goro_module_excuse_tables(image.start);
        result = 0;
    }
    return result;
}
