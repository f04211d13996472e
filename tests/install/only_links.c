// Prints the header's version, the library's version and the number of threads.
#include <glob.h>
#include <goro.h>
#include <stdio.h>

int main(void) {
    const char *version = go_version();
    glob_t threads;
    if (glob("/proc/self/task/*", 0, NULL, &threads) != 0)
        return 1;
    printf("%s %s %zu\n", GORO_VERSION, version, threads.gl_pathc);
    return 0;
}
