// The headers as C++, and exceptions on goroutines.
#include <cstdio>
#include <exception>
#include <pthread.h>
#include <stdexcept>
#include <string>

#include "support/harness.h"

namespace {

struct point {
    double x = 0;
    int y = 0;
};

enum class colour : signed char { red = -1 };

void describe(go_chan(point) out, point p, float scale, colour tint) noexcept {
    go_send(out, {p.x * scale, p.y + static_cast<int>(tint)});
}

template <class T> T round_trip(T value) {
    go_chan(T) ch = go_chan_make(T, 0);
    go_defer(go_chan_release, ch);
    go([](go_chan(T) out, T sent) { go_send(out, sent); }, ch, value);
    T received{};
    go_recv(ch, &received);
    return received;
}

void append(std::string *trail, char step) {
    *trail += step;
}

void defer_and_throw(std::string *trail) {
    go_defer(append, trail, 'a');
    throw std::runtime_error("thrown");
}

struct sleeps_while_unwinding {
    ~sleeps_while_unwinding() {
        go_sleep(50 * GO_US);
        assert_int_equal(std::uncaught_exceptions(), 1);
    }
};

void throw_and_block(int id) {
    for (int round = 0; round < 20; round++) {
        try {
            try {
                sleeps_while_unwinding sleeper;
                throw id;
            } catch (int) {
                go_sleep(50 * GO_US);
                assert_int_equal(std::uncaught_exceptions(), 0);
                throw;
            }
        } catch (int caught) {
            assert_int_equal(caught, id);
        }
        go_yield();
        assert_true(std::current_exception() == nullptr);
    }
}

} // namespace

TEST(arguments_convert_as_in_a_call) {
    go_chan(point) out = go_chan_make(point, 0);
    go_defer(go_chan_release, out);
    go(describe, out, {1.5, 3}, 2, colour::red);
    point p;
    assert_true(go_recv(out, &p));
    assert_true(p.x == 3 && p.y == 2);
}

TEST(a_variadic_function_gets_promoted_arguments, RUN_ONCE) {
    char text[32];
    go_recover(nullptr, snprintf, text, sizeof text, "%g %d %s", 1.5F, 'a', "end");
    assert_string_equal(text, "1.5 97 end");
}

TEST(templates_and_lambdas_use_channels) {
    assert_int_equal(round_trip('c'), 'c');
    assert_int_equal(round_trip(-5L), -5);
    assert_true(round_trip(2.5L) == 2.5L);
    assert_int_equal(round_trip(point{1, 2}).y, 2);
}

TEST(select_and_range_take_typed_channels) {
    go_chan(int) ch = go_chan_make(int, 2);
    go_defer(go_chan_release, ch);
    int value = 0;
    bool ok = false;
    assert_int_equal(go_select(go_on_recv(ch, &value), go_on_default()), 1);
    assert_int_equal(go_select(go_on_timeout(GO_HOUR), go_on_send(ch, 4)), 1);
    assert_int_equal(go_select(go_on_recv(ch, &value, &ok)), 0);
    assert_true(ok && value == 4);

    go_send(ch, 10);
    go_send(ch, 20);
    go_close(ch);
    go_range (each, ch)
        value += each;
    assert_int_equal(value, 34);
}

TEST(an_exception_runs_deferred_calls_and_passes_a_recovery) {
    std::string trail;
    auto catch_then_panic = [](std::string *steps) {
        go_defer(append, steps, 'c');
        try {
            go_recover(nullptr, defer_and_throw, steps);
        } catch (const std::runtime_error &) {
            *steps += 'b';
        }
        go_panic("later");
    };
    assert_panics("later", catch_then_panic, &trail);
    assert_string_equal(trail.c_str(), "abc");
}

TEST(an_exception_stays_with_its_goroutine_across_a_block) {
    go_waitgroup wg = {};
    for (int id = 0; id < 32; id++)
        go_wg_go(&wg, throw_and_block, id);
    go_wg_wait(&wg);
}

TEST(an_exception_that_a_goroutine_leaves_behind_reaches_no_other) {
    auto exit_in_handler = []() noexcept { // go_exit passes such a function by, so the handler never ends.
        try {
            throw 1;
        } catch (int) {
            go_exit();
        }
    };
    go_waitgroup wg = {};
    for (int i = 0; i < 8; i++) {
        go_wg_go(&wg, exit_in_handler);
        go_wg_go(&wg, [] { assert_true(std::current_exception() == nullptr); });
    }
    go_wg_wait(&wg);
    assert_true(std::current_exception() == nullptr);
}

TEST(exit_on_a_plain_thread_runs_each_deferred_call_once, RUN_ONCE) {
    std::string trail;
    auto body = [](void *steps) -> void * {
        go_defer(append, static_cast<std::string *>(steps), 'a');
        go_exit();
    };
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, nullptr, body, &trail), 0);
    assert_int_equal(pthread_join(thread, nullptr), 0);
    assert_string_equal(trail.c_str(), "a");
}
