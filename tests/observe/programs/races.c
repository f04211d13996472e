// For ThreadSanitizer. In each scenario of the first half, write_first and write_second race. The second half
// is free of races.
#include "scenario.h"

#include <pthread.h>
#include <signal.h>
#include <sys/socket.h>
#include <unistd.h>

static volatile long shared;
static _Atomic(int) step;

NAMED_IN_REPORTS void write_first(void) {
    shared = 1;
}

NAMED_IN_REPORTS void write_second(void) {
    shared = 2;
}

// These two put things in order without an edge.

static void advance(void) {
    atomic_fetch_add_explicit(&step, 1, memory_order_relaxed);
}

static void await(int wanted) {
    while (atomic_load_explicit(&step, memory_order_relaxed) < wanted)
        go_yield();
}

static go_chan(int) channel;
static go_mutex mutex;
static go_rwmutex rwmutex;
static go_waitgroup group;

static void first_then(void (*after)(void)) {
    write_first();
    after();
    advance();
}

static void second_after(void (*before)(void)) {
    await(1);
    before();
    write_second();
}

// One goroutine writes and calls `after`; then another calls `before` and writes.
static void in_turn(void (*after)(void), void (*before)(void)) {
    go_with(&(go_options){.name = "early"}, first_then, after);
    go(second_after, before);
    wait_for_others_to_end();
}

static void send_one(void) {
    go_send(channel, 1);
}

static void receive_one(void) {
    go_recv(channel, NULL);
}

static void nap(void) {
    go_sleep(GO_MS);
}

SCENARIO(yields) {
    in_turn(go_yield, go_yield);
}

SCENARIO(sleeps) {
    in_turn(nap, nap);
}

SCENARIO(one_ends_before_the_other_starts) {
    go(write_first);
    wait_for_others_to_end();
    go(write_second);
    wait_for_others_to_end();
}

SCENARIO(parent_writes_after_go) {
    go(second_after, go_yield);
    first_then(go_yield);
    wait_for_others_to_end();
}

SCENARIO(two_senders) {
    channel = go_chan_make(int, 2);
    in_turn(send_one, send_one);
}

SCENARIO(receive_then_send_within_capacity) {
    channel = go_chan_make(int, 2);
    send_one();
    in_turn(receive_one, send_one);
}

static void relay_then_receive(void) {
    go(receive_one);
    while (go_len(channel) > 0)
        go_yield();
    go(send_one);
    receive_one();
}

SCENARIO(an_earlier_send_through_the_same_slot) {
    channel = go_chan_make(int, 1);
    in_turn(send_one, relay_then_receive);
}

static void poll_in_vain(void) {
    go_try_recv(channel, NULL);
    go_select(go_on_recv(channel, NULL), go_on_timeout(GO_MS));
}

SCENARIO(failed_receives) {
    channel = go_chan_make(int, 0);
    in_turn(poll_in_vain, poll_in_vain);
}

static void wait_for_timers(void) {
    go_timer *timer = go_timer_new(GO_MS);
    go_ctx *ctx = go_ctx_with_timeout(NULL, GO_MS);
    go_recv(go_timer_chan(timer), NULL);
    go_recv(go_ctx_done(ctx), NULL);
    go_ctx_release(ctx);
    go_timer_free(timer);
}

SCENARIO(separate_timers) {
    in_turn(wait_for_timers, wait_for_timers);
}

static void use_errno(void) {
    errno = errno + 1;
}

SCENARIO(errno_on_one_thread) {
    in_turn(use_errno, use_errno);
}

static void read_lock_and_unlock(void) {
    go_rwmutex_rlock(&rwmutex);
    go_rwmutex_runlock(&rwmutex);
}

SCENARIO(two_readers) {
    in_turn(read_lock_and_unlock, read_lock_and_unlock);
}

static void done(void) {
    go_wg_done(&group);
}

SCENARIO(two_dones) {
    go_wg_add(&group, 2);
    in_turn(done, done);
}

// The runtime makes the second write.
SCENARIO(receiving_into_a_shared_variable) {
    go_chan(long) numbers = go_chan_make(long, 1);
    go_send(numbers, 2);
    go(first_then, go_yield);
    await(1);
    go_recv(numbers, (long *)&shared);
}

