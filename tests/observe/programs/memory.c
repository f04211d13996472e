// For AddressSanitizer, LeakSanitizer and Valgrind: right programs, then planted faults.
#include "scenario.h"

#include <fcntl.h>
#include <sys/wait.h>
#include <unistd.h>

static void *volatile sink;

// Keeps the compiler from reasoning about a pointer.
static void *hidden(void *pointer) {
    __asm__ volatile("" : "+r"(pointer)::"memory");
    return pointer;
}

NAMED_IN_REPORTS void descend(int depth, void (*bottom)(void)) {
    char local[200];
    memset(hidden(local), depth, sizeof local);
    char *block = malloc(16);
    go_defer(free, block);
    if (depth)
        descend(depth - 1, bottom);
    else
        bottom();
}

static void panic_now(void) {
    go_yield();
    go_panic("planned");
}

static void exit_now(void) {
    go_exit();
}

// It would trip over any red zone that an unwinding had left behind.
NAMED_IN_REPORTS void sweep_stack(void) {
    char local[8000];
    memset(hidden(local), 1, sizeof local);
}

static void unwind_both_ways(void) {
    sweep_stack();
    expect(go_recover(NULL, descend, 8, panic_now));
    sweep_stack();
    descend(8, exit_now);
}

static void forward(go_chan(long) from, go_chan(long) to, double scale) {
    go_defer(go_chan_release, from);
    go_defer(go_close, to);
    go_range (number, from) {
        go_send(to, (long)((double)number * scale));
    }
}

static int wait_for_deadline(go_ctx *parent) {
    go_ctx *ctx = go_ctx_with_timeout(parent, GO_MS);
    go_timer *timer = go_timer_new(GO_HOUR);
    go_select(go_on_done(ctx), go_on_recv(go_timer_chan(timer), NULL));
    go_timer_free(timer);
    go_ctx_release(ctx);
    return 0;
}

static void use_everything(void) {
    for (int round = 0; round < 2; round++) {
        go_waitgroup unwinders = {0};
        for (int i = 0; i < 5; i++)
            go_wg_go(&unwinders, unwind_both_ways);
        go_wg_wait(&unwinders);
    }

    go_chan(long) from = go_chan_make(long, 0);
    go_chan(long) to = go_chan_make(long, 1000);
    go_with((&(go_options){.name = "forward", .stack_size = 1 << 20}), forward, go_chan_retain(from), to,
            2.0);
    go_send(from, 21);
    go_close(from);
    go_chan_release(from);
    go_range (number, to) {
        expect(number == 42);
    }
    go_chan_release(to);

    go_group *group = go_group_new(NULL, 2);
    for (int i = 0; i < 4; i++)
        go_group_go(group, wait_for_deadline, go_group_ctx(group));
    go_group_wait(group);

    int pair[2];
    go_fd *input;
    expect(pipe(pair) == 0 && go_fd_adopt(&input, pair[0]) == 0);
    go_timer_detach(go_after_func(GO_MS, close, pair[1]));
    expect(go_read(input, &(char){0}, 1) == 0);
    go_fd_release(input);
}

SCENARIO(right_program) {
    use_everything();
}

PLAIN_SCENARIO(right_program_with_shutdown) {
    for (int i = 0; i < 2; i++) {
        use_everything();
        expect(go_shutdown(GO_MINUTE) == 0);
    }
}

static atomic_int arrived;

static void hold_block_for_ever(void) {
    void *held[] = {malloc(16)};
    hidden(held);
    arrived++;
    go_select();
    free(held[0]);
}

static void wait_on_own_channel(void) {
    go_chan(int) channel = go_chan_make(int, 0);
    arrived++;
    go_recv(channel, NULL);
}

// Nothing here is lost: a goroutine that has not ended could still free it.
SCENARIO(exit_beside_live_goroutines) {
    go(hold_block_for_ever);
    go(wait_on_own_channel);
    go(go_sleep, GO_HOUR);
    go_timer_detach(go_after_func(GO_HOUR, free, malloc(16)));
    while (arrived < 2)
        go_sleep(GO_MS);
    go_sleep(10 * GO_MS); // Now they are parked, or about to be.
    go(free, malloc(16));
}

// The same holds in a child, though the parent's goroutines never run there.
SCENARIO(fork_beside_live_goroutines) {
    for (int i = 0; i < 8; i++)
        go(hold_block_for_ever);
    while (arrived < 8)
        go_sleep(GO_MS);
    go_sleep(10 * GO_MS);
    pid_t child = fork();
    int status = 0;
    if (child == 0)
        go_sleep(GO_MS);
    else
        expect(waitpid(child, &status, 0) == child && status == 0);
}

