/* Where a node's keys are. A new node takes no place in the store until it is written. */
#include "storage/model/file/internal.h"
#include "storage/model/link/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static char *orphan_name(const model_object *object, error_report *error)
{
    return text_format(error, ORPHAN_PREFIX "%016" PRIx64, object->token);
}

static bool is_top(const model_object *object)
{
    return object == object->file->root || object == object->file->single_array;
}

static int append_prefix(const model_object *object, byte_buffer *prefix, error_report *error)
{
    if (is_top(object))
        return 0;
    if (!object->stored_in)
        return buffer_printf(prefix, error, ORPHAN_PREFIX "%016" PRIx64 "/", object->token);

    if (append_prefix(object->stored_in, prefix, error) ||
        buffer_append(prefix, object->stored_name, strlen(object->stored_name), error))
        return -1;
    return buffer_append(prefix, "/", 1, error);
}

char *placement_prefix(const model_object *object, error_report *error)
{
    byte_buffer prefix = {0};
    if (buffer_reserve(&prefix, 64, error) || buffer_append(&prefix, "", 0, error) ||
        append_prefix(object, &prefix, error))
        buffer_free(&prefix);
    return (char *)prefix.data;
}

char *placement_child_prefix(const model_object *group, const char *name, error_report *error)
{
    char *above = placement_prefix(group, error);
    char *prefix = above ? text_format(error, "%s%s/", above, name) : NULL;
    free(above);
    return prefix;
}

/* The name of the variable that netCDF hides behind a prefix, unless a node has that. */
static char *wanted_name(model_object *object, error_report *error)
{
    const group_link *home = object->home;
    if (!home)
        return orphan_name(object, error);
    const char *variable = object->dataset ? name_of_variable(home->name) : NULL;
    if (variable && strcmp(variable, ".") != 0) {
        char *name = name_escape(variable, error);
        if (!name || children_load_one(home->group, name, error)) {
            free(name);
            return NULL;
        }
        const group_child *child = children_get(home->group, name);
        if (!child || !child->object || child->object == object)
            return name;
        free(name);
    }
    return name_escape(home->name, error);
}

static void visit_chunks(model_object *object, int (*visit)(model_object *, error_report *),
                         int *result, error_report *error)
{
    size_t cursor = 0;
    if (object->dataset && object->dataset->chunks && visit(object, error))
        *result = -1;
    for (const group_child *child;
         object->group && (child = map_next(&object->group->children, &cursor));)
        if (child->object)
            visit_chunks(child->object, visit, result, error);
}

static int settle_chunks(model_object *dataset, error_report *error)
{
    (void)error;
    gather_settle(dataset->dataset->chunks);
    return 0;
}

static int relocate_chunks(model_object *dataset, error_report *error)
{
    if (dataset->dataset->is_draft)
        return 0;
    char *prefix = placement_prefix(dataset, error);
    int result =
        prefix ? gather_relocate(dataset->dataset->chunks, dataset->file->store, prefix, error)
               : -1;
    free(prefix);
    return result;
}

void placement_leave(model_object *object)
{
    if (object->stored_in)
        children_remove(object->stored_in, object->stored_name);
    free(object->stored_name);
    object->stored_in = NULL;
    object->stored_name = NULL;
}

static bool may_have_keys(const model_object *object)
{
    if (object->dataset && object->dataset->is_draft)
        return false;
    return !object->dataset || !object->is_unsaved || object->is_stored ||
           object->file->options.team ||
           (object->dataset->chunks && gather_has_stored(object->dataset->chunks));
}

static int move_keys(model_object *object, model_object *group, const char *prefix,
                     error_report *error)
{
    char *from = placement_prefix(object, error);
    int result = from ? 0 : -1;
    visit_chunks(object, settle_chunks, &result, error);
    if (result == 0 && !object->home)
        result = removal_unpublish(object, error);
    else if (result == 0 && (object->group || object->is_published))
        result = copies_before_move(object->is_published ? object->stored_in : NULL,
                                    object->stored_name, group, error);
    if (result == 0 && !team_follows(object->file) && may_have_keys(object))
        result = kv_move_prefix(object->file->store, from, prefix, zarr_metadata_names, error);
    free(from);
    return result;
}

static int relocate(model_object *object, model_object *group, char *name, error_report *error);

static bool has_place(const model_object *object)
{
    return object->stored_in || object == object->file->root;
}

/* Makes way for the node whose own name this is. That may be the very group that the occupant is
 * moving into, and then it waits where orphans do. */
static int evict(model_object *occupant, error_report *error)
{
    const group_link *home =
        occupant->home && has_place(occupant->home->group) ? occupant->home : NULL;
    char *name = home ? name_escape(home->name, error) : orphan_name(occupant, error);
    if (!name)
        return -1;
    model_object *group = home ? home->group : occupant->file->root;
    if (group != occupant->stored_in || strcmp(name, occupant->stored_name) != 0)
        return relocate(occupant, group, name, error);
    error_format(error, ERROR_EXISTS, "another node is stored as \"%s\"", name);
    free(name);
    return -1;
}

/* A listing goes out of date, and a team's has only nodes. So it is trusted only in a group that is
 * new, or where looking again would cost a round trip for each new node. */
static bool is_known_clear(const model_object *group, const group_child *child)
{
    const model_file *file = group->file;
    if (child)
        return child->object != NULL;
    return group->group->is_listed &&
           (group->group->is_created_here || (kv_is_remote(file->store) && !file->options.team));
}

/* Owns `name`. */
static int relocate(model_object *object, model_object *group, char *name, error_report *error)
{
    group_child *child = children_get(group, name);
    bool is_clear = !object->home || team_follows(object->file) || is_known_clear(group, child);
    char *prefix = placement_child_prefix(group, name, error);
    int result = -1;
    if (!prefix || (child && child->object && evict(child->object, error)) ||
        (!is_clear && removal_clear_prefix(object, prefix, error)) ||
        !(child = children_add(group, name, error)) ||
        (object->stored_in && move_keys(object, group, prefix, error)))
        goto done;

    placement_leave(object);
    child->object = object;
    child->is_read = true;
    object->stored_in = group;
    object->stored_name = name;
    name = NULL;
    object_mark(object, CHANGED_LINK);
    result = 0;
    visit_chunks(object, relocate_chunks, &result, error);
done:
    free(prefix);
    free(name);
    return result;
}

int placement_settle(model_object *object, error_report *error)
{
    model_object *group = object->home ? object->home->group : object->file->root;
    if (is_top(object))
        return 0;
    if (!has_place(group) && placement_settle(group, error))
        return -1;
    char *name = wanted_name(object, error);
    if (!name)
        return -1;
    if (group != object->stored_in || strcmp(name, object->stored_name) != 0)
        return relocate(object, group, name, error);
    free(name);
    return 0;
}

/* Invariant 3. An orphan has no document, so that no reader takes it for a node. */
static int store_group(model_object *group, error_report *error)
{
    if (!group->home)
        return has_place(group) ? 0 : placement_settle(group, error);
    if (store_group(group->home->group, error))
        return -1;
    if (group->is_stored)
        return 0;
    if (placement_settle(group, error) || node_write_early(group, document_edit_hints, error))
        return -1;
    group->is_stored = true;
    return 0;
}

int placement_prepare(model_object *object, error_report *error)
{
    if (object->home && store_group(object->home->group, error))
        return -1;
    return placement_settle(object, error);
}
