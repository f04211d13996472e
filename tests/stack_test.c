// Stacks: their size and cost, and the guard below each, on new kernels and old.
#include "support/system.h"

#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#define OVERFLOW "fatal error: stack overflow"
#define KIB ((size_t)1024)

enum { GUARD_INSTALL = 102 }; // MADV_GUARD_INSTALL, which older headers lack

// The address escapes, or clang would keep only the byte that is used.
static void touch(char *frame) {
    frame[0] = 1;
    __asm__ volatile("" : : "r"(frame) : "memory");
}

__attribute__((noinline)) static void use_stack(size_t bytes) { // NOLINT(misc-no-recursion)
    char frame[4 * KIB];
    touch(frame);
    if (bytes > sizeof frame)
        use_stack(bytes - sizeof frame);
    assert_int_equal(frame[0], 1);
}

static void use_stack_in_goroutine(size_t stack_size, size_t bytes) {
    go_with(&((go_options){.name = "diver", .stack_size = stack_size}), use_stack, bytes);
    assert_eventually(go_count() == 1);
}

TEST(a_goroutine_can_use_the_stack_that_it_was_promised) {
    use_stack(7200 * KIB);
    use_stack_in_goroutine(0, 224 * KIB);
    use_stack_in_goroutine(1, 1);
    use_stack_in_goroutine(100001, 80 * KIB);
    use_stack_in_goroutine(20000 * KIB, 18000 * KIB);
}

CHILD(uses_900_kib_of_a_default_stack) {
    use_stack_in_goroutine(0, 900 * KIB);
}

TEST(an_overflow_names_the_cause_and_the_goroutine) {
    struct outcome child = run_child(uses_900_kib_of_a_default_stack);
    assert_outcome(child, FATAL_STATUS, OVERFLOW);
    assert_contains(child.err, "diver");
}

TEST(goro_stack_size_sets_the_default) {
    assert_outcome(run_child(uses_900_kib_of_a_default_stack, "GORO_STACK_SIZE=1M"), 0, "");
}

FATAL_TEST(an_overflow_of_the_main_goroutine_is_fatal, OVERFLOW) {
    use_stack(SIZE_MAX);
}

FATAL_TEST(an_overflow_of_a_stack_of_another_size_is_fatal, OVERFLOW) {
    use_stack_in_goroutine(32 * KIB, 200 * KIB);
}

static void overflow_while_blocking(void) { // NOLINT(misc-no-recursion)
    static volatile bool deeper = true;
    go_sleep(1);
    if (deeper)
        overflow_while_blocking();
    deeper = true;
}

FATAL_TEST(an_overflow_inside_a_runtime_call_is_fatal, OVERFLOW) {
    go_with(&(go_options){.stack_size = 16 * KIB}, overflow_while_blocking);
    go_sleep(GO_MINUTE);
}

// Goroutines parked on one channel. Closing it ends them; each value sent makes one overflow.
struct crowd {
    go_chan(char) gate;
    atomic_long parked;
    go_waitgroup all;
};

static void wait_in_crowd(struct crowd *crowd) {
    crowd->parked++;
    if (go_recv(crowd->gate, NULL)) {
        use_stack(280 * KIB); // into the guard, and no further
        _exit(0);
    }
}

static void gather(struct crowd *crowd, long count) {
    *crowd = (struct crowd){.gate = go_chan_make(char, 0)};
    for (long i = 0; i < count; i++)
        go_wg_go(&crowd->all, wait_in_crowd, crowd);
    while (crowd->parked < count)
        go_sleep(GO_MS);
}

static void disperse(struct crowd *crowd) {
    go_close(crowd->gate);
    go_wg_wait(&crowd->all);
    go_chan_release(crowd->gate);
}

__attribute__((noinline)) static void touch_the_far_end_of_a_large_frame(void) {
    char frame[400 * KIB];
    touch(frame);
    _exit(frame[0]);
}

FATAL_TEST(a_frame_larger_than_the_guard_cannot_step_over_it, OVERFLOW) {
#if defined(__aarch64__) && defined(__clang__) && __clang_major__ < 18
    skip_test("this compiler has no stack probes");
#endif
    struct crowd neighbours;
    gather(&neighbours, 10);
    go(touch_the_far_end_of_a_large_frame);
    go_sleep(GO_MINUTE);
}

TEST(a_million_goroutines_park_at_5120_bytes_each, RUN_ONCE | SLOW | NATIVE_ONLY) {
    enum { MILLION = 1000000 };
    if (sysconf(_SC_PAGESIZE) != 4096 || sysconf(_SC_PHYS_PAGES) < 2L * MILLION)
        skip_test("this needs 8 GB of memory in pages of 4 KiB");
    long before = resident_bytes();
    struct crowd crowd;
    gather(&crowd, MILLION);
    long each = (resident_bytes() - before) / MILLION;
    print_message("%ld bytes each\n", each);
    assert_in_range(each, 1, 5120);
    assert_int_equal(go_count(), MILLION + 1);
    disperse(&crowd);
}

TEST(a_goroutine_that_has_not_started_takes_no_stack, RUN_ONCE | NATIVE_ONLY | PLAIN_THREAD) {
    enum { COUNT = 200000 };
    go_maxprocs(1);
    go_max_threads(1);
    go(pause); // takes the only thread
    usleep(20 * 1000);
    long resident = resident_bytes(), mapped = mapped_bytes();
    for (int i = 0; i < COUNT; i++)
        go(go_sleep, GO_HOUR);
    assert_in_range((resident_bytes() - resident) / COUNT, 1, 512);
    assert_in_range((mapped_bytes() - mapped) / COUNT, 0, 4096);
}