// Free of races.

// As in_turn, but the second may have to wait for the first.
static void write_after(void (*before)(void)) {
    before();
    write_second();
}

static void in_order(void (*after)(void), void (*before)(void), bool waiter_first) {
    go_waitgroup both = {0};
    if (waiter_first) {
        go_wg_go(&both, write_after, before);
        nap();
    }
    go_wg_go(&both, first_then, after);
    if (!waiter_first) {
        nap();
        go_wg_go(&both, write_after, before);
    }
    go_wg_wait(&both);
}

static void select_send(void) {
    go_select(go_on_send(channel, 1), go_on_timeout(GO_HOUR));
}

static void select_receive(void) {
    int value;
    go_select(go_on_recv(channel, &value), go_on_timeout(GO_HOUR));
}

static void try_send(void) {
    while (!go_try_send(channel, 1))
        go_yield();
}

static void try_receive(void) {
    while (go_try_recv(channel, NULL) == -EAGAIN)
        go_yield();
}

static void close_channel(void) {
    go_close(channel);
}

static void over_channel(int capacity, int filled, void (*after)(void), void (*before)(void)) {
    for (int waiter_first = 0; waiter_first < 2; waiter_first++) {
        channel = go_chan_make(int, capacity);
        for (int i = 0; i < filled; i++)
            send_one();
        in_order(after, before, waiter_first);
        go_chan_release(channel);
    }
}

SCENARIO(channels) {
    void (*const sends[])(void) = {send_one, select_send, try_send};
    void (*const receives[])(void) = {receive_one, select_receive, try_receive};
    for (int capacity = 0; capacity < 3; capacity++) {
        for (int r = 0; r < 3; r++) {
            over_channel(capacity, 0, close_channel, receives[r]);
            for (int s = 0; s < 3 && (capacity || r < 2 || s < 2); s++) {
                over_channel(capacity, 0, sends[s], receives[r]);
                over_channel(capacity, capacity, receives[r], sends[s]);
            }
        }
    }
}

struct parcel {
    long *contents;
    char padding[100];
};

static void drop_parcel(void *element) {
    long *contents = ((struct parcel *)element)->contents;
    ++*contents;
    free(contents);
}

static void produce(go_chan(struct parcel) parcels, int count) {
    for (int i = 0; i < count; i++)
        go_send(parcels, ((struct parcel){.contents = calloc(1, sizeof(long))}));
}

static void consume(go_chan(struct parcel) parcels) {
    go_range (parcel, parcels) {
        drop_parcel(&parcel);
    }
}

SCENARIO(many_producers_and_consumers) {
    for (int capacity = 0; capacity < 40; capacity += 13) {
        go_chan(struct parcel) parcels = go_chan_make(struct parcel, capacity);
        go_waitgroup producers = {0}, consumers = {0};
        for (int i = 0; i < 4; i++) {
            go_wg_go(&producers, produce, parcels, 200);
            go_wg_go(&consumers, consume, parcels);
        }
        go_wg_wait(&producers);
        go_close(parcels);
        go_wg_wait(&consumers);
        go_chan_release(parcels);
    }
    go_chan(struct parcel) unread = go_chan_make_with(struct parcel, 1, drop_parcel);
    go(produce, unread, 1);
    wait_for_others_to_end();
    go_chan_release(unread);
}

static go_cond cond;
static go_once once;
static go_sema sema;
static long guarded[4];

static void initialize(void) {
    nap();
    guarded[0] = 1;
}

static int use_every_lock(void) {
    go_once_do(&once, initialize);
    expect(guarded[0] == 1);
    for (int i = 0; i < 20; i++) {
        go_mutex_lock(&mutex);
        guarded[1]++;
        go_cond_broadcast(&cond);
        while (guarded[1] < 4)
            go_cond_wait(&cond, &mutex);
        go_mutex_unlock(&mutex);

        go_rwmutex_lock(&rwmutex);
        guarded[2]++;
        go_yield();
        go_rwmutex_unlock(&rwmutex);
        go_rwmutex_rlock(&rwmutex);
        expect(guarded[2] > 0);
        go_rwmutex_runlock(&rwmutex);

        go_sema_acquire(&sema, 1);
        guarded[3]++;
        go_yield();
        go_sema_release(&sema, 1);
    }
    return 0;
}

