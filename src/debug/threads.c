// A goroutine that is running, preempted, pinned or in a system call has no saved context, so its thread is
// asked to unwind itself.
//
// The asker puts an inquiry in the M. Whichever of the two takes it out again owns it; the thread leaves
// `answering` in its place until it has done. An inquiry may also just vanish, when the thread ends and its M
// is cleared for another.
//
// A preempted or pinned thread looks when its bell rings, and a computing one when its alarm goes off. A
// signal would make a blocked thread's system call fail with EINTR, so unless the process is ending, the
// asker copies that thread's stack and unwinds the copy.
#include "debug/threads.h"

#include "core/hooks.h"
#include "dispatch/preempt.h"
#include "memory/stack.h"
#include "os/file.h"
#include "sched/enter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ANSWER_TIMEOUT GORO_SECOND
#define LONGEST_PAUSE (16 * GORO_MILLISECOND)

// An alarm goes off only at a tick that finds its thread running. On a loaded machine that can take long, so
// a thread that has had less CPU time than this gets the longer timeout.
#define ENOUGH_CPU_TIME (200 * GORO_MILLISECOND)
#define LONG_ANSWER_TIMEOUT (15 * GORO_SECOND)

static struct goro_inquiry answering;

// A thread may have woken since it was seen asleep, or have slept only in a signal handler. Stopped for good
// anywhere else than in a system call, it might hold a lock that the report needs.
static bool is_in_system_call(const struct goro_inquiry *inquiry) {
    return load_relaxed(&inquiry->seen_blocked) && !inquiry->found_elsewhere;
}

void goro_hook_unwind_if_asked(struct goro_machine *m, bool interrupted) {
    struct goro_inquiry *inquiry = load_relaxed(&m->inquiry);
    if (inquiry && m->signal_context && m->current &&
        goro_is_at_loaders_lock(m->signal_context, m->current->stack))
        return; // The asker will prompt it again.
    if (!inquiry || !atomic_compare_exchange_strong(&m->inquiry, &inquiry, &answering))
        return;
    if (m->current && load_relaxed(&m->current->id) == inquiry->id)
        goro_backtrace_here(&inquiry->backtrace);
    inquiry->found_elsewhere =
        inquiry->backtrace.depth && !goro_is_at_system_call(inquiry->backtrace.calls[0].address);
    bool stay = interrupted && load_relaxed(&inquiry->stay) && is_in_system_call(inquiry);
    store_release(&m->inquiry, NULL); // Pairs with settle.
    if (stay)
        for (;;)
            pause();
}

// Records are never unmapped while the runtime runs, so a stale one can be read.
static struct goro_goroutine *goroutine_on(struct goro_machine *m) {
    return __atomic_load_n(&m->current, __ATOMIC_RELAXED);
}

static bool is_still_on(const struct goro_inquiry *inquiry) {
    struct goro_goroutine *g = goroutine_on(inquiry->m);
    return g && load_acquire(&g->id) == inquiry->id;
}

static void list_threads(struct goro_buffer *inquiries) {
    struct goro_list *machines = &goro_scheduler.machines;
    struct goro_machine *self = goro_enter();
    goro_scheduler_lock();
    for (struct goro_link *link = goro_list_first(machines); link; link = goro_list_next(machines, link)) {
        struct goro_machine *m = container_of(link, struct goro_machine, all);
        struct goro_goroutine *g = goroutine_on(m);
        struct goro_inquiry *inquiry = g && m != self ? goro_buffer_extend(inquiries, sizeof *inquiry) : NULL;
        if (!inquiry)
            continue;
        inquiry->m = m;
        inquiry->id = load_relaxed(&g->id);
        inquiry->activity = m->state == GORO_MACHINE_PREEMPTED ? GORO_PREEMPTED : GORO_RUNNING;
        inquiry->pinned =
            m->state == GORO_MACHINE_PINNED || __atomic_load_n(&m->pins, __ATOMIC_RELAXED) & ~GORO_ALL_TRAITS;
    }
    goro_scheduler_unlock();
    goro_leave(self);
}

