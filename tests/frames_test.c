// Whether a goroutine may change thread is judged from its frames. libc stands for another library here,
// since every build has it. tests/modules has the cases that need shared libraries.
#include "support/system.h"

#include <alloca.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))

typedef void action(void);

// Keeps the memory alive, and the call before it from being a jump.
static void use(volatile void *memory) {
    __asm__ volatile("" : : "r"(memory) : "memory");
}

static int compare_by_acting(const void *one, const void *other) {
    (void)other;
    (*(action *const *)one)();
    return 0;
}

static void beneath_libc(action *act) {
    action *twice[] = {act, act};
    qsort((void *)twice, 2, sizeof *twice, compare_by_acting);
}

static void assert_stays_on_thread(void) {
    pid_t thread = gettid();
    go_yield();
    go_sleep(GO_US);
    try_to_change_thread();
    assert_int_equal(gettid(), thread);
}

TEST(a_goroutine_keeps_its_thread_beneath_another_library_and_no_longer) {
    change_thread();
    beneath_libc(assert_stays_on_thread);
    change_thread();
}

static void assert_elsewhere_than(pid_t thread) {
    go_yield();
    assert_int_not_equal(gettid(), thread);
}

static void start_others_and_wait(void) {
    go_waitgroup others = {};
    for (int i = 0; i < 100; i++)
        go_wg_go(&others, assert_elsewhere_than, gettid());
    for (int i = 0; i < 100; i++)
        go_yield();
    go_wg_wait(&others);
}

TEST(a_thread_beneath_another_library_runs_no_other_goroutine) {
    beneath_libc(start_others_and_wait);
}

// Each of these calls `act` from a frame of its own kind.

static volatile size_t unknown_size = 100;

static APART void fixed_frame(action *act) {
    char bytes[200];
    act();
    use(bytes);
}

