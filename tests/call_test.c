// Saved calls: what reaches the function is what an ordinary call would have given it. This is C11, as
// is the harness's header, since older compilers build it too.
#include "support/harness.h"

#include <complex.h>
#include <fenv.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static char seen[512];

#define SEE(...) snprintf(seen, sizeof seen, __VA_ARGS__)

static void check_seen(const char *expected) {
    assert_string_equal(seen, expected);
    seen[0] = '\0';
}

// Makes the call on a new goroutine, from a copy of the record, and then here, from the record itself.
#define assert_sees(expected, ...)                   \
    do {                                             \
        go_waitgroup wg = {0};                       \
        go_wg_go(&wg, __VA_ARGS__);                  \
        go_wg_wait(&wg);                             \
        check_seen(expected);                        \
        assert_false(go_recover(NULL, __VA_ARGS__)); \
        check_seen(expected);                        \
    } while (0)

static void none(void) {
    SEE("none");
}

static void narrow(signed char a, unsigned char b, short c, unsigned short d, bool e, unsigned f) {
    SEE("%d %d %d %d %d %u", a, b, c, d, e, f);
}

static void wide(long a, unsigned long b) {
    SEE("%ld %lu", a, b);
}

static void text(int n, const char *s) {
    SEE("%d %s", n, s ? s : "null");
}

static void truth(bool b) {
    SEE("%d", b);
}

TEST(integers_convert_as_in_a_call, RUN_ONCE) {
    int minus = -1, big = 0x12345;
    unsigned all = 0xffffffff;
    assert_sees("none", none);
    assert_sees("-1 255 -2 65535 1 7", narrow, (signed char)-1, (unsigned char)255, (short)-2,
                (unsigned short)65535, (bool)true, 7U);
    assert_sees("69 255 9029 65535 1 4294967295", narrow, big, minus, big, minus, big - 0x45, minus);
    assert_sees("-1 18446744073709551615", wide, minus, minus);
    assert_sees("4294967295 4294967295", wide, all, all);
    assert_sees("-2 3", wide, -2.9, 3.9F);
}

TEST(pointers_convert_as_in_a_call, RUN_ONCE) {
    char array[] = "array";
    void *aligned = aligned_alloc(256, 256); // Its low byte alone would read as false.
    assert_sees("1 array", text, 1, array);
    assert_sees("2 null", text, 2, NULL);
    assert_sees("3 null", text, 3, 0);
    assert_sees("1", truth, aligned);
    free(aligned);
}

TEST(bit_fields_and_qualified_values_are_arguments, RUN_ONCE) {
    struct {
        int small : 3;
        unsigned long large : 40;
    } fields = {-2, 1UL << 39};
    const volatile short qualified = -5;
    _Atomic int atomic = 6;
    assert_sees("-2 549755813888", wide, fields.small, fields.large);
    assert_sees("-5 6", wide, qualified, atomic);
}

static void integers(long a, long b, long c, long d, long e, long f, long g, long h, long i, int j, char k,
                     long l) {
    SEE("%ld %ld %ld %ld %ld %ld %ld %ld %ld %d %d %ld", a, b, c, d, e, f, g, h, i, j, k, l);
}

static void floats(double a, float b, double c, float d, double e, double f, double g, double h, float i,
                   double j, float k, double l) {
    SEE("%g %g %g %g %g %g %g %g %g %g %g %g", a, b, c, d, e, f, g, h, i, j, k, l);
}

typedef long double extended;

static void widest(extended a, extended b, __int128 c, extended d, extended e, __int128 f, extended g,
                   extended h, __int128 i, extended j, extended k, extended l) {
    SEE("%Lg %Lg %d %Lg %Lg %d %Lg %Lg %d %Lg %Lg %Lg", a, b, (int)c, d, e, (int)f, g, h, (int)i, j, k, l);
}

static void complexes(long double complex a, double complex b, long double complex c) {
    SEE("%Lg %Lg %g %g %Lg %Lg", creall(a), cimagl(a), creal(b), cimag(b), creall(c), cimagl(c));
}

typedef long double complex huge;

static void hugest(huge a, huge b, huge c, huge d, huge e, huge f, huge g, huge h, huge i, huge j, huge k,
                   huge l) {
    SEE("%Lg %Lg", creall(a + b + c + d + e + f + g + h + i + j + k), creall(l));
}

