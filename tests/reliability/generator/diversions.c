// What an actor does between two values. Each diversion checks a promise, and ends whatever the other actors
// do. Objects on its stack go out of scope as early as the interface allows.
#include "../../support/old_libc.h"
#include "program.h"

#include <string.h>
#include <time.h>
#include <unistd.h>

static void compute_for(go_duration duration) {
    for (go_time end = go_now() + duration; go_now() < end;) {
    }
}

static void block_for(go_duration duration) {
    for (struct timespec left = {.tv_nsec = duration}; nanosleep(&left, &left) != 0;) {
    }
}

void dawdle(struct actor *actor) {
    uint32_t way = draw(actor, 32);
    if (way < 8)
        go_yield();
    else if (way == 8)
        go_sleep(draw_moment(actor));
    else if (way == 9)
        compute_for(draw_moment(actor));
}

static void cancel_and_release(go_ctx *context) {
    go_ctx_cancel(context);
    go_ctx_release(context);
}

go_ctx *draw_context(struct actor *actor) {
    go_ctx *root = draw(actor, 2) ? actor->program->context : NULL, *context;
    if (draw(actor, 2)) {
        context = go_ctx_with_timeout(root, draw_moment(actor));
    } else if (draw(actor, 2)) {
        context = go_ctx_with_cancel(root);
        go_timer_detach(go_after_func(draw_moment(actor), cancel_and_release, go_ctx_retain(context)));
    } else {
        context = go_ctx_with_cancel(root);
        go(cancel_and_release, go_ctx_retain(context));
    }
    while (draw(actor, 3) == 0) {
        go_ctx *parent = context;
        context =
            draw(actor, 2) ? go_ctx_with_value(parent, actor, actor) : go_ctx_with_timeout(parent, GO_HOUR);
        go_ctx_release(parent);
    }
    return context;
}

// Whether a wait that could give up succeeded. Releases the context.
static bool succeeded(int error, go_ctx *context) {
    require(error == 0 || error == go_ctx_err(context));
    go_ctx_release(context);
    return error == 0;
}

// Takes a lock by one of its three forms. False if that form gave up.
#define TAKE(actor, plain, attempt, with_context)                                               \
    ({                                                                                          \
        uint32_t form = draw(actor, 4);                                                         \
        go_ctx *context = form == 0 ? draw_context(actor) : NULL;                               \
        form == 0 ? succeeded(with_context, context) : form == 1 ? (attempt) : ((plain), true); \
    })

static void write_alone(struct actor *actor, struct guarded *guarded) {
    require(guarded->first++ == guarded->second);
    dawdle(actor);
    require(guarded->first == ++guarded->second);
}

static void use_mutex(struct actor *actor) {
    auto lock = &actor->program->locks[draw(actor, LOCKS)];
    go_mutex *mutex = &lock->mutex;
    if (!TAKE(actor, go_mutex_lock(mutex), go_mutex_trylock(mutex), go_mutex_lock_ctx(mutex, context)))
        return;
    write_alone(actor, &lock->under_mutex);
    go_mutex_unlock(mutex);
}

static void use_rwmutex(struct actor *actor) {
    auto lock = &actor->program->locks[draw(actor, LOCKS)];
    go_rwmutex *mutex = &lock->rwmutex;
    if (draw(actor, 3) == 0) {
        if (!TAKE(actor, go_rwmutex_lock(mutex), go_rwmutex_trylock(mutex),
                  go_rwmutex_lock_ctx(mutex, context)))
            return;
        write_alone(actor, &lock->under_rwmutex);
        go_rwmutex_unlock(mutex);
    } else if (TAKE(actor, go_rwmutex_rlock(mutex), go_rwmutex_tryrlock(mutex),
                    go_rwmutex_rlock_ctx(mutex, context))) {
        long seen = lock->under_rwmutex.second;
        dawdle(actor);
        require(lock->under_rwmutex.first == seen);
        go_rwmutex_runlock(mutex);
    }
}

static void use_semaphore(struct actor *actor) {
    go_sema *semaphore = &actor->program->semaphore;
    long count = 1 + draw(actor, PERMITS);
    if (!TAKE(actor, go_sema_acquire(semaphore, count), go_sema_try_acquire(semaphore, count),
              go_sema_acquire_ctx(semaphore, context, count)))
        return;
    require(atomic_fetch_add(&actor->program->permits_held, count) + count <= PERMITS);
    dawdle(actor);
    actor->program->permits_held -= count;
    go_sema_release(semaphore, count);
}

