// A select with sources, such as descriptors. Each stands in as a receive from the channel that arming it
// gives. A source that is ready when armed closes that with -EPIPE. Any other close is only a hint, and the
// select starts over.
#include "chan/select.h"
#include "core/now.h"

static struct goro_choice choose_armed(const go_case *cases, go_case *copies, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (cases[i].kind == GO_CASE_SOURCE)
            copies[i] =
                go_case_recv(cases[i].object ? cases[i].as.source.arm(cases[i].object) : NULL, NULL, NULL);
    struct goro_choice choice = goro_choose(copies, count);
    if (cases[choice.index].kind == GO_CASE_SOURCE &&
        goro_channel_error(copies[choice.index].object) != -EPIPE)
        choice.index = GORO_NO_CASE;
    return choice;
}

static void disarm(const go_case *cases, const go_case *copies, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (cases[i].kind == GO_CASE_SOURCE && cases[i].object)
            cases[i].as.source.disarm(cases[i].object, copies[i].object);
}

static void hold_channels(const go_case *cases, size_t count, bool hold) {
    for (size_t i = 0; i < count; i++) {
        if (hold)
            go_channel_retain(goro_case_channel(&cases[i]));
        else
            go_chan_release((void *)goro_case_channel(&cases[i]));
    }
}

// It may select more than once, and a channel may have its last release in between, so it retains them all.
// Each source is armed again before it is disarmed, which keeps that alive too.
int goro_select_with_sources(go_case *cases, size_t count) {
    go_case few[count <= GORO_MAX_CASES_ON_STACK ? 2 * count : 1];
    go_case *memory =
        count <= GORO_MAX_CASES_ON_STACK ? few : goro_allocate_for_cases(count, 2 * sizeof *cases);
    go_case *copies = memory, *earlier = memory + count;
    for (size_t i = 0; i < count; i++) {
        bool relative = cases[i].kind == GO_CASE_TIMEOUT;
        copies[i] = earlier[i] =
            relative ? go_on_deadline(goro_time_after(goro_now(), cases[i].as.time)) : cases[i];
    }
    hold_channels(cases, count, true);
    struct goro_choice choice = choose_armed(cases, copies, count);
    while (choice.index == GORO_NO_CASE) {
        go_case *stale = copies;
        copies = earlier;
        earlier = stale;
        choice = choose_armed(cases, copies, count);
        disarm(cases, stale, count);
    }
    disarm(cases, copies, count);
    hold_channels(cases, count, false);
    if (memory != few)
        goro_free_for_cases(memory);
    return goro_report_choice(cases, choice).index;
}
