// The wrappers, made from the table.
#include "wrappers/held_locks.h"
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

// Where libc builds a lock on another, the inner call may have been through a wrapper, and been counted.
GORO_INLINE bool is_uncounted(struct holder before) {
    return before.m && before.m->locks_held == before.locks;
}

// musl's condition wait unlocks by an internal name. Linked statically, it locks again through the wrapper.
GORO_INLINE bool is_relocked([[maybe_unused]] struct holder before, [[maybe_unused]] const void *mutex) {
#ifdef __GLIBC__
    return false;
#else
    enum { RECURSION_COUNT = 5 };
    return before.m && goro_find_held_lock(before.m, mutex) >= 0 &&
           ((const pthread_mutex_t *)mutex)->__u.__i[RECURSION_COUNT] == 0;
#endif
}

// Linked statically, musl's wait for a write lock tries through the wrapper. If the lock is musl's own, as in
// pthread_key_create, no wrapper sees it released. If it is the program's, the outer wrapper counts it.
GORO_INLINE bool is_tried_by_libc([[maybe_unused]] const void *return_address) {
#ifdef __GLIBC__
    return false;
#else
    enum { LONGER_THAN_THE_WAIT = 256 };
    extern typeof(pthread_rwlock_timedwrlock) libc_wait __asm__("__pthread_rwlock_timedwrlock")
        __attribute__((weak));
    return (uintptr_t)return_address - (uintptr_t)libc_wait < LONGER_THAN_THE_WAIT;
#endif
}

static_assert(thrd_success == 0);

// The effects. Each is the body of a wrapper, round its call of the original. The lock is `a`.
#define COUNTS(call, succeeded, note)        \
    struct holder before = holder_now();     \
    int result = (call);                     \
    if ((succeeded) && is_uncounted(before)) \
    note(before.m, a)
#define IS_TAKEN (result == 0 || result == EOWNERDEAD)
#define MAY_LOCK(call)                        \
    COUNTS(call, IS_TAKEN, goro_note_locked); \
    return result
#define MAY_RELOCK(call)                                                 \
    COUNTS(call, IS_TAKEN && !is_relocked(before, a), goro_note_locked); \
    return result
#define MAY_TRY(call)                                                                           \
    COUNTS(call, IS_TAKEN && !is_tried_by_libc(__builtin_return_address(0)), goro_note_locked); \
    return result
#define MAY_UNLOCK(call)                           \
    COUNTS(call, result == 0, goro_note_unlocked); \
    return result
#define LOCKS(call) COUNTS((call, 0), result == 0, goro_note_locked)
// The call may go on to run the program's code.
#define UNLOCKS(call)                        \
    struct goro_machine *m = goro_machine(); \
    if (m)                                   \
        goro_note_unlocked(m, a);            \
    call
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
#if GORO_NAMES_MOST
#define EXPORTED_FIRM(name) __asm__(name)
#define EXPORTED_LOOSE(name) __asm__(name) __attribute__((weak))
#else
#define EXPORTED_FIRM RENAMED
#define EXPORTED_LOOSE RENAMED
#endif
#if GORO_NAMES_KEPT
#define EXPORTED_KEPT EXPORTED_LOOSE
#else
#define EXPORTED_KEPT RENAMED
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