SCENARIO(locks) {
    go_sema_release(&sema, 1);
    go_group *tasks = go_group_new(NULL, 0);
    for (int i = 0; i < 4; i++)
        go_group_go(tasks, use_every_lock);
    go_group_wait(tasks);
    expect(guarded[1] == 80 && guarded[2] == 80 && guarded[3] == 80);
}

static go_ctx *context;

static void cancel(void) {
    go_ctx_cancel(context);
}

static void receive_done_of_child(void) {
    go_ctx *child = go_ctx_with_cancel(context);
    go_recv(go_ctx_done(child), NULL);
    go_ctx_release(child);
}

static void sleep_until_cancelled(void) {
    go_sleep_ctx(context, GO_HOUR);
}

static void poll_error(void) {
    while (!go_ctx_err(context))
        go_yield();
}

static void close_later(void) {
    go_timer_detach(go_after_func(GO_MS, close_channel));
}

SCENARIO(contexts_and_timers) {
    void (*const waits[])(void) = {receive_done_of_child, sleep_until_cancelled, poll_error};
    for (int i = 0; i < 6; i++) {
        context = go_ctx_with_cancel(NULL);
        in_order(cancel, waits[i / 2], i % 2);
        go_ctx_release(context);
    }
    over_channel(0, 0, close_later, receive_one);

    go_timer *ticker = go_ticker_new(GO_MS);
    for (int i = 0; i < 3; i++)
        go_recv(go_timer_chan(ticker), NULL);
    go_timer_free(ticker);
}

static go_fd *ends[2];

static void write_byte(void) {
    expect(go_write(ends[1], "x", 1) == 1);
}

static void read_byte(void) {
    expect(go_read(ends[0], &(char){0}, 1) == 1);
}

static void select_and_read_byte(void) {
    go_select(go_on_readable(ends[0]));
    read_byte();
}

static void read_until_closed(go_fd *fd) {
    go_defer(go_fd_release, fd);
    expect(go_read(fd, &(char){0}, 1) == -EBADF);
}

static void echo_once(go_fd *listener) {
    go_fd *connection;
    expect(go_accept(&connection, listener) == 0 && go_copy(connection, connection, NULL) == 0);
    go_fd_release(connection);
}

SCENARIO(descriptors) {
    for (int i = 0, pair[2]; i < 8; i++) {
        expect((i & 4 ? pipe(pair) : socketpair(AF_UNIX, SOCK_STREAM, 0, pair)) == 0);
        expect(go_fd_adopt(&ends[0], pair[0]) == 0 && go_fd_adopt(&ends[1], pair[1]) == 0);
        in_order(write_byte, i & 2 ? select_and_read_byte : read_byte, i & 1);
        go(read_until_closed, go_fd_retain(ends[0]));
        nap();
        go_fd_close(ends[0]);
        go_fd_release(ends[0]);
        wait_for_others_to_end();
        go_fd_release(ends[1]);
    }

    go_fd *listener;
    char address[GO_ADDR_MAX];
    expect(go_listen(&listener, "tcp", "127.0.0.1:0") == 0);
    expect(go_local_addr(listener, address, sizeof address) == 0);
    go_wg_go(&group, echo_once, listener);
    expect(go_dial(&ends[0], NULL, "tcp", address) == 0);
    ends[1] = ends[0];
    in_order(write_byte, read_byte, true);
    go_fd_release(ends[0]);
    go_wg_wait(&group);
    go_fd_release(listener);

    channel = go_chan_make(int, 1);
    go_signal_notify(channel, SIGUSR1);
    raise(SIGUSR1);
    receive_one();
    go_signal_stop(channel);
}

static thread_local volatile int of_thread;

static void use_stack_and_thread_locals(int depth) {
    volatile char local[512];
    for (size_t i = 0; i < sizeof local; i++)
        local[i] = (char)of_thread++;
    errno = depth;
    if (depth == 1)
        go_panic("planned");
    if (depth == 2)
        go_exit();
}

static void recover_from(int depth) {
    go_recover(NULL, use_stack_and_thread_locals, depth);
}

