// An intrusive, circular, doubly linked list. A zeroed list is empty, and a link that is in no list has a
// null `next`. The list's lock guards it; only goro_list_empty may be used without it, as a hint.
#pragma once

#include "base/compiler.h"

struct goro_link {
    struct goro_link *next, *previous;
};

struct goro_list {
    _Atomic(struct goro_link *) first;
};

GORO_INLINE struct goro_link *goro_list_first(const struct goro_list *list) {
    return load_relaxed((_Atomic(struct goro_link *) *)&list->first);
}

GORO_INLINE bool goro_list_empty(const struct goro_list *list) {
    return goro_list_first(list) == NULL;
}

// The link after `link`, or NULL at the end.
GORO_INLINE struct goro_link *goro_list_next(const struct goro_list *list, const struct goro_link *link) {
    return link->next == goro_list_first(list) ? NULL : link->next;
}

GORO_INLINE bool goro_linked(const struct goro_link *link) {
    return link->next != NULL;
}

GORO_INLINE void goro_list_append(struct goro_list *list, struct goro_link *link) {
    struct goro_link *first = goro_list_first(list);
    if (likely(!first)) {
        link->next = link->previous = link;
        store_relaxed(&list->first, link);
        return;
    }
    link->next = first;
    link->previous = first->previous;
    first->previous->next = link;
    first->previous = link;
}

GORO_INLINE void goro_list_prepend(struct goro_list *list, struct goro_link *link) {
    goro_list_append(list, link);
    store_relaxed(&list->first, link);
}

GORO_INLINE void goro_list_remove(struct goro_list *list, struct goro_link *link) {
    struct goro_link *next = link->next;
    goro_checked_assert(next != NULL);
    if (likely(next == link)) {
        store_relaxed(&list->first, NULL);
    } else {
        next->previous = link->previous;
        link->previous->next = next;
        if (goro_list_first(list) == link)
            store_relaxed(&list->first, next);
    }
    link->next = NULL;
}

GORO_INLINE struct goro_link *goro_list_pop(struct goro_list *list) {
    struct goro_link *first = goro_list_first(list);
    if (first)
        goro_list_remove(list, first);
    return first;
}