// The kernel gives these two registers of a thread that is blocked, at the end of a line of numbers.
static bool read_registers(int thread, uintptr_t *stack_pointer, uintptr_t *program_counter) {
    char path[48], text[256], *last;
    (void)snprintf(path, sizeof path, "/proc/self/task/%d/syscall", thread);
    if (!goro_read_small_file(path, text, sizeof text) || !(last = strrchr(text, ' ')))
        return false;
    *program_counter = strtoul(last, NULL, 16);
    *last = '\0';
    if (!(last = strrchr(text, ' ')))
        return false;
    *stack_pointer = strtoul(last, NULL, 16);
    return text[0] != '-'; // In a page fault, the program counter is not after an instruction.
}

// Returns the size of the copy, which follows the headroom; 0 if there is none.
__attribute__((no_sanitize_address)) static size_t copy_stack(const struct goro_inquiry *inquiry,
                                                              uintptr_t from, struct goro_buffer *copy) {
    struct goro_machine *self = goro_enter();
    // A stack that is in use now stays mapped until this is released.
    goro_spin_lock(&goro_stack_lock, GORO_RANK_STACKS);
    struct goro_goroutine *g = goroutine_on(inquiry->m);
    struct goro_stack *stack = g ? __atomic_load_n(&g->stack, __ATOMIC_ACQUIRE) : NULL;
    size_t size = 0;
    if (stack && is_still_on(inquiry) && from >= (uintptr_t)stack->bottom && from < (uintptr_t)stack->frame)
        size = (uintptr_t)stack->frame - from;
    char *room = size ? goro_buffer_extend(copy, GORO_COPY_HEADROOM + size) : NULL;
    // Not by memcpy, which a sanitizer would check against the other thread's frames.
    for (size_t i = 0; room && i < size / sizeof(uintptr_t); i++)
        ((uintptr_t *)(void *)(room + GORO_COPY_HEADROOM))[i] = ((const volatile uintptr_t *)from)[i];
    goro_spin_unlock(&goro_stack_lock);
    goro_leave(self);
    return room ? size : 0;
}

// The copy is whole if the thread used no CPU time from before its registers were read until afterwards.
static bool unwind_copy(const struct goro_inquiry *inquiry, struct goro_backtrace *backtrace) {
    struct goro_thread *thread = &inquiry->m->thread;
    int64_t cpu_time = goro_clock_read(thread->cpu_clock);
    uintptr_t stack_pointer, program_counter;
    if (!read_registers(thread->id, &stack_pointer, &program_counter))
        return false;
    struct goro_buffer copy = {0};
    size_t size = copy_stack(inquiry, stack_pointer, &copy);
    bool whole = size && goro_clock_read(thread->cpu_clock) == cpu_time &&
                 goro_thread_state(thread->id) != GORO_THREAD_RUNNING;
    if (whole)
        goro_backtrace_copy(backtrace, (uintptr_t *)(void *)(copy.bytes + GORO_COPY_HEADROOM), size,
                            stack_pointer, program_counter);
    goro_buffer_free(&copy);
    return whole;
}

// Rings the thread's bell and sets its alarm. False if no signal can be used.
static bool prompt(struct goro_inquiry *inquiry, bool last, bool interrupt) {
    struct goro_machine *self = goro_enter(), *m = inquiry->m;
    goro_scheduler_lock();
    bool alarmed = goro_linked(&m->all) && (last ? goro_stop_soon_regardless(m) : goro_stop_soon(m));
    if (alarmed && interrupt) {
        store_relaxed(&inquiry->stay, true);
        goro_interrupt(m);
    }
    if (goro_linked(&m->all))
        goro_scheduler_ring(&m->bell);
    goro_scheduler_unlock();
    goro_leave(self);
    return alarmed;
}

