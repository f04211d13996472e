// A panic or go_exit through frames that have destructors and cleanups.
#include <cstring>
#include <exception>
#include <mutex>
#include <pthread.h>
#include <stdexcept>
#include <vector>

#include "debug/expect.h"
#include "frames.h"
#include "support/system.h"

namespace {

struct noted {
    char *trail;
    char step;
    ~noted() {
        note(trail, step);
    }
};

// It hides from the compiler what is called, and so whether that may throw.
void call(next_function *next, char *trail) {
    next_function *volatile hidden = next;
    hidden(trail);
}

void panic_first(char * /*trail*/) {
    go_panic("first");
}

void panic_second(char * /*trail*/) {
    go_panic("second");
}

void exit_goroutine(char * /*trail*/) {
    go_exit();
}

void exit_thread(char * /*trail*/) {
    pthread_exit(nullptr);
}

void assert_no_exception() {
    assert_int_equal(std::uncaught_exceptions(), 0);
    assert_true(std::current_exception() == nullptr);
}

void assert_recovers(next_function *body, const char *expected, const char *message = "first") {
    char trail[32] = "";
    std::terminate_handler handler = std::get_terminate();
    errno = EDOM;
    assert_panics(message, body, trail);
    assert_int_equal(errno, EDOM);
    assert_string_equal(trail, expected);
    assert_no_exception();
    assert_true(std::get_terminate() == handler);
}

void assert_exits(next_function *body, const char *expected) {
    char trail[32] = "";
    std::terminate_handler handler = std::get_terminate();
    go_waitgroup wg = {};
    go_wg_go(&wg, body, trail);
    go_wg_wait(&wg);
    assert_string_equal(trail, expected);
    assert_true(std::get_terminate() == handler);
}

template <char step, next_function *next> void guarded(char *trail) {
    noted guard{trail, step};
    call(next, trail);
}

template <char step, next_function *next> void deferred_in_c(char *trail) {
    call_with_deferred(trail, step, next);
}

template <char step, next_function *next> void cleaned_in_c(char *trail) {
    call_with_cleanup(trail, step, next);
}

template <char step, next_function *next> void handled_in_c(char *trail) {
    call_with_handler(trail, step, next);
}

template <next_function *next> void without_tables(char *trail) {
    call_without_tables(trail, next);
}

template <next_function *next> void recovered(char *trail) {
    go_recover(nullptr, next, trail);
    note(trail, '+');
}

template <next_function *next> void both_kinds(char *trail) {
    noted outer{trail, 'e'};
    go_defer(note, trail, 'd');
    noted inner{trail, 'c'};
    go_defer(note, trail, 'b');
    call(deferred_in_c<'a', next>, trail);
}

template <next_function *next>
constexpr next_function *every_kind =
    deferred_in_c<'i', guarded<'h', cleaned_in_c<'g', deferred_in_c<'f', both_kinds<next>>>>>;

// The deferred call runs from the frame's cleanups, between two destructors.
template <next_function *deferred, next_function *next> void defers(char *trail) {
    noted outer{trail, 'c'};
    go_defer((guarded<'b', deferred>), trail);
    noted inner{trail, 'a'};
    call(next, trail);
}

void nothing(char * /*trail*/) {}

} // namespace

TEST(a_lock_guard_unlocks) {
    static std::mutex mutex;
    assert_panics("index out of range", [] {
        std::lock_guard guard(mutex);
        std::vector<int> numbers(3);
        go_at(numbers.data(), numbers.size(), 3) = 1;
    });
    assert_true(mutex.try_lock());
    mutex.unlock();
}

TEST(destructors_cleanups_and_deferred_calls_run_in_order, RUN_ONCE) {
    assert_recovers(every_kind<panic_first>, "abcdefghi");
    assert_exits(every_kind<exit_goroutine>, "abcdefghi");
    assert_exits(guarded<'j', recovered<every_kind<exit_goroutine>>>, "abcdefghij");
}

TEST(they_do_for_pthread_exit) {
    assert_exits(every_kind<exit_thread>, "abcdefghi");
    assert_exits(every_kind<handled_in_c<'2', guarded<'1', deferred_in_c<'0', exit_thread>>>>,
                 "012abcdefghi");
    assert_exits(every_kind<handled_in_c<'2', guarded<'1', deferred_in_c<'0', exit_goroutine>>>>,
                 "012abcdefghi");
}

TEST(they_do_on_a_plain_thread, PLAIN_THREAD | RUN_ONCE) {
    assert_recovers(every_kind<panic_first>, "abcdefghi");
    for (next_function *body :
         {every_kind<handled_in_c<'0', exit_goroutine>>, every_kind<handled_in_c<'0', exit_thread>>}) {
        static char trail[32];
        std::memset(trail, 0, sizeof trail);
        auto run = [](void *function) -> void * {
            reinterpret_cast<next_function *>(function)(trail);
            return nullptr;
        };
        pthread_t thread;
        assert_int_equal(pthread_create(&thread, nullptr, run, reinterpret_cast<void *>(body)), 0);
        pthread_join(thread, nullptr);
        assert_string_equal(trail, "0abcdefghi");
    }
}

