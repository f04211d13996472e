#include "panic/landing.h"

#include "base/print.h"
#include "core/hooks.h"
#include "frames/modules.h"
#include "frames/sites.h"
#include "panic/call_site.h"

#include <errno.h>

#ifdef GORO_NO_UNWINDER // No frame is then found, and so none of the rest is called.
#define _Unwind_Backtrace(visit, search) ((void)(visit), (void)(search))
#define _Unwind_ForcedUnwind(exception, stop, argument) ((void)(exception), (void)(stop))
#define _Unwind_GetIPInfo(frame, interrupted) (*(interrupted) = 0)
#define _Unwind_GetIP(frame) ((void)(frame), (uintptr_t)0)
#define _Unwind_GetCFA _Unwind_GetIP
#define _Unwind_GetRegionStart _Unwind_GetIP
#define _Unwind_GetGR(frame, number) _Unwind_GetIP(frame)
#define _Unwind_GetLanguageSpecificData(frame) NULL
#endif

struct search {
    struct goro_route *route;
    struct goro_landing *landing;
    uintptr_t start;
    // A noexcept function has been passed. Its callers were compiled in the belief that nothing comes out of
    // it, and so may theirs have been, up to the first call that is meant to throw.
    bool is_unexpected;
};

// Whether the search ends at this frame.
static bool arrives(struct goro_route *route, uintptr_t stack_pointer, struct goro_landing *landing) {
    if (route->searched_from && stack_pointer >= route->searched_from) {
        *landing = route->found;
        route->searched_from = 0;
        return true;
    }
    return stack_pointer >= route->limit;
}

// The unwinder takes fifty times as long for each frame as the sites that parks use.
static bool arrives_through_plain_frames(struct goro_route *route, struct goro_cursor at,
                                         struct goro_landing *landing) {
    if (!at.return_address)
        return false;
    const struct goro_goroutine *g = goro_machine()->current;
    struct goro_stack extent;
    struct goro_goroutine stand_in;
    if (unlikely(!g->stack)) { // A step asks only where the stack ends, which a plain thread does not know.
        extent.frame = (struct goro_frame *)route->limit;
        stand_in.stack = &extent;
        g = &stand_in;
    }
    struct goro_site spare;
    while (!arrives(route, (uintptr_t)at.stack_pointer, landing)) {
        const struct goro_site *site = goro_site_find(at.return_address);
        const struct goro_frame_shape *shape = &(likely(site) ? site : goro_site_at(at, g, &spare))->shape;
        if (shape->may_clean_up)
            return false;
        if (!goro_step_to_caller(&at, shape, g))
            return shape->kind == GORO_FRAME_OUTERMOST;
    }
    return true;
}

static struct goro_cxx_runtime runtime_at(struct goro_route *route, uintptr_t instruction) {
    struct goro_frame_rule rule = {};
    struct goro_image image;
    if (!goro_module_rule(instruction, &rule) && goro_image_at(instruction, &image))
        goro_read_frame_rule(&image, instruction, &rule);
    if (rule.personality != route->personality)
        route->runtime = goro_cxx_runtime_of(route->personality = rule.personality);
    return route->runtime;
}

// By their numbers in DWARF.
static void save_registers(struct _Unwind_Context *frame, struct goro_saved_context *registers) {
#if defined(__x86_64__)
    registers->argument = _Unwind_GetGR(frame, 3);
    registers->frame_pointer = _Unwind_GetGR(frame, 6);
    registers->r12 = _Unwind_GetGR(frame, 12);
    registers->r13 = _Unwind_GetGR(frame, 13);
    registers->r14 = _Unwind_GetGR(frame, 14);
    registers->r15 = _Unwind_GetGR(frame, 15);
#elif defined(__aarch64__)
    registers->argument = _Unwind_GetGR(frame, 19);
    for (int i = 0; i < 9; i++)
        registers->x20_to_x28[i] = _Unwind_GetGR(frame, 20 + i);
    registers->frame_pointer = _Unwind_GetGR(frame, 29);
    for (int i = 0; i < 8; i++)
        registers->d8_to_d15[i] = _Unwind_GetGR(frame, 72 + i);
#endif
    registers->resume = (void (*)(void))_Unwind_GetIP(frame);
}