static APART void large_frame(action *act) {
    char bytes[100'000];
    act();
    use(bytes);
}

static APART void variable_frame(action *act) {
    char *bytes = alloca(unknown_size);
    use(bytes);
    act();
    use(bytes);
}

static APART void aligned_frame(action *act) {
    alignas(256) char bytes[8];
    act();
    use(bytes);
}

static APART void aligned_and_variable_frame(action *act) {
    alignas(256) char bytes[8];
    char *more = alloca(unknown_size);
    use(more);
    act();
    use(bytes);
}

static APART void descend(action *act, unsigned path) {
    if (path == 1)
        act();
    else if (path % 2)
        descend(act, path / 2), use(&path);
    else
        descend(act, path / 2), use(&act);
}

static void recursive_frames(action *act) {
    descend(act, 0x5a3c96e1);
}

static void take_many(double unused, long a, long b, long c, long d, long e, long f, long g, long h,
                      action *act) {
    act();
    assert_true(unused + (double)(a + b + c + d + e + f + g + h) == 36);
}

static void deferred_frames(action *act) {
    go_defer(take_many, 0.0, 1, 2, 3, 4, 5, 6, 7, 8, act);
}

static void (*const frame_makers[])(action *) = {
    fixed_frame,      large_frame,     variable_frame, aligned_frame, aligned_and_variable_frame,
    recursive_frames, deferred_frames,
};

static size_t outer, inner;
static action *innermost;

static void call_inner(void) {
    frame_makers[inner](innermost);
}

static void call_outer(void) {
    frame_makers[outer](call_inner);
}

// The same calls are seen with and without the library above them, so no verdict may be remembered by site.
TEST(frames_of_every_kind_are_seen_through, RUN_ONCE) {
    for (inner = 0; inner < COUNT_OF(frame_makers); inner++) {
        outer = (inner + 3) % COUNT_OF(frame_makers);
        unknown_size = 100 + 300 * inner;
        innermost = change_thread;
        call_outer();
        innermost = assert_stays_on_thread;
        beneath_libc(call_outer);
        innermost = change_thread;
        call_outer();
    }
}

static void wait_over_what_a_library_left(go_chan(int) gate, atomic_int *waiting) {
    beneath_libc(go_yield);
    char *unwritten = alloca(10 * unknown_size);
    use(unwritten);
    atomic_fetch_add(waiting, 1);
    go_recv(gate, NULL);
    use(unwritten);
}

TEST(a_goroutine_holds_no_thread_once_the_library_has_returned, NATIVE_ONLY) {
    enum { CROWD = 2000, WAVE = 10 };
    go_max_threads(50);
    go_chan(int) gate = go_chan_make(int, 0);
    go_waitgroup crowd = {};
    atomic_int waiting = 0;
    for (int started = 0; started < CROWD;) {
        for (int i = 0; i < WAVE; i++, started++)
            go_wg_go(&crowd, wait_over_what_a_library_left, gate, &waiting);
        for (go_time limit = go_now() + 20 * GO_SECOND; atomic_load(&waiting) < started; go_yield())
            assert_true(go_now() < limit);
    }
    go_close(gate);
    go_wg_wait(&crowd);
    go_chan_release(gate);
}

enum { WRITERS = 8, LINES = 20, LINE_SIZE = 12 };

struct sink {
    char text[WRITERS * LINES * LINE_SIZE];
    size_t size;
};

static ssize_t write_slowly(void *cookie, const char *bytes, size_t size) {
    struct sink *sink = cookie;
    for (size_t i = 0; i < size; i++) {
        assert_true(sink->size < sizeof sink->text);
        sink->text[sink->size++] = bytes[i];
        go_yield();
    }
    return (ssize_t)size;
}

static void print_lines(FILE *stream, int letter) {
    for (int i = 0; i < LINES; i++)
        assert_int_equal(fprintf(stream, "%c%c%c%c%c%c%c%c%c%c%c\n", letter, letter, letter, letter, letter,
                                 letter, letter, letter, letter, letter, letter),
                         LINE_SIZE);
}

TEST(a_stream_whose_writer_waits_keeps_its_lines_whole) {
    static struct sink sink;
    FILE *stream = fopencookie(&sink, "w", (cookie_io_functions_t){.write = write_slowly});
    assert_int_equal(setvbuf(stream, NULL, _IOLBF, BUFSIZ), 0);
    go_waitgroup writers = {};
    for (int i = 0; i < WRITERS; i++)
        go_wg_go(&writers, print_lines, stream, 'a' + i);
    go_wg_wait(&writers);
    assert_int_equal(fclose(stream), 0);
    assert_int_equal(sink.size, sizeof sink.text);
    for (size_t i = 0; i < sink.size; i++)
        assert_int_equal(sink.text[i], (i + 1) % LINE_SIZE ? sink.text[i - i % LINE_SIZE] : '\n');
}

// errno as a file without goro.h has it, with its address kept as a compiler would.
static APART void keep_errno_in_register(action *act) {
    int *location = __errno_location();
    __asm__("" : "+r"(location));
    *location = EDOM;
    act();
    assert_ptr_equal(location, go_errno_location());
    assert_int_equal(*location, EDOM);
}

static APART void keep_errno_between_arrays(action *act) {
    struct {
        char below[5000];
        int *volatile location;
        char above[5000];
    } frame;
    frame.location = __errno_location();
    use(&frame);
    act();
    assert_ptr_equal(frame.location, go_errno_location());
}

// With little of its size variable, the address lies at the frame's bottom. With more, it is in the middle.
static APART void keep_errno_above_variable_part(size_t size) {
    struct {
        int *volatile location;
        char above[5000];
    } frame;
    frame.location = __errno_location();
    use(&frame);
    use(alloca(size));
    change_thread();
    assert_ptr_equal(frame.location, go_errno_location());
}

TEST(a_kept_address_of_errno_follows_the_goroutine, RUN_ONCE) {
    for (unknown_size = 8; unknown_size < 10'000; unknown_size *= 32)
        keep_errno_above_variable_part(unknown_size);
    unknown_size = 100;
    innermost = change_thread;
    for (inner = 0; inner < COUNT_OF(frame_makers); inner++) {
        keep_errno_in_register(call_inner);
        keep_errno_between_arrays(call_inner);
    }
}

TEST(declaring_a_library_that_is_not_loaded_fails, RUN_ONCE) {
    assert_int_equal(go_declare_movable("no-such-library"), -ENOENT);
    assert_int_equal(go_declare_movable(""), -ENOENT);
    assert_int_equal(go_declare_movable(NULL), 0);
}
