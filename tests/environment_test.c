// The GORO_* variables and the CPU affinity, as a whole program meets them.
#include "support/system.h"

#include <sched.h>
#include <stdio.h>
#include <string.h>

CHILD(prints_maxprocs) {
    printf("%d", go_maxprocs(0));
}

TEST(goro_maxprocs_sets_the_number_of_ps, RUN_ONCE) {
    assert_string_equal(run_child(prints_maxprocs, "GORO_MAXPROCS=3").out, "3");
    assert_string_equal(run_child(prints_maxprocs, "GORO_MAXPROCS= 12\r").out, "12");
}

TEST(the_default_number_of_ps_follows_the_affinity, RUN_ONCE | PLAIN_THREAD) {
    cpu_set_t one;
    CPU_ZERO(&one);
    CPU_SET(sched_getcpu(), &one);
    assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
    assert_int_equal(go_num_cpu(), 1);
    assert_string_equal(run_child(prints_maxprocs, "GORO_MAXPROCS").out, "1");
    assert_string_equal(run_child(prints_maxprocs, "GORO_MAXPROCS=").out, "1");
}

TEST(a_value_that_makes_no_sense_stops_the_program_and_is_named, RUN_ONCE) {
    static const char *const settings[] = {
        "GORO_MAXPROCS=0",
        "GORO_MAXPROCS=-2",
        "GORO_MAXPROCS=many",
        "GORO_MAXPROCS=2x",
        "GORO_MAXPROCS=99999999999999999999",
        "GORO_STACK_SIZE=big",
        "GORO_STACK_SIZE=0",
        "GORO_STACK_SIZE=1 furlong",
        "GORO_STACK_SIZE=999G",
        "GORO_PREEMPT=perhaps",
        "GORO_SCHEDTRACE=soon",
        "GORO_SEED=abc",
    };
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        char name[32];
        snprintf(name, sizeof name, "%.*s", (int)strcspn(settings[i], "="), settings[i]);
        struct outcome child = run_child(prints_maxprocs, settings[i]);
        assert_outcome(child, FATAL_STATUS, name);
        assert_string_equal(child.out, "");
    }
}
