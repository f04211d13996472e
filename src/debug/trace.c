// Recording events for GORO_TRACE. Threads fill one of two batches under a lock, which puts the events in
// order; the writer thread turns the other into text. A thread that finds its batch full waits for the
// writer, so memory is bounded and the program slows to the speed of the file. Only if the writer stalls are
// events dropped, and the trace says how many.
//
// Every write ends with the array's closing bracket, and the next starts on top of it. So the file is valid
// JSON however the process ends, unless SIGKILL cuts a write short.
#include "debug/trace.h"

#include "base/cancellation.h"
#include "base/fork.h"
#include "base/print.h"
#include "debug/service.h"
#include "debug/shadow.h"
#include "debug/timeline.h"
#include "os/clock.h"
#include "os/descriptor.h"
#include "os/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CLOSING "\n]\n"

// How long an event may wait for others to fill its batch.
#define WRITE_DELAY (50 * GORO_MILLISECOND)

#define WRITER_TIMEOUT (2 * GORO_SECOND)

enum { BATCH_SIZE = 8192 };

struct batch {
    size_t count;
    uint64_t lost; // Events that came after these.
    struct goro_trace_record records[BATCH_SIZE];
};

static struct {
    struct goro_spin lock;
    struct batch *filling; // NULL while nothing is recorded.
    int64_t last_time;
} shared;

static struct goro_service writer;
static struct goro_bell finished;      // Rung when the writer has written its last.
static _Atomic(pid_t) writing_process; // 0 once the writer should write its last.

// These pass from the thread that starts the writer to the writer, and on to the one that stops it.
static struct batch *batches;
static int descriptor;
static int64_t began;

// Takes the lock, and returns room for one record, or NULL.
static struct goro_trace_record *reserve(void) {
    int64_t deadline = 0;
    for (unsigned step = 0;; goro_backoff(&step)) {
        goro_spin_lock(&shared.lock, GORO_RANK_LAST);
        struct batch *batch = shared.filling;
        if (!batch)
            return NULL;
        if (batch->count < BATCH_SIZE)
            return &batch->records[batch->count++];
        if (!deadline)
            deadline = goro_clock() + WRITER_TIMEOUT;
        if (batch->lost || goro_clock() > deadline) {
            batch->lost++;
            return NULL;
        }
        goro_spin_unlock(&shared.lock);
    }
}

static void record(const struct goro_trace_record *event) {
    struct goro_trace_record *room = reserve();
    size_t count = room ? shared.filling->count : 0;
    if (room) {
        *room = *event;
        // No two events share a moment, so that sorting by time keeps their order.
        room->time = shared.last_time = goro_max(goro_clock() - began, shared.last_time + 2);
    }
    goro_spin_unlock(&shared.lock);
    if (count == 1 || count == BATCH_SIZE / 2)
        goro_bell_ring(&writer.bell);
}

void goro_hook_event(enum goro_event event, struct goro_machine *m, struct goro_processor *p,
                     struct goro_goroutine *g) {
    struct goro_trace_record made = {
        .event = event,
        .thread = m->thread.id,
        .processor = p ? (int)p->index : -1,
        .plain = m->role == GORO_MACHINE_PLAIN,
        .asked = load_relaxed(&m->attention) & (GORO_ATTEND_YIELD | GORO_ATTEND_STOP),
    };
    if (g) {
        made.id = load_relaxed(&g->id);
        made.function = (uintptr_t)g->function;
        made.wait_reason = load_relaxed(&g->state);
        for (size_t i = 0; event == GORO_EVENT_RUN && g->name && g->name[i]; i++)
            made.name[i] = g->name[i];
    }
    if (made.id || event == GORO_EVENT_PREEMPT || event == GORO_EVENT_HANDOFF)
        record(&made);
}

void goro_hook_steal(struct goro_machine *m, struct goro_processor *victim, size_t count) {
    record(&(struct goro_trace_record){.event = GORO_EVENT_STEAL,
                                       .processor = (int)m->processor->index,
                                       .steal = {victim->index, (uint32_t)count}});
}

static size_t recorded(void) {
    goro_spin_lock(&shared.lock, GORO_RANK_LAST);
    size_t count = shared.filling->count;
    goro_spin_unlock(&shared.lock);
    return count;
}

// Sleeps until the batch is worth writing. False if it is the last.
static bool wait_for_events(void) {
    for (int64_t deadline = GORO_NEVER; load_relaxed(&writing_process);
         goro_bell_wait(&writer.bell, deadline)) {
        size_t count = recorded();
        if (count >= BATCH_SIZE / 2 || goro_clock() >= deadline)
            return true;
        if (count && deadline == GORO_NEVER)
            deadline = goro_clock() + WRITE_DELAY;
    }
    return false;
}

static struct batch *take_batch(bool last) {
    goro_spin_lock(&shared.lock, GORO_RANK_LAST);
    struct batch *full = shared.filling;
    shared.filling = last ? NULL : &batches[full == batches];
    goro_spin_unlock(&shared.lock);
    return full;
}

