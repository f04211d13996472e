// A context's values: a hash trie that is never changed, in which each binding is the root for its context.
//
// A binding stores the path to itself. `others[i]` is the latest earlier binding whose hash has the same
// first i bits and differs in the next. A look-up follows the first bit in which it differs, so it takes
// about log n steps, and a new binding needs about log n pointers and no memory but its own.
#pragma once

#include "base/compiler.h"

struct goro_binding {
    uint64_t hash; // No two keys have the same.
    void *value;
    size_t depth;
    const struct goro_binding *others[];
};

// The size of a binding for `key` on top of `latest`, which may be NULL.
size_t goro_binding_size(const struct goro_binding *latest, const void *key);

// `binding` has that size, and must not outlive `latest`.
void goro_binding_init(struct goro_binding *binding, const struct goro_binding *latest, const void *key,
                       void *value);

void *goro_binding_find(const struct goro_binding *latest, const void *key);
