#include "core/settings_parser.h"
#include "support/harness.h"

#include <sched.h>
#include <stdio.h>

static struct goro_settings parsed(const char *name, const char *value) {
    struct goro_settings settings = {.processors = 7, .preempt = true};
    assert_null(goro_settings_parse(&settings, name, value));
    return settings;
}

static void assert_refused(const char *name, const char *const *values) {
    for (; *values; values++)
        if (!goro_settings_parse(&(struct goro_settings){0}, name, *values))
            fail_msg("%s=%s was accepted", name, *values);
}

#define REFUSES(name, ...) assert_refused(name, (const char *const[]){__VA_ARGS__, NULL})

TEST(sizes_are_read_as_people_type_them, RUN_ONCE) {
    const char *const halves[] = {"512k",   "512K",     "512 KiB", " 512kb\n",
                                  "524288", "524288 B", "0.5M",    ".5 mib"};
    for (size_t i = 0; i < sizeof halves / sizeof *halves; i++)
        assert_int_equal(parsed("GORO_STACK_SIZE", halves[i]).stack_size, 512 << 10);
    assert_int_equal(parsed("GORO_STACK_SIZE", "2 MiB").stack_size, 2 << 20);
    assert_int_equal(parsed("GORO_STACK_SIZE", "16k").stack_size, GORO_MIN_STACK_SIZE);
    assert_int_equal(parsed("GORO_STACK_SIZE", "1G").stack_size, GORO_MAX_STACK_SIZE);
    REFUSES("GORO_STACK_SIZE", "0", "512", "1.1G", "-1M", "k", "1M1", "1 M B", "1,5M", "18014398509481985k",
            "99999999999999999999999");
}

TEST(maxprocs_is_a_whole_number_in_range, RUN_ONCE) {
    assert_int_equal(parsed("GORO_MAXPROCS", " 010 ").processors, 10);
    assert_int_equal(parsed("GORO_MAXPROCS", "1024").processors, 1024);
    assert_int_equal(parsed("GORO_MAXPROCS", " \t").processors, 7);
    REFUSES("GORO_MAXPROCS", "0", "-1", "1025", "2.5", "two", "4x", "4 4", "4294967297");
}

TEST(switches_intervals_seeds_and_paths_are_read, RUN_ONCE) {
    assert_false(parsed("GORO_PREEMPT", "0").preempt || parsed("GORO_PREEMPT", "Off").preempt);
    assert_true(parsed("GORO_PREEMPT", "TRUE").preempt);
    REFUSES("GORO_PREEMPT", "2", "o", "offf");
    assert_true(parsed("GORO_OWN_THREADS", "1").own_threads && !parsed("GORO_OWN_THREADS", "no").own_threads);
    assert_int_equal(parsed("GORO_SCHEDTRACE", "250").schedtrace_interval, 250 * GO_MS);
    assert_int_equal(parsed("GORO_SCHEDTRACE", "1.5 s").schedtrace_interval, 1500 * GO_MS);
    assert_int_equal(parsed("GORO_SCHEDTRACE", "0").schedtrace_interval, 0);
    REFUSES("GORO_SCHEDTRACE", "-1", "0.1", "soon", "9999999999999s");
    assert_true(parsed("GORO_SEED", "0").seeded);
    assert_int_equal(parsed("GORO_SEED", "18446744073709551615").seed, UINT64_MAX);
    assert_int_equal(parsed("GORO_SEED", "0xFf").seed, 255);
    REFUSES("GORO_SEED", "18446744073709551616", "-1", "0x");
    assert_string_equal(parsed("GORO_TRACE", "my trace.json").trace_path, "my trace.json");
    assert_null(parsed("GORO_TRACE", "").trace_path);
}

CHILD(prints_cpus_when_confined, PLAIN_THREAD) {
    cpu_set_t one = {0};
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    printf("%d %d\n", go_num_cpu(), go_maxprocs(0));
}

TEST(the_default_follows_affinity_and_the_environment_overrides_it, RUN_ONCE) {
    assert_string_equal(run_child(prints_cpus_when_confined, "GORO_MAXPROCS=").out, "1 1\n");
    assert_string_equal(run_child(prints_cpus_when_confined, "GORO_MAXPROCS=3").out, "1 3\n");
}

TEST(a_bad_value_stops_the_program_and_is_shown_as_text, RUN_ONCE) {
    assert_outcome(run_child(prints_cpus_when_confined, "GORO_STACK_SIZE=big\033[2J"), FATAL_STATUS,
                   "GORO_STACK_SIZE=\"big?[2J\" is not valid: expected a size from 16k to 1G");
}
