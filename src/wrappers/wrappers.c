// The wrappers, made from the table.
#include "core/pins.h"
#include "wrappers/originals.h"
#include "wrappers/signal_mask.h"

#include <errno.h>

struct holder {
    struct goro_machine *m; // NULL for a thread that has never called goro.
    uint32_t locks;
};

GORO_INLINE struct holder holder_now(void) {
    struct goro_machine *m = goro_machine();
    return (struct holder){m, m ? m->locks_held : 0};
}

// A lock that was taken before the thread had an M is released without having been counted.
GORO_INLINE void count(struct holder before, int change) {
    if (before.m && (change >= 0 || before.locks))
        goro_set_locks_held(before.m, before.locks + (uint32_t)change);
}

static_assert(thrd_success == 0);

// The effects. Each is the body of a wrapper, round its call of the original.
#define COUNTS(call, change)             \
    struct holder before = holder_now(); \
    int result = call;                   \
    count(before, change);               \
    return result
#define MAY_LOCK(call) COUNTS(call, result == 0 || result == EOWNERDEAD)
#define MAY_UNLOCK(call) COUNTS(call, -(result == 0))
#define RELOCKS(call) COUNTS(call, 0)
#define LOCKS(call)                      \
    struct holder before = holder_now(); \
    call;                                \
    count(before, 1)
#define UNLOCKS(call) count(holder_now(), -1), call // The call may go on to run the program's code.
#define CHANGES(trait, call)    \
    goro_suspect_traits(trait); \
    return call
#define CHANGES_MASK(call) CHANGES(GORO_TRAIT_MASK, call)
#define SETS_MASK(call) CHANGES_MASK(goro_change_signal_mask(original, a, b, c))
#define CHANGES_LOCALE(call) CHANGES(GORO_TRAIT_LOCALE, call)
#define CHANGES_CANCEL_STATE(call) CHANGES(GORO_TRAIT_CANCEL_STATE, call)

#define FOURTH(a, b, c, d, ...) d
#define PARAMETERS_1(A) A a
#define PARAMETERS_2(A, B) A a, B b
#define PARAMETERS_3(A, B, C) A a, B b, C c
#define PARAMETERS(...) FOURTH(__VA_ARGS__, PARAMETERS_3, PARAMETERS_2, PARAMETERS_1)(__VA_ARGS__)
#define ARGUMENTS(...) FOURTH(__VA_ARGS__, (a, b, c), (a, b), (a))

#define RENAMED(name) __asm__("__wrap_" name) __attribute__((weak))
#if GORO_NAMES_FIRM
#define EXPORTED_FIRM(name) __asm__(name)
#else
#define EXPORTED_FIRM RENAMED
#endif
#if GORO_NAMES_LOOSE
#define EXPORTED_LOOSE(name) __asm__(name) __attribute__((weak))
#else
#define EXPORTED_LOOSE RENAMED
#endif

// The exported name is only an alias, since the dynamic linker may bind it to libc's function.
#define DEFINE(name, group, type, effect, ...)                                     \
    static type wrap_##name(PARAMETERS(__VA_ARGS__)) {                             \
        auto original = (typeof(wrap_##name) *)goro_original(GORO_WRAPPED_##name); \
        effect(original ARGUMENTS(__VA_ARGS__));                                   \
    }                                                                              \
    extern typeof(wrap_##name) export_##name EXPORTED_##group(#name)               \
        __attribute__((alias("wrap_" #name), visibility("default"), used));        \
    extern typeof(wrap_##name) intercept_##name __asm__("__interceptor_" #name) __attribute__((weak));
GORO_WRAPPED(DEFINE)

#define DESCRIBE(name, ...) {#name, (goro_any_function *)wrap_##name, (goro_any_function *)intercept_##name},
const struct goro_wrapper goro_wrappers[] = {GORO_WRAPPED(DESCRIBE)};
