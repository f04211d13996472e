// A program that has neither goro's header nor its symbols parks far more goroutines than it has threads.
#include <dlfcn.h>
#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

enum { CROWD = 1000, THREADS = 20 };

static void (*yield)(void);
static atomic_int started, ended;

static void wait_for_all(void *unused) {
    (void)unused;
    for (atomic_fetch_add(&started, 1); atomic_load(&started) < CROWD;)
        yield();
    atomic_fetch_add(&ended, 1);
}

int main(int argc, char **argv) {
    void *library = dlopen(argv[argc - 1], RTLD_NOW);
    if (!library)
        return 1;
    yield = (void (*)(void))dlsym(library, "go_yield");
    ((int (*)(int))dlsym(library, "go_max_threads"))(THREADS);
    int (*spawn)(void (*)(void *), void *, const void *) = dlsym(library, "go_spawn");
    for (int i = 0; i < CROWD; i++)
        if (spawn(wait_for_all, NULL, NULL) != 0)
            return 1;
    while (atomic_load(&ended) < CROWD)
        usleep(1000);
    printf("%d waited\n", atomic_load(&ended));
    return 0;
}
