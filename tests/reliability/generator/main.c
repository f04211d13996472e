// generate FIRST_SEED SECONDS [STEP]
//
// Runs generated programs until the time is up, printing each seed before its program. A STEP of 0 repeats
// one program, to reproduce a failure. A program that hangs is ended by SIGALRM, after a dump of the
// goroutines.
#include "generator.h"

#include <goro.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { HANG_SECONDS = 60 };

// A watchdog thread would turn the runtime's own deadlock report off, and with it the check for false ones.
static void report_hang(int signal) {
    go_dump(STDERR_FILENO);
    (void)raise(signal);
}

static int generate(int argc, char **argv) {
    if (argc != 3 && argc != 4) {
        fprintf(stderr, "usage: %s FIRST_SEED SECONDS [STEP]\n", argv[0]);
        return EXIT_FAILURE;
    }
    uint64_t seed = strtoull(argv[1], NULL, 10), step = argc == 4 ? strtoull(argv[3], NULL, 10) : 1;
    go_time end = go_now() + (go_duration)(strtod(argv[2], NULL) * GO_SECOND);
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = report_hang, .sa_flags = SA_RESETHAND}, NULL);
    long count = 0;
    for (; count == 0 || go_now() < end; count++, seed += step) {
        printf("seed %" PRIu64 "\n", seed);
        fflush(stdout);
        alarm(HANG_SECONDS);
        run_generated_program(seed);
    }
    while (go_count() > 1) // Those that cancel a context may be late, but must end too.
        go_sleep(GO_MS);
    printf("%ld programs passed\n", count);
    return 0;
}

int main(int argc, char **argv) {
    return go_main(generate, argc, argv);
}
