#include "base/trie.h"

// The pointer to the node that has `key`, or the null one where it would go.
static struct goro_trie_node **place_of(struct goro_trie *trie, uint64_t key) {
    struct goro_trie_node **place = &trie->root;
    for (uint64_t path = key; *place && (*place)->key != key; path >>= 1)
        place = &(*place)->children[path & 1];
    return place;
}

struct goro_trie_node *goro_trie_find(struct goro_trie *trie, uint64_t key) {
    return *place_of(trie, key);
}

void goro_trie_insert(struct goro_trie *trie, struct goro_trie_node *node, uint64_t key) {
    struct goro_trie_node **place = place_of(trie, key);
    goro_assert(!*place);
    *node = (struct goro_trie_node){.key = key};
    *place = node;
}

// Every key below the node starts with the node's path, so any leaf there can take its place.
struct goro_trie_node *goro_trie_remove(struct goro_trie *trie, uint64_t key) {
    struct goro_trie_node **place = place_of(trie, key), *node = *place, **leaf = place;
    if (!node)
        return NULL;
    while ((*leaf)->children[0] || (*leaf)->children[1])
        leaf = &(*leaf)->children[!(*leaf)->children[0]];
    struct goro_trie_node *successor = *leaf;
    *leaf = NULL;
    if (successor != node) {
        successor->children[0] = node->children[0];
        successor->children[1] = node->children[1];
        *place = successor;
    }
    return node;
}
