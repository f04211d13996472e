#include "debug/describe.h"

#include "debug/layout.h"
#include "os/clock.h"
#include "os/memory.h"

#include <inttypes.h>
#include <string.h>

struct page {
    struct goro_buffer *text;
    enum goro_style style;
    struct goro_symbols *symbols;
    struct goro_location unknown;
};

static const struct goro_location *locate(struct page *page, uintptr_t address) {
    if (page->symbols)
        return goro_locate(page->symbols, address);
    page->unknown = (struct goro_location){.offset = address, .count = 1};
    return &page->unknown;
}

// In the form that addr2line needs.
static void add_address(struct page *page, const struct goro_location *location) {
    if (location->module) {
        goro_text_escape(page->text, location->module);
        goro_text_add(page->text, "+");
    }
    goro_text_format(page->text, "%#" PRIxPTR, location->offset);
}

static void add_place(struct page *page, const struct goro_location *location, size_t index) {
    const struct goro_place *place = &location->places[index];
    if (place->function) {
        goro_text_escape(page->text, place->function);
        goro_text_add(page->text, " at ");
    }
    if (place->file) {
        goro_text_escape(page->text, place->file);
        goro_text_format(page->text, ":%d", place->line);
    } else {
        add_address(page, location);
    }
}

static void add_start_site(struct page *page, const struct goro_kind *kind) {
    goro_text_add(page->text, "created by ");
    if (!kind->likeness.start_site) {
        goro_text_add(page->text, "go_main");
        return;
    }
    const struct goro_location *location = locate(page, kind->likeness.start_site - 1);
    size_t index = 0;
    while (index + 1 < location->count && location->places[index].internal)
        index++;
    add_place(page, location, index);
}

static void add_origin(struct page *page, const struct goro_kind *kind) {
    goro_text_add(page->text, "  ");
    add_start_site(page, kind);
    goro_text_add(page->text, ", to run ");
    const struct goro_location *location = locate(page, kind->likeness.function);
    const char *function = location->places[location->count - 1].function;
    if (function)
        goro_text_escape(page->text, function);
    else
        add_address(page, location);
    goro_text_add(page->text, "\n");
}

static void add_call(struct page *page, const struct goro_backtrace_call *call, bool show_internal) {
    const struct goro_location *location = locate(page, call->address);
    for (size_t i = 0; i < location->count; i++) {
        if (location->places[i].internal && !show_internal)
            continue;
        goro_text_add(page->text, "    ");
        add_place(page, location, i);
        if (call->count > 1)
            goro_text_format(page->text, " (%" PRIu64 " times)", call->count);
        goro_text_add(page->text, "\n");
    }
}

static void add_stack(struct page *page, const struct goro_kind *kind) {
    const struct goro_backtrace *backtrace = &kind->backtrace;
    bool show_internal = page->style == GORO_STYLE_CRASH;
    for (size_t i = 0; i < backtrace->depth; i++) {
        if (backtrace->omitted && i == GORO_BACKTRACE_DEPTH - GORO_OUTER_CALLS)
            goro_text_format(page->text, "    ... %" PRIu64 " more calls\n", backtrace->omitted);
        show_internal = show_internal && locate(page, backtrace->calls[i].address)->places[0].internal;
        add_call(page, &backtrace->calls[i], show_internal);
    }
    bool cut_short = !backtrace->depth || !backtrace->complete;
    if (cut_short && kind->members[0].id && kind->likeness.activity != GORO_NOT_STARTED)
        goro_text_add(page->text,
                      backtrace->depth ? "    ... the rest is unavailable\n" : "    stack unavailable\n");
}

// Cuts a duration down to one whole unit, and returns the unit.
static const char *in_units(int64_t *duration) {
    static const struct {
        int64_t size;
        const char *name;
    } units[] = {
        {3600 * GORO_SECOND, "h"}, {60 * GORO_SECOND, "min"}, {GORO_SECOND, "s"}, {GORO_MILLISECOND, "ms"}};
    size_t i = 0;
    while (i + 1 < sizeof units / sizeof *units && *duration < 2 * units[i].size)
        i++;
    *duration /= units[i].size;
    return units[i].name;
}

static void add_state(struct page *page, const struct goro_kind *kind) {
    static const char *const names[] = {
        [GORO_NOT_STARTED] = "not started", [GORO_RUNNABLE] = "runnable",          [GORO_RUNNING] = "running",
        [GORO_PREEMPTED] = "preempted",     [GORO_IN_SYSTEM_CALL] = "system call",
    };
    if (kind->likeness.activity == GORO_WAITING) {
        int64_t shortest = kind->shortest_wait, longest = kind->longest_wait;
        const char *short_unit = in_units(&shortest), *long_unit = in_units(&longest);
        goro_text_format(page->text, " [%s, ", goro_wait_name(kind->likeness.wait_reason));
        if (shortest != longest || short_unit != long_unit)
            goro_text_format(page->text, "%" PRId64 " %s to ", shortest, short_unit);
        goro_text_format(page->text, "%" PRId64 " %s", longest, long_unit);
    } else {
        goro_text_format(page->text, " [%s", names[kind->likeness.activity]);
    }
    goro_text_add(page->text, kind->likeness.pinned ? ", locked to thread]:" : "]:");
}