TEST(spare_stacks_are_given_back_after_a_peak, RUN_ONCE | NATIVE_ONLY) {
    long before = resident_bytes();
    struct crowd crowd;
    gather(&crowd, getenv("TEST_GUEST") ? 20000 : 100000); // See scripts/test-on-linux.
    long peak = resident_bytes() - before;
    disperse(&crowd);
    go_sleep(2 * GO_SECOND);
    assert_eventually(resident_bytes() - before < peak / 10);
}

TEST(a_goroutine_that_finds_no_stack_waits_for_one, NATIVE_ONLY) {
    limit_address_space(mapped_bytes() + 400 * KIB * KIB); // about 1,000 stacks
    go_waitgroup all = {0};
    for (int i = 0; i < 10000; i++)
        go_wg_go(&all, go_sleep, 10 * GO_MS);
    go_wg_wait(&all);
}

// With this many, stacks are mapped in pieces larger than the room that is left.
TEST(a_large_crowd_can_use_the_last_of_its_address_space, RUN_ONCE | NATIVE_ONLY) {
    struct crowd crowd;
    gather(&crowd, 8000);
    long limit = mapped_bytes() + 40 * KIB * KIB;
    limit_address_space(limit);
    for (int i = 0; i < 1000; i++) // more than are spare
        go_wg_go(&crowd.all, wait_in_crowd, &crowd);
    assert_eventually(limit - mapped_bytes() < (long)(2 * KIB * KIB));
    limit_address_space(RLIM_INFINITY);
    disperse(&crowd);
}

FATAL_TEST(when_no_stack_can_come_that_is_fatal_and_names_the_limit, "ulimit -v", NATIVE_ONLY) {
    limit_address_space(mapped_bytes() + 400 * KIB * KIB);
    static struct crowd crowd;
    crowd.gate = go_chan_make(char, 0);
    for (int i = 0; i < 10000; i++)
        go_wg_go(&crowd.all, wait_in_crowd, &crowd);
    go_wg_wait(&crowd.all);
}

// The environment says how the kernel treats guards, how many goroutines park, and which one overflows.
CHILD(overflows_in_a_crowd, PLAIN_THREAD) {
    const char *kernel = getenv("KERNEL");
    if (strcmp(kernel, "old") == 0 || strcmp(kernel, "ignoring") == 0) {
        int error = strcmp(kernel, "old") == 0 ? EINVAL : 0;
        refuse_system_call_if(SYS_madvise, 2, GUARD_INSTALL, error);
        refuse_system_call_if(SYS_process_madvise, 3, GUARD_INSTALL, EINVAL);
    } else if (strcmp(kernel, "without process_madvise") == 0) {
        refuse_system_call(SYS_process_madvise, ENOSYS);
    } else if (strcmp(kernel, "locking memory") == 0 && mlockall(MCL_FUTURE | MCL_ONFAULT) != 0) {
        skip_test("mlockall is refused");
    }

    static struct crowd first, rest, last;
    gather(&first, 1);
    gather(&rest, strtol(getenv("CROWD"), NULL, 10));
    gather(&last, 1);
    const char *victim = getenv("VICTIM");
    if (strcmp(victim, "first") == 0) { // and it has not run since the others did
        disperse(&rest);
        go_send(first.gate, 0);
    } else {
        go_send(strcmp(victim, "last") == 0 ? last.gate : rest.gate, 0);
    }
    pause();
}

static void assert_overflow_is_caught(const char *kernel, const char *crowd, const char *victim) {
    assert_outcome(run_child(overflows_in_a_crowd, kernel, crowd, victim), FATAL_STATUS, OVERFLOW);
}

TEST(guards_do_not_use_up_the_kernels_mappings, RUN_ONCE | SLOW | NATIVE_ONLY) {
    assert_overflow_is_caught("KERNEL=this", "CROWD=70000", "VICTIM=last");
}

TEST(without_guard_install_200000_goroutines_park_and_run_guarded, RUN_ONCE | SLOW | NATIVE_ONLY) {
    assert_overflow_is_caught("KERNEL=old", "CROWD=200000", "VICTIM=first");
}

TEST(without_guard_install_old_and_new_goroutines_are_guarded, RUN_ONCE | SLOW | NATIVE_ONLY) {
    assert_overflow_is_caught("KERNEL=old", "CROWD=40000", "VICTIM=other");
    assert_overflow_is_caught("KERNEL=old", "CROWD=40000", "VICTIM=last");
}

TEST(there_are_guards_whatever_else_the_kernel_does, NATIVE_ONLY) {
    assert_overflow_is_caught("KERNEL=ignoring", "CROWD=100", "VICTIM=last");
    assert_overflow_is_caught("KERNEL=without process_madvise", "CROWD=100", "VICTIM=last");
}

TEST(there_are_guards_after_mlockall, NATIVE_ONLY) {
    if (geteuid() != 0)
        skip_test("locking this much memory needs root");
    assert_overflow_is_caught("KERNEL=locking memory", "CROWD=100", "VICTIM=last");
}