// A waiter that gives up leaves at once, so one that swallowed a signal would strand another.
static void use_condition(struct actor *actor) {
    auto seats = &actor->program->seats;
    go_mutex_lock(&seats->mutex);
    while (seats->free == 0) {
        if (!TAKE(actor, go_cond_wait(&seats->cond, &seats->mutex), false,
                  go_cond_wait_ctx(&seats->cond, context, &seats->mutex))) {
            go_mutex_unlock(&seats->mutex);
            return;
        }
    }
    seats->free--;
    go_mutex_unlock(&seats->mutex);
    dawdle(actor);
    go_mutex_lock(&seats->mutex);
    seats->free++;
    go_mutex_unlock(&seats->mutex);
    (draw(actor, 4) ? go_cond_signal : go_cond_broadcast)(&seats->cond);
}

static void count_run(struct actor *actor, int *runs) {
    dawdle(actor);
    ++*runs;
}

static void use_once(struct actor *actor) {
    auto entry = &actor->program->onces[draw(actor, ONCES)];
    if (TAKE(actor, go_once_do(&entry->once, count_run, actor, &entry->runs), false,
             go_once_do_ctx(&entry->once, context, count_run, actor, &entry->runs)))
        require(entry->runs == 1);
}

#if GORO_PTHREAD_WRAPPERS
static void park_holding_pthread_mutex(struct actor *actor) {
    require(pthread_mutex_lock(&actor->program->foreign_mutex) == 0);
    pid_t thread = gettid();
    write_alone(actor, &actor->program->under_foreign_mutex);
    require(gettid() == thread);
    require(pthread_mutex_unlock(&actor->program->foreign_mutex) == 0);
}
#endif

static void count_leaves(int depth, long *leaves) {
    long left = 1, right = 0;
    if (depth) {
        go_waitgroup children = {0};
        go_wg_go(&children, count_leaves, depth - 1, &left);
        go_wg_go(&children, count_leaves, depth - 1, &right);
        go_wg_wait(&children);
    }
    *leaves = left + right;
}

static void fork_and_join(struct actor *actor) {
    int depth = (int)draw(actor, draw(actor, 16) ? 3 : 8);
    long leaves;
    count_leaves(depth, &leaves);
    require(leaves == 1L << depth);
}

static void reply(go_chan(long) answer, long a, long b, long c, long d, long e, long f, double g) {
    go_send(answer, a + b + c + d + e + f + (long)g);
}

static void use_objects_briefly(struct actor *actor) {
    go_options options = {.name = draw(actor, 2) ? "brief" : NULL,
                          .stack_size = draw(actor, 4) ? 0 : (size_t)128 << 10 << draw(actor, 3),
                          .own_thread = !draw(actor, 8)};
    go_chan(long) answer = go_chan_make(long, draw(actor, 2));
    long sum;
    go_with(&options, reply, answer, 1, 2, 3, 4, 5, actor->index, 6.0);
    require(go_recv(answer, &sum) && sum == 21 + actor->index);
    go_chan_release(answer);

    go_mutex mutex = {0};
    go_mutex_lock(&mutex);
    go(go_mutex_unlock, &mutex);
    go_mutex_lock(&mutex);
    memset(&mutex, 0xff, sizeof mutex);

    go_sema semaphore = {0};
    go(go_sema_release, &semaphore, 1);
    go_sema_acquire(&semaphore, 1);
    memset(&semaphore, 0xff, sizeof semaphore);
    __asm__ volatile("" ::"r"(&mutex), "r"(&semaphore) : "memory");
}

static int fail_or_wait(go_ctx *context, int error, atomic_int *runs) {
    ++*runs;
    if (!error)
        go_recv(go_ctx_done(context), NULL);
    return error;
}

static void use_group(struct actor *actor) {
    int size = 1 + (int)draw(actor, 4), failing = (int)draw(actor, (uint32_t)size);
    atomic_int runs = 0;
    go_group *group = go_group_new(actor->program->context, draw(actor, 2) ? 0 : failing + 1);
    for (int i = 0; i < size; i++)
        go_group_go(group, fail_or_wait, go_group_ctx(group), i == failing ? -EIO : 0, &runs);
    require(go_group_wait(group) == -EIO && runs == size);
}

static void use_timer(struct actor *actor) {
    bool ticks = draw(actor, 4) == 0;
    go_timer *timer =
        ticks ? go_ticker_new(10 * GO_US + draw_moment(actor)) : go_timer_new(draw_moment(actor));
    dawdle(actor);
    go_duration delay = 10 * GO_US + draw_moment(actor);
    go_time due = go_now() + delay, fired;
    require(go_timer_reset(timer, delay));
    if (draw(actor, 2)) {
        require(go_recv(go_timer_chan(timer), &fired) && fired >= due && go_now() >= fired);
    } else {
        dawdle(actor);
        require(go_timer_stop(timer));
        dawdle(actor);
        require(go_try_recv(go_timer_chan(timer), NULL) == -EAGAIN);
    }
    go_timer_free(timer);
}