static void add_member(struct page *page, const struct goro_member *member) {
    goro_text_number(page->text, member->id);
    if (member->name[0]) {
        goro_text_add(page->text, " \"");
        goro_text_escape(page->text, member->name);
        goro_text_add(page->text, "\"");
    }
}

static void add_heading(struct page *page, const struct goro_kind *kind) {
    if (kind->count > 1) {
        goro_text_format(page->text, "\n%ld goroutines", kind->count);
    } else if (kind->members[0].id) {
        goro_text_add(page->text, "\ngoroutine ");
        add_member(page, &kind->members[0]);
    } else {
        goro_text_add(page->text, "\nthread with no goroutine");
    }
    add_state(page, kind);
    for (long i = 0; kind->count > 1 && i < goro_min(kind->count, GORO_LISTED_MEMBERS); i++) {
        goro_text_add(page->text, i ? ", " : " ");
        add_member(page, &kind->members[i]);
    }
    goro_text_add(page->text, kind->count > GORO_LISTED_MEMBERS ? ", ...\n" : "\n");
}

static bool comes_before(const struct page *page, const struct goro_kind *a, const struct goro_kind *b) {
    if (page->style == GORO_STYLE_LEAKS && a->likeness.start_site != b->likeness.start_site)
        return a->likeness.start_site < b->likeness.start_site;
    return a->members[0].id < b->members[0].id;
}

// Shell's sort, since qsort calls malloc.
static void sort(const struct page *page, const struct goro_kind **kinds, size_t count) {
    for (size_t gap = count; gap > 1;) {
        gap = gap < 5 ? 1 : gap * 5 / 11;
        for (size_t i = gap; i < count; i++) {
            const struct goro_kind *kind = kinds[i];
            size_t place = i;
            for (; place >= gap && comes_before(page, kind, kinds[place - gap]); place -= gap)
                kinds[place] = kinds[place - gap];
            kinds[place] = kind;
        }
    }
}

static void add_leak_counts(struct page *page, long total, const struct goro_kind **kinds, size_t count) {
    goro_text_format(page->text, "goro: %ld goroutine%s leaked\n", total, total == 1 ? "" : "s");
    long from_site = 0;
    for (size_t i = 0; i < count; i++) {
        from_site += kinds[i]->count;
        if (i + 1 < count && kinds[i + 1]->likeness.start_site == kinds[i]->likeness.start_site)
            continue;
        goro_text_format(page->text, "  %ld ", from_site);
        add_start_site(page, kinds[i]);
        goro_text_add(page->text, "\n");
        from_site = 0;
    }
}

static void describe(struct goro_buffer *text, const struct goro_snapshot *snapshot, enum goro_style style,
                     struct goro_symbols *symbols) {
    struct page page = {.text = text, .style = style, .symbols = symbols};
    struct goro_buffer order = {0};
    size_t count = snapshot->kinds.length / sizeof(struct goro_kind);
    const struct goro_kind **kinds = goro_buffer_extend(&order, count * sizeof *kinds);
    if (!kinds)
        return;
    for (size_t i = 0; i < count; i++)
        kinds[i] = (const struct goro_kind *)(void *)snapshot->kinds.bytes + i;
    sort(&page, kinds, count);

    if (style == GORO_STYLE_LEAKS)
        add_leak_counts(&page, snapshot->count, kinds, count);
    for (size_t i = 0; i < count; i++) {
        add_heading(&page, kinds[i]);
        add_stack(&page, kinds[i]);
        if (kinds[i]->members[0].id)
            add_origin(&page, kinds[i]);
    }
    if (snapshot->missed)
        goro_text_format(text, "\n%ld more goroutines, which there is no memory to describe\n",
                         snapshot->missed);
    if (symbols && !goro_symbols_have_libdw(symbols))
        goro_text_add(text,
                      "\nFunction names and lines need libdw.so.1 (from elfutils), which did not load.\n");
    goro_buffer_free(&order);
}

// Goroutines may reach one wait by several paths inside goro, which would make groups that read the same.
static void drop_inner_calls(struct goro_backtrace *backtrace, struct goro_symbols *symbols) {
    size_t inner = 0;
    for (; !backtrace->omitted && inner + 1 < backtrace->depth; inner++) {
        const struct goro_location *location = goro_locate(symbols, backtrace->calls[inner].address);
        if (!location->places[location->count - 1].internal || !location->places[0].internal)
            break;
    }
    backtrace->depth -= inner;
    memmove(backtrace->calls, backtrace->calls + inner, backtrace->depth * sizeof *backtrace->calls);
}

void goro_describe(struct goro_buffer *text, const struct goro_snapshot *snapshot, enum goro_style style,
                   struct goro_symbols *symbols) {
    struct goro_snapshot *merged = symbols && style != GORO_STYLE_CRASH ? goro_map(sizeof *merged) : NULL;
    if (!merged)
        return describe(text, snapshot, style, symbols);
    merged->count = merged->missed = snapshot->missed;
    for (size_t at = 0; at < snapshot->kinds.length; at += sizeof(struct goro_kind)) {
        struct goro_kind kind = *(const struct goro_kind *)(void *)(snapshot->kinds.bytes + at);
        drop_inner_calls(&kind.backtrace, symbols);
        goro_snapshot_add(merged, &kind);
    }
    describe(text, merged, style, symbols);
    goro_buffer_free(&merged->kinds);
    goro_unmap(merged, sizeof *merged);
}
