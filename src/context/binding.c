#include "context/binding.h"

// Each step can be undone, so different keys keep different hashes.
static uint64_t hash_of(const void *key) {
    uint64_t hash = (uintptr_t)key * 0x9e3779b97f4a7c15ULL;
    return (hash ^ hash >> 32) * 0xd6e8feb86659fd93ULL;
}

static const struct goro_binding *other(const struct goro_binding *binding, size_t bit) {
    return bit < binding->depth ? binding->others[bit] : NULL;
}

// Walks towards `hash`, noting the new binding's `others` unless that is NULL. Gives their number.
static size_t trace_path(const struct goro_binding *at, uint64_t hash, const struct goro_binding **others) {
    size_t depth = 0;
    while (at) {
        bool shadows = at->hash == hash;
        size_t shared = shadows ? at->depth : (size_t)__builtin_clzll(at->hash ^ hash);
        for (; depth < shared; depth++)
            if (others)
                others[depth] = other(at, depth);
        if (shadows)
            break;
        if (others)
            others[depth] = at;
        at = other(at, depth++);
    }
    return depth;
}

size_t goro_binding_size(const struct goro_binding *latest, const void *key) {
    return sizeof *latest + trace_path(latest, hash_of(key), NULL) * sizeof(void *);
}

void goro_binding_init(struct goro_binding *binding, const struct goro_binding *latest, const void *key,
                       void *value) {
    binding->hash = hash_of(key);
    binding->value = value;
    binding->depth = trace_path(latest, binding->hash, binding->others);
}

void *goro_binding_find(const struct goro_binding *latest, const void *key) {
    uint64_t hash = hash_of(key);
    while (latest && latest->hash != hash)
        latest = other(latest, (size_t)__builtin_clzll(latest->hash ^ hash));
    return latest ? latest->value : NULL;
}