TEST(twelve_arguments_fill_the_registers_and_the_stack, RUN_ONCE) {
    assert_sees("1 2 3 4 5 6 7 8 9 10 11 12", integers, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    assert_sees("1 2 3 4 5 6 7 8 9 10 11 12.5", floats, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12.5);
}

TEST(arguments_may_widen_in_conversion, RUN_ONCE) {
    assert_sees("1 2 3 4 5 6 7 8 9 10 11 12", widest, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    assert_sees("66 12", hugest, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12);
    assert_sees("1 0 2 3 4 0", complexes, 1, 2 + 3 * I, 4);
}

struct longs {
    long a, b;
};

struct mixed {
    double real;
    int whole;
};

struct quad {
    float at[4];
};

struct __attribute__((packed)) packed {
    char tag;
    long value;
};

typedef int vector __attribute__((vector_size(16)));

static void structs(struct longs a, struct mixed b, struct quad c, struct packed d, vector e, struct longs f,
                    struct longs g, struct quad h) {
    SEE("%ld %ld %g %d %g %g %c %ld %d %d %ld %ld %g", a.a, a.b, b.real, b.whole, c.at[0], c.at[3], d.tag,
        d.value, e[0], e[3], f.b, g.b, h.at[3]);
}

TEST(small_structs_travel_by_value, RUN_ONCE) {
    struct longs longs = {1, 2};
    struct quad quad = {{5, 0, 0, 6}};
    struct packed packed = {'t', 7};
    vector four = {8, 0, 0, 9};
    assert_sees("1 2 3.5 4 5 6 t 7 8 9 2 2 6", structs, longs, ((struct mixed){3.5, 4}), quad, packed, four,
                longs, longs, quad);
}

TEST(a_variadic_function_gets_promoted_arguments, RUN_ONCE) {
    assert_sees("x 1.5 -3 2.5 end", snprintf, seen, sizeof seen, "%c %g %hd %Lg %s", 'x', 1.5F, (short)-3,
                2.5L, "end");
    assert_sees("words", sprintf, seen, "%s", "words");
}

static long double half(int n) {
    SEE("%d", n);
    return n / 2.0L;
}

TEST(a_long_double_result_is_dropped, RUN_ONCE) {
    feclearexcept(FE_ALL_EXCEPT);
    for (int i = 0; i < 20; i++) // More than the x87 stack holds.
        assert_sees("3", half, 3);
    volatile long double three = 3;
    assert_true(three * three == 9);
    assert_false(fetestexcept(FE_INVALID));
}

__attribute__((noreturn)) static void leave(double code) {
    SEE("%g", code);
    go_exit();
}

static _Noreturn void leave_by_keyword(double code) {
    leave(code);
}

TEST(code_after_capturing_a_noreturn_function_runs, RUN_ONCE) {
    go_waitgroup wg = {0};
    int rounds = 0;
    for (int i = 0; i < 3; i++) {
        go_wg_go(&wg, leave, 3);
        go_wg_wait(&wg);
        check_seen("3");
        go_wg_go(&wg, leave_by_keyword, 4);
        go_wg_wait(&wg);
        check_seen("4");
        rounds++;
    }
    assert_int_equal(rounds, 3);
}

CHILD(exits_from_a_goroutine) {
    go(exit, 3L);
    go_select();
}

TEST(a_goroutine_can_be_exit_itself, RUN_ONCE) {
    assert_int_equal(run_child(exits_from_a_goroutine).status, 3);
}

__attribute__((const, noinline)) static int twice(double n) {
    return (int)(2 * n);
}

TEST(a_const_function_gets_its_arguments, RUN_ONCE) {
    go_group *group = go_group_new(NULL, 0);
    go_group_go(group, twice, 21);
    assert_int_equal(go_group_wait(group), 42);
}

static void (*pick(int *count))(long, unsigned long) {
    ++*count;
    return wide;
}

TEST(each_argument_is_evaluated_once, RUN_ONCE) {
    int picked = 0, first = 1;
    double second = 2;
    go_recover(NULL, pick(&picked), first++, second++);
    check_seen("1 2");
    assert_true(picked == 1 && first == 2 && second == 3);
}

static double capture_and_block(double value) {
    go_recover(NULL, wide, 0.5, 0.5);
    go_sleep(GO_MS);
    return value;
}

TEST(an_argument_may_block_and_capture_other_calls) {
    assert_sees("7 8", wide, capture_and_block(7), capture_and_block(8));
}

TEST(channel_macros_evaluate_each_argument_once, RUN_ONCE) {
    go_chan(int) ch = go_chan_make(int, 8);
    int uses = 0, value = 0;
    bool ok;
#define USE(x) (__atomic_add_fetch(&uses, 1, __ATOMIC_RELAXED), x)
    go_send(USE(ch), USE(1));
    go_try_send(USE(ch), USE(2));
    go_send_ctx(USE(ch), USE(NULL), USE(3));
    go_select(go_on_send(USE(ch), USE(4)), go_on_done(USE(NULL)), go_on_timeout(USE(GO_HOUR)));
    go_select(go_on_send_ptr(USE(ch), USE(&value)), go_on_deadline(USE(INT64_MAX)));
    assert_int_equal(uses, 14);
    go_recv(USE(ch), USE(&value));
    go_try_recv(USE(ch), USE(&value));
    go_recv_ctx(USE(ch), USE(NULL), USE(&value));
    go_select(go_on_recv(USE(ch), USE(&value), USE(&ok)));
    go_close(USE(ch));
    go_range (each, USE(ch))
        value += each;
    go_chan_release(go_chan_retain(USE(ch)));
    go_recover(USE(NULL), USE(go_chan_release), USE(ch));
    assert_int_equal(uses, 30);
    assert_int_equal(value, 4);
}

#define TEN(x) x, x, x, x, x, x, x, x, x, x

TEST(a_select_counts_every_case_that_is_written, RUN_ONCE) {
    go_case never = {0};
    assert_int_equal(go_select(go_on_default()), 0);
    assert_int_equal(go_select(TEN(never), TEN(never), TEN(never), TEN(never), go_on_default()), 40);
}

TEST(a_literal_that_is_sent_lasts_as_long_as_its_block, RUN_ONCE) {
    go_chan(int *) ch = go_chan_make(int *, 2);
    go_defer(go_chan_release, ch);
    go_send(ch, &(int){1});
    go_select(go_on_send(ch, &(int){2}));
    for (int expected = 1, *received; expected <= 2; expected++) {
        go_recv(ch, &received);
        assert_int_equal(*received, expected);
    }
}

static void make_sending_case(size_t size) {
    go_case_send(NULL, seen, size);
}

TEST(a_case_refuses_a_value_that_it_cannot_hold, RUN_ONCE) {
    assert_panics("go_case_send: 17 bytes", make_sending_case, 17);
}

static void see_text(void *argument) {
    SEE("%s", (const char *)argument);
}

TEST(a_call_can_be_made_by_hand, RUN_ONCE) {
    go_call call;
    go_call_init(&call, see_text, "by hand");
    assert_false(go_recover_call(NULL, &call));
    check_seen("by hand");
}

static uint32_t size_of(int unused, const go_call *call) {
    (void)unused;
    return call->size;
}

TEST(common_calls_take_a_word_for_each_argument, RUN_ONCE) {
    go_chan(int) ch = NULL;
    assert_int_equal(GORO_APPLY(size_of, (0), none), 16);
    assert_int_equal(GORO_APPLY(size_of, (0), go_chan_release, ch), 24);
    assert_int_equal(GORO_APPLY(size_of, (0), text, 1, "literal"), 32);
    assert_int_equal(GORO_APPLY(size_of, (0), wide, 1, 2), 32);
}

static int blocked_result(int value) {
    go_sleep(20 * GO_US);
    return value;
}

static void keep_errno(int own) {
    for (int i = 0; i < 200; i++) {
        errno = own;
        go_yield();
        assert_int_equal(errno, own);
        errno = blocked_result(own + 1000);
        assert_int_equal(errno, own + 1000);
    }
}

TEST(errno_follows_the_goroutine) {
    go_waitgroup wg = {0};
    for (int i = 1; i <= 32; i++)
        go_wg_go(&wg, keep_errno, i);
    go_wg_wait(&wg);
}

TEST(the_version_is_the_same_in_every_form, PLAIN_THREAD) {
    SEE("%d.%d.%d", GORO_VERSION_MAJOR, GORO_VERSION_MINOR, GORO_VERSION_PATCH);
    check_seen(go_version());
}