namespace {

struct sleeper {
    int *count;
    ~sleeper() {
        go_sleep(20 * GO_US);
        assert_int_equal(std::uncaught_exceptions(), 1);
        ++*count;
    }
};

void block_while_unwinding(int id, int *count) {
    sleeper outer{count};
    go_defer(go_sleep, 20 * GO_US);
    try {
        sleeper inner{count};
        go_panic("goroutine %d.", id);
    } catch (...) {
        go_sleep(20 * GO_US);
        throw;
    }
}

void recover_often(int id) {
    char expected[32];
    snprintf(expected, sizeof expected, "goroutine %d.", id);
    int count = 0;
    for (int i = 0; i < 10; i++) {
        assert_panics(expected, block_while_unwinding, id, &count);
        assert_no_exception();
    }
    assert_int_equal(count, 20);
}

} // namespace

TEST(destructors_may_block) {
    std::terminate_handler handler = std::get_terminate();
    go_waitgroup wg = {};
    for (int id = 0; id < 30; id++)
        go_wg_go(&wg, recover_often, id);
    go_wg_wait(&wg);
    assert_true(std::get_terminate() == handler);
}

TEST(a_deferred_call_may_panic_or_exit_between_destructors, RUN_ONCE) {
    assert_recovers(guarded<'d', defers<panic_second, panic_first>>, "abcd", "second");
    assert_recovers(guarded<'d', defers<panic_second, nothing>>, "abcd", "second");
    assert_recovers(defers<recovered<panic_second>, panic_first>, "a+bc");
    assert_exits(guarded<'d', recovered<defers<exit_goroutine, panic_first>>>, "abcd");
    assert_exits(guarded<'d', recovered<defers<panic_second, exit_goroutine>>>, "abcd");
    assert_exits(guarded<'d', defers<exit_thread, exit_goroutine>>, "abcd");
}

namespace {

void cancel_self(char * /*trail*/) {
    pthread_cancel(pthread_self());
    pthread_testcancel();
}

void *cancel_during_panic(void *trail) {
    guarded<'d', recovered<defers<cancel_self, panic_first>>>(static_cast<char *>(trail));
    return nullptr;
}

} // namespace

TEST(a_recovery_does_not_stop_a_cancellation_in_a_deferred_call, RUN_ONCE | NATIVE_ONLY) {
    char trail[32] = "";
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, nullptr, cancel_during_panic, trail), 0);
    assert_int_equal(pthread_join(thread, nullptr), 0);
    assert_null(strchr(trail, '+'));
    assert_non_null(strchr(trail, 'd'));
}

FATAL_TEST(a_panic_in_an_exit_is_fatal, "panic: second", RUN_ONCE) {
    assert_exits(defers<panic_second, exit_goroutine>, "");
}

namespace {

template <next_function *last> struct ends_in {
    char *trail;
    ~ends_in() {
        call(guarded<'a', last>, trail);
    }
};

template <next_function *last, next_function *next> void destroys(char *trail) {
    go_defer(note, trail, 'b');
    ends_in<last> guard{trail};
    call(next, trail);
}

} // namespace

TEST(a_destructor_may_panic_or_exit, RUN_ONCE) {
    assert_recovers(guarded<'c', destroys<panic_second, panic_first>>, "abc", "second");
    assert_recovers(guarded<'c', destroys<panic_second, nothing>>, "abc", "second");
    assert_exits(guarded<'c', recovered<destroys<exit_goroutine, panic_first>>>, "abc");
}

namespace {

void promises(char *trail) noexcept {
    go_defer(note, trail, 'b');
    call(guarded<'a', panic_first>, trail);
}

// gcc's tables show an ordinary cleanup for each of these.
void promises_with_catch(char *trail) noexcept {
    try {
        call(guarded<'a', panic_first>, trail);
    } catch (int) {
        note(trail, '!');
    }
}

[[gnu::always_inline]] inline void guard_inline(char *trail) {
    noted guard{trail, 'a'};
    call(panic_first, trail);
}

void promises_with_inlining(char *trail) noexcept {
    guard_inline(trail);
}

[[gnu::noinline]] void panic_despite_promise(char *trail) noexcept {
    call(panic_first, trail);
}

} // namespace

TEST(a_panic_passes_noexcept, RUN_ONCE) {
    assert_recovers(guarded<'c', promises>, "abc");
    assert_recovers(guarded<'b', promises_with_catch>, "ab");
    assert_recovers(guarded<'b', promises_with_inlining>, "ab");
}

