// The GORO_* variables and the CPU affinity, as a whole program meets them.
#include "support/system.h"

#include <dirent.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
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

static void set_affinity_of_all_threads(const cpu_set_t *cpus) {
    DIR *threads = opendir("/proc/self/task");
    for (struct dirent *entry; (entry = readdir(threads));)
        sched_setaffinity((pid_t)strtol(entry->d_name, NULL, 10), sizeof *cpus, cpus);
    closedir(threads);
}

static cpu_set_t all_cpus, one_cpu;

static void find_cpus(void) {
    if (go_num_cpu() < 2 || go_maxprocs(0) < 2)
        skip_test("it needs two CPUs");
    assert_int_equal(sched_getaffinity(0, sizeof all_cpus, &all_cpus), 0);
    CPU_SET(sched_getcpu(), &one_cpu);
}

CHILD(has_a_changing_affinity) {
    find_cpus();
    int cpus = go_num_cpu(), processors = go_maxprocs(0);
    set_affinity_of_all_threads(&one_cpu);
    assert_eventually(go_num_cpu() == 1 && go_maxprocs(0) == 1);

    go_lock_thread();
    set_affinity_of_all_threads(&all_cpus);
    assert_int_equal(sched_setaffinity(0, sizeof one_cpu, &one_cpu), 0);
    assert_eventually(go_num_cpu() == cpus && go_maxprocs(0) == processors);
}

TEST(the_default_follows_the_affinity_of_the_process_and_not_of_one_thread, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(has_a_changing_affinity, "GORO_MAXPROCS"), 0, "");
}

CHILD(chooses_and_loses_cpus) {
    find_cpus();
    int processors = go_maxprocs(0);
    if (!getenv("GORO_MAXPROCS"))
        go_maxprocs(processors);
    set_affinity_of_all_threads(&one_cpu);
    assert_eventually(go_num_cpu() == 1);
    assert_stays(go_maxprocs(0) == processors);
}

TEST(a_chosen_number_of_ps_stays, RUN_ONCE | NATIVE_ONLY) {
    assert_outcome(run_child(chooses_and_loses_cpus, "GORO_MAXPROCS"), 0, "");
    assert_outcome(run_child(chooses_and_loses_cpus, "GORO_MAXPROCS=2"), 0, "");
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
        "GORO_OWN_THREADS=2",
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
