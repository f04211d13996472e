// Reads the GORO_* variables. Parsing ignores the locale, which the program may have changed.
#include "core/settings_parser.h"

#include "base/print.h"
#include "os/alarm.h"
#include "os/cgroup.h"
#include "os/clock.h"
#include "os/cpu.h"

#include <limits.h>
#include <stdckdint.h>
#include <stdlib.h>
#include <string.h>

#define BLANKS " \t\n\v\f\r"

struct goro_settings goro_settings;

// Not terminated: `end` points past the last character.
struct text {
    const char *start, *end;
};

// A table of them ends with a null name.
struct word {
    const char *name;
    uint64_t value;
};

static struct text trimmed(struct text text) {
    while (text.start < text.end && strchr(BLANKS, *text.start))
        text.start++;
    while (text.start < text.end && strchr(BLANKS, text.end[-1]))
        text.end--;
    return text;
}

static int lower(char letter) {
    return letter >= 'A' && letter <= 'Z' ? letter - 'A' + 'a' : letter;
}

// Removes `prefix`, which is in lower case, if the text starts with it in either case.
static bool skip(struct text *text, const char *prefix) {
    const char *at = text->start;
    for (; *prefix; prefix++, at++)
        if (at == text->end || lower(*at) != *prefix)
            return false;
    text->start = at;
    return true;
}

static bool parse_word(struct text text, const struct word *words, uint64_t *value) {
    for (; words->name; words++) {
        struct text rest = text;
        if (skip(&rest, words->name) && rest.start == rest.end) {
            *value = words->value;
            return true;
        }
    }
    return false;
}

// Removes the leading digits. False if there are none, or too many.
static bool take_digits(struct text *text, unsigned base, uint64_t *value) {
    static const char digits[] = "0123456789abcdef";
    const char *first = text->start;
    *value = 0;
    for (; text->start < text->end; text->start++) {
        const char *digit = memchr(digits, lower(*text->start), base);
        if (!digit)
            break;
        if (ckd_mul(value, *value, base) || ckd_add(value, *value, digit - digits))
            return false;
    }
    return text->start > first;
}

static bool parse_integer(struct text text, uint64_t *value) {
    skip(&text, "+");
    unsigned base = skip(&text, "0x") ? 16 : 10;
    return take_digits(&text, base, value) && text.start == text.end;
}

// A decimal number, perhaps with a fraction, times one of `units`; rounded up.
static bool parse_quantity(struct text text, const struct word *units, uint64_t *value) {
    enum { MAX_DECIMALS = 9 };
    uint64_t whole = 0, fraction = 0, scale = 1, unit;
    skip(&text, "+");
    bool has_fraction = skip(&text, ".");
    if (!has_fraction) {
        if (!take_digits(&text, 10, &whole))
            return false;
        has_fraction = skip(&text, ".");
    }
    if (has_fraction) {
        const char *first = text.start;
        if (!take_digits(&text, 10, &fraction) || text.start - first > MAX_DECIMALS)
            return false;
        for (; first < text.start; first++)
            scale *= 10;
    }
    return parse_word(trimmed(text), units, &unit) && !ckd_mul(value, whole, unit) &&
           !ckd_add(value, *value, (fraction * unit + scale - 1) / scale);
}

static bool parse_processors(struct goro_settings *settings, struct text text) {
    uint64_t count;
    if (!parse_integer(text, &count) || count < 1 || count > GORO_MAX_PROCESSORS)
        return false;
    settings->processors = (int)count;
    return true;
}

static bool parse_stack_size(struct goro_settings *settings, struct text text) {
    static const struct word units[] = {
        {"", 1},          {"b", 1},        {"k", 1 << 10},  {"kb", 1 << 10},  {"ki", 1 << 10},
        {"kib", 1 << 10}, {"m", 1 << 20},  {"mb", 1 << 20}, {"mib", 1 << 20}, {"mi", 1 << 20},
        {"g", 1 << 30},   {"gb", 1 << 30}, {"gi", 1 << 30}, {"gib", 1 << 30}, {NULL, 0},
    };
    uint64_t size;
    if (!parse_quantity(text, units, &size) || size < GORO_MIN_STACK_SIZE || size > GORO_MAX_STACK_SIZE)
        return false;
    settings->stack_size = size;
    return true;
}

#define SWITCHES "1, on, true or yes; or 0, off, false or no"

static bool parse_switch(struct text text, bool *setting) {
    static const struct word switches[] = {
        {"1", 1},   {"on", 1},    {"true", 1}, {"yes", 1}, {"0", 0},
        {"off", 0}, {"false", 0}, {"no", 0},   {NULL, 0},
    };
    uint64_t on;
    if (!parse_word(text, switches, &on))
        return false;
    *setting = on;
    return true;
}

