// Dumps, leak checks, and the stacks in the report of a fatal failure.
//
// The caller takes the snapshot, which needs no libc lock. Finding names needs several, and a large stack, so
// a thread of its own, the formatter, writes the text. The holder of such a lock may never let go: it may be
// the caller, crashed inside malloc. So if the formatter stops using CPU time, the caller leaves it behind
// with the memory that it uses, and prints bare addresses.
#include "base/print.h"
#include "core/cancellation.h"
#include "core/hooks.h"
#include "core/scheduler.h"
#include "debug/describe.h"
#include "debug/replay.h"
#include "debug/service.h"
#include "debug/shadow.h"
#include "goro.h"
#include "helpers/caretaker.h"
#include "os/clock.h"
#include "os/errors.h"
#include "os/memory.h"
#include "sched/run.h"

#include <unistd.h>

#define STALL_TIMEOUT (2 * GORO_SECOND)

struct dump {
    enum goro_style style;
    struct goro_buffer text;
    struct goro_thread formatter;
    _Atomic(clockid_t) formatter_clock; // 0 until it runs.
    struct goro_bell done;
    struct goro_snapshot snapshot;
};

static struct dump *_Atomic last_dump; // Of a process that is ending.

static void *write_text(void *argument) {
    struct dump *dump = argument;
    bool is_last = dump == last_dump;
    clockid_t clock;
    pthread_getcpuclockid(pthread_self(), &clock);
    store_relaxed(&dump->formatter_clock, clock);
    goro_races_ignore_begin();
    struct goro_symbols *symbols = goro_symbols_open();
    goro_describe(&dump->text, &dump->snapshot, dump->style, symbols);
    goro_symbols_close(symbols);
    goro_races_ignore_end();
    goro_bell_ring(&dump->done);
    if (is_last) // Joining it could need malloc's lock, and ThreadSanitizer reports one that ends unjoined.
        for (;;)
            pause();
    return NULL;
}

static void start_formatter(struct dump *dump) {
    if (goro_service_thread_create(&dump->formatter, write_text, dump) != 0)
        goro_bell_ring(&dump->done);
}

// False if the formatter has stalled.
static bool wait_for_formatter(struct dump *dump) {
    int64_t cpu_time = 0, deadline = goro_clock() + STALL_TIMEOUT;
    while (!goro_bell_wait(&dump->done, goro_clock() + STALL_TIMEOUT / 8)) {
        clockid_t clock = load_relaxed(&dump->formatter_clock);
        int64_t before = cpu_time;
        cpu_time = clock ? goro_clock_read(clock) : 0;
        if (cpu_time != before)
            deadline = goro_clock() + STALL_TIMEOUT;
        if (goro_clock() > deadline)
            return false;
    }
    return true;
}

static void print(struct dump *dump, bool formatter_finished, int descriptor) {
    if (formatter_finished && dump->text.length) {
        goro_text_write(&dump->text, descriptor);
    } else {
        struct goro_buffer bare = {0};
        goro_describe(&bare, &dump->snapshot, dump->style, NULL);
        goro_text_write(&bare, descriptor);
        goro_buffer_free(&bare);
    }
}

static struct dump *new_dump(enum goro_style style, int descriptor) {
    struct dump *dump = goro_map(sizeof *dump);
    if (dump)
        dump->style = style;
    else
        goro_print(descriptor, "goro: there is no memory to describe the goroutines\n");
    return dump;
}

static void free_dump(struct dump *dump) {
    if (load_relaxed(&dump->formatter_clock))
        goro_thread_join(&dump->formatter);
    goro_buffer_free(&dump->text);
    goro_buffer_free(&dump->snapshot.kinds);
    goro_unmap(dump, sizeof *dump);
}

// Returns how many goroutines it found.
static long dump_to(int descriptor, enum goro_scope scope, enum goro_style style) {
    goro_leave(goro_enter()); // The child of a fork must first forget the parent's goroutines.
    GORO_KEEP_ERRNO;
    GORO_FORBID_CANCELLATION;
    struct dump *dump = new_dump(style, descriptor);
    if (!dump)
        return go_count() - goro_on_goroutine();
    goro_races_ignore_begin();
    goro_replay_pause();
    goro_snapshot_take(&dump->snapshot, scope);
    long count = dump->snapshot.count;
    if (count)
        start_formatter(dump);
    bool finished = !count || wait_for_formatter(dump);
    goro_replay_resume();
    if (count)
        print(dump, finished, descriptor);
    if (finished)
        free_dump(dump);
    goro_races_ignore_end();
    return count;
}

void go_dump(int raw_fd) {
    dump_to(raw_fd, GORO_ALL, GORO_STYLE_DUMP);
}

long go_leak_check(go_duration grace) {
    GORO_POSTPONE_CANCELLATION;
    long own = goro_on_goroutine();
    go_time start = go_now();
    for (go_duration pause = 10 * GO_US; go_count() > own; pause = goro_min(2 * pause, 10 * GO_MS)) {
        go_duration waited = go_now() - start;
        if (waited < grace) {
            go_sleep(goro_min(pause, grace - waited));
            continue;
        }
        long leaked = dump_to(STDERR_FILENO, GORO_ALL_BUT_CALLER, GORO_STYLE_LEAKS);
        if (!leaked)
            break;
        goro_hook_print_seed();
        return leaked;
    }
    goro_race_acquire(&goro_scheduler); // What the others did comes before what follows.
    return 0;
}

static void start_last_formatter(void) {
    start_formatter(last_dump);
}

void goro_hook_print_stacks(bool all, void *signal_context) {
    struct dump *dump = new_dump(signal_context ? GORO_STYLE_CRASH : GORO_STYLE_DUMP, STDERR_FILENO);
    if (!dump)
        return;
    last_dump = dump;
    goro_races_ignore_begin();
    if (all)
        goro_snapshot_take(&dump->snapshot, GORO_ALL_AT_THE_END);
    else
        goro_snapshot_take_failure(&dump->snapshot, signal_context);

    // Even pthread_create calls malloc, which a signal may have interrupted.
    if (goro_scheduler.forked || (signal_context && !load_relaxed(&goro_running)))
        goro_bell_ring(&dump->done);
    else if (signal_context)
        goro_caretaker_send(start_last_formatter);
    else
        start_formatter(dump);
    print(dump, wait_for_formatter(dump), STDERR_FILENO);
    if (!signal_context) // It waits for pthread_create calls, and a signal may have interrupted this thread's
                         // own.
        goro_memory_before_exit();
    goro_races_ignore_end();
}
