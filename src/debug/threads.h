// The stacks of goroutines that are on a thread; see debug/threads.c.
#pragma once

#include "base/trie.h"
#include "core/machine.h"
#include "debug/backtrace.h"
#include "debug/text.h"

enum goro_activity {
    GORO_NOT_STARTED,
    GORO_RUNNABLE,
    GORO_WAITING,
    GORO_RUNNING,
    GORO_PREEMPTED,
    GORO_IN_SYSTEM_CALL,
};

// What was learned about the goroutine on one thread.
struct goro_inquiry {
    struct goro_machine *m;
    uint64_t id;
    enum goro_activity activity;
    bool pinned;
    struct goro_backtrace backtrace; // Empty if it could not be had.

    // The asker's.
    struct goro_trie_node node;
    int64_t first_cpu_time;
    bool settled;
    _Atomic(bool) seen_blocked;
    _Atomic(bool) stay; // The thread is not to return from the system call that was interrupted.

    bool found_elsewhere; // Part of the thread's answer: it was not in a system call.
};

// Ready when zeroed.
struct goro_inquiries {
    struct goro_buffer all;
    struct goro_trie by_id;
};

// Fills `inquiries` with one for each other thread that has a goroutine. With `last`, the process is ending,
// so blocked threads may be interrupted. Call it outside the runtime, on one thread at a time.
void goro_inquire(struct goro_inquiries *inquiries, bool last);

// NULL if that goroutine was on no other thread.
const struct goro_inquiry *goro_inquiry_about(struct goro_inquiries *inquiries, uint64_t id);
