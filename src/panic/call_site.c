// The format is that of .gcc_except_table, which gcc and clang write for C and C++ alike: a header, ranges of
// calls, chains of actions, and the types that the actions catch, which are counted backwards.
#include "panic/call_site.h"

#include "frames/encoding.h"

#if defined(__x86_64__)
enum { LONGEST_DIRECT_CALL = 6 };
#else
enum { LONGEST_DIRECT_CALL = 4 };
#endif

struct types {
    const uint8_t *end;
    size_t size; // Of each.
};

// An action is 0 to clean up, the number of a type to catch, or negative for an exception specification. A
// panic is of no type that a program can name.
static struct goro_call_site follow_actions(const uint8_t *at, struct types types,
                                            struct goro_call_site site) {
    for (int64_t distance = 1; distance;) {
        int64_t action = read_number(&at, true);
        if (action < 0)
            return (struct goro_call_site){.kind = GORO_SITE_FORBIDS};
        if (action == 0)
            site.kind = GORO_SITE_CLEANS_UP;
        else if (!read_fixed(&(const uint8_t *){types.end - (size_t)action * types.size}, types.size))
            return (struct goro_call_site){GORO_SITE_CATCHES, site.is_meant};
        distance = read_number(&(const uint8_t *){at}, true);
        at += distance;
    }
    return site;
}

struct goro_call_site goro_read_call_site(const uint8_t *table, uintptr_t function,
                                          uintptr_t return_address) {
    const uint8_t *at = table;
    uint8_t encoding = *at++;
    if (encoding != OMITTED)
        read_address(&at, encoding); // What the code to run is counted from.
    struct types types = {};
    if ((encoding = *at++) != OMITTED) {
        int64_t distance = read_number(&at, false);
        types = (struct types){at + distance, address_size(encoding)};
    }
    encoding = *at++;
    int64_t length = read_number(&at, false);

    for (const uint8_t *actions = at + length; at < actions;) {
        uintptr_t start = function + read_address(&at, encoding);
        uintptr_t end = start + read_address(&at, encoding);
        bool has_code = read_address(&at, encoding);
        int64_t first_action = read_number(&at, false); // From 1.
        if (return_address <= start || return_address > end)
            continue;
        struct goro_call_site site = {.is_meant = return_address == end ||
                                                  return_address - start <= LONGEST_DIRECT_CALL};
        if (has_code && first_action)
            return follow_actions(actions + first_action - 1, types, site);
        site.kind = has_code ? GORO_SITE_CLEANS_UP : GORO_SITE_PASSES;
        return site;
    }
    return (struct goro_call_site){.kind = GORO_SITE_FORBIDS};
}
