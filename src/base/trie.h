// An intrusive map from 64-bit keys: a digital search tree. It allocates nothing, and needs no balancing.
//
// The path to a node spells the low bits of its key, so no path is longer than a key, and one among n
// addresses or serial numbers is about log n long.
#pragma once

#include "base/compiler.h"

struct goro_trie_node {
    uint64_t key;
    struct goro_trie_node *children[2];
};

// Ready when zeroed.
struct goro_trie {
    struct goro_trie_node *root;
};

// NULL if no node has `key`.
struct goro_trie_node *goro_trie_find(struct goro_trie *trie, uint64_t key);

// No node may have `key` yet.
void goro_trie_insert(struct goro_trie *trie, struct goro_trie_node *node, uint64_t key);

// Takes out the node that has `key`, and returns it; or NULL.
struct goro_trie_node *goro_trie_remove(struct goro_trie *trie, uint64_t key);
