// There is a track for each P and one for each M. A goroutine's run is a span on both, and ends on the P
// alone if the P is taken from the thread. The scheduler may report a run or its end twice, so each track
// remembers what is open on it.
//
// An arrow is written whole when the woken goroutine runs. Until then its start waits in a table of fixed
// size, where another may displace it.
#include "debug/timeline.h"

#include "debug/layout.h"
#include "debug/symbols.h"

#include <inttypes.h>
#include <stdlib.h>

// The format's process ids, which group the tracks.
enum { PROCESSORS = 1, THREADS = 2 };

// Tracks beside the Ps', for wakers that have none.
enum { RUNTIME_TRACK = GORO_MAX_PROCESSORS, PLAIN_TRACK, PROCESSOR_TRACKS };

enum { THREAD_TRACKS = 1 << 16, PENDING_ARROWS = 1 << 16 };

struct track {
    int group, number; // `group` is 0 until it has been named.
    uint64_t running;  // A goroutine's id, or 0.
};

struct arrow {
    uint64_t target;
    int64_t time;
    const struct track *track;
    bool starts;
};

struct goro_timeline {
    struct goro_symbols *symbols;
    struct goro_buffer *text;
    int64_t now;
    struct track processors[PROCESSOR_TRACKS], threads[THREAD_TRACKS];
    struct arrow arrows[PENDING_ARROWS];
};

struct goro_timeline *goro_timeline_new(void) {
    struct goro_timeline *timeline = calloc(1, sizeof *timeline);
    if (timeline && (timeline->symbols = goro_symbols_open()))
        return timeline;
    free(timeline);
    return NULL;
}

void goro_timeline_free(struct goro_timeline *timeline) {
    goro_symbols_close(timeline->symbols);
    free(timeline);
}

void goro_timeline_begin(struct goro_buffer *text) {
    const char *format = "%s{\"ph\":\"M\",\"pid\":%d,\"name\":\"process_name\",\"args\":{\"name\":\"%s\"}}";
    goro_text_format(text, format, "[\n", PROCESSORS, "Processors");
    goro_text_format(text, format, ",\n", THREADS, "Threads");
}

static void add_field(struct goro_buffer *text, const char *before, uint64_t number) {
    goro_text_add(text, before);
    goro_text_number(text, number);
}

// The caller adds more fields and the closing brace. Times are in microseconds, written without the locale.
static void open_event(struct goro_buffer *text, const char *phase, const struct track *track, int64_t time) {
    goro_text_add(text, ",\n{\"ph\":\"");
    goro_text_add(text, phase);
    add_field(text, "\",\"pid\":", (uint64_t)track->group);
    add_field(text, ",\"tid\":", (uint64_t)track->number);
    add_field(text, ",\"ts\":", (uint64_t)time / 1000);
    add_field(text, time % 1000 < 10 ? ".00" : time % 1000 < 100 ? ".0" : ".", (uint64_t)time % 1000);
}

static void name_track(struct goro_buffer *text, const struct track *track, const char *name, int number) {
    open_event(text, "M", track, 0);
    goro_text_format(text, ",\"name\":\"thread_name\",\"args\":{\"name\":\"%s", name);
    if (number >= 0)
        goro_text_number(text, (uint64_t)number);
    goro_text_add(text, "\"}}");
}

static struct track *processor_track(struct goro_timeline *timeline, int index) {
    enum { FIRST_NUMBER = 1 << 23 }; // Above every thread's id, which viewers would confuse it with.
    struct track *track = &timeline->processors[index];
    if (track->group)
        return track;
    *track = (struct track){.group = PROCESSORS, .number = FIRST_NUMBER + index};
    if (index < GORO_MAX_PROCESSORS)
        name_track(timeline->text, track, "P", index);
    else
        name_track(timeline->text, track, index == PLAIN_TRACK ? "plain threads" : "no P", -1);
    return track;
}

static void end_run(struct goro_timeline *timeline, struct track *track, const char *cause) {
    if (!track->running)
        return;
    track->running = 0;
    open_event(timeline->text, "E", track, timeline->now);
    goro_text_add(timeline->text, ",\"args\":{\"ended by\":\"");
    goro_text_add(timeline->text, cause);
    goro_text_add(timeline->text, "\"}}");
}

static struct track *thread_track(struct goro_timeline *timeline, int thread) {
    struct track *track = &timeline->threads[thread % THREAD_TRACKS];
    if (track->number != thread) {
        end_run(timeline, track, "unknown");
        *track = (struct track){.group = THREADS, .number = thread};
        name_track(timeline->text, track, "M", thread);
    }
    return track;
}

static void begin_run(struct goro_timeline *timeline, struct track *track,
                      const struct goro_trace_record *record) {
    if (track->running == record->id)
        return;
    end_run(timeline, track, "unknown");
    track->running = record->id;

    const char *name = record->name;
    if (!*name) {
        const struct goro_location *location = goro_locate(timeline->symbols, record->function);
        name = location->places[location->count - 1].function;
    }
    struct goro_buffer *text = timeline->text;
    open_event(text, "B", track, timeline->now);
    add_field(text, ",\"name\":\"G", record->id);
    if (name) {
        goro_text_add(text, " ");
        goro_text_escape(text, name);
    }
    add_field(text, "\",\"args\":{\"goroutine\":", record->id);
    add_field(text, ",\"thread\":", (uint64_t)record->thread);
    goro_text_add(text, "}}");
}

