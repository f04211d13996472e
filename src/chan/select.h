// What the three parts of select share: trying a case that looks ready (select.c), concluding that none is
// and waiting (select_wait.c), and cases that are not channels (select_sources.c).
#pragma once

#include "base/random.h"
#include "chan/transfer.h"
#include "goro.h"

// More cases than this keep their scratch space on the heap.
enum { GORO_MAX_CASES_ON_STACK = 32 };

enum { GORO_NO_CASE = -1 };

struct goro_choice {
    int index;
    int outcome; // GORO_TRANSFERRED, or else GORO_CLOSED or the channel's error.
};

GORO_INLINE struct goro_channel *goro_case_channel(const go_case *one) {
    return (unsigned)one->kind <= GO_CASE_SEND_POINTER ? goro_handle_object(one->object) : NULL;
}

GORO_INLINE bool goro_case_is_source(const go_case *one) {
    return one->kind == GO_CASE_SOURCE || one->kind == GO_CASE_DESCRIPTOR;
}

// The kind of handle that a case with a channel must have.
GORO_INLINE enum goro_handle_kind goro_case_handle_kind(const go_case *one) {
    return one->kind == GO_CASE_RECV ? GORO_HANDLE_CHANNEL : GORO_HANDLE_SENDABLE;
}

GORO_INLINE void *goro_case_element(go_case *one) {
    return one->kind == GO_CASE_SEND ? one->as.value : one->as.pointers.element;
}

// Draws evenly among the channel cases that look ready, and sets `*unusual`, unless that is NULL, on meeting
// a source, an unknown kind or a handle that is not live.
GORO_INLINE int goro_draw_ready(struct goro_machine *m, const go_case *cases, size_t count, bool *unusual) {
    enum { CHUNK = 32 };
    int drawn = GORO_NO_CASE;
    uint32_t total = 0;
    for (size_t first = 0; first < count; first += CHUNK) {
        uint8_t ready[CHUNK];
        uint32_t found = 0;
        for (size_t i = 0; i < CHUNK && first + i < count; i++) {
            const go_case *one = &cases[first + i];
            ready[found] = (uint8_t)i;
            if (likely(one->kind == GO_CASE_RECV && one->object)) {
                if (unusual && unlikely(!goro_handle_is_live(one->object, GORO_HANDLE_CHANNEL)))
                    *unusual = true;
                found += goro_channel_can_get(goro_handle_object(one->object));
            } else if (goro_case_channel(one)) {
                if (unusual && unlikely(!goro_handle_is_live(one->object, GORO_HANDLE_SENDABLE)))
                    *unusual = true;
                found += goro_channel_can_put(goro_case_channel(one));
            } else if (unusual) {
                *unusual |= (unsigned)one->kind > GO_CASE_DEFAULT;
            }
        }
        total += found;
        uint32_t position = goro_random_below(&m->random, total);
        if (position < found)
            drawn = (int)first + ready[position];
    }
    return drawn;
}

GORO_INLINE int goro_attempt_locked(go_case *one, struct goro_goroutine **woken, bool with_hooks) {
    struct goro_channel *channel = goro_handle_object(one->object);
    if (one->kind == GO_CASE_RECV)
        return goro_get(channel, one->as.pointers.element, channel->element_size, woken, with_hooks);
    return goro_put(channel, goro_case_element(one), channel->element_size, woken, with_hooks);
}

// Tells the user how the chosen case went. Call it outside the runtime.
GORO_INLINE struct goro_choice goro_report_choice(go_case *cases, struct goro_choice choice) {
    go_case *chosen = &cases[choice.index];
    if (chosen->kind == GO_CASE_RECV) {
        if (chosen->as.pointers.ok)
            *chosen->as.pointers.ok = choice.outcome == GORO_TRANSFERRED;
    } else if (unlikely(goro_case_channel(chosen) && choice.outcome != GORO_TRANSFERRED)) {
        go_panic("send on closed channel");
    }
    return choice;
}

// The whole of a select whose first attempt found nothing. It is called inside the runtime and leaves it. If
// `outcome` is not NULL, it gets the choice's outcome, which is then the caller's to report.
int goro_select_slowly(struct goro_machine *m, go_case *cases, size_t count, int *outcome);

// A select with no sources among its cases, not yet reported. The caller holds the channels, so their handles
// may have ended.
struct goro_choice goro_choose(go_case *cases, size_t count);

// A whole select, with or without sources. It checks no handle, so a case may have a held channel's address.
int goro_select_with_sources(go_case *cases, size_t count);

// One send or receive that gives up when `done`, which may be NULL, is closed. 0, -EPIPE for a receive from a
// closed channel, or the error of `done`, which wins if both are ready. Call it outside the runtime.
int goro_transfer_unless_done(go_case operation, struct goro_channel *done, const char *call);

// Call these outside the runtime. The first panics when out of memory.
void *goro_allocate_for_cases(size_t count, size_t size);
void goro_free_for_cases(void *memory);
