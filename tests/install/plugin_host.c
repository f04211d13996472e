// Loads, calls and unloads a plugin three times, each time from a thread that ends after the unloading.
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>

static void *call_plugin(void *path) {
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    if (!plugin) {
        puts(dlerror());
        return NULL;
    }
    int (*sum_below)(int) = (int (*)(int))dlsym(plugin, "sum_below");
    printf("%d\n", sum_below(100));
    dlclose(plugin);
    return NULL;
}

int main(int argc, char **argv) {
    for (int i = 0; i < 3; i++) {
        pthread_t thread;
        if (pthread_create(&thread, NULL, call_plugin, argv[argc - 1]) != 0)
            return 1;
        pthread_join(thread, NULL);
    }
    return 0;
}
