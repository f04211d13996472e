#include "sched/machine.h"

#include "base/print.h"
#include "core/hooks.h"
#include "core/scheduler.h"
#include "lock/bias.h"
#include "os/errors.h"

#include <stdlib.h>

// Present in programs that use C++.
extern struct goro_exceptions *cxx_exceptions(void) __asm__("__cxa_get_globals") __attribute__((weak));

static struct goro_scheduler *const scheduler = &goro_scheduler;

static pthread_key_t plain_thread_key;

void goro_machine_init(struct goro_machine *m, enum goro_machine_role role) {
    static struct goro_exceptions none;
    *m = (struct goro_machine){.role = role, .bias = &m->no_bias, .spins.to_skip = 1, .exceptions = &none};
    goro_bias_init(&m->no_bias, 0);
    store_relaxed(&m->in_runtime, true);
    store_relaxed(&m->attention, GORO_ATTEND_DETACHED | (scheduler->has_barrier ? 0 : GORO_ATTEND_FENCE) |
                                     (goro_observing(GORO_OBSERVE_ANY) ? GORO_ATTEND_OBSERVED : 0));
    m->random = goro_settings.seeded ? goro_settings.seed : (uint64_t)goro_clock() ^ (uintptr_t)m;
}

void goro_machine_bind(struct goro_machine *m) {
    m->errno_location = __errno_location();
    if (m->role == GORO_MACHINE_WORKER) {
        goro_thread_attach(&m->thread);
        if (cxx_exceptions)
            m->exceptions = cxx_exceptions();
    }
    goro_this_machine = m;
}

struct goro_machine *goro_machine_allocate(void) {
    GORO_KEEP_ERRNO;
    struct goro_machine *m = aligned_alloc(alignof(struct goro_machine), sizeof *m);
    if (m)
        goro_hook_keep(m);
    return m;
}

static void forget_plain_thread(void *record) {
    struct goro_machine *m = record;
    if (m->plain_frame.destroy_locals)
        m->plain_frame.destroy_locals(&m->plain_frame);
    goro_this_machine = NULL;
    goro_hook_let_go(m);
    free(m);
    if (!scheduler->forked)
        goro_suspect_deadlock();
}

static void make_plain_thread_key(void) {
    if (pthread_key_create(&plain_thread_key, forget_plain_thread) != 0)
        goro_fatal("out of thread-specific keys (PTHREAD_KEYS_MAX)");
}

struct goro_machine *goro_adopt_plain_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    GORO_KEEP_ERRNO;
    goro_initialize();
    pthread_once(&once, make_plain_thread_key);
    struct goro_machine *m = goro_machine_allocate();
    if (!m || pthread_setspecific(plain_thread_key, m) != 0)
        goro_fatal("out of memory for a thread's first call into goro");
    goro_machine_init(m, GORO_MACHINE_PLAIN);
    m->current = &m->plain_goroutine;
    m->current->plain = true;
    store_relaxed(&m->current->state, GORO_GOROUTINE_RUNNING);
    store_relaxed(&m->current->machine, m);
    goro_machine_bind(m);
    return m;
}
