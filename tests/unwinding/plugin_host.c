// plugin_host PLUGIN WAY: a C program that calls a plugin's `check` as its first goroutine.
#include <dlfcn.h>
#include <goro.h>
#include <stdio.h>

int main(int argc, char **argv) {
    void *plugin = dlopen(argv[1], RTLD_NOW);
    if (!plugin) {
        fprintf(stderr, "%s\n", dlerror());
        return 1;
    }
    return go_main(dlsym(plugin, "check"), argc, argv);
}
