// Handles: what a program holds in place of the address of a channel, context, timer, group, descriptor or
// reader. <goro/inline.h> has their layout, and the test of whether one is live.
//
// A handle is the object's address with a generation in the bits that an address leaves free. The object's
// stamp has its generation, which changes each time the block is used again, and a bit for each kind of
// handle that is live. Such blocks have pool classes of their own and are never unmapped, so the stamp of a
// stale handle can always be read, and is a stamp or zero.
//
// Only the making and the last release of a handle write the stamp. A call tests it once, as it begins; from
// then on the call has the object's address, and keeps its memory by other means if it waits.
#pragma once

#include "core/hooks.h"
#include "memory/pool.h"

#include <goro/inline.h>

// A context or a timer is also the channel that it lends, and so has two kinds.
enum goro_handle_kind {
    GORO_HANDLE_SENDABLE = GORO_STAMP_SENDABLE, // A channel that is not lent. It is also of the next kind.
    GORO_HANDLE_CHANNEL = GORO_STAMP_SENDABLE << 1,
    GORO_HANDLE_CONTEXT = GORO_STAMP_SENDABLE << 2,
    GORO_HANDLE_TIMER = GORO_STAMP_SENDABLE << 3,
    GORO_HANDLE_GROUP = GORO_STAMP_SENDABLE << 4,
    GORO_HANDLE_DESCRIPTOR = GORO_STAMP_SENDABLE << 5,
    GORO_HANDLE_READER = GORO_STAMP_SENDABLE << 6,
};

#define GORO_HAS_STAMP(type)                                                          \
    _Static_assert(offsetof(type, stamp) == offsetof(struct goro_object_view, stamp), \
                   "the stamp is in the same place in every object")

GORO_INLINE _Atomic(uint32_t) *goro_stamp(void *object) {
    return (_Atomic(uint32_t) *)(void *)((char *)object + offsetof(struct goro_object_view, stamp));
}

// Up to GORO_POOL_MAX_SIZE bytes, with a new stamp of `kinds` and the rest not zeroed; NULL when out of
// memory.
GORO_INLINE void *goro_object_allocate(struct goro_machine *m, size_t size, uint32_t kinds) {
    void *object = unlikely(goro_observing(GORO_OBSERVE_MEMORY))
                       ? goro_hook_allocate_object(size)
                       : goro_pool_take(m, GORO_POOL_SIZES + goro_pool_class(size));
    if (likely(object))
        store_relaxed(goro_stamp(object),
                      ((load_relaxed(goro_stamp(object)) + 1) & GORO_STAMP_GENERATION) | kinds);
    return object;
}

// Its handles have ended.
GORO_INLINE void goro_object_free(struct goro_machine *m, void *object, size_t size) {
    goro_checked_assert(load_relaxed(goro_stamp(object)) <= GORO_STAMP_GENERATION);
    if (unlikely(goro_observing(GORO_OBSERVE_MEMORY)))
        goro_hook_free(object);
    else
        goro_pool_put(m, GORO_POOL_SIZES + goro_pool_class(size), object);
}

GORO_INLINE void *goro_handle_of(void *object) {
    uint64_t generation = load_relaxed(goro_stamp(object)) & GORO_STAMP_GENERATION;
    return (void *)((uintptr_t)object | generation << GORO_ADDRESS_BITS |
                    generation >> (64 - GORO_ADDRESS_BITS));
}

GORO_INLINE void goro_handle_end(void *object, uint32_t kinds) {
    store_relaxed(goro_stamp(object), load_relaxed(goro_stamp(object)) & ~kinds);
}

// Panics in the name of `call`, since `handle` is not a live one of `kind`, or is only borrowed. The caller
// may be inside the runtime, but holds no lock.
GORO_COLD _Noreturn void goro_panic_released(const void *handle, enum goro_handle_kind kind,
                                             const char *call);
GORO_COLD _Noreturn void goro_panic_borrowed(enum goro_handle_kind kind, const char *call);

// The object of a live handle. Any other panics, and so does NULL.
GORO_INLINE void *goro_live_object(const void *handle, enum goro_handle_kind kind, const char *call) {
    if (unlikely(!handle || !goro_handle_is_live(handle, kind)))
        goro_panic_released(handle, kind, call);
    return goro_handle_object(handle);
}

// An object's count of references keeps three sorts apart, so that the program cannot release what is not its
// own: the program's, those of a context's children, and that of the object which lends it.
#define GORO_REFERENCE_OF_PROGRAM ((uint64_t)1)
#define GORO_REFERENCE_OF_CHILDREN ((uint64_t)1 << 48)
#define GORO_REFERENCE_OF_LENDER ((uint64_t)1 << 63)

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
    if (likely(count % GORO_REFERENCE_OF_CHILDREN))
        return;
    if (count & GORO_REFERENCE_OF_LENDER)
        goro_panic_borrowed(kind, call);
    goro_panic_released(handle, kind, call);
}
