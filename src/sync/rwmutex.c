// A read-write lock is a mutex for the writers and a count of readers, under that mutex's lock.
//
// A writer takes the mutex, which holds back new readers, and then waits for the count to drain. When it
// unlocks or gives up, it counts in all the readers that waited before the next writer can start. So the two
// kinds alternate, and neither starves.
//
// After a run of reads with no write, a P sets its bit in `spread` and counts its readers in a table of its
// own; from then on they only read the lock's cache line. The true count is `readers` plus those entries, and
// a reader may leave by whichever is positive, so it may unlock on another P. Whoever needs the true count
// gathers it: clears `spread`, then empties each P's entry under the table's lock. A reader checks `spread`
// under that same lock, so it is either gathered or turned away.
#include "base/null.h"
#include "context/context.h"
#include "core/report.h"
#include "core/scheduler.h"
#include "sync/mutex.h"

#include <goro.h>

struct rwmutex {
    struct goro_mutex writers;
    struct goro_list waiting_readers;
    struct goro_list draining; // The holder of `writers`, while readers remain.
    _Atomic(uint64_t) spread;  // Set with release under the lock, while there is no writer.
    uint32_t readers;
    uint32_t reads_in_a_row;
    uint64_t id; // Names it in the tables. An address could be reused by another lock.
};

GORO_FITS_IN(struct rwmutex, go_rwmutex);
GORO_MIRRORS(rwmutex, waiting_readers, goro_rwmutex_view, first_waiting_reader);
GORO_MIRRORS(rwmutex, draining, goro_rwmutex_view, draining_writer);
GORO_MIRRORS(rwmutex, spread, goro_rwmutex_view, spread);
GORO_MIRRORS(rwmutex, readers, goro_rwmutex_view, readers);

enum { READS_BEFORE_SPREADING = GORO_CHECKED ? 2 : 128, SPREAD_BITS = 64, TABLE_ENTRIES = 16 };

// Indexed by goro_bias.user; threads with no P share the first.
static struct reader_table {
    GORO_OWN_LINE struct goro_lock lock;
    struct reader_entry {
        uint64_t id;
        uint32_t readers; // The entry is free while this is 0.
    } entries[TABLE_ENTRIES];
} tables[GORO_MAX_PROCESSORS + 1];

static struct rwmutex *rwmutex_of(go_rwmutex *storage) {
    return (struct rwmutex *)storage;
}

// For ThreadSanitizer. Readers synchronise with writers but not with each other, so each side releases an
// address of its own.
static const void *after_writers(struct rwmutex *rwmutex) {
    return rwmutex;
}

static const void *after_readers(struct rwmutex *rwmutex) {
    return &rwmutex->readers;
}

[[noreturn]] static GORO_COLD void misused(struct goro_machine *m, struct rwmutex *rwmutex,
                                           const char *message) {
    goro_unlock_and_leave(m, &rwmutex->writers.lock);
    goro_die("fatal error", message);
}

GORO_INLINE uint64_t spread_bit(struct goro_machine *m) {
    return (uint64_t)1 << (m->bias->user % SPREAD_BITS);
}

GORO_INLINE bool is_spread_to(struct goro_machine *m, struct rwmutex *rwmutex) {
    return load_acquire(&rwmutex->spread) & spread_bit(m); // Pairs with the store in consider_spreading.
}

GORO_INLINE struct reader_entry *entry_in(struct reader_table *table, struct rwmutex *rwmutex) {
    return &table->entries[rwmutex->id % TABLE_ENTRIES];
}

// Under the table's lock: adds a reader (1) or removes one (-1), if it can.
GORO_INLINE bool count_in_entry(struct goro_machine *m, struct reader_table *table, struct rwmutex *rwmutex,
                                int change) {
    if (!is_spread_to(m, rwmutex))
        return false;
    goro_racy_point();
    struct reader_entry *entry = entry_in(table, rwmutex);
    if (unlikely(entry->readers ? entry->id != rwmutex->id : change < 0))
        return false;
    entry->id = rwmutex->id;
    entry->readers += change;
    return true;
}

