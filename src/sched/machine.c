#include "sched/machine.h"

#include "base/fork.h"
#include "base/print.h"
#include "core/hooks.h"
#include "core/scheduler.h"
#include "dispatch/wake.h"
#include "lock/bias.h"
#include "os/errors.h"

#include <stdlib.h>

static struct goro_scheduler *const scheduler = &goro_scheduler;

static pthread_key_t plain_thread_key;

static uint32_t first_attention(void) {
    return GORO_ATTEND_DETACHED | GORO_ATTEND_CXX | (scheduler->has_barrier ? 0 : GORO_ATTEND_FENCE) |
           (goro_observing(GORO_OBSERVE_ANY) ? GORO_ATTEND_OBSERVED : 0);
}

void goro_machine_init(struct goro_machine *m, enum goro_machine_role role) {
    static struct goro_exceptions none;
    *m = (struct goro_machine){.role = role, .bias = &m->no_bias, .spins.to_skip = 1, .exceptions = &none};
    goro_bias_init(&m->no_bias, 0);
    store_relaxed(&m->in_runtime, true);
    store_relaxed(&m->attention, first_attention());
    m->random = goro_settings.seeded ? goro_settings.seed : (uint64_t)goro_clock() ^ (uintptr_t)m;
}

void goro_machine_forget_others(struct goro_machine *m) {
    store_relaxed(&m->attention, first_attention());
    m->granted = NULL;
    m->link = m->all = (struct goro_link){0};
    m->state = GORO_MACHINE_SPARE;
    m->slice_end = 0;
    store_relaxed(&m->inquiry, NULL);
}

void goro_machine_bind(struct goro_machine *m) {
    m->errno_location = __errno_location();
    m->errno_mark = ~(uintptr_t)m->errno_location;
    if (m->role == GORO_MACHINE_WORKER) {
        goro_thread_attach(&m->thread);
        m->usual_traits = goro_traits_read();
        m->pins |= goro_traits_changed(&m->usual_traits, GORO_TRAIT_LOCALE); // go_main's caller may have one.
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

// The child of a fork must find the plain threads that were waiting. Whenever that comes, the list is whole
// in the direction of `next_plain`.
static struct goro_spin plain_lock;
static _Atomic(struct goro_machine *) first_plain;

static void list_plain_thread(struct goro_machine *m) {
    goro_spin_lock(&plain_lock, GORO_RANK_LAST);
    struct goro_machine *next = load_relaxed(&first_plain);
    if (next)
        next->plain_place = &m->next_plain;
    store_relaxed(&m->next_plain, next);
    store_release(m->plain_place = &first_plain, m);
    goro_spin_unlock(&plain_lock);
}

static void unlist_plain_thread(struct goro_machine *m) {
    goro_spin_lock(&plain_lock, GORO_RANK_LAST);
    struct goro_machine *next = load_relaxed(&m->next_plain);
    if (next)
        next->plain_place = m->plain_place;
    store_relaxed(m->plain_place, next);
    goro_spin_unlock(&plain_lock);
}

// At once, because later the list may have the child's own threads too.
GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    _Atomic(struct goro_machine *) *place = &first_plain;
    for (struct goro_machine *m; (m = load_relaxed(place)); place = &m->next_plain) {
        m->plain_place = place;
        if (m != goro_machine())
            goro_abandon(&m->plain_goroutine);
    }
}

static void forget_plain_thread(void *record) {
    struct goro_machine *m = record;
    if (m->plain_frame.destroy_locals)
        m->plain_frame.destroy_locals(&m->plain_frame);
    goro_this_machine = NULL;
    unlist_plain_thread(m);
    goro_hook_let_go(m);
    free(m);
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
    list_plain_thread(m);
    return m;
}
