/*
 * The uncontended paths of locks and buffered channels, for compiling into the caller. Nothing here is for
 * direct use.
 *
 * A call into a shared library costs as much as the atomic instruction that these paths avoid. They follow
 * the protocol of src/sched/enter.h and src/lock/lock.h, so the structs below, which mirror the start of the
 * runtime's own, are part of the ABI. A path that does not apply changes nothing and returns false.
 */
#ifndef GORO_INLINE_H
#define GORO_INLINE_H
/** @cond INTERNAL */

#include "base.h"

struct __attribute__((__may_alias__)) goro_bias_view {
    uint64_t token;
    bool busy;
};

struct __attribute__((__may_alias__)) goro_machine_view {
    bool in_runtime;
    uint32_t attention;
    uint64_t skipped[2];
    struct goro_bias_view *bias;
};

struct __attribute__((__may_alias__)) goro_mutex_view {
    uint64_t owner, skipped;
    void *first_waiter;
    bool locked, waking;
};

struct __attribute__((__may_alias__)) goro_rwmutex_view {
    struct goro_mutex_view writers;
    void *first_waiting_reader, *draining_writer;
    uint64_t spread;
    uint32_t readers;
};

struct __attribute__((__may_alias__)) goro_channel_view {
    uint64_t owner, skipped;
    uintptr_t seal;
    void *first_receiver, *first_sender;
    size_t count, head;
    uint32_t element_size;
    int8_t closed;
    char *buffer;
    size_t capacity;
};

GORO_BEGIN_DECLS
extern __attribute__((__visibility__("default"))) __thread void *go_machine_abi_1;
GORO_END_DECLS

// A compiler would keep the thread pointer across a change of thread, so the load is spelled out.
GORO_INLINE struct goro_machine_view *goro_view_machine(void) {
    struct goro_machine_view *machine;
#if defined(GORO_TLS_DESCRIPTORS) // Only the library's own build defines it.
    extern void *goro_machine_for_view(void);
    machine = goro_machine_for_view();
#elif defined(__x86_64__)
    __asm__ volatile(
        "{mov go_machine_abi_1@gottpoff(%%rip), %0|mov %0, [rip + go_machine_abi_1@gottpoff]}\n\t"
        "{mov %%fs:(%0), %0|mov %0, fs:[%0]}"
        : "=r"(machine)
        :
        : "memory");
#else
    void *offset;
    __asm__ volatile(
        "adrp %1, :gottprel:go_machine_abi_1\n\tldr %1, [%1, :gottprel_lo12:go_machine_abi_1]\n\t"
        "mrs %0, tpidr_el0\n\tldr %0, [%0, %1]"
        : "=r"(machine), "=r"(offset)
        :
        : "memory");
#endif
    return machine;
}

#define GORO_LOAD(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)

// A handle has a generation in the 16 bits above its object's address, and in the 6 that alignment frees; see
// src/memory/handle.h.
#define GORO_ADDRESS_MASK (((uintptr_t)1 << 48) - 64)

GORO_INLINE void *goro_handle_object(const void *handle) {
    return (void *)((uintptr_t)handle & GORO_ADDRESS_MASK);
}

enum goro_lock_step {
    GORO_LOCK,
    GORO_UNLOCK,
    GORO_READ_LOCK,
    GORO_READ_UNLOCK,
    GORO_WRITE_LOCK,
    GORO_WRITE_UNLOCK
};

// Under the object's lock. `mutex` starts a read-write lock for all but the first two steps.
GORO_INLINE bool goro_try_step(struct goro_mutex_view *mutex, enum goro_lock_step step) {
    struct goro_rwmutex_view *rwmutex = (struct goro_rwmutex_view *)(void *)mutex;
    if (step == GORO_READ_LOCK || step == GORO_READ_UNLOCK) {
        if (step == GORO_READ_LOCK ? mutex->locked : !rwmutex->readers || rwmutex->draining_writer)
            return false;
        rwmutex->readers = step == GORO_READ_LOCK ? rwmutex->readers + 1 : rwmutex->readers - 1;
        return true;
    }
    if ((step == GORO_WRITE_LOCK && (rwmutex->readers || rwmutex->spread)) ||
        (step == GORO_WRITE_UNLOCK && (rwmutex->readers || rwmutex->first_waiting_reader)))
        return false;
    bool locks = step == GORO_LOCK || step == GORO_WRITE_LOCK;
    if (locks ? mutex->locked : !mutex->locked || (mutex->first_waiter && !mutex->waking))
        return false;
    mutex->locked = locks;
    return true;
}

// What an unlock writes to. `machine` is NULL if the lock was not taken.
struct goro_view_held {
    struct goro_machine_view *machine;
    struct goro_bias_view *bias;
};

GORO_INLINE struct goro_view_held goro_view_unlock(struct goro_view_held held) {
    __atomic_store_n(&held.bias->busy, false, __ATOMIC_RELEASE);
    __atomic_store_n(&held.machine->in_runtime, false, __ATOMIC_RELEASE);
    held.machine = NULL;
    return held;
}

