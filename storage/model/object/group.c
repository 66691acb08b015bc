#include "storage/model/format/hints.h"
#include "storage/model/object/object.h"

#include <stdlib.h>
#include <string.h>

group_link *group_get(const model_object *group, const char *name)
{
    return map_get(&group->group->links, name, strlen(name));
}

group_child *group_get_child(const model_object *group, const char *name)
{
    return map_get(&group->group->children, name, strlen(name));
}

bool group_is_foreign(const model_object *group)
{
    return !json_get(hints_of(group->document), "properties");
}

bool link_is_hidden(const group_link *link)
{
    return link->name[0] == '/';
}

model_object *link_loaded_target(const group_link *link)
{
    if (link->owned || link->link_class != LINK_HARD)
        return link->owned;
    return object_with_token(link->group->file, link->target.token);
}

/* Adds a zeroed structure whose last member, at `name_at`, is its name. */
static void *add_named(hash_map *table, size_t size, size_t name_at, const char *name,
                       error_report *error)
{
    size_t length = strlen(name);
    char *entry = calloc(1, size + length + 1);
    if (!entry) {
        (void)error_no_memory(error);
        return NULL;
    }
    memcpy(entry + name_at, name, length + 1);
    if (map_put(table, entry + name_at, length, entry, error) < 0) {
        free(entry);
        return NULL;
    }
    return entry;
}

group_link *group_add_link(model_object *group, const char *name, int link_class,
                           error_report *error)
{
    group_state *state = group->group;
    if (group_get(group, name)) {
        error_format(error, ERROR_EXISTS, "the name \"%s\" already exists", name);
        return NULL;
    }
    group_link *link =
        add_named(&state->links, sizeof *link, offsetof(group_link, name), name, error);
    if (!link)
        return NULL;
    link->group = group;
    link->link_class = link_class;
    link->order = NO_ORDER;
    state->hidden_count += link_is_hidden(link);
    group->file->has_alias_counts = false;
    group_order_add(link);
    return link;
}

group_child *group_add_child(model_object *group, const char *name, error_report *error)
{
    group_child *child = group_get_child(group, name);
    return child ? child
                 : add_named(&group->group->children, sizeof *child, offsetof(group_child, name),
                             name, error);
}

static void link_free(group_link *link)
{
    free(link->target.path);
    buffer_free(&link->value);
    free(link);
}

/* The counts cover the aliases that the root leads to, so removing a group puts them in doubt. */
static void update_alias_counts(const group_link *removed)
{
    model_file *file = removed->group->file;
    model_object *target = file->has_alias_counts ? link_loaded_target(removed) : NULL;
    if (!target)
        return;
    if (removed->owned ? target->group != NULL : !object_is_attached(removed->group)) {
        file->has_alias_counts = false;
    } else if (!removed->owned) {
        target->alias_count--;
        target->alias = NULL;
    }
}

void group_remove_link(group_link *link)
{
    group_state *state = link->group->group;
    update_alias_counts(link);
    map_remove(&state->links, link->name, strlen(link->name));
    state->hidden_count -= link_is_hidden(link);
    group_order_remove(link);
    if (link->owned)
        link->owned->primary = NULL;
    link_free(link);
}

void group_remove_child(model_object *group, const char *name)
{
    free(map_remove(&group->group->children, name, strlen(name)));
}

void group_set_loaded(model_object *group)
{
    group->group->is_listed = group->group->has_link_table = group->group->is_loaded = true;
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
    for (size_t i = 0; i < COUNT_OF(state->sorted); i++)
        free((void *)state->sorted[i].memory);
    json_free(state->link_table);
    buffer_free(&state->link_table_text);
    json_free(state->link_table_changes);
    json_free(state->placeholder_changes);
    free(state->consolidation.claim);
    patch_clear(&state->consolidation.patch);
    buffer_free(&state->consolidation.latest.text);
    free(state->trusted_path);
    free(state);
}

size_t group_link_count(const model_object *group)
{
    return group->group->links.count - group->group->hidden_count;
}