GORO_INLINE bool count_in_table(struct goro_machine *m, struct rwmutex *rwmutex, int change) {
    if (!is_spread_to(m, rwmutex))
        return false;
    struct reader_table *table = &tables[m->bias->user];
    goro_lock(m, &table->lock);
    bool counted = count_in_entry(m, table, rwmutex, change);
    goro_unlock(m, &table->lock);
    return counted;
}

// The same with no atomic, or else in the lock's own count. After false the caller must enter the runtime.
GORO_INLINE bool count_privately(struct rwmutex *rwmutex, int change) {
    if (!load_relaxed(&rwmutex->spread))
        return goro_step_privately(rwmutex, change > 0 ? GORO_READ_LOCK : GORO_READ_UNLOCK);
    struct goro_machine *m = goro_try_enter();
    if (unlikely(!m))
        return false;
    struct goro_bias *bias = m->bias;
    struct reader_table *table = &tables[bias->user];
    if (unlikely(!goro_lock_if_private(bias, &table->lock)))
        return false;
    bool counted = count_in_entry(m, table, rwmutex, change);
    goro_private_end(bias);
    if (likely(counted))
        goro_leave(m);
    return counted;
}

static void consider_spreading(struct goro_machine *m, struct rwmutex *rwmutex) {
    static _Atomic(uint64_t) last_id;
    if (rwmutex->reads_in_a_row < READS_BEFORE_SPREADING) {
        rwmutex->reads_in_a_row++;
        return;
    }
    if (!rwmutex->id)
        rwmutex->id = atomic_fetch_add_explicit(&last_id, 1, memory_order_relaxed) + 1;
    store_release(&rwmutex->spread, load_relaxed(&rwmutex->spread) | spread_bit(m));
}

// Makes `readers` the true count. The caller holds the lock, which may be released for a moment.
static void gather(struct goro_machine *m, struct rwmutex *rwmutex) {
    rwmutex->reads_in_a_row = 0;
    if (likely(!load_relaxed(&rwmutex->spread)))
        return;
    goro_unlock(m, &rwmutex->writers.lock);
    goro_lock_outer(m, &rwmutex->writers.lock);
    uint64_t spread = load_relaxed(&rwmutex->spread);
    store_relaxed(&rwmutex->spread, 0);
    uint32_t last_user = load_acquire(&goro_scheduler.processors_used);
    for (; spread; spread &= spread - 1) {
        for (uint32_t user = (uint32_t)__builtin_ctzll(spread); user <= last_user; user += SPREAD_BITS) {
            struct reader_entry *entry = entry_in(&tables[user], rwmutex);
            goro_lock(m, &tables[user].lock);
            if (entry->id == rwmutex->id) {
                rwmutex->readers += entry->readers;
                entry->readers = 0;
            }
            goro_unlock(m, &tables[user].lock);
        }
    }
}

// Gives up the writers' mutex, releases the lock, and leaves the runtime.
static void end_writing(struct goro_machine *m, struct rwmutex *rwmutex) {
    struct goro_list admitted = {};
    for (struct goro_waiter *reader; (reader = goro_claim_next(&rwmutex->waiting_readers));) {
        goro_list_append(&admitted, &reader->link);
        rwmutex->readers++;
    }
    goro_mutex_give(m, &rwmutex->writers);
    if (!goro_list_empty(&admitted))
        goro_wake_all(m, &admitted, 0);
    goro_leave(m);
}

// Under the lock, which it may release for a moment. A writer that a fork has left behind, waiting for
// readers, gives up. False if there is none.
static bool dismiss_abandoned_writer(struct goro_machine *m, struct rwmutex *rwmutex) {
    if (likely(!goro_first_is_abandoned(&rwmutex->draining)))
        return false;
    goro_list_pop(&rwmutex->draining);
    end_writing(m, rwmutex);
    goro_lock(goro_enter(), &rwmutex->writers.lock);
    return true;
}

