// Turns the scheduler's events into the Chrome trace format; see debug/timeline.c.
#pragma once

#include "core/hooks.h"
#include "debug/text.h"

// Beside those of enum goro_event.
enum { GORO_EVENT_STEAL = 0xff };

struct goro_trace_record {
    int64_t time; // Since the trace began.
    uint64_t id;
    uintptr_t function;
    int thread;    // The kernel's id; 0 for a thread that runs no goroutines.
    int processor; // -1 for none.
    uint8_t event, wait_reason;
    bool plain; // Of a start or a wake: by one of the program's threads.
    bool asked; // Of a yield: the monitor wanted it.
    union {
        char name[GORO_NAME_SIZE]; // Of a run.
        struct {
            uint32_t victim, count;
        } steal;
    };
};

struct goro_timeline;

// NULL when out of memory. It calls malloc.
struct goro_timeline *goro_timeline_new(void);
void goro_timeline_free(struct goro_timeline *timeline);

// The first of these begins the JSON array, and the others add to it.
void goro_timeline_begin(struct goro_buffer *text);
void goro_timeline_add(struct goro_timeline *timeline, struct goro_buffer *text,
                       const struct goro_trace_record *record);
void goro_timeline_note_loss(struct goro_timeline *timeline, struct goro_buffer *text, uint64_t count);

// Ends the runs that are under way.
void goro_timeline_end(struct goro_timeline *timeline, struct goro_buffer *text, int64_t time);
