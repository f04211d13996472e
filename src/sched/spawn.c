#include "sched/spawn.h"

#include "base/null.h"
#include "dispatch/ready.h"
#include "frames/modules.h"
#include "sched/record.h"

enum { ID_BATCH = 1024 };

// With the stack's record and page tables, this keeps a parked goroutine under 5 KiB.
static_assert(sizeof(struct goro_goroutine) <= 3 * GORO_CACHE_LINE, "a goroutine has three cache lines");

static uint64_t take_ids(uint64_t count) {
    static _Atomic(uint64_t) taken;
    return atomic_fetch_add_explicit(&taken, count, memory_order_relaxed);
}

GORO_INLINE uint64_t next_id(struct goro_processor *p) {
    if (unlikely(!p))
        return take_ids(1) + 1;
    if (unlikely(p->counts.last_id == p->counts.id_limit)) {
        p->counts.last_id = take_ids(ID_BATCH);
        p->counts.id_limit = p->counts.last_id + ID_BATCH;
    }
    return ++p->counts.last_id;
}

static GORO_NOINLINE bool apply_options(struct goro_machine *m, struct goro_goroutine *g,
                                        const go_options *options) {
    if (options->stack_size > GORO_MAX_STACK_SIZE)
        return false;
    g->own_thread = options->own_thread || goro_settings.own_threads;
    if (g->own_thread) // With a size, it gets no stack from the fast paths.
        g->stack_size = options->stack_size ? options->stack_size : goro_large_stack_size();
    else if (options->stack_size != goro_settings.stack_size)
        g->stack_size = options->stack_size;
    if (!options->name)
        return true;
    if (!(g->name = goro_pool_take(m, goro_pool_class(GORO_NAME_SIZE))))
        return false;
    size_t length = 0;
    for (; length < GORO_NAME_SIZE - 1 && options->name[length]; length++)
        g->name[length] = options->name[length];
    while (length && (options->name[length] & 0xc0) == 0x80) // Cut between UTF-8 characters.
        length--;
    g->name[length] = '\0';
    return true;
}

GORO_INLINE struct goro_goroutine *create(struct goro_machine *m, const struct goro_spawn *spawn) {
    struct goro_goroutine *g = goro_pool_take(m, GORO_POOL_GOROUTINES);
    if (unlikely(!g))
        return NULL;
    goro_prefetch_goroutine(g->next ? g->next : g); // The pool's look-ahead.
    const go_call *call = spawn->call;
    store_relaxed(&g->context, NULL);
    g->stack = NULL;
    g->saved_errno = 0;
    store_relaxed(&g->overrun, 0);
    g->spawns_nested = true;
    g->parent = m->current ? load_relaxed(&m->current->id) : 0;
    g->call_is_separate = call->size > GORO_INLINE_CALL_SIZE;
    g->epilogue_counts = spawn->epilogue_counts;
    g->own_thread = false;
    g->epilogue = spawn->epilogue;
    g->epilogue_argument = spawn->epilogue_argument;
    g->stack_size = 0;
    g->refused_at = 0;
    g->name = NULL;
    g->function = call->function;
    g->start_site = spawn->site;

    void *copy = g->inline_call;
    if (unlikely(spawn->options) && !apply_options(m, g, spawn->options))
        copy = NULL;
    else if (unlikely(g->call_is_separate))
        copy = g->separate_call = goro_allocate(m, call->size);
    if (unlikely(!copy)) {
        goro_free_record(m, g);
        return NULL;
    }
    goro_copy_call(copy, call);
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_created(g);
    goro_goroutine_change(g, GORO_GOROUTINE_FREE, GORO_GOROUTINE_RUNNABLE);
    store_release(&g->id, next_id(m->processor));
    goro_count_goroutine(m, &goro_processor_or_outside(m)->counts.created);
    return g;
}

struct goro_goroutine *goro_goroutine_create(struct goro_machine *m, const struct goro_spawn *spawn) {
    return create(m, spawn);
}

int goro_spawn(struct goro_machine *m, const struct goro_spawn *spawn) {
    struct goro_goroutine *g = create(m, spawn);
    if (unlikely(!g))
        return -ENOMEM;
    goro_trace(GORO_EVENT_START, m, g);
    if (unlikely(!m->current)) { // A timer's function.
        goro_enqueue_slowly(m, g, GORO_LANE_EVENTS);
    } else if (m->current->spawns_nested && m->processor) {
        m->processor->queue.favoured |= goro_lane_bit(GORO_LANE_NESTED); // Its children are part of its job.
        goro_enqueue(m, g, GORO_LANE_NESTED);
    } else {
        goro_enqueue(m, g, GORO_LANE_FRESH);
    }
    if (unlikely(!m->processor))
        goro_restart_if_shut_down(m);
    return 0;
}

static int spawn_for_user(const go_call *call, const go_options *options, const void *site) {
    struct goro_machine *m = goro_enter_started();
    int error = goro_spawn(m, &(struct goro_spawn){.call = call, .options = options, .site = site});
    goro_leave_after_spawn(m);
    return error;
}

void go_start(const go_call *call, const go_options *options) {
    goro_accept_task("go", call);
    if (likely(spawn_for_user(call, options, __builtin_return_address(0)) == 0))
        return;
    if (options && options->stack_size > GORO_MAX_STACK_SIZE)
        go_panic("go: a stack of %zu bytes is above the limit of 1 GiB", options->stack_size);
    go_panic("go: out of memory");
}

int go_spawn(void (*fn)(void *), void *arg, const go_options *opt) {
    goro_check_function("go_spawn: go", (goro_function)fn);
    goro_module_notice_program((goro_function)fn, __builtin_return_address(0));
    go_call call;
    go_call_init(&call, fn, arg);
    return spawn_for_user(&call, opt, __builtin_return_address(0));
}