// A pipe gets the closing bracket only once, so its trace is whole only if the writer gets to finish.
static int write_events(struct goro_buffer *text, bool last) {
    off_t start = lseek(descriptor, 0, SEEK_CUR);
    if (start >= 0 || last)
        goro_text_add(text, CLOSING);
    int error = goro_text_write(text, descriptor);
    if (start >= 0 && !error)
        lseek(descriptor, -(off_t)strlen(CLOSING), SEEK_CUR);
    else if (start > 0 && ftruncate(descriptor, start) == 0)
        error = pwrite(descriptor, CLOSING, strlen(CLOSING), start) < 0 ? -errno : error;
    text->length = 0;
    return error;
}

static void *write_trace(void *unused) {
    (void)unused;
    goro_thread_set_name("goro-trace");
    goro_races_ignore_begin();
    struct goro_timeline *timeline = goro_timeline_new();
    struct goro_buffer text = {0};
    int error = timeline ? 0 : -ENOMEM;
    for (bool last = false; !last && !error;) {
        struct batch *batch = take_batch(last = !wait_for_events());
        for (size_t i = 0; i < batch->count; i++)
            goro_timeline_add(timeline, &text, &batch->records[i]);
        if (batch->lost)
            goro_timeline_note_loss(timeline, &text, batch->lost);
        if (last)
            goro_timeline_end(timeline, &text, goro_clock() - began);
        batch->count = batch->lost = 0;
        error = write_events(&text, last);
    }
    take_batch(true);
    if (error)
        goro_print(STDERR_FILENO, "goro: GORO_TRACE: the trace ends here: %s\n", strerror(-error));
    goro_buffer_free(&text);
    if (timeline)
        goro_timeline_free(timeline);
    goro_races_ignore_end();
    goro_bell_ring(&finished);
    // The search for deadlock counts this thread, and ThreadSanitizer reports one that ends unjoined.
    while (!load_relaxed(&writer.stopping))
        goro_bell_wait(&writer.bell, GORO_NEVER);
    return NULL;
}

// A child that was forked before the first call, or that runs another program, has the same GORO_TRACE. False
// if such a process is writing the file.
static bool claim_file(void) {
    return fcntl(descriptor, F_SETLK, &(struct flock){.l_type = F_WRLCK}) == 0 ||
           (errno != EAGAIN && errno != EACCES);
}

// A runtime that starts again adds to the same trace. -EALREADY if the file is another process's.
static int open_file(void) {
    bool first = !began;
    descriptor = goro_own_descriptor(
        open(goro_settings.trace_path, O_WRONLY | O_CLOEXEC | (first ? O_CREAT : 0), 0666));
    if (descriptor < 0)
        return descriptor;
    struct stat status;
    if (fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode)) {
        if (!claim_file())
            return -EALREADY;
        if (first && ftruncate(descriptor, 0) != 0)
            return -errno;
    }
    if (!first) {
        lseek(descriptor, -(off_t)strlen(CLOSING), SEEK_END);
        return 0;
    }
    began = goro_clock();
    struct goro_buffer text = {0};
    goro_timeline_begin(&text);
    int error = write_events(&text, false);
    goro_buffer_free(&text);
    return error;
}

static void close_file(void) {
    close(descriptor);
    goro_unmap(batches, 2 * sizeof *batches);
}

void goro_trace_start(void) {
    GORO_FORBID_CANCELLATION;
    if (!goro_settings.trace_path)
        return;
    int error = (batches = goro_map(2 * sizeof *batches)) ? open_file() : -ENOMEM;
    if (error == -EALREADY) {
        goro_print(STDERR_FILENO,
                   "goro: GORO_TRACE: another process is writing the file, so this one is not traced\n");
        goro_settings.trace_path = NULL;
        return close_file();
    }
    if (error) {
        struct goro_buffer path = {0};
        goro_text_escape(&path, goro_settings.trace_path);
        goro_fatal("GORO_TRACE=\"%.*s\" cannot be written: %s", (int)goro_min((int64_t)path.length, 512),
                   path.bytes, strerror(-error));
    }
    goro_spin_lock(&shared.lock, GORO_RANK_LAST);
    shared.filling = batches;
    goro_spin_unlock(&shared.lock);
    finished = (struct goro_bell){0};
    store_relaxed(&writing_process, getpid());
    goro_service_start(&writer, write_trace, "GORO_TRACE");
}

void goro_trace_stop(void) {
    GORO_FORBID_CANCELLATION;
    if (!goro_settings.trace_path)
        return;
    store_relaxed(&writing_process, 0);
    goro_service_stop(&writer);
    close_file();
}

// The caller may have crashed with the lock held, so it does not wait for ever.
void goro_hook_ending(void) {
    if (!goro_settings.trace_path || atomic_exchange(&writing_process, 0) != getpid())
        return;
    goro_bell_ring(&writer.bell);
    int64_t deadline = goro_clock() + WRITER_TIMEOUT;
    while (!goro_bell_wait(&finished, deadline) && goro_clock() < deadline) {
    }
}

// The file is the parent's, so the child records nothing.
GORO_IN_CHILD(GORO_FORK_AT_ONCE) {
    if (load_relaxed(&writing_process)) {
        store_relaxed(&writing_process, 0);
        close(descriptor);
    }
    if (goro_settings.trace_path) {
        goro_settings.trace_path = NULL;
        goro_observers &= ~(unsigned)GORO_OBSERVE_TRACE;
    }
}
