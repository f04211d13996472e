#include "scaling/scaling.h"

#include <string.h>
#include <sys/resource.h>
#include <time.h>

enum { MAX_JOBS = 256 };

static const struct job *const subjects[] = {
    channel_jobs,   select_jobs, timer_jobs,      context_jobs, lock_jobs,   task_jobs,
    goroutine_jobs, thread_jobs, descriptor_jobs, stream_jobs,  signal_jobs, debug_jobs,
};

static struct workload workloads[MAX_JOBS];
static size_t workload_count;
static const struct job *chosen;
static int64_t started_at, stopped_at;

static int64_t cpu_time(void) {
    struct timespec used;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &used);
    return used.tv_sec * GO_SECOND + used.tv_nsec;
}

void start_clock(void) {
    started_at = cpu_time();
    stopped_at = 0;
}

void stop_clock(void) {
    if (!stopped_at)
        stopped_at = cpu_time();
}

static struct measurement measure_chosen(long n) {
    start_clock();
    int64_t items = chosen->run ? chosen->run(n) : run_crowd(&chosen->crowd, n);
    stop_clock();
    return (struct measurement){.checksum = items,
                                .value = (double)(stopped_at - started_at) / (double)items};
}

static void allow_all_descriptors(void) {
    struct rlimit limit;
    getrlimit(RLIMIT_NOFILE, &limit);
    limit.rlim_cur = limit.rlim_max;
    if (setrlimit(RLIMIT_NOFILE, &limit) != 0)
        fail("setrlimit", errno);
}

static int run(int argc, char **argv) {
    return run_workload(workloads, workload_count, argc, argv);
}

int main(int argc, char **argv) {
    for (size_t i = 0; i < LENGTH(subjects); i++) {
        for (const struct job *job = subjects[i]; job->name; job++) {
            go_at(workloads, MAX_JOBS, workload_count++) =
                (struct workload)MEASURED(job->name, job->size, measure_chosen, "ns/op");
            if (argc > 1 && strcmp(job->name, argv[1]) == 0)
                chosen = job;
        }
    }
    allow_all_descriptors();
    return chosen && chosen->without_go_main ? run(argc, argv) : go_main(run, argc, argv);
}
