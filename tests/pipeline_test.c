// Whole programs made of goroutines and channels, which must finish with the right answer.
#include "support/harness.h"

typedef go_chan(long) stream;

// A stage takes over one reference to each stream that it is given, and closes its output at the end.
static stream start_stage(void (*stage)(stream out, stream in, long parameter), stream in, long parameter) {
    stream out = go_chan_make(long, 0);
    go(stage, go_chan_retain(out), in, parameter);
    return out;
}

static void finish_stage(stream out, stream in) {
    go_close(out);
    go_chan_release(out);
    go_chan_release(in);
}

static void count_from_two(stream out, stream in, long limit) {
    for (long n = 2; n < limit; n++)
        go_send(out, n);
    finish_stage(out, in);
}

static void add(stream out, stream in, long amount) {
    go_range (n, in)
        go_send(out, n + amount);
    finish_stage(out, in);
}

static void drop_multiples(stream out, stream in, long prime) {
    go_range (n, in)
        if (n % prime != 0)
            go_send(out, n);
    finish_stage(out, in);
}

TEST(a_chain_of_10000_goroutines_passes_values_along) {
    stream last = start_stage(count_from_two, NULL, 5);
    for (int i = 0; i < 10000; i++)
        last = start_stage(add, last, 1);

    long expected = 10002;
    go_range (n, last)
        assert_int_equal(n, expected++);
    assert_int_equal(expected, 10005);
    go_chan_release(last);
    assert_eventually(go_count() == 1);
}

TEST(a_prime_sieve_finds_the_first_thousand_primes) {
    stream numbers = start_stage(count_from_two, NULL, 7920);
    long count = 0, sum = 0;
    for (long prime; go_recv(numbers, &prime); count++, sum += prime)
        numbers = start_stage(drop_multiples, numbers, prime);
    go_chan_release(numbers);
    assert_int_equal(count, 1000);
    assert_int_equal(sum, 3682913);
}

// A power series is the stream of its first coefficients.
static void send_one(stream out, stream in, long terms) {
    for (long i = 0; i < terms; i++)
        go_send(out, i == 0);
    finish_stage(out, in);
}

// Divides by 1 - x^power.
static void divide(stream out, stream in, long power) {
    stream delayed = go_chan_make(long, power);
    for (long i = 0; i < power; i++)
        go_send(delayed, 0);
    go_range (coefficient, in) {
        long earlier = 0;
        go_recv(delayed, &earlier);
        go_send(delayed, coefficient + earlier);
        go_send(out, coefficient + earlier);
    }
    go_chan_release(delayed);
    finish_stage(out, in);
}

TEST(a_product_of_power_series_counts_the_partitions_of_200) {
    stream series = start_stage(send_one, NULL, 201);
    for (long power = 1; power <= 200; power++)
        series = start_stage(divide, series, power);

    long last = 0;
    go_range (coefficient, series)
        last = coefficient;
    go_chan_release(series);
    assert_int_equal(last, 3972999029388);
}

static void count_leaves(int depth, stream total) {
    long sum = 1;
    if (depth > 0) {
        stream halves = go_chan_make(long, 0);
        go(count_leaves, depth - 1, halves);
        go(count_leaves, depth - 1, halves);
        long other = 0;
        go_recv(halves, &sum);
        go_recv(halves, &other);
        sum += other;
        go_chan_release(halves);
    }
    go_send(total, sum);
}

TEST(a_recursive_fork_and_join_counts_its_leaves) {
    stream total = go_chan_make(long, 1);
    count_leaves(16, total);
    long leaves = 0;
    go_recv(total, &leaves);
    assert_int_equal(leaves, 1 << 16);
    go_chan_release(total);
}