SCENARIO(reused_stacks_and_threads) {
    for (int i = 0; i < 90; i++)
        go(recover_from, i % 3);
    wait_for_others_to_end();
}

// More stacks than a P caches are freed on one thread, and then on another.
SCENARIO(a_processor_changes_thread) {
    go_maxprocs(1);
    for (int round = 0; round < 2; round++) {
        channel = go_chan_make(int, 0);
        for (int i = 0; i < 100; i++)
            go_wg_go(&group, receive_one);
        go_yield();
        if (round == 1)
            go_lock_thread();
        close_channel();
        go_wg_wait(&group);
        go_chan_release(channel);
    }
}

static void *write_and_send(void *unused) {
    first_then(send_one);
    return unused;
}

PLAIN_SCENARIO(plain_threads_and_shutdown) {
    pthread_t thread;
    channel = go_chan_make(int, 0);
    go(write_after, receive_one);
    pthread_create(&thread, NULL, write_and_send, NULL);
    pthread_join(thread, NULL);
    expect(go_shutdown(GO_MINUTE) == 0);
    write_first();
    in_order(send_one, receive_one, true);
}

static void spin_until_told(void) {
    advance();
    while (atomic_load_explicit(&step, memory_order_relaxed) < 2) {
    }
}

static void block_on(int descriptor) {
    expect(read(descriptor, &(char){0}, 1) == 1);
}

SCENARIO(busy_and_blocked_goroutines) {
    int pair[2];
    expect(pipe(pair) == 0);
    go_wg_go(&group, spin_until_told);
    go_wg_go(&group, block_on, pair[0]);
    await(1);
    nap();
    advance();
    expect(write(pair[1], "x", 1) == 1);
    go_wg_wait(&group);
}

static pthread_t target;
static int signal_to_send;

// The sanitizer handles a signal at once if it comes from the thread that takes it.
static void *signal_target(void *unused) {
    usleep(50000);
    expect(pthread_kill(target, signal_to_send) == 0);
    pause();
    return unused;
}

static void signal_soon(int signo) {
    pthread_t sender;
    go_lock_thread();
    target = pthread_self();
    signal_to_send = signo;
    expect(pthread_create(&sender, NULL, signal_target, NULL) == 0);
}

SCENARIO(subscribed_signal_while_idle) {
    channel = go_chan_make(int, 1);
    expect(go_signal_notify(channel, SIGUSR1) == 0);
    signal_soon(SIGUSR1);
    receive_one();
    go_signal_stop(channel);
}

// Nothing in the loop is seen by the sanitizer, so it would have no chance to run a handler that it put off.
__attribute__((no_sanitize("thread"))) static void spin_until_received(void) {
    for (go_chan(int) signals = channel; go_len(signals) == 0;) {
    }
}

SCENARIO(subscribed_signal_while_computing) {
    channel = go_chan_make(int, 1);
    expect(go_signal_notify(channel, SIGUSR1) == 0);
    signal_soon(SIGUSR1);
    spin_until_received();
}

static void end_process(int signo) {
    (void)signo;
    _exit(0);
}

SCENARIO(own_handler_while_idle) {
    expect(signal(SIGUSR1, end_process) != SIG_ERR);
    signal_soon(SIGUSR1);
    go_select();
}

SCENARIO(quit_while_idle) {
    signal_soon(SIGQUIT);
    go_select();
}

static void fill_key(pthread_key_t key, int *result) {
    int *value = malloc(sizeof *value);
    *value = *result = 1;
    pthread_setspecific(key, value);
}

static void lend_local(pthread_key_t key) {
    int local = 0;
    go_waitgroup child = {0};
    go_wg_go(&child, fill_key, key, &local);
    go_wg_wait(&child);
    expect(local == 1);
}

// For GORO_OWN_THREADS, under which each thread's destructor frees what its goroutine made.
SCENARIO(thread_locals_are_destroyed) {
    pthread_key_t key;
    expect(pthread_key_create(&key, free) == 0);
    for (int i = 0; i < 10; i++) {
        go(lend_local, key);
        wait_for_others_to_end();
    }
}

SCENARIO(deadlock) {
    go(go_yield);
    go_recv(go_chan_make(int, 0), NULL);
}
