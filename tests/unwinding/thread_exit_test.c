// pthread_exit, thrd_exit and cancellation on a goroutine.
#include "support/system.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdatomic.h>
#include <string.h>
#include <threads.h>

static char trail[16];

static void note(char step) {
    trail[strlen(trail)] = step;
}

static void note_step(void *step) {
    note(*(char *)step);
}

static void sleep_and_note(char step) {
    go_sleep(100 * GO_US);
    note(step);
}

static void pin_if_handlers_do_not(void) {
    if (!GORO_PTHREAD_WRAPPERS)
        go_lock_thread();
}

static void by_pthread_exit(void) {
    pthread_exit(NULL);
}

static void by_thrd_exit(void) {
    thrd_exit(0);
}

static void by_cancellation(void) {
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

static void (*const endings[])(void) = {by_pthread_exit, by_thrd_exit, by_cancellation, go_exit};

static void end_inside(void (*end)(void)) {
    go_defer(sleep_and_note, 'a');
    end();
    note('!');
}

static int end_with_locals(void (*end)(void)) {
    go_local_set(go_key_new(note_step), "c");
    go_defer(note, 'b');
    go_recover(NULL, end_inside, end);
    return -EIO;
}

TEST(deferred_calls_locals_and_the_epilogue_run) {
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        memset(trail, 0, sizeof trail);
        go_group *group = go_group_new(NULL, 0);
        go_group_go(group, end_with_locals, endings[i]);
        assert_int_equal(go_group_wait(group), 0);
        assert_string_equal(trail, "abc");
    }
}

static void end_under_handler(void (*end)(void)) {
    go_defer(note, 'c');
    pthread_cleanup_push(note_step, "b");
    end_inside(end);
    pthread_cleanup_pop(0);
}

static void end_under_handlers(void (*end)(void)) {
    pin_if_handlers_do_not();
    go_defer(note, 'e');
    pthread_cleanup_push(note_step, "d");
    go_recover(NULL, end_under_handler, end);
    pthread_cleanup_pop(0);
}

TEST(handlers_and_deferred_calls_run_in_order) {
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        memset(trail, 0, sizeof trail);
        go_waitgroup wg = {0};
        go_wg_go(&wg, end_under_handlers, endings[i]);
        go_wg_wait(&wg);
        assert_string_equal(trail, "abcde");
    }
}

static void end_own_thread(void (*end)(void), go_waitgroup *wg) {
    go_defer(go_wg_done, wg);
    end_under_handlers(end);
}

TEST(they_do_on_a_thread_of_its_own, RUN_ONCE) {
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        memset(trail, 0, sizeof trail);
        go_waitgroup wg = {0};
        go_wg_add(&wg, 1);
        go_with(&(go_options){.own_thread = true}, end_own_thread, endings[i], &wg);
        go_wg_wait(&wg);
        assert_string_equal(trail, "abcde");
    }
}

static void *end_thread_under_handlers(void *ending) {
    end_under_handlers(*(void (**)(void))ending);
    return NULL;
}

TEST(they_do_on_a_plain_thread_too, RUN_ONCE) {
    for (size_t i = 0; i < COUNT_OF(endings); i++) {
        memset(trail, 0, sizeof trail);
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, NULL, end_thread_under_handlers, (void *)&endings[i]), 0);
        pthread_join(thread, NULL);
        assert_string_equal(trail, "abcde");
    }
}

static void panic_under_handler(void) {
    pin_if_handlers_do_not();
    pthread_cleanup_push(note_step, "!");
    go_panic("text");
    pthread_cleanup_pop(0);
}

static void jump_and_exit_twice(void) {
    go_defer(note, 'f');
    go_defer(by_pthread_exit);
    assert_panics("text", panic_under_handler);
    jmp_buf resume;
    if (!setjmp(resume))
        longjmp(resume, 1);
    end_under_handlers(by_pthread_exit);
}

TEST(jumps_and_a_second_exit_change_nothing) {
    run_in_goroutine(jump_and_exit_twice);
    assert_string_equal(trail, "abcdef");
}

static atomic_int threads_ended;

static void count_thread(void *unused) {
    (void)unused;
    threads_ended++;
}

static void set_key_and_exit(pthread_key_t key) {
    pthread_setspecific(key, &threads_ended);
    pthread_exit(NULL);
}

TEST(the_thread_ends_and_its_processor_goes_on, PLAIN_THREAD) {
    enum { EXITS = 30 };
    pthread_key_t key;
    assert_int_equal(pthread_key_create(&key, count_thread), 0);
    go_waitgroup wg = {0};
    for (int i = 0; i < EXITS; i++)
        go_wg_go(&wg, set_key_and_exit, key);
    go_wg_wait(&wg);
    assert_eventually(threads_ended == EXITS);
    assert_int_equal(go_shutdown(GO_MINUTE), 0);
}

static void finish_after_main(go_chan(int) done) {
    go_recv(done, NULL);
    go_chan_release(done);
    go_sleep(GO_MS);
    go_panic("went on after %s", trail);
}

FATAL_TEST(the_program_goes_on_without_the_main_goroutine, "panic: went on after abcde") {
    go_chan(int) done = go_chan_make(int, 0);
    go(finish_after_main, go_chan_retain(done));
    go_defer(go_close, done);
    end_under_handlers(by_pthread_exit);
}
