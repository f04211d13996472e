// A value is refused and changes nothing, or leaves every setting in range. A plain number means itself.
#include "core/settings_parser.h"
#include "fuzz.h"

#include <errno.h>

static void check(const char *text) {
    static const char *const names[] = {"GORO_MAXPROCS",   "GORO_STACK_SIZE", "GORO_PREEMPT",
                                        "GORO_SCHEDTRACE", "GORO_TRACE",      "GORO_SEED",
                                        "GORO_OWN_THREADS"};
    static const struct goro_settings defaults = {.processors = 1, .stack_size = GORO_DEFAULT_STACK_SIZE};
    struct goro_settings settings;
    memcpy(&settings, &defaults, sizeof settings);
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        unsigned char before[sizeof settings];
        memcpy(before, &settings, sizeof settings);
        if (goro_settings_parse(&settings, names[i], text))
            assert(memcmp(before, (unsigned char *)&settings, sizeof settings) == 0);
    }
    assert(settings.processors >= 1 && settings.processors <= GORO_MAX_PROCESSORS);
    assert(settings.stack_size >= GORO_MIN_STACK_SIZE && settings.stack_size <= GORO_MAX_STACK_SIZE);
    assert(settings.schedtrace_interval >= 0);
    assert(!settings.trace_path || strstr(text, settings.trace_path));

    if (!*text || text[strspn(text, "0123456789")])
        return;
    errno = 0;
    uint64_t number = strtoull(text, NULL, 10);
    assert(errno ? !settings.seeded : settings.seeded && settings.seed == number);
    assert(settings.processors == (number >= 1 && number <= GORO_MAX_PROCESSORS ? (int)number : 1));
}
