// The plain spin lock, on which lock/lock.h builds. It is held briefly and never across a park, so it is
// released by a plain store, which is also the holder's last access to it. A waiter backs off, then yields,
// then sleeps in short steps.
#pragma once

#include "base/compiler.h"

// The order in which a thread may take locks. Only those of the first rank may be taken under one another, in
// an order that the code of each object states. The checked build enforces it, and that a lock is released by
// the thread that took it.
enum goro_lock_rank {
    GORO_RANK_OBJECT = 1, // A channel's, a sync type's, a descriptor's or a timer wheel's.
    GORO_RANK_SCHEDULER,
    GORO_RANK_RUN_QUEUE,
    GORO_RANK_SHARED_QUEUE,
    GORO_RANK_STACKS,
    GORO_RANK_POOL,
    GORO_RANK_LAST,
};

struct goro_spin {
    _Atomic(uint8_t) held; // The holder's goro_process_mark, and in the checked build its rank; or 0.
};

// Changes in the child of a fork, where a lock that bears another mark is free: its holder is not there.
extern GORO_HIDDEN uint8_t goro_process_mark;
enum { GORO_MARK_UNIT = 8 }; // The bits below it are for the rank.

// For the checked build.
bool goro_spin_try_lock_checked(struct goro_spin *spin, enum goro_lock_rank rank);
void goro_note_unlock(struct goro_spin *spin);
bool goro_holds_lock_from(enum goro_lock_rank rank); // Of that rank or a later one.

GORO_INLINE void goro_check_lock_order(enum goro_lock_rank rank) {
    goro_checked_assert(!goro_holds_lock_from(rank == GORO_RANK_OBJECT ? GORO_RANK_SCHEDULER : rank));
}

// Each pause takes some tens of nanoseconds at most.
GORO_INLINE void goro_pause(unsigned count) {
    while (count--) {
#if defined(__x86_64__)
        __builtin_ia32_pause();
#else
        __asm__ volatile("isb" ::: "memory");
#endif
    }
}

// One step of waiting for a thread that is about to act, unless the kernel has taken its CPU. `*step`
// starts at 0.
void goro_backoff(unsigned *step);

// How a thread's recent spins have gone. If the thread that it waits for needs the same CPU, spinning only
// delays that one. So each spin that fails doubles the number of later waits that go straight to sleep. Ready
// when zeroed.
struct goro_spin_record {
    uint16_t to_skip, skip_length;
};

static inline bool goro_may_spin(struct goro_spin_record *record) {
    return record->to_skip == 0 || (record->to_skip--, false);
}

// While spins keep failing, one wait in `rarest` still tries.
static inline void goro_record_spin_up_to(struct goro_spin_record *record, bool succeeded, int rarest) {
    record->skip_length = succeeded ? record->skip_length / 2 : goro_min(2 * record->skip_length + 1, rarest);
    record->to_skip = succeeded ? 0 : record->skip_length - 1;
}

static inline void goro_record_spin(struct goro_spin_record *record, bool succeeded) {
    goro_record_spin_up_to(record, succeeded, 31);
}

// A hint, which saves an attempt.
GORO_INLINE bool goro_spin_is_held(struct goro_spin *spin) {
    return (load_relaxed(&spin->held) ^ goro_process_mark) < GORO_MARK_UNIT;
}

// In the child of a fork, until the lock is first taken: whether what it guards may be half changed.
GORO_INLINE bool goro_spin_was_held_at_fork(struct goro_spin *spin) {
    return load_relaxed(&spin->held) != 0;
}

void goro_spin_lock_contended(struct goro_spin *spin, enum goro_lock_rank rank);

GORO_INLINE bool goro_spin_try_lock(struct goro_spin *spin, enum goro_lock_rank rank) {
    if (GORO_CHECKED)
        return goro_spin_try_lock_checked(spin, rank);
    uint8_t mark = goro_process_mark;
    return atomic_exchange_explicit(&spin->held, mark, memory_order_acquire) != mark;
}

GORO_INLINE void goro_spin_lock(struct goro_spin *spin, enum goro_lock_rank rank) {
    goro_check_lock_order(rank);
    if (unlikely(!goro_spin_try_lock(spin, rank)))
        goro_spin_lock_contended(spin, rank);
}

GORO_INLINE void goro_spin_unlock(struct goro_spin *spin) {
    if (GORO_CHECKED)
        goro_note_unlock(spin);
    store_release(&spin->held, false);
}