static void race_with_callback(struct actor *actor) {
    go_waitgroup outcome = {0};
    go_wg_add(&outcome, 1);
    go_timer *timer = go_after_func(draw_moment(actor) / 8, go_wg_done, &outcome);
    dawdle(actor);
    if (go_timer_stop(timer))
        go_wg_done(&outcome);
    go_timer_free(timer);
    go_wg_wait(&outcome);
}

static void sleep_briefly(struct actor *actor) {
    go_duration duration = draw_moment(actor);
    go_time start = go_now();
    if (TAKE(actor, go_sleep(duration), false, go_sleep_ctx(context, duration)))
        require(go_now() - start >= duration);
}

static void unwind(struct actor *actor, int *deferred_calls, bool by_panic) {
    go_defer(count_run, actor, deferred_calls);
    go_defer(count_run, actor, deferred_calls);
    dawdle(actor);
    if (by_panic)
        go_panic("%p", (void *)actor);
    go_exit();
}

static void panic_or_exit(struct actor *actor) {
    int deferred_calls = 0;
    go_waitgroup child = {0};
    if (draw(actor, 2))
        require(go_recover(NULL, unwind, actor, &deferred_calls, true));
    else
        go_wg_go(&child, unwind, actor, &deferred_calls, false);
    go_wg_wait(&child);
    require(deferred_calls == 2);
}

static void make_blocking_call(struct actor *actor) {
    if (draw(actor, 8))
        return;
    bool hinted = draw(actor, 2);
    if (hinted)
        go_blocking_begin();
    block_for(draw(actor, 16) ? draw_moment(actor) : 3 * GO_MS);
    if (hinted)
        go_blocking_end();
}

// The thread loses its P, then makes the calls that must not move it.
static void wake_others_after_blocking(struct actor *actor) {
    go_chan(char) signal = go_chan_make(char, 0);
    go_waitgroup listener = {0};
    go_wg_go(&listener, go_channel_recv, signal, NULL);
    pid_t thread = gettid();
    go_blocking_begin();
    go_select(go_on_send(signal, 0), go_on_default());
    go_close(signal);
    go_timer_free(go_timer_new(draw_moment(actor)));
    require(gettid() == thread);
    go_blocking_end();
    go_wg_wait(&listener);
    go_chan_release(signal);
}

static void set_after(go_duration delay, atomic_bool *flag) {
    go_sleep(delay);
    *flag = true;
}

static void hog_processor(struct actor *actor) {
    if (draw(actor, 8) || actor->program->slow_diversions_left-- <= 0)
        return;
    pid_t thread = gettid();
    atomic_bool flag = false;
    go(set_after, draw(actor, 2) ? 0 : draw(actor, 15 * GO_MS), &flag);
    while (!flag) {
    }
    require(gettid() == thread);
}

static void change_processors(struct actor *actor) {
    if (draw(actor, 8) == 0)
        go_maxprocs(1 + (int)draw(actor, draw(actor, 8) ? 4 : 64));
}

static void pin_briefly(struct actor *actor) {
    go_lock_thread();
    pid_t thread = gettid();
    dawdle(actor);
    require(gettid() == thread);
    go_unlock_thread();
}

static void (*const diversions[])(struct actor *) = {
    dawdle,
    use_mutex,
    use_rwmutex,
    use_semaphore,
    use_condition,
    use_once,
    fork_and_join,
    use_objects_briefly,
    use_group,
    use_timer,
    race_with_callback,
    sleep_briefly,
    panic_or_exit,
    make_blocking_call,
    wake_others_after_blocking,
    hog_processor,
    crowd_out_bystander,
    change_processors,
    pin_briefly,
    stream_bytes,
    interrupt_readers,
#if GORO_PTHREAD_WRAPPERS
    park_holding_pthread_mutex,
#endif
};

void divert(struct actor *actor) {
    if (actor->program->is_quiet) { // Catches the other side at some stage of going to sleep.
        compute_for(draw(actor, 128 * GO_US / actor->program->diversion_rarity));
        return;
    }
    check_waits();
    uint32_t index = draw(actor, sizeof diversions / sizeof *diversions);
    if (actor->program->diversions >> index & 1 && draw(actor, actor->program->diversion_rarity) < 4)
        diversions[index](actor);
}
