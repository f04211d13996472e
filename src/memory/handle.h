// Handles: what a program holds in place of the address of a channel, context, timer, group, descriptor or
// reader.
//
// A handle is the object's address with a generation, which changes each time the block is used again, in the
// 22 bits that an address leaves free. The object's seal is its handle plus a small number that says which
// kinds of handle are live. Such blocks have pool classes of their own and are never unmapped, so a stale
// handle always leads to a seal, or to zero.
//
// Only the making and the last release of a handle write the seal. A call tests it once, as it begins; from
// then on the call has the object's address, and keeps its memory by other means if it waits.
#pragma once

#include "core/hooks.h"
#include "memory/pool.h"

#include <goro/inline.h>

// These lie between the two parts of a generation. A context or a timer is also the channel that it provides.
enum goro_handle_kind {
    GORO_HANDLE_CHANNEL = 1 << 6,
    GORO_HANDLE_SENDABLE = 1 << 7, // A channel that is not borrowed.
    GORO_HANDLE_BUFFERED = 1 << 8, // One of those that has a buffer.
    GORO_HANDLE_CONTEXT = 1 << 9,
    GORO_HANDLE_TIMER = 1 << 10,
    GORO_HANDLE_GROUP = 1 << 11,
    GORO_HANDLE_DESCRIPTOR = 1 << 12,
    GORO_HANDLE_READER = 1 << 13,
    GORO_HANDLE_ANY = (1 << 14) - (1 << 6),
};

// What a seal adds to its handle. It is 0 for a buffered channel, which <goro/inline.h> finds by one
// compare.
#define GORO_SEAL_FOR(kinds) \
    ((uintptr_t)((kinds) ^ (GORO_HANDLE_CHANNEL | GORO_HANDLE_SENDABLE | GORO_HANDLE_BUFFERED)))

#define GORO_HAS_SEAL(type)                                                         \
    static_assert(offsetof(type, seal) == offsetof(struct goro_channel_view, seal), \
                  "the seal is in the same place in every object")

GORO_INLINE _Atomic(uintptr_t) *goro_seal(void *object) {
    return (_Atomic(uintptr_t) *)(void *)((char *)object + offsetof(struct goro_channel_view, seal));
}

// Generations count through the 16 high bits of a handle, and carry into the 6 low ones.
enum { GORO_GENERATIONS = 1 << 22, GORO_HIGH_GENERATIONS = 1 << 16 };

GORO_INLINE uint32_t goro_generation(void *object) {
    uintptr_t seal = load_relaxed(goro_seal(object));
    return (uint32_t)(seal >> 48 | seal << 16) % GORO_GENERATIONS;
}

GORO_INLINE void goro_set_seal(void *object, uint32_t generation, uint32_t kinds) {
    uintptr_t spread = (uintptr_t)generation << 48 | generation % GORO_GENERATIONS >> 16;
    store_relaxed(goro_seal(object), ((uintptr_t)object | spread) + GORO_SEAL_FOR(kinds));
}

GORO_INLINE void *goro_handle_of(void *object) {
    return (void *)((uintptr_t)object | (load_relaxed(goro_seal(object)) & ~GORO_ADDRESS_MASK));
}

// `handle` is not NULL.
GORO_INLINE bool goro_handle_is_live(const void *handle, enum goro_handle_kind kind) {
    uintptr_t added = load_relaxed(goro_seal(goro_handle_object(handle))) - (uintptr_t)handle;
    return ((added ^ (GORO_SEAL_FOR(kind) & kind)) & ~(uintptr_t)(GORO_HANDLE_ANY & ~kind)) == 0;
}

// `kind` is a single one.
GORO_INLINE bool goro_object_is(void *object, unsigned kind) {
    return goro_handle_is_live(goro_handle_of(object), kind);
}

// For the child of a fork: calls `visit`, which may free it, on each object that has live handles of `kind`.
void goro_each_object(unsigned kind, goro_object_visitor *visit);

// Makes live the handles of an object that was allocated with none. A context, a timer or a descriptor gets
// them last, so that goro_each_object finds only whole ones.
GORO_INLINE void goro_handle_begin(void *handle, uint32_t kinds) {
    store_release(goro_seal(goro_handle_object(handle)), (uintptr_t)handle + GORO_SEAL_FOR(kinds));
}