static void make_channel(void) {
    go_chan_release(go_chan_make(int, 0));
}

static void keep_making_channels(void) {
    for (arrived++;; make_channel()) {
    }
}

// Under AddressSanitizer, each object's maker is found by the unwinder, which takes a lock of the loader's.
SCENARIO(fork_beside_allocations) {
    go_maxprocs(2);
    go(keep_making_channels);
    while (!arrived)
        go_sleep(GO_MS);
    for (int i = 0, status; i < 40; i++) {
        pid_t child = fork();
        if (child == 0) {
            alarm(10);
            make_channel();
            _exit(0);
        }
        expect(waitpid(child, &status, 0) == child && status == 0);
    }
    _exit(0);
}

SCENARIO(unrecovered_panic) {
    go(descend, 2, panic_now);
    go_select();
}

static void run_to_end(void (*culprit)(void)) {
    go(culprit);
    wait_for_others_to_end();
}

NAMED_IN_REPORTS void overrun_heap(void) {
    volatile char *block = hidden(malloc(16));
    go_yield();
    block[16] = 1;
}

SCENARIO(heap_overrun) {
    run_to_end(overrun_heap);
}

NAMED_IN_REPORTS void overrun_stack(void) {
    char local[16];
    go_sleep(GO_MS);
    ((volatile char *)hidden(local))[16] = 1;
}

SCENARIO(stack_overrun) {
    run_to_end(overrun_stack);
}

SCENARIO(receive_past_the_end) {
    go_chan(long) channel = go_chan_make(long, 1);
    go_send(channel, 1);
    go_recv(channel, (long *)hidden(malloc(4)));
    go_yield();
}

static void use_and_forget(go_chan(int) channel) {
    go_send(channel, 1);
}

NAMED_IN_REPORTS void leak_channel(void) {
    go_chan(int) channel = go_chan_make(int, 0);
    go(use_and_forget, channel);
    go_recv(channel, NULL);
}

SCENARIO(channel_leaked_by_a_goroutine) {
    run_to_end(leak_channel);
}

SCENARIO(channel_leaked_by_main) {
    leak_channel();
    wait_for_others_to_end();
}

static go_fd *open_descriptor(void) {
    go_fd *fd;
    expect(go_fd_adopt(&fd, open("/dev/null", O_RDONLY)) == 0);
    return fd;
}

static go_timer *stopped_timer(void) {
    go_timer *timer = go_timer_new(GO_HOUR);
    go_timer_stop(timer);
    return timer;
}

// KIND_leaked loses an object, and KIND_after_release uses one that a new one would otherwise have replaced.
#define PLANT_FAULTS(kind, make, release, use) \
    NAMED_IN_REPORTS void lose_##kind(void) {  \
        sink = make;                           \
        sink = NULL;                           \
    }                                          \
    SCENARIO(kind##_leaked) {                  \
        run_to_end(lose_##kind);               \
    }                                          \
    SCENARIO(kind##_after_release) {           \
        void *object = make;                   \
        release(object);                       \
        sink = make;                           \
        use(object);                           \
    }

PLANT_FAULTS(channel, go_chan_make(int, 1000), go_chan_release, go_len)
PLANT_FAULTS(context, go_ctx_with_cancel(NULL), go_ctx_release, go_ctx_cancel)
PLANT_FAULTS(timer, stopped_timer(), go_timer_free, go_timer_stop)
PLANT_FAULTS(group, go_group_new(NULL, 0), go_group_wait, go_group_ctx)
PLANT_FAULTS(descriptor, open_descriptor(), go_fd_release, go_fd_raw)
PLANT_FAULTS(reader, go_reader_new(NULL, 0), go_reader_free, go_reader_buffered)

// A free list would hand the memory straight to the second channel.
NAMED_IN_REPORTS go_chan(int) released_channel(bool closed) {
    go_chan(int) channel = go_chan_make(int, closed ? 1000 : 1); // The larger has its buffer apart.
    if (closed)
        go_close(channel);
    go_chan_release(channel);
    sink = go_chan_make(int, 1);
    return channel;
}

SCENARIO(send_after_release) {
    go_send(released_channel(false), 1);
    go_yield();
}

SCENARIO(receive_after_release) {
    go_recv(released_channel(true), NULL);
}

SCENARIO(try_after_release) {
    go_try_recv(released_channel(false), NULL);
}

SCENARIO(select_after_release) {
    go_select(go_on_recv(released_channel(false), NULL), go_on_default());
}

SCENARIO(close_after_release) {
    go_close(released_channel(false));
}

SCENARIO(length_after_release) {
    sink = (void *)go_len(released_channel(false));
}

SCENARIO(release_after_release) {
    go_chan_release(released_channel(false));
}