// Enters the runtime and takes the lock whose first word is `*owner`, if this P owns it.
GORO_INLINE struct goro_view_held goro_view_lock(uint64_t *owner) {
    struct goro_view_held held = {goro_view_machine(), NULL};
    if (__builtin_expect(!held.machine, 0))
        return held;
    __atomic_store_n(&held.machine->in_runtime, true, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(GORO_LOAD(held.machine->attention) != 0, 0)) {
        __atomic_store_n(&held.machine->in_runtime, false, __ATOMIC_RELEASE);
        held.machine = NULL;
        return held;
    }
    held.bias = held.machine->bias;
    __atomic_store_n(&held.bias->busy, true, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    if (__builtin_expect(GORO_LOAD(*owner) != GORO_LOAD(held.bias->token), 0))
        return goro_view_unlock(held);
    __atomic_signal_fence(__ATOMIC_SEQ_CST);
    return held;
}

// Makes the step if this P owns the object's lock, and nobody has to wait or be woken.
GORO_INLINE bool goro_step_privately(void *object, enum goro_lock_step step) {
    struct goro_mutex_view *mutex = (struct goro_mutex_view *)object;
    struct goro_view_held held = goro_view_lock(&mutex->owner);
    if (!held.machine)
        return false;
    bool stepped = __builtin_expect(goro_try_step(mutex, step), 1);
    goro_view_unlock(held);
    return stepped;
}

// These two are called under the channel's lock. Each gives the slot for the caller to copy to or from.

GORO_INLINE char *goro_push_slot(struct goro_channel_view *channel, size_t size) {
    size_t count = channel->count, tail = channel->head + count;
    char *slot = channel->buffer + (tail >= channel->capacity ? tail - channel->capacity : tail) * size;
    __atomic_store_n(&channel->count, count + 1, __ATOMIC_RELAXED);
    return slot;
}

GORO_INLINE char *goro_pop_slot(struct goro_channel_view *channel, size_t size, bool refilled) {
    size_t head = channel->head;
    channel->head = head + 1 == channel->capacity ? 0 : head + 1;
    __atomic_store_n(&channel->count, channel->count - !refilled, __ATOMIC_RELAXED);
    return channel->buffer + head * size;
}

// goro_view_lock for a channel. Its seal equals its handle only if it is live, has a buffer and is not
// borrowed.
GORO_INLINE struct goro_view_held goro_view_lock_channel(void *handle) {
    struct goro_channel_view *channel = (struct goro_channel_view *)goro_handle_object(handle);
    struct goro_view_held held = {NULL, NULL};
    if (channel && GORO_LOAD(channel->seal) == (uintptr_t)handle)
        held = goro_view_lock(&channel->owner);
    // The caller may have been preempted since it looked.
    if (held.machine && __builtin_expect(GORO_LOAD(channel->seal) != (uintptr_t)handle, 0))
        return goro_view_unlock(held);
    return held;
}

// Sends into the buffer if this P owns the channel's lock, there is room, and nobody has to be woken.
GORO_INLINE bool goro_send_privately(void *handle, const void *element, size_t size) {
    struct goro_channel_view *channel = (struct goro_channel_view *)goro_handle_object(handle);
    struct goro_view_held held = goro_view_lock_channel(handle);
    if (!held.machine)
        return false;
    bool sends = channel->count < channel->capacity && !channel->first_receiver && !channel->closed;
    if (__builtin_expect(sends, 1))
        __builtin_memcpy(goro_push_slot(channel, size), element, size);
    goro_view_unlock(held);
    return sends;
}

GORO_INLINE bool goro_recv_privately(void *handle, void *out, size_t size) {
    struct goro_channel_view *channel = (struct goro_channel_view *)goro_handle_object(handle);
    struct goro_view_held held = goro_view_lock_channel(handle);
    if (!held.machine)
        return false;
    bool receives = channel->count && !channel->first_sender;
    if (__builtin_expect(receives, 1)) {
        char *slot = goro_pop_slot(channel, size, false);
        if (out)
            __builtin_memcpy(out, slot, size);
    }
    goro_view_unlock(held);
    return receives;
}

// musl would refuse to dlopen a library that reads the thread's machine as these paths do. ThreadSanitizer
// would take the runtime's fields for the program's.
#if defined(GORO_NO_INLINE)
#elif !defined(__GLIBC__) && defined(__PIC__) && !defined(__PIE__)
#define GORO_NO_INLINE
#elif !defined(__OPTIMIZE__) || defined(__OPTIMIZE_SIZE__) || defined(__SANITIZE_THREAD__)
#define GORO_NO_INLINE
#elif defined(__has_feature)
#if __has_feature(thread_sanitizer) || __has_feature(memory_sanitizer)
#define GORO_NO_INLINE
#endif
#endif

/** @endcond */
#endif
