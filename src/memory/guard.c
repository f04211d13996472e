// Guards for kernels that can only make them by page protection. Each then costs two of the process's limited
// mappings, so only a bounded number exist. A goroutine needs its guard only while it runs: the oldest guards
// are taken from free stacks and suspended goroutines, and put back before those run again.
//
// The taker sets the goroutine's `check_guard`, issues a process-wide barrier, and takes the guard only if
// `context` is still set. A resumer clears `context` and then reads `check_guard`. So one of the two sees the
// other. The flag is cleared only under goro_stack_lock, so it stays set if the record is reused meanwhile.
// debug/snapshot.c uses the same protocol to keep a goroutine suspended.
#include "base/fork.h"
#include "base/print.h"
#include "core/fence.h"
#include "core/scheduler.h"
#include "memory/stack.h"
#include "os/memory.h"

enum { TAKEN_AT_ONCE = 64, LEAST_LIMIT = 1024 };

// Under goro_stack_lock.
static struct goro_list guarded; // The oldest first.
static long guarded_count, guard_limit;

static void list_as_guarded(struct goro_stack *stack) {
    goro_list_append(&guarded, &stack->guard_link);
    guarded_count++;
}

void goro_guard_forget(struct goro_stack *stack) {
    if (goro_linked(&stack->guard_link)) {
        goro_list_remove(&guarded, &stack->guard_link);
        guarded_count--;
    }
}

// The record may be freed and reused meanwhile; an unchanged id shows that it was not.
static bool is_suspended_on(struct goro_goroutine *g, struct goro_stack *stack) {
    uint64_t id = load_acquire(&g->id);
    return id && __atomic_load_n(&g->stack, __ATOMIC_ACQUIRE) == stack && load_acquire(&g->context) &&
           load_relaxed(&g->id) == id;
}

static void take_oldest_guards(void) {
    struct goro_stack *stacks[TAKEN_AT_ONCE];
    struct goro_goroutine *owners[TAKEN_AT_ONCE];
    long count = goro_min(guarded_count, TAKEN_AT_ONCE);
    for (long i = 0; i < count; i++) {
        struct goro_link *link = goro_list_pop(&guarded);
        goro_list_append(&guarded, link);
        stacks[i] = container_of(link, struct goro_stack, guard_link);
        owners[i] = load_relaxed(&stacks[i]->owner);
        if (owners[i])
            store_relaxed(&owners[i]->check_guard, true);
    }
    goro_fence_all_threads();
    goro_racy_point();
    for (long i = 0; i < count; i++) {
        bool unused = goro_linked(&stacks[i]->link) || (owners[i] && is_suspended_on(owners[i], stacks[i]));
        if (unused && goro_protect(stacks[i]->bottom - GORO_GUARD_SIZE, GORO_GUARD_SIZE, false))
            goro_guard_forget(stacks[i]);
    }
}

bool goro_guard_ensure(struct goro_stack *stack) {
    if (goro_linked(&stack->guard_link))
        return true;
    if (!guard_limit)
        guard_limit = goro_mapping_limit() / 4; // Half of the mappings stay the program's.
    if (guarded_count >= guard_limit)
        take_oldest_guards();
    for (long untried = guarded_count; !goro_protect(stack->bottom - GORO_GUARD_SIZE, GORO_GUARD_SIZE, true);
         untried -= TAKEN_AT_ONCE) {
        if (untried <= 0)
            return false;
        take_oldest_guards();
    }
    list_as_guarded(stack);
    return true;
}

void goro_guard_restore(struct goro_goroutine *g) {
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    store_relaxed(&g->check_guard, false);
    bool safe = g->stack->chunk->has_marked_guards || goro_guard_ensure(g->stack);
    goro_spin_unlock(&goro_stack_lock);
    if (!safe)
        goro_fatal("cannot guard the stack of goroutine %llu: out of mappings (vm.max_map_count)",
                   (unsigned long long)load_relaxed(&g->id));
}

// Linux never merges the mappings that a child inherits, so the parent's guards cost theirs for good. The
// child leaves the program half of the rest. It goes on listing only the stacks that it may use.
GORO_IN_CHILD(GORO_FORK_RESET) {
    struct goro_stack *kept = goro_scheduler.forker ? goro_scheduler.forker->stack : NULL;
    bool is_guarded = kept && goro_linked(&kept->guard_link);
    struct goro_list inherited = {goro_spin_was_held_at_fork(&goro_stack_lock) ? NULL
                                                                               : goro_list_first(&guarded)};
    if (guarded_count)
        guard_limit = goro_max(guard_limit - guarded_count / 2, LEAST_LIMIT);
    guarded = (struct goro_list){0};
    guarded_count = 0;
    for (struct goro_link *link; (link = goro_list_pop(&inherited));) {
        struct goro_stack *stack = container_of(link, struct goro_stack, guard_link);
        if (goro_linked(&stack->link))
            list_as_guarded(stack);
    }
    if (is_guarded)
        list_as_guarded(kept);
}
