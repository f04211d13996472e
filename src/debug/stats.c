#include "debug/stats.h"

#include "base/fork.h"
#include "base/null.h"
#include "core/scheduler.h"
#include "debug/service.h"
#include "debug/text.h"
#include "goro.h"
#include "os/clock.h"
#include "queue/run_queue.h"
#include "queue/shared_queue.h"
#include "sched/enter.h"

#include <inttypes.h>
#include <unistd.h>

static struct goro_service schedtrace;

static long queue_length(struct goro_run_queue *queue) {
    long length = load_relaxed(&queue->next) != NULL;
    for (enum goro_lane lane = 0; lane < GORO_QUEUE_LANES; lane++)
        length += goro_lane_length(queue, lane);
    return length;
}

static void count_threads(go_stats *stats) {
    goro_scheduler_lock();
    stats->threads = goro_scheduler.machine_count;
    stats->preempted_threads = load_relaxed(&goro_scheduler.preempted_count);
    stats->blocked_threads = goro_scheduler.machines_in[GORO_MACHINE_BLOCKED];
    stats->spare_threads = goro_scheduler.machines_in[GORO_MACHINE_SPARE];
    goro_scheduler_unlock();
}

static void read_stats(go_stats *stats) {
    *stats = (go_stats){
        .goroutines = go_count(),
        .switches = goro_total_switches(),
        .preemptions = load_relaxed(&goro_scheduler.preemptions),
        .handoffs = load_relaxed(&goro_scheduler.handoffs),
        .wakeups = load_relaxed(&goro_scheduler.wakeups),
        .loans = load_relaxed(&goro_scheduler.loans),
        .spawner_pauses = load_relaxed(&goro_scheduler.spawner_pauses),
        .barriers = goro_process_barrier_count(),
    };
    for (enum goro_lane lane = 0; lane < GORO_QUEUE_LANES; lane++)
        stats->global_queued += (long)goro_shared_length(lane);
    count_threads(stats);
    stats->idle_processors = stats->processors = load_relaxed(&goro_scheduler.processor_limit);
    GORO_EACH_PROCESSOR(p) {
        int state = load_relaxed(&p->state);
        if (p->index < stats->processors)
            stats->idle_processors -= state == GORO_PROCESSOR_RUNNING || state == GORO_PROCESSOR_WANTING;
        stats->local_queued += queue_length(&p->queue);
        stats->started += load_relaxed(&p->counts.created);
        stats->steals += load_relaxed(&p->search.steals);
        stats->rounds += load_relaxed(&p->share.rounds);
        stats->demotions += load_relaxed(&p->share.demotions);
        stats->widenings += load_relaxed(&p->share.widenings);
        if (p != &goro_outside)
            stats->revocations += load_relaxed(&goro_biases[p->index].revocations);
    }
}

void go_stats_read(go_stats *stats) {
    goro_check_pointer(__func__, "go_stats", stats);
    struct goro_machine *m = goro_enter();
    read_stats(stats);
    goro_leave(m);
}

static void add_line(struct goro_buffer *text, int64_t elapsed) {
    go_stats stats;
    read_stats(&stats);
    goro_text_format(text,
                     "SCHED %" PRId64 "ms: goroutines=%ld procs=%ld idleprocs=%ld threads=%ld spare=%ld "
                     "blocked=%ld preempted=%ld switches=%" PRIu64 " steals=%" PRIu64 " preemptions=%" PRIu64
                     " handoffs=%" PRIu64 " runqueue=%ld [",
                     (int64_t)(elapsed / GORO_MILLISECOND), stats.goroutines, stats.processors,
                     stats.idle_processors, stats.threads, stats.spare_threads, stats.blocked_threads,
                     stats.preempted_threads, stats.switches, stats.steals, stats.preemptions, stats.handoffs,
                     stats.global_queued);
    for (long i = 0; i < stats.processors; i++)
        goro_text_format(text, i ? " %ld" : "%ld", queue_length(&goro_processors[i].queue));
    goro_text_add(text, "]\n");
}

static void *print_lines(void *argument) {
    struct goro_service *service = argument;
    goro_thread_set_name("goro-schedtrace");
    struct goro_buffer text = {0};
    int64_t start = goro_clock(), interval = goro_settings.schedtrace_interval;
    for (int64_t due = start; !load_relaxed(&service->stopping); goro_bell_wait(&service->bell, due)) {
        int64_t now = goro_clock();
        if (now < due)
            continue;
        text.length = 0;
        add_line(&text, now - start);
        goro_text_write(&text, STDERR_FILENO);
        due = now + interval - (now - start) % interval;
    }
    goro_buffer_free(&text);
    return NULL;
}

void goro_schedtrace_start(void) {
    if (goro_settings.schedtrace_interval)
        goro_service_start(&schedtrace, print_lines, "GORO_SCHEDTRACE");
}

void goro_schedtrace_stop(void) {
    goro_service_stop(&schedtrace);
}

GORO_IN_CHILD(GORO_FORK_RESET) {
    schedtrace = (struct goro_service){0};
}