GORO_INLINE void goro_handle_end(void *object) {
    store_relaxed(goro_seal(object), (uintptr_t)goro_handle_of(object) + GORO_SEAL_FOR(0));
}

// Ends the handle of a context or a timer, but not that of its channel.
GORO_INLINE void goro_handle_end_provider(void *object) {
    store_relaxed(goro_seal(object), (uintptr_t)goro_handle_of(object) + GORO_SEAL_FOR(GORO_HANDLE_CHANNEL));
}

// The pool links free objects here, so that a call which races with the last release still finds a lock.
enum { GORO_OBJECT_LINKS = 96 };

GORO_INLINE size_t goro_object_class(size_t size) {
    goro_checked_assert(goro_round_up(size, GORO_CACHE_LINE) >= GORO_OBJECT_LINKS + 2 * sizeof(void *));
    return GORO_POOL_SIZES + goro_pool_class(size);
}

// More than a cache line and up to GORO_POOL_MAX_SIZE bytes, with a new seal of `kinds` and the rest not
// zeroed; NULL when out of memory.
GORO_INLINE void *goro_object_allocate(struct goro_machine *m, size_t size, uint32_t kinds) {
    char *object;
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        object = goro_hook_allocate_object(size);
    else if (likely(object = goro_pool_take(m, goro_object_class(size))))
        object -= GORO_OBJECT_LINKS;
    if (likely(object))
        goro_set_seal(object, goro_generation(object) + 1, kinds);
    return object;
}

// Its handles have ended.
GORO_INLINE void goro_object_free(struct goro_machine *m, void *object, size_t size) {
    goro_checked_assert(load_relaxed(goro_seal(object)) ==
                        (uintptr_t)goro_handle_of(object) + GORO_SEAL_FOR(0));
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_free(object);
    else
        goro_pool_put(m, goro_object_class(size), (char *)object + GORO_OBJECT_LINKS);
}

// Panics in the name of `call`, since `handle` is not a live one of `kind`, or is only borrowed. The caller
// may be inside the runtime, but holds no lock.
[[noreturn]] GORO_COLD void goro_panic_released(const void *handle, enum goro_handle_kind kind,
                                                const char *call);
[[noreturn]] GORO_COLD void goro_panic_borrowed(enum goro_handle_kind kind, const char *call);

// The object of a live handle. Any other panics, and so does NULL.
GORO_INLINE void *goro_live_object(const void *handle, enum goro_handle_kind kind, const char *call) {
    if (unlikely(!handle || !goro_handle_is_live(handle, kind)))
        goro_panic_released(handle, kind, call);
    return goro_handle_object(handle);
}

// An object's count of references keeps three sorts apart, so that the program cannot release what is not its
// own: the program's, those of dependents (a context's children, a descriptor's readers), and that of its
// provider.
#define GORO_REFERENCE_OF_PROGRAM ((uint64_t)1)
#define GORO_REFERENCE_OF_DEPENDENT ((uint64_t)1 << 38)
#define GORO_REFERENCE_OF_PROVIDER ((uint64_t)1 << 63)

GORO_INLINE void goro_reference_add(_Atomic(uint64_t) *references, uint64_t reference) {
    atomic_fetch_add_explicit(references, reference, memory_order_relaxed);
}

// Whether that was the last. Nobody else can be adding to the only one, so it needs no atomic subtraction.
GORO_INLINE bool goro_reference_drop(_Atomic(uint64_t) *references, uint64_t reference) {
    return load_acquire(references) == reference ||
           atomic_fetch_sub_explicit(references, reference, memory_order_acq_rel) == reference;
}

// Before the program releases an object: panics if it has no reference to give up.
GORO_INLINE void goro_reference_check(_Atomic(uint64_t) *references, const void *handle,
                                      enum goro_handle_kind kind, const char *call) {
    uint64_t count = load_relaxed(references);
    if (likely(count % GORO_REFERENCE_OF_DEPENDENT))
        return;
    if (count & GORO_REFERENCE_OF_PROVIDER)
        goro_panic_borrowed(kind, call);
    goro_panic_released(handle, kind, call);
}
