// AddressSanitizer, LeakSanitizer and Valgrind. They are told which stack a thread is on, and the leak
// checkers where else to look for pointers: the pool's slabs and the stacks of live goroutines. A stack is
// wiped when its goroutine ends, since a pointer left there would hide a leak.
#include "os/memory.h"
#include "base/fork.h"

#include "core/scheduler.h"
#include "debug/shadow.h"
#include "memory/pool.h"
#include "os/clock.h"
#include "sched/run.h"

#include <stdlib.h>
#include <string.h>

#if __has_include(<valgrind/memcheck.h>)
#include <valgrind/memcheck.h>
#else
#define RUNNING_ON_VALGRIND 0
#define VALGRIND_STACK_REGISTER(start, end) 0
#define VALGRIND_STACK_DEREGISTER(id) (void)0
#define VALGRIND_MAKE_MEM_UNDEFINED(start, size) 0
#define VALGRIND_MAKE_MEM_NOACCESS(start, size) 0
#define VALGRIND_DISABLE_ERROR_REPORTING (void)0
#define VALGRIND_ENABLE_ERROR_REPORTING (void)0
#endif

#define WEAK(name) __asm__(#name) __attribute__((weak))
void asan_start_switch(void **fake_stack, const void *bottom, size_t size)
    WEAK(__sanitizer_start_switch_fiber);
void asan_finish_switch(void *fake_stack, const void **old_bottom, size_t *old_size)
    WEAK(__sanitizer_finish_switch_fiber);
void asan_load(const void *address, size_t size) WEAK(__asan_loadN);
void asan_store(const void *address, size_t size) WEAK(__asan_storeN);
void asan_abandon_frames(void) WEAK(__asan_handle_no_return);
void *asan_find_fake_frame(void *fake_stack, void *address, void **start, void **end)
    WEAK(__asan_addr_is_in_fake_stack);
void lsan_add_root(const void *start, size_t size) WEAK(__lsan_register_root_region);
void lsan_withdraw_root(const void *start, size_t size) WEAK(__lsan_unregister_root_region);

enum { WIPED_SIZE = 8192 };

#define WIPE_TIMEOUT (5 * GORO_SECOND)

// The thread's own stack, as AddressSanitizer had it.
static thread_local struct {
    const void *bottom;
    size_t size;
    void *fake_stack;
} own;

// While it is held, no goroutine's stack or shadow goes away.
static struct goro_spin ending;

// A goroutine counts as ended a moment before its stack is wiped.
static _Atomic(uint64_t) wipes_due, wipes_done;

GORO_NOINLINE __attribute__((no_sanitize_address)) void goro_hook_wipe_stack(void) {
    char below[WIPED_SIZE];
    explicit_bzero(below, sizeof below);
}

void goro_hook_abandon_frames(void) {
    if (asan_abandon_frames)
        asan_abandon_frames();
}

static const char *top_of(const struct goro_stack *stack) {
    return stack->bottom + stack->chunk->stack_size;
}

static void add_root(const void *start, size_t size) {
    if (lsan_add_root)
        lsan_add_root(start, size);
}

static void withdraw_root(const void *start, size_t size) {
    if (lsan_withdraw_root)
        lsan_withdraw_root(start, size);
}

void goro_hook_slab_mapped(const void *slab, size_t size) {
    add_root(slab, size);
    if (goro_observing(GORO_OBSERVE_RACES))
        goro_races_exempt(slab, size);
}

void goro_hook_slab_unmapped(const void *slab, size_t size) {
    withdraw_root(slab, size);
}

static void scan_from(struct goro_shadow *shadow, const char *root) {
    const char *top = top_of(shadow->stack);
    if (root)
        add_root(root, (size_t)(top - root));
    if (shadow->root)
        withdraw_root(shadow->root, (size_t)(top - shadow->root));
    shadow->root = root;
}

// To catch uses after return, AddressSanitizer may keep locals in frames apart from the stack. The leak
// checker knows only those of the stack that a thread is on.
__attribute__((no_sanitize_address)) static void add_fake_frames(void *fake_stack, void *const *word,
                                                                 const void *top) {
    for (void *start, *end, *last = NULL; fake_stack && (const void *)word < top; word++) {
        if (asan_find_fake_frame(fake_stack, *word, &start, &end) && start != last)
            add_root(last = start, (size_t)((char *)end - (char *)start));
    }
}

static bool add_parked_fake_frames(struct goro_goroutine *g, void *unused) {
    (void)unused;
    struct goro_shadow *shadow = g->observer;
    const char *context = load_acquire(&g->context);
    if (shadow && shadow->fake_stack && context >= shadow->stack->bottom)
        if (context < top_of(shadow->stack))
            add_fake_frames(shadow->fake_stack, (void *const *)context, top_of(shadow->stack));
    return true;
}

static void await_wipes(void) {
    uint64_t due = atomic_load(&wipes_due);
    int64_t deadline = goro_clock() + WIPE_TIMEOUT;
    for (unsigned step = 0; atomic_load(&wipes_done) < due && goro_clock() < deadline;)
        goro_backoff(&step);
}