// Counts a reader in and leaves the runtime, or returns false under the lock.
GORO_INLINE bool take_for_reading(struct goro_machine *m, struct rwmutex *rwmutex) {
    if (!count_in_table(m, rwmutex, 1)) {
        goro_lock(m, &rwmutex->writers.lock);
        while (!goro_try_step((void *)rwmutex, GORO_READ_LOCK))
            if (!dismiss_abandoned_writer(m, rwmutex))
                return false;
        consider_spreading(m, rwmutex);
        goro_unlock(m, &rwmutex->writers.lock);
    }
    goro_leave(m);
    return true;
}

// A reader has met a writer. Readers that queue are counted in before they run, so they hold up the next
// writer, which makes further readers queue, and so on for good. The reader therefore yields once, and queues
// only if a writer is still there.
static GORO_NOINLINE int wait_to_read(struct goro_machine *m, struct rwmutex *rwmutex,
                                      struct goro_channel *done) {
    struct goro_lock *lock = &rwmutex->writers.lock;
    goro_done_retain(done);
    goro_unlock_and_leave(m, lock);
    go_yield();
    int error = 0;
    m = goro_enter();
    if (!take_for_reading(m, rwmutex))
        error = goro_block(m, &(struct goro_wait){.lock = lock,
                                                  .queue = &rwmutex->waiting_readers,
                                                  .reason = GORO_WAIT_READ_LOCK,
                                                  .done = done});
    goro_done_release(done);
    return error;
}

static GORO_NOINLINE int read_lock_slowly(struct rwmutex *rwmutex, struct goro_channel *done) {
    struct goro_machine *m = goro_enter_blocking();
    int error = take_for_reading(m, rwmutex) ? 0 : wait_to_read(m, rwmutex, done);
    if (!error)
        goro_race_acquire(after_writers(rwmutex));
    return error;
}

GORO_INLINE int read_lock(struct rwmutex *rwmutex, struct goro_channel *done) {
    return count_privately(rwmutex, 1) ? 0 : read_lock_slowly(rwmutex, done);
}

void(go_rwmutex_rlock)(go_rwmutex *rwmutex) {
    goro_check_pointer(__func__, "mutex", rwmutex);
    read_lock(rwmutex_of(rwmutex), NULL);
}

int go_rwmutex_rlock_ctx(go_rwmutex *rwmutex, go_ctx *ctx) {
    goro_check_pointer(__func__, "mutex", rwmutex);
    int error = goro_context_error(ctx);
    return error ? error : read_lock(rwmutex_of(rwmutex), goro_context_done(ctx));
}

bool go_rwmutex_tryrlock(go_rwmutex *storage) {
    goro_check_pointer(__func__, "mutex", storage);
    struct rwmutex *rwmutex = rwmutex_of(storage);
    struct goro_machine *m = goro_enter();
    bool taken = take_for_reading(m, rwmutex);
    if (taken)
        goro_race_acquire(after_writers(rwmutex));
    else
        goro_unlock_and_leave(m, &rwmutex->writers.lock);
    return taken;
}

static GORO_NOINLINE void read_unlock_slowly(struct rwmutex *rwmutex) {
    struct goro_machine *m = goro_enter();
    goro_race_release(after_readers(rwmutex));
    if (!count_in_table(m, rwmutex, -1)) {
        goro_lock(m, &rwmutex->writers.lock);
        dismiss_abandoned_writer(m, rwmutex);
        if (!rwmutex->readers)
            gather(m, rwmutex);
        if (!rwmutex->readers)
            misused(m, rwmutex, "sync: RUnlock of unlocked RWMutex");
        struct goro_waiter *writer = --rwmutex->readers ? NULL : goro_claim_next(&rwmutex->draining);
        goro_unlock(m, &rwmutex->writers.lock);
        if (writer)
            goro_wake(m, writer->goroutine, 0);
    }
    goro_leave(m);
}

