// Goroutine-local storage: an array of values in the goroutine's frame, indexed by key and made on first use.
// All of this runs outside the runtime.
#include "os/errors.h"
#include "sched/run.h"

#include <goro.h>
#include <stdlib.h>
#include <string.h>

// A destructor may set values again. As with pthread keys, that is followed only so far.
enum { DESTRUCTOR_PASSES = 4, FIRST_CAPACITY = 6 };

struct locals {
    size_t capacity;
    void *values[];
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
    destructors[key + 1] = destroy;
    return key + 1;
}

static void check_key(go_key key) {
    if (unlikely(key == 0 || key > load_relaxed(&last_key)))
        go_panic("goroutine-local key %u was not made by go_key_new", key);
}

// Whether it ran any destructor. Each may block, and may move the array.
static bool destroy_values(struct goro_frame *frame) {
    bool ran = false;
    struct locals *locals;
    for (size_t key = 1; locals = frame->locals, key < locals->capacity; key++) {
        void *value = locals->values[key];
        if (value && destructors[key]) {
            locals->values[key] = NULL;
            destructors[key](value);
            ran = true;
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

static struct locals *grow(struct goro_frame *frame, go_key key) {
    struct locals *locals = frame->locals;
    size_t old_capacity = locals ? locals->capacity : 0;
    size_t capacity = (size_t)goro_max(FIRST_CAPACITY, 2 * (int64_t)key);
    {
        GORO_KEEP_ERRNO;
        locals = realloc(locals, sizeof *locals + capacity * sizeof(void *));
    }
    if (!locals)
        go_panic("out of memory");
    memset(&locals->values[old_capacity], 0, (capacity - old_capacity) * sizeof(void *));
    locals->capacity = capacity;
    frame->locals = locals;
    frame->destroy_locals = destroy_locals;
    return locals;
}

void *go_local_get(go_key key) {
    check_key(key);
    struct locals *locals = goro_current_frame()->locals;
    return locals && key < locals->capacity ? locals->values[key] : NULL;
}

void go_local_set(go_key key, void *value) {
    check_key(key);
    struct goro_frame *frame = goro_current_frame();
    struct locals *locals = frame->locals;
    if (!locals || key >= locals->capacity)
        locals = grow(frame, key);
    locals->values[key] = value;
}
