/* A group's table of links, and how it fills from the store. */
#include "storage/model/link/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/hints.h"

#include <stdlib.h>
#include <string.h>

group_link *group_get(const model_object *group, const char *name)
{
    return map_get(&group->group->links, name, strlen(name));
}

bool group_is_foreign(const model_object *group)
{
    return !json_get(hints_of(group->document), "properties");
}

void group_forget_order(group_state *state)
{
    for (size_t i = 0; i < COUNT_OF(state->sorted); i++) {
        free((void *)state->sorted[i]);
        state->sorted[i] = NULL;
    }
}

group_link *group_add_link(model_object *group, const char *name, int link_class,
                           error_report *error)
{
    size_t length = strlen(name);
    if (group_get(group, name)) {
        error_format(error, ERROR_EXISTS, "the name \"%s\" already exists", name);
        return NULL;
    }
    group_link *link = calloc(1, sizeof *link + length + 1);
    if (!link) {
        error_format(error, ERROR_NO_MEMORY, "out of memory");
        return NULL;
    }
    link->group = group;
    link->link_class = link_class;
    link->order = NO_ORDER;
    memcpy(link->name, name, length + 1);
    if (map_put(&group->group->links, link->name, length, link, error)) {
        free(link);
        return NULL;
    }
    group->group->hidden_count += name[0] == '/';
    group->file->has_alias_counts = false;
    group_forget_order(group->group);
    return link;
}

static void link_free(group_link *link)
{
    free(link->target.path);
    buffer_free(&link->value);
    free(link);
}

void group_remove_link(group_link *link)
{
    group_state *state = link->group->group;
    aliases_note_removal(link);
    map_remove(&state->links, link->name, strlen(link->name));
    state->hidden_count -= link->name[0] == '/';
    group_forget_order(state);
    if (link->resident)
        link->resident->home = NULL;
    link_free(link);
}

void group_state_free(group_state *state)
{
    if (!state)
        return;
    size_t cursor = 0;
    for (group_link *link; (link = map_next(&state->links, &cursor));)
        link_free(link);
    cursor = 0;
    for (group_child *child; (child = map_next(&state->children, &cursor));)
        free(child);
    map_free(&state->links);
    map_free(&state->children);
    group_forget_order(state);
    json_free(state->extras);
    json_free(state->link_changes);
    json_free(state->placeholder_changes);
    json_free(state->copy.entries);
    free(state->index_path);
    free(state);
}

/* Loads the node that `name` is stored as, or that another program stored as it is. */
static int load_spellings(model_object *group, const char *name, error_report *error)
{
    char *stored = name_escape(name, error);
    int result = stored ? children_load_one(group, stored, error) : -1;
    if (result == 0 && strcmp(stored, name) != 0 && !group_get(group, name))
        result = children_load_one(group, name, error);
    free(stored);
    return result;
}

int group_find_node(model_object *group, const char *name, group_link **link, error_report *error)
{
    const char *variable = name_of_variable(name);
    if ((*link = group_get(group, name)) || group->group->is_loaded)
        return 0;
    if ((variable && load_spellings(group, variable, error)) ||
        (!group_get(group, name) && load_spellings(group, name, error)))
        return -1;
    *link = group_get(group, name);
    return 0;
}

int group_find(model_object *group, const char *name, group_link **link, error_report *error)
{
    if (group_find_node(group, name, link, error) || (!*link && extras_load(group, error)))
        return -1;
    *link = group_get(group, name);
    return 0;
}

int group_load(model_object *group, error_report *error)
{
    if (group->group->is_loaded)
        return 0;
    if (children_load_all(group, error) || extras_load(group, error))
        return -1;
    group->group->is_loaded = true;
    return 0;
}

int group_load_tree(model_object *group, error_report *error)
{
    if (group_load(group, error))
        return -1;
    size_t cursor = 0;
    for (const group_link *link; (link = map_next(&group->group->links, &cursor));)
        if (link->resident && link->resident->group && group_load_tree(link->resident, error))
            return -1;
    return 0;
}
