// Goroutine-local storage: a hash table in the goroutine's frame, made on first use. Its size follows the
// keys that this goroutine has set, however many the process has. All of this runs outside the runtime.
#include "frames/modules.h"
#include "os/errors.h"
#include "sched/run.h"

#include <goro.h>
#include <stdlib.h>

// A destructor may set values again. As with pthread keys, that is followed only so far.
enum { DESTRUCTOR_PASSES = 4, FIRST_CAPACITY = 4 };

struct locals {
    uint32_t capacity, count; // At most three quarters of the entries are in use.
    struct entry {
        go_key key; // 0 while it is free.
        void *value;
    } entries[];
};

// Keys start at 1, so one that was never made is caught. Whoever hands a key on orders its destructor.
static _Atomic(go_key) last_key;
static void (*destructors[GO_MAX_KEYS + 1])(void *value);

go_key go_key_new(void (*destroy)(void *)) {
    go_key key = load_relaxed(&last_key);
    do {
        if (key == GO_MAX_KEYS)
            go_panic("go_key_new: more than %d keys", GO_MAX_KEYS);
    } while (!atomic_compare_exchange_weak(&last_key, &key, key + 1));
    if (destroy)
        goro_keep_function((goro_function)destroy);
    destructors[key + 1] = destroy;
    return key + 1;
}

static void check_key(go_key key) {
    if (unlikely(key == 0 || key > load_relaxed(&last_key)))
        go_panic("goroutine-local key %u was not made by go_key_new", key);
}

// The entry that has `key`, or the free one where it would go.
GORO_INLINE struct entry *entry_for(struct locals *locals, go_key key) {
    uint32_t hash = key * 0x9e3779b9U; // The golden ratio spreads consecutive keys evenly.
    size_t index = (uint64_t)hash * locals->capacity >> 32;
    while (unlikely(locals->entries[index].key != key) && locals->entries[index].key)
        index = (index + 1) & (locals->capacity - 1);
    return &locals->entries[index];
}

// Whether it ran any destructor. Each may block, and may make the table grow, which moves every entry.
static bool destroy_values(struct goro_frame *frame) {
    bool ran = false;
    struct locals *locals = frame->locals;
    for (uint32_t next = 0, capacity = locals->capacity; next < capacity;) {
        struct entry entry = locals->entries[next++];
        if (!entry.value || !destructors[entry.key])
            continue;
        locals->entries[next - 1].value = NULL;
        destructors[entry.key](entry.value);
        ran = true;
        locals = frame->locals;
        if (locals->capacity != capacity) {
            capacity = locals->capacity;
            next = 0;
        }
    }
    return ran;
}

static void destroy_locals(struct goro_frame *frame) {
    for (int pass = 0; pass < DESTRUCTOR_PASSES && destroy_values(frame); pass++)
        continue;
    free(frame->locals);
    frame->locals = NULL;
    frame->destroy_locals = NULL;
}

static struct locals *grow(struct goro_frame *frame) {
    GORO_KEEP_ERRNO;
    struct locals *old = frame->locals;
    uint32_t capacity = old ? 2 * old->capacity : FIRST_CAPACITY;
    struct locals *locals = calloc(1, sizeof *locals + capacity * sizeof *locals->entries);
    if (!locals)
        go_panic("out of memory");
    locals->capacity = capacity;
    locals->count = old ? old->count : 0;
    for (uint32_t i = 0; old && i < old->capacity; i++)
        if (old->entries[i].key)
            *entry_for(locals, old->entries[i].key) = old->entries[i];
    frame->locals = locals;
    frame->destroy_locals = destroy_locals;
    free(old);
    return locals;
}

static GORO_NOINLINE void add_entry(struct goro_frame *frame, go_key key, void *value) {
    struct locals *locals = frame->locals;
    if (!locals || locals->count == locals->capacity / 4 * 3)
        locals = grow(frame);
    locals->count++;
    *entry_for(locals, key) = (struct entry){key, value};
}

void *go_local_get(go_key key) {
    check_key(key);
    struct locals *locals = goro_current_frame()->locals;
    return locals ? entry_for(locals, key)->value : NULL;
}

void go_local_set(go_key key, void *value) {
    check_key(key);
    struct goro_frame *frame = goro_current_frame();
    struct entry *entry = frame->locals ? entry_for(frame->locals, key) : NULL;
    if (likely(entry && entry->key))
        entry->value = value;
    else
        add_entry(frame, key, value);
}