// `backtrace` is what the asker found for itself, or NULL.
static void settle(struct goro_inquiry *inquiry, const struct goro_backtrace *backtrace) {
    struct goro_machine *m = inquiry->m;
    if (!atomic_compare_exchange_strong(&m->inquiry, &(struct goro_inquiry *){inquiry}, NULL))
        for (unsigned step = 0; load_acquire(&m->inquiry) == &answering;)
            goro_backoff(&step);
    else if (backtrace)
        inquiry->backtrace = *backtrace;
    if (is_in_system_call(inquiry))
        inquiry->activity = GORO_IN_SYSTEM_CALL;
    inquiry->settled = true;
}

static void try_to_settle(struct goro_inquiry *inquiry, bool last) {
    struct goro_machine *m = inquiry->m;
    if (load_relaxed(&m->inquiry) != inquiry || !is_still_on(inquiry)) {
        settle(inquiry, NULL);
        return;
    }
    enum goro_thread_state state = goro_thread_state(m->thread.id);
    bool in_runtime = load_relaxed(&m->in_runtime);
    bool blocked = !in_runtime && (state == GORO_THREAD_ASLEEP || state == GORO_THREAD_ON_DISK);
    if (blocked)
        store_relaxed(&inquiry->seen_blocked, true);
    bool interrupt = blocked && last && !load_relaxed(&inquiry->stay);
    bool alarmed = prompt(inquiry, last, interrupt);
    if (alarmed && interrupt)
        return;

    struct goro_backtrace backtrace;
    if (blocked && unwind_copy(inquiry, &backtrace))
        settle(inquiry, &backtrace);
    else if (!alarmed && !in_runtime && !blocked)
        settle(inquiry, NULL);
}

static bool lacks_cpu(const struct goro_inquiry *inquiry) {
    struct goro_thread *thread = &inquiry->m->thread;
    return goro_thread_state(thread->id) == GORO_THREAD_RUNNING &&
           goro_clock_read(thread->cpu_clock) - inquiry->first_cpu_time < ENOUGH_CPU_TIME;
}

void goro_inquire(struct goro_inquiries *inquiries, bool last) {
    list_threads(&inquiries->all);
    struct goro_inquiry *all = (void *)inquiries->all.bytes;
    size_t count = inquiries->all.length / sizeof *all;
    for (size_t i = 0; i < count; i++) {
        if (!goro_trie_find(&inquiries->by_id, all[i].id)) // It may have changed threads as they were listed.
            goro_trie_insert(&inquiries->by_id, &all[i].node, all[i].id);
        all[i].first_cpu_time = goro_clock_read(all[i].m->thread.cpu_clock);
        store_release(&all[i].m->inquiry, &all[i]); // Pairs with goro_hook_unwind_if_asked.
    }

    // The timeout is counted from the last progress, since there may be thousands of threads.
    int64_t progress_at = goro_clock();
    for (size_t open = count; open;) {
        int64_t waited = goro_clock() - progress_at;
        for (struct goro_inquiry *inquiry = all; inquiry < all + count; inquiry++) {
            if (inquiry->settled)
                continue;
            if (waited > ANSWER_TIMEOUT && (waited > LONG_ANSWER_TIMEOUT || !lacks_cpu(inquiry)))
                settle(inquiry, NULL);
            else
                try_to_settle(inquiry, last);
            if (inquiry->settled) {
                open--;
                progress_at = goro_clock();
            }
        }
        // Each wake-up of this thread may take the CPU from one whose alarm needs a tick to go off, so the
        // pauses grow.
        struct timespec pause = {.tv_nsec = goro_max(GORO_MILLISECOND, goro_min(waited / 4, LONGEST_PAUSE))};
        if (open)
            nanosleep(&pause, NULL);
    }
}

const struct goro_inquiry *goro_inquiry_about(struct goro_inquiries *inquiries, uint64_t id) {
    struct goro_trie_node *node = goro_trie_find(&inquiries->by_id, id);
    return node ? container_of(node, struct goro_inquiry, node) : NULL;
}
