/* Finding and listing links. */
#include "storage/model/link/internal.h"
#include "storage/model/object/internal.h"

#include <stdlib.h>
#include <string.h>

static int check_group(const model_object *group, error_report *error)
{
    return group->group ? 0 : error_set(error, ERROR_INVALID, "the location is not a group");
}

int link_target(group_link *link, model_object **object, error_report *error)
{
    *object = link->resident;
    if (*object || link->link_class != LINK_HARD)
        return object_wake(*object, error);
    /* While its target is sought, so that a path through the link itself ends. */
    model_target target = link->target;
    link->target.path = NULL;
    int result = target_seek(link->group->file, &target, object, error);
    link->target = target;
    if (*object)
        link->target.token = (*object)->token;
    return result;
}

/* A crash, or another program, may have removed the target of a hard link. */
static int check_target(group_link **link, error_report *error)
{
    model_object *target = NULL;
    if (link_target(*link, &target, error))
        return -1;
    if (!target && (*link)->link_class == LINK_HARD) {
        group_remove_link(*link);
        *link = NULL;
    }
    return 0;
}

static bool may_lack_scales(const model_object *group)
{
    return group_is_foreign(group) &&
           (group->group->is_listed || group->group->index_path || kv_can_list(group->file->store));
}

int link_look_up(model_object *group, const char *name, group_link **link, error_report *error)
{
    *link = NULL;
    if (check_group(group, error))
        return -1;
    if (strchr(name, '/'))
        return 0;
    if (group_find(group, name, link, error) ||
        (!*link && may_lack_scales(group) && dimensions_complete_group(group, error)))
        return -1;
    *link = group_get(group, name);
    return *link ? check_target(link, error) : 0;
}

int link_require(model_object *group, const char *name, group_link **link, error_report *error)
{
    if (link_look_up(group, name, link, error))
        return -1;
    return *link ? 0 : error_set(error, ERROR_NOT_FOUND, "object '%s' doesn't exist", name);
}

static model_link show(const group_link *link)
{
    return (model_link){link->name, link->link_class, link->utf8,
                        link->order == NO_ORDER ? 0 : link->order, buffer_view(&link->value)};
}

int model_link_find(model_object *group, const char *name, model_link *link, bool *found,
                    error_report *error)
{
    group_link *entry = NULL;
    if (link_look_up(group, name, &entry, error))
        return -1;
    *found = entry != NULL;
    if (entry)
        *link = show(entry);
    return 0;
}

int model_link_open(model_object *group, const char *name, model_object **object,
                    error_report *error)
{
    group_link *link = NULL;
    if (link_require(group, name, &link, error) || link_target(link, object, error))
        return -1;
    if (!*object)
        return error_set(error, ERROR_INVALID, "\"%s\" is not a hard link", name);
    model_object_retain(*object);
    return 0;
}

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

static size_t visible_count(const group_state *state)
{
    return state->links.count - state->hidden_count;
}

/* From malloc. */
static group_link **visible_links(const group_state *state, error_report *error)
{
    group_link **links = (group_link **)calloc(visible_count(state) + 1, sizeof(group_link *));
    size_t count = 0;
    size_t cursor = 0;
    if (!links)
        error_format(error, ERROR_NO_MEMORY, "out of memory");
    for (group_link *link; links && (link = map_next(&state->links, &cursor));)
        if (link->name[0] != '/')
            links[count++] = link;
    return links;
}

/* Links with no recorded order take, by name, the lowest numbers that are free. So they keep their
 * places when more links are made. `links` is sorted by order, which puts them first. */
static void number_links(group_state *state, group_link **links, size_t count)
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
    int64_t next = count ? links[count - 1]->order + 1 : 0;
    if (next > state->next_order)
        state->next_order = next;
}

static int sort_links(group_state *state, model_index index, error_report *error)
{
    if (state->sorted[index])
        return 0;
    group_link **links = visible_links(state, error);
    if (!links)
        return -1;
    qsort((void *)links, visible_count(state), sizeof(group_link *),
          index == INDEX_BY_NAME ? compare_names : compare_orders);
    if (index == INDEX_BY_CREATION)
        number_links(state, links, visible_count(state));
    state->sorted[index] = links;
    return 0;
}

/* Seeking one target may drop another link of the group, so each is looked up afresh. */
static int check_targets(model_object *group, error_report *error)
{
    byte_buffer names = {0};
    size_t cursor = 0;
    int result = 0;
    for (group_link *link; result == 0 && (link = map_next(&group->group->links, &cursor));)
        if (link->link_class == LINK_HARD && !link->resident)
            result = buffer_append(&names, link->name, strlen(link->name) + 1, error);
    for (size_t at = 0; result == 0 && at < names.size; at += strlen((char *)names.data + at) + 1) {
        group_link *link = group_get(group, (char *)names.data + at);
        if (link)
            result = check_target(&link, error);
    }
    buffer_free(&names);
    return result;
}

static int complete(model_object *group, error_report *error)
{
    if (check_group(group, error) || group_load(group, error))
        return -1;
    if (group->group->is_verified)
        return 0;
    if (check_targets(group, error) || dimensions_complete_group(group, error) ||
        sort_links(group->group, INDEX_BY_CREATION, error))
        return -1;
    group->group->is_verified = true;
    return 0;
}

int model_link_count(model_object *group, size_t *count, error_report *error)
{
    if (complete(group, error))
        return -1;
    *count = visible_count(group->group);
    return 0;
}

int model_link_at(model_object *group, model_index index, size_t position, model_link *link,
                  error_report *error)
{
    if (complete(group, error) || sort_links(group->group, index, error))
        return -1;
    if (position >= visible_count(group->group))
        return error_set(error, ERROR_NOT_FOUND, "index out of bound");
    *link = show(group->group->sorted[index][position]);
    return 0;
}

int model_link_next_order(model_object *group, int64_t *order, error_report *error)
{
    if (check_group(group, error))
        return -1;
    if (group->group->next_order == NO_ORDER && group->properties.link_order &&
        complete(group, error))
        return -1;
    *order = group->group->next_order == NO_ORDER ? 0 : group->group->next_order;
    return 0;
}