// One entry of the tables may cover all three calls, and its code expects `first` to be alive.
TEST(no_destructor_runs_for_a_call_that_was_not_to_throw, RUN_ONCE) {
    assert_recovers(
        [](char *trail) {
            for (int i = 0; i < 2; i++) {
                {
                    noted first{trail, 'a'};
                    call(nothing, trail);
                }
                panic_despite_promise(trail);
            }
        },
        "a");
}

namespace {

template <next_function *handler> void catches(char *trail) {
    noted outer{trail, 'c'};
    try {
        noted inner{trail, 'a'};
        call(panic_first, trail);
    } catch (const std::exception &) {
        note(trail, '!');
    } catch (...) {
        note(trail, 'b');
        call(handler, trail);
    }
    note(trail, '!');
}

void throw_number(char * /*trail*/) {
    throw 1;
}

void rethrow(char * /*trail*/) {
    throw;
}

template <next_function *next> void while_catching(char *trail) {
    noted outer{trail, 'z'};
    try {
        throw std::runtime_error("thrown");
    } catch (const std::runtime_error &) {
        call(next, trail);
    }
}

} // namespace

TEST(a_catch_runs_but_does_not_stop_a_panic, RUN_ONCE) {
    assert_recovers(guarded<'d', catches<nothing>>, "abcd");
    assert_recovers(guarded<'d', catches<rethrow>>, "abcd");
    assert_recovers(guarded<'d', catches<panic_second>>, "abcd", "second");
}

// If there is a handler for that exception, it is leaked.
TEST(a_catch_that_throws_does_not_stop_a_panic, RUN_ONCE | NATIVE_ONLY) {
    assert_recovers(guarded<'d', catches<throw_number>>, "abd");
    assert_recovers(
        [](char *trail) {
            try {
                call(guarded<'d', catches<throw_number>>, trail);
            } catch (int) {
                note(trail, '!');
            }
        },
        "abd");
}

TEST(a_panic_ends_a_catch_block, RUN_ONCE) {
    assert_recovers(while_catching<panic_first>, "z");
    assert_recovers(while_catching<guarded<'b', promises_with_inlining>>, "abz");
    assert_recovers(while_catching<catches<nothing>>, "az"); // libstdc++ lets no foreign exception nest.
}

TEST(a_panic_passes_a_frame_without_tables, RUN_ONCE) {
    assert_recovers(deferred_in_c<'b', without_tables<guarded<'a', panic_first>>>, "ab");
}

namespace {

void descend(int depth, int *count) {
    struct counted {
        int *total;
        ~counted() {
            ++*total;
        }
    } guard{count};
    go_defer([](int *total) { go_panic("%d", ++*total); }, count);
    if (depth > 1)
        descend(depth - 1, count);
    go_at(count, 0, 0) = 0;
}

void descend_and_recover(int depth) {
    int count = 0;
    assert_true(go_recover(nullptr, descend, depth, &count));
    assert_int_equal(count, 2 * depth);
}

} // namespace

TEST(a_deep_stack_unwinds, RUN_ONCE) {
    descend_and_recover(2000);
}

TEST(the_smallest_stack_unwinds, RUN_ONCE | NATIVE_ONLY) {
    go_options options = {};
    options.stack_size = 16 << 10;
    go_with(&options, descend_and_recover, 3);
    assert_int_equal(go_leak_check(GO_MINUTE), 0);
}

extern "C" [[gnu::noinline]] void culprit(char *trail) {
    call(panic_first, trail);
    note(trail, '!');
}

CHILD(panics_with_no_recovery) {
    char trail[32] = "";
    every_kind<culprit>(trail);
}

TEST(an_unrecovered_panic_shows_the_culprit, RUN_ONCE | NATIVE_ONLY) {
    need_names();
    struct outcome outcome = run_child(panics_with_no_recovery);
    assert_outcome(outcome, FATAL_STATUS, "panic: first");
    assert_contains(outcome.err, "culprit");
}

// The second panic begins and ends while the first still needs the handler to be goro's.
TEST(a_terminate_handler_that_is_set_during_a_panic_is_kept, RUN_ONCE) {
    struct sets_handler {
        ~sets_handler() {
            std::set_terminate(std::abort);
            char trail[32] = "";
            go_recover(nullptr, (guarded<'a', panic_second>), trail);
        }
    };
    std::terminate_handler earlier = std::get_terminate();
    assert_panics("first", [] {
        sets_handler guard;
        call(panic_first, nullptr);
    });
    assert_true(std::set_terminate(earlier) == std::abort);
}

FATAL_TEST(an_exception_out_of_a_destructor_still_terminates, "panic: terminated", RUN_ONCE) {
    std::set_terminate([] {
        fputs("panic: terminated\n", stderr);
        _Exit(FATAL_STATUS);
    });
    assert_recovers(destroys<throw_number, panic_first>, "");
}
