/* A group's links by name and by creation. Each order is sorted once, and then kept up. */
#include "storage/model/object/object.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(group_link *const *)a)->name, (*(group_link *const *)b)->name);
}

static int compare_orders(const void *a, const void *b)
{
    int64_t first = (*(group_link *const *)a)->order;
    int64_t second = (*(group_link *const *)b)->order;
    return first == second ? compare_names(a, b) : (first > second) - (first < second);
}

/* Links with no recorded order take, by name, the lowest numbers that are free. So they keep their
 * places when more links are made. `links` is sorted by order, which puts them first. */
static void number_links(group_link **links, size_t count)
{
    size_t unnumbered = 0;
    while (unnumbered < count && links[unnumbered]->order == NO_ORDER)
        unnumbered++;
    int64_t order = 0;
    for (size_t i = 0, taken = unnumbered; i < unnumbered; i++) {
        for (; taken < count && links[taken]->order <= order; taken++)
            order += links[taken]->order == order;
        links[i]->order = order++;
    }
    if (unnumbered)
        qsort((void *)links, count, sizeof(group_link *), compare_orders);
}

static int (*const COMPARE[])(const void *, const void *) = {
    [INDEX_BY_NAME] = compare_names, [INDEX_BY_CREATION] = compare_orders};

static void forget(sorted_links *sorted)
{
    free((void *)sorted->memory);
    *sorted = (sorted_links){0};
}

/* Among the first `count`, of the first link that is not before `link`. */
static size_t position_of(group_link *const *links, size_t count, model_index index,
                          group_link *link)
{
    size_t low = 0;
    while (low < count) {
        size_t middle = low + (count - low) / 2;
        if (COMPARE[index]((const void *)&links[middle], (const void *)&link) < 0)
            low = middle + 1;
        else
            count = middle;
    }
    return low;
}

/* Merges the waiting links into the rest. False if the order must be sorted anew. */
static bool settle(sorted_links *sorted, model_index index)
{
    size_t waiting = sorted->count - sorted->settled, size = waiting * sizeof(group_link *);
    if (waiting == 0)
        return sorted->links != NULL;
    group_link **links = sorted->links, **added = (group_link **)malloc(size);
    if (!added)
        return false;
    qsort(memcpy((void *)added, (void *)(links + sorted->settled), size), waiting,
          sizeof(group_link *), COMPARE[index]);
    bool is_numbered = index == INDEX_BY_NAME || added[0]->order != NO_ORDER;
    for (size_t end = sorted->settled; is_numbered && waiting > 0; waiting--) {
        size_t at = position_of(links, end, index, added[waiting - 1]);
        memmove((void *)(links + at + waiting), (void *)(links + at),
                (end - at) * sizeof(group_link *));
        links[at + waiting - 1] = added[waiting - 1];
        end = at;
    }
    free((void *)added);
    sorted->settled = sorted->count;
    return is_numbered;
}

/* Its order is set only afterwards. */
void group_order_add(group_link *link)
{
    for (size_t index = 0; index < COUNT_OF(COMPARE) && !link_is_hidden(link); index++) {
        sorted_links *sorted = &link->group->group->sorted[index];
        error_report ignored;
        if (!sorted->links)
            continue;
        size_t start = (size_t)(sorted->links - sorted->memory);
        if (start > 2 * sorted->count ||
            array_reserve((void *)&sorted->memory, &sorted->capacity, start + sorted->count + 1,
                          sizeof(group_link *), &ignored) < 0) {
            forget(sorted);
            continue;
        }
        sorted->links = sorted->memory + start;
        sorted->links[sorted->count++] = link;
    }
}

/* The shorter side moves. */
void group_order_remove(group_link *link)
{
    for (model_index index = 0; index < COUNT_OF(COMPARE) && !link_is_hidden(link); index++) {
        sorted_links *sorted = &link->group->group->sorted[index];
        if (!settle(sorted, index)) {
            forget(sorted);
            continue;
        }
        group_link **links = sorted->links;
        size_t at = position_of(links, sorted->count, index, link);
        size_t after = sorted->count - at - 1;
        assert(at < sorted->count && links[at] == link);
        if (at < after)
            memmove((void *)++sorted->links, (void *)links, at * sizeof(group_link *));
        else
            memmove((void *)(links + at), (void *)(links + at + 1), after * sizeof(group_link *));
        sorted->settled = --sorted->count;
    }
}

static int sort_anew(model_object *group, model_index index, error_report *error)
{
    sorted_links *sorted = &group->group->sorted[index];
    size_t count = 0, cursor = 0, capacity = group_link_count(group) + 1;
    forget(sorted);
    group_link **links = (group_link **)calloc(capacity, sizeof(group_link *));
    if (!links)
        return error_no_memory(error);
    for (group_link *link; (link = map_next(&group->group->links, &cursor));)
        if (!link_is_hidden(link))
            links[count++] = link;
    qsort((void *)links, count, sizeof(group_link *), COMPARE[index]);
    if (index == INDEX_BY_CREATION)
        number_links(links, count);
    *sorted = (sorted_links){links, count, count, links, capacity};
    return 0;
}

int group_sort(model_object *group, model_index index, error_report *error)
{
    group_state *state = group->group;
    sorted_links *sorted = &state->sorted[index];
    if (!settle(sorted, index) && sort_anew(group, index, error) < 0)
        return -1;
    int64_t next = sorted->count ? sorted->links[sorted->count - 1]->order + 1 : 0;
    if (index == INDEX_BY_CREATION && next > state->next_order)
        state->next_order = next;
    return 0;
}
