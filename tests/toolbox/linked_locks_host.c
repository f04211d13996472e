// linked_locks_host [LIBRARY]: has its own holds checked, and then those of a library that it loads last. If
// it is built with PLUGIN, it finds the checks there. It knows nothing of goro.
#include "holds.h"

#include <dlfcn.h>

[[maybe_unused]] static void *find(const char *path, const char *name) {
    void *library = dlopen(path, RTLD_LAZY | RTLD_LOCAL);
    if (!library)
        puts(dlerror());
    CHECK(library);
    return dlsym(library, name);
}

static void use_without_checking(const struct hold *hold, int step) {
    for (int i = 0; hold[i].name; i++) {
        if (i % step == 0) {
            hold[i].take();
            hold[i].release();
        }
    }
}

int main(int argc, char **argv) {
    use_without_checking(holds, 3); // Some calls are now bound, and some are still lazy.
#ifdef PLUGIN
    CHECK(dlclose(dlopen(PLUGIN, RTLD_NOW)) == 0);
    use_without_checking(holds, 3); // What these now lead to must have stayed.
    check_function *check = find(PLUGIN, "check_holds");
#else
    check_function *check = check_holds;
#endif
    check(holds);
#ifndef FULLY_STATIC
    if (argc > 1)
        check(((typeof(find_holds) *)find(argv[1], "find_holds"))());
#endif
    (void)argc, (void)argv;
    puts("passed");
    return 0;
}