static bool parse_preempt(struct goro_settings *settings, struct text text) {
    return parse_switch(text, &settings->preempt) && parse_switch(text, &settings->alarms);
}

static bool parse_own_threads(struct goro_settings *settings, struct text text) {
    return parse_switch(text, &settings->own_threads);
}

static bool parse_schedtrace(struct goro_settings *settings, struct text text) {
    static const struct word units[] = {
        {"", GORO_MILLISECOND}, {"ms", GORO_MILLISECOND}, {"s", GORO_SECOND}, {NULL, 0}};
    const uint64_t day = GORO_SECOND * 24 * 60 * 60;
    uint64_t interval;
    if (!parse_quantity(text, units, &interval) || (interval && interval < GORO_MILLISECOND) ||
        interval > day)
        return false;
    settings->schedtrace_interval = (int64_t)interval;
    return true;
}

// The path is copied, since the program may change its environment.
static bool parse_trace(struct goro_settings *settings, struct text text) {
    static char path[PATH_MAX];
    size_t length = (size_t)(text.end - text.start);
    if (length >= sizeof path)
        return false;
    memcpy(path, text.start, length);
    path[length] = '\0';
    settings->trace_path = path;
    return true;
}

static bool parse_seed(struct goro_settings *settings, struct text text) {
    uint64_t seed;
    if (!parse_integer(text, &seed))
        return false;
    settings->seed = seed;
    settings->seeded = true;
    return true;
}

static const struct variable {
    const char *name;
    bool (*parse)(struct goro_settings *settings, struct text text);
    const char *accepted;
} variables[] = {
    {"GORO_MAXPROCS", parse_processors, "a whole number from 1 to 1024"},
    {"GORO_STACK_SIZE", parse_stack_size, "a size from 16k to 1G, such as 512k, 1M or 2 MiB"},
    {"GORO_PREEMPT", parse_preempt, SWITCHES},
    {"GORO_OWN_THREADS", parse_own_threads, SWITCHES},
    {"GORO_SCHEDTRACE", parse_schedtrace, "an interval from 1 ms to a day, such as 100, 100ms or 2s; or 0"},
    {"GORO_TRACE", parse_trace, "a path shorter than 4096 bytes"},
    {"GORO_SEED", parse_seed, "a whole number from 0 to 18446744073709551615"},
    {NULL, NULL, NULL},
};

const char *goro_settings_parse(struct goro_settings *settings, const char *name, const char *value) {
    struct text text = trimmed((struct text){value, value + strlen(value)});
    for (const struct variable *variable = variables; variable->name; variable++)
        if (strcmp(variable->name, name) == 0 && text.start < text.end && !variable->parse(settings, text))
            return variable->accepted;
    return NULL;
}

// Shows the start of the value, without the control characters that a terminal would obey.
[[noreturn]] static void refuse(const char *name, const char *value, const char *accepted) {
    char shown[64] = {0};
    size_t length = strnlen(value, sizeof shown - 1);
    memcpy(shown, value, length);
    for (size_t i = 0; i < length; i++)
        if (shown[i] < ' ' || shown[i] > '~')
            shown[i] = '?';
    goro_fatal("%s=\"%s%s\" is not valid: expected %s", name, shown, value[length] ? "..." : "", accepted);
}

int goro_default_processors(const struct goro_settings *settings) {
    int quota = goro_cgroups_quota(settings->cgroups);
    return (int)goro_min(settings->cpus, quota && quota < GORO_MAX_PROCESSORS ? quota : GORO_MAX_PROCESSORS);
}

void goro_settings_load(void) {
    struct goro_settings settings = {.cpus = (int)goro_max(goro_cpu_count(), 1),
                                     .stack_size = GORO_DEFAULT_STACK_SIZE,
                                     .preempt = true,
                                     .alarms = goro_alarms_spare_system_calls()};
    for (const struct variable *variable = variables; variable->name; variable++) {
        // A set-user-ID program must not write a trace wherever its caller says.
        const char *value = secure_getenv(variable->name);
        const char *accepted = value ? goro_settings_parse(&settings, variable->name, value) : NULL;
        if (accepted)
            refuse(variable->name, value, accepted);
    }
    settings.processors_chosen = settings.processors != 0;
    if (!settings.processors) {
        settings.cgroups = goro_cgroups_find("");
        settings.processors = goro_default_processors(&settings);
    }
    goro_settings = settings;
}
