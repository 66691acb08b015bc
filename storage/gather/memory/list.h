/* A circular list whose links lie inside its members. */
#ifndef STORAGE_GATHER_MEMORY_LIST_H
#define STORAGE_GATHER_MEMORY_LIST_H

#include <stdbool.h>
#include <stddef.h>

/* A member's link is all zeros while it is in no list. An empty list's head points at itself. */
typedef struct list_link {
    struct list_link *previous;
    struct list_link *next;
} list_link;

static inline void list_init(list_link *head)
{
    *head = (list_link){head, head};
}

static inline bool list_is_empty(const list_link *head)
{
    return head->next == head;
}

static inline void list_remove(list_link *link)
{
    if (!link->next)
        return;
    link->previous->next = link->next;
    link->next->previous = link->previous;
    *link = (list_link){0};
}

/* Adds the link at the end, or moves it there. */
static inline void list_append(list_link *head, list_link *link)
{
    list_remove(link);
    *link = (list_link){head->previous, head};
    head->previous->next = link;
    head->previous = link;
}

#endif
