// Goroutines print to one stream whose writer waits. stdio's lock is recursive and belongs to a thread, so it
// would admit any goroutine that ran on a waiting writer's thread. This does without cmocka, which has no
// static build.
#include <goro.h>

#include <stdio.h>
#include <string.h>

enum { PRINTERS = 16, LINES = 20 };

#define FORMAT "printer %d has come to line %d\n"

static char written[PRINTERS * LINES * 64];
static size_t length;

static ssize_t write_late(void *cookie, const char *bytes, size_t size) {
    (void)cookie;
    go_sleep(10 * GO_US);
    if (size >= sizeof written - length)
        go_panic("more was written than was printed");
    memcpy(written + length, bytes, size);
    length += size;
    return (ssize_t)size;
}

static void print_lines(FILE *stream, int printer) {
    for (int line = 0; line < LINES; line++)
        if (fprintf(stream, FORMAT, printer, line) < 0)
            go_panic("fprintf failed");
}

// Each line must be some printer's next one.
static int count_lines(void) {
    int next[PRINTERS] = {0}, count = 0;
    for (const char *rest = written; *rest; count++) {
        char expected[64];
        int printer = 0, size = 0;
        for (; printer < PRINTERS; printer++) {
            size = snprintf(expected, sizeof expected, FORMAT, printer, next[printer]);
            if (strncmp(rest, expected, size) == 0)
                break;
        }
        if (printer == PRINTERS)
            go_panic("line %d is wrong: %.80s", count, rest);
        next[printer]++;
        rest += size;
    }
    return count;
}

static int app(int argc, char **argv) {
    (void)argc, (void)argv;
    char buffer[128]; // A few lines fill it, so most writes come in the middle of one.
    FILE *stream = fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_late});
    if (!stream || setvbuf(stream, buffer, _IOFBF, sizeof buffer) != 0)
        go_panic("cannot make the stream");

    go_waitgroup printers = {0};
    for (int i = 0; i < PRINTERS; i++)
        go_wg_go(&printers, print_lines, stream, i);
    go_wg_wait(&printers);
    if (fclose(stream) != 0)
        go_panic("fclose failed");
    printf("%d lines\n", count_lines());
    return 0;
}

int main(int argc, char **argv) {
    return go_main(app, argc, argv);
}