static void add_arrow_end(struct goro_timeline *timeline, const struct arrow *arrow, const char *phase,
                          const struct track *track, int64_t time) {
    open_event(timeline->text, phase, track, time);
    add_field(timeline->text, ",\"id\":", (uint64_t)arrow->time); // No two events share a moment.
    goro_text_add(timeline->text, arrow->starts ? ",\"name\":\"go\"" : ",\"name\":\"wake\"");
    goro_text_add(timeline->text, ",\"cat\":\"ready\",\"bp\":\"e\"}");
}

static void add_run(struct goro_timeline *timeline, const struct goro_trace_record *record) {
    begin_run(timeline, thread_track(timeline, record->thread), record);
    if (record->processor < 0)
        return;
    struct track *track = processor_track(timeline, record->processor);
    begin_run(timeline, track, record);
    struct arrow *arrow = &timeline->arrows[record->id % PENDING_ARROWS];
    if (arrow->target != record->id)
        return;
    add_arrow_end(timeline, arrow, "s", arrow->track, arrow->time);
    add_arrow_end(timeline, arrow, "f", track, timeline->now);
    arrow->target = 0;
}

static void add_wake(struct goro_timeline *timeline, const struct goro_trace_record *record) {
    int outside = record->plain ? PLAIN_TRACK : RUNTIME_TRACK;
    struct track *track = processor_track(timeline, record->processor < 0 ? outside : record->processor);
    bool starts = record->event == GORO_EVENT_START;
    if (!track->running) { // An arrow must start in a span.
        open_event(timeline->text, "X", track, timeline->now);
        add_field(timeline->text,
                  starts ? ",\"dur\":0.001,\"name\":\"go G" : ",\"dur\":0.001,\"name\":\"wake G", record->id);
        goro_text_add(timeline->text, "\"}");
    }
    timeline->arrows[record->id % PENDING_ARROWS] = (struct arrow){record->id, timeline->now, track, starts};
}

// The caller adds the arguments and two closing braces.
static struct track *open_mark(struct goro_timeline *timeline, int processor, const char *name) {
    struct track *track = processor_track(timeline, processor);
    open_event(timeline->text, "i", track, timeline->now);
    goro_text_format(timeline->text, ",\"s\":\"t\",\"name\":\"%s\",\"args\":{", name);
    return track;
}

static void add_loss(struct goro_timeline *timeline, const struct goro_trace_record *record, const char *mark,
                     const char *cause) {
    struct track *track = open_mark(timeline, record->processor, mark);
    goro_text_format(timeline->text, "\"goroutine\":%" PRIu64 ",\"thread\":%d}}", track->running,
                     record->thread);
    end_run(timeline, track, cause);
}

static void add_stop(struct goro_timeline *timeline, const struct goro_trace_record *record,
                     const char *cause) {
    if (record->processor >= 0)
        end_run(timeline, processor_track(timeline, record->processor), cause);
    end_run(timeline, thread_track(timeline, record->thread), cause);
}

void goro_timeline_add(struct goro_timeline *timeline, struct goro_buffer *text,
                       const struct goro_trace_record *record) {
    timeline->text = text;
    timeline->now = record->time;
    switch (record->event) {
    case GORO_EVENT_RUN:
        return add_run(timeline, record);
    case GORO_EVENT_WAIT:
        return add_stop(timeline, record, goro_wait_name(record->wait_reason));
    case GORO_EVENT_YIELD:
        return add_stop(timeline, record, record->asked ? "end of time slice" : "yield");
    case GORO_EVENT_END:
        return add_stop(timeline, record, "exit");
    case GORO_EVENT_PREEMPT:
        return add_loss(timeline, record, "preemption", "preemption");
    case GORO_EVENT_HANDOFF:
        return add_loss(timeline, record, "hand-off", "system call");
    case GORO_EVENT_START:
    case GORO_EVENT_WAKE:
        return add_wake(timeline, record);
    case GORO_EVENT_STEAL:
        open_mark(timeline, record->processor, "steal");
        goro_text_format(text, "\"from\":\"P%u\",\"goroutines\":%u}}", record->steal.victim,
                         record->steal.count);
        return;
    default:
        goro_assert(!"an event of a known kind");
    }
}

void goro_timeline_note_loss(struct goro_timeline *timeline, struct goro_buffer *text, uint64_t count) {
    timeline->text = text;
    open_mark(timeline, RUNTIME_TRACK, "events lost");
    goro_text_format(text, "\"count\":%" PRIu64 "}}", count);
}

void goro_timeline_end(struct goro_timeline *timeline, struct goro_buffer *text, int64_t time) {
    timeline->text = text;
    timeline->now = goro_max(timeline->now, time);
    for (size_t i = 0; i < PROCESSOR_TRACKS; i++)
        end_run(timeline, &timeline->processors[i], "end of trace");
    for (size_t i = 0; i < THREAD_TRACKS; i++)
        end_run(timeline, &timeline->threads[i], "end of trace");
}