static void consider(struct search *search, struct _Unwind_Context *frame) {
    int is_interrupted; // By a signal, at an instruction that was not expected to throw.
    uintptr_t return_address = _Unwind_GetIPInfo(frame, &is_interrupted);
    const uint8_t *table = _Unwind_GetLanguageSpecificData(frame);
    search->is_unexpected |= is_interrupted && !search->route->expects_signal;
    if (!table || is_interrupted)
        return;
    struct goro_call_site site = goro_read_call_site(table, _Unwind_GetRegionStart(frame), return_address);
    search->is_unexpected |= site.kind == GORO_SITE_FORBIDS;
    if (site.kind == GORO_SITE_PASSES || (search->is_unexpected && !site.is_meant))
        return;

    struct goro_landing *landing = search->landing;
    landing->catches = site.kind == GORO_SITE_CATCHES;
    landing->runtime = runtime_at(search->route, return_address - 1);
    search->is_unexpected = landing->catches && !landing->runtime.exceptions;
    if (!search->is_unexpected) {
        landing->bottom = _Unwind_GetCFA(frame);
        save_registers(frame, &landing->registers);
        landing->errno_location = goro_machine()->errno_location;
    }
}

static _Unwind_Reason_Code visit(struct _Unwind_Context *frame, void *argument) {
    struct search *search = argument;
    struct goro_route *route = search->route;
    uintptr_t stack_pointer = _Unwind_GetCFA(frame);
    if (search->landing->bottom) {
        search->landing->top = stack_pointer;
        return _URC_END_OF_STACK;
    }
    if (stack_pointer < search->start)
        return _URC_NO_REASON;
    if (arrives(route, stack_pointer, search->landing))
        return _URC_END_OF_STACK;
    if (stack_pointer == route->expected_from)
        search->is_unexpected = false;
    consider(search, frame);
    return _URC_NO_REASON;
}

void goro_find_landing(struct goro_route *route, struct goro_departure from, struct goro_landing *landing) {
    landing->bottom = landing->top = 0;
    if (arrives_through_plain_frames(route, from.at, landing))
        return;
    int kept_errno = errno;
    _Unwind_Backtrace(visit, &(struct search){route, landing, (uintptr_t)from.at.stack_pointer,
                                              .is_unexpected = from.is_unexpected});
    errno = kept_errno;
    if (!landing->top)
        landing->bottom = 0;
}

static _Unwind_Reason_Code stop_at_once(struct _Unwind_Context *frame, void *unused) {
    (void)frame, (void)unused;
    return _URC_END_OF_STACK;
}

void goro_prepare_unwinder(void) {
    static _Atomic(bool) is_prepared;
    if (!load_acquire(&is_prepared)) {
        _Unwind_Backtrace(stop_at_once, NULL);
        store_release(&is_prepared, true);
    }
}

uintptr_t goro_stack_pointer_of(struct _Unwind_Context *frame) {
    return _Unwind_GetCFA(frame);
}

// For a function that never returns, and so would leave AddressSanitizer's marks on the stack.
#define UNPOISONED __attribute__((no_sanitize_address))

struct flight {
    struct _Unwind_Exception *exception;
    _Unwind_Stop_Fn stop;
};

static void unwind(void *argument) {
    struct flight *flight = argument;
    _Unwind_ForcedUnwind(flight->exception, flight->stop, NULL);
    goro_fatal("a panic or go_exit cannot leave a frame whose unwind tables are damaged");
}

// A context lies just below the stack pointer of the frame that it resumes.
[[noreturn]] static GORO_NOINLINE UNPOISONED void unwind_from(const struct goro_landing *landing,
                                                              struct flight flight) {
    struct goro_saved_context *context = (struct goro_saved_context *)landing->bottom - 1;
    *context = landing->registers;
    // A deferred call may have moved the goroutine, when these were not on its stack for goro_move_errno to
    // see.
    for (uintptr_t *word = (uintptr_t *)context; word <= &context->frame_pointer; word++)
        if (*word == (uintptr_t)landing->errno_location)
            *word = (uintptr_t)goro_machine()->errno_location;
    goro_context_inspect(context, unwind, &flight);
    __builtin_unreachable();
}

// The context may reach into this function's frame, but no further.
UNPOISONED void goro_land(const struct goro_landing *landing, struct _Unwind_Exception *exception,
                          _Unwind_Stop_Fn stop) {
    char room[sizeof landing->registers];
    goro_abandon_frames();
    __asm__ volatile("" : : "r"(room) : "memory");
    unwind_from(landing, (struct flight){exception, stop});
}