// The goroutine that calls exit often has a stale copy of a leaked pointer in a frame that has returned,
// which would hide the leak. So only its live frames are scanned.
static void before_leak_check(void) {
    if (goro_on_goroutine() && !goro_machine()->own_thread) {
        scan_from(goro_own_shadow(), __builtin_frame_address(0));
        // LeakSanitizer on its own knows of no switch, and scans all of the thread's stack.
        if (!asan_start_switch)
            explicit_bzero((char *)load_relaxed(&goro_machine()->scheduler_context) - WIPED_SIZE, WIPED_SIZE);
    }
    goro_spin_lock(&ending, GORO_RANK_LAST);
    goro_each_goroutine(add_parked_fake_frames, NULL);
    goro_spin_unlock(&ending);
    goro_hook_wipe_stack();
}

// A thread that is half made when the process ends would look like a leak.
__attribute__((destructor(101))) void goro_memory_before_exit(void) {
    if (RUNNING_ON_VALGRIND)
        goro_thread_end_creation();
}

void goro_hook_search_begins(void) {
    VALGRIND_DISABLE_ERROR_REPORTING;
}

void goro_hook_search_ends(void) {
    VALGRIND_ENABLE_ERROR_REPORTING;
}

bool goro_under_valgrind(void) {
    return RUNNING_ON_VALGRIND;
}

bool goro_under_address_sanitizer(void) {
    return asan_start_switch != NULL;
}

bool goro_memory_initialize(void) {
    if (lsan_add_root)
        (void)atexit(before_leak_check);
    if (lsan_add_root || RUNNING_ON_VALGRIND)
        (void)atexit(await_wipes);
    if (RUNNING_ON_VALGRIND)
        goro_avoid_new_advice();
    return asan_start_switch || lsan_add_root || RUNNING_ON_VALGRIND;
}

void goro_memory_access(const void *address, size_t size, bool write) {
    if (asan_load)
        (write ? asan_store : asan_load)(address, size);
}

void goro_hook_check(const void *object) {
    if (object)
        goro_memory_access(object, 1, false);
}

void goro_memory_begin(struct goro_shadow *shadow) {
    struct goro_stack *stack = shadow->stack;
    shadow->valgrind_stack = VALGRIND_STACK_REGISTER(stack->bottom, top_of(stack) - 1);
    (void)VALGRIND_MAKE_MEM_UNDEFINED(stack->bottom, stack->chunk->stack_size);
    scan_from(shadow, stack->bottom);
}

void goro_memory_switch(struct goro_machine *m, struct goro_shadow *from, struct goro_shadow *to) {
    if (!asan_start_switch)
        return;
    if ((m->dead_stack && from) || m->own_thread)
        asan_abandon_frames();
    if (m->own_thread)
        return;
    bool first = !own.bottom;
    asan_start_switch(from ? &from->fake_stack : &own.fake_stack, to ? to->stack->bottom : own.bottom,
                      to ? to->stack->chunk->stack_size : own.size);
    asan_finish_switch(to ? to->fake_stack : own.fake_stack, first ? &own.bottom : NULL,
                       first ? &own.size : NULL);
    if (first && m->first) { // The frames of go_main's callers stay for good.
        const char *top = (const char *)own.bottom + own.size;
        void *here = __builtin_frame_address(0);
        add_root(here, (size_t)(top - (char *)here));
        add_fake_frames(own.fake_stack, here, top);
    }
}

// Only a switch away from a fake stack can destroy it, so the thread pretends to visit it.
static void destroy_fake_stack(void *fake_stack) {
    asan_start_switch(&own.fake_stack, own.bottom, own.size);
    asan_finish_switch(fake_stack, NULL, NULL);
    asan_start_switch(NULL, own.bottom, own.size);
    asan_finish_switch(own.fake_stack, NULL, NULL);
}

void goro_memory_will_end(void) {
    atomic_fetch_add(&wipes_due, 1);
}

static void wipe(struct goro_shadow *shadow) {
    struct goro_stack *stack = shadow->stack;
    scan_from(shadow, NULL);
    if (lsan_add_root)
        goro_discard(stack->bottom, stack->chunk->stack_size);
    VALGRIND_STACK_DEREGISTER(shadow->valgrind_stack);
    (void)VALGRIND_MAKE_MEM_NOACCESS(stack->bottom, stack->chunk->stack_size);
}

void goro_memory_end(struct goro_shadow *shadow) {
    // before_leak_check may be reading this shadow. No new reader can find it, so it is enough to wait for
    // that one.
    goro_spin_lock(&ending, GORO_RANK_LAST);
    goro_spin_unlock(&ending);
    if (shadow->fake_stack)
        destroy_fake_stack(shadow->fake_stack);
    if (!goro_machine()->own_thread)
        wipe(shadow);
    atomic_fetch_add(&wipes_done, 1);
}

GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    atomic_store(&wipes_done, atomic_load(&wipes_due));
}