void(go_rwmutex_runlock)(go_rwmutex *rwmutex) {
    goro_check_pointer(__func__, "mutex", rwmutex);
    if (!count_privately(rwmutex_of(rwmutex), -1))
        read_unlock_slowly(rwmutex_of(rwmutex));
}

static void announce_writer(struct rwmutex *rwmutex) {
    goro_race_acquire(after_writers(rwmutex));
    goro_race_acquire(after_readers(rwmutex));
}

// Starts under the lock, and ends outside the runtime.
static int wait_to_write(struct goro_machine *m, struct rwmutex *rwmutex, struct goro_channel *done) {
    struct goro_lock *lock = &rwmutex->writers.lock;
    if (!goro_mutex_take(&rwmutex->writers)) {
        int error = goro_mutex_contend(&m, &rwmutex->writers, GORO_WAIT_WRITE_LOCK, done);
        if (error)
            return error;
    }
    gather(m, rwmutex);
    if (!rwmutex->readers) {
        goro_unlock_and_leave(m, lock);
        return 0;
    }
    int error = goro_block(
        m, &(struct goro_wait){
               .lock = lock, .queue = &rwmutex->draining, .reason = GORO_WAIT_WRITE_LOCK, .done = done});
    if (error) {
        m = goro_enter();
        goro_lock(m, lock);
        end_writing(m, rwmutex);
    }
    return error;
}

static GORO_NOINLINE int write_lock_slowly(struct rwmutex *rwmutex, struct goro_channel *done) {
    goro_done_retain(done);
    struct goro_machine *m = goro_enter_blocking();
    goro_lock(m, &rwmutex->writers.lock);
    int error = wait_to_write(m, rwmutex, done);
    if (!error)
        announce_writer(rwmutex);
    goro_done_release(done);
    return error;
}

GORO_INLINE int write_lock(struct rwmutex *rwmutex, struct goro_channel *done) {
    return goro_step_privately(rwmutex, GORO_WRITE_LOCK) ? 0 : write_lock_slowly(rwmutex, done);
}

void(go_rwmutex_lock)(go_rwmutex *rwmutex) {
    goro_check_pointer(__func__, "mutex", rwmutex);
    write_lock(rwmutex_of(rwmutex), NULL);
}

int go_rwmutex_lock_ctx(go_rwmutex *rwmutex, go_ctx *ctx) {
    goro_check_pointer(__func__, "mutex", rwmutex);
    int error = goro_context_error(ctx);
    return error ? error : write_lock(rwmutex_of(rwmutex), goro_context_done(ctx));
}

bool go_rwmutex_trylock(go_rwmutex *storage) {
    goro_check_pointer(__func__, "mutex", storage);
    struct rwmutex *rwmutex = rwmutex_of(storage);
    struct goro_machine *m = goro_enter();
    goro_lock(m, &rwmutex->writers.lock);
    gather(m, rwmutex);
    bool taken = goro_try_step((void *)rwmutex, GORO_WRITE_LOCK);
    goro_unlock_and_leave(m, &rwmutex->writers.lock);
    if (taken)
        announce_writer(rwmutex);
    return taken;
}

static GORO_NOINLINE void write_unlock_slowly(struct rwmutex *rwmutex) {
    struct goro_machine *m = goro_enter();
    goro_race_release(after_writers(rwmutex));
    goro_lock(m, &rwmutex->writers.lock);
    if (!rwmutex->writers.locked || rwmutex->readers)
        misused(m, rwmutex, "sync: Unlock of unlocked RWMutex");
    end_writing(m, rwmutex);
}

void(go_rwmutex_unlock)(go_rwmutex *rwmutex) {
    goro_check_pointer(__func__, "mutex", rwmutex);
    if (!goro_step_privately(rwmutex, GORO_WRITE_UNLOCK))
        write_unlock_slowly(rwmutex_of(rwmutex));
}
