/* Giving nodes their places in the store. A new node takes none until it is written. */
#include "storage/model/edit/edit.h"
#include "storage/model/format/name.h"
#include "storage/model/load/load.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/document.h"
#include "storage/model/save/identity.h"
#include "storage/model/save/link_conflict.h"
#include "storage/model/save/node.h"
#include "storage/model/save/reservation.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

static char *orphan_name(const model_object *object, error_report *error)
{
    return text_format(error, ORPHAN_PREFIX "%016" PRIx64, object->token);
}

/* netCDF prefixes a variable that is named like a dimension but is not its coordinate. Zarr readers
 * should see the variable's own name, unless another node has that. */
static char *wanted_name(model_object *object, error_report *error)
{
    const group_link *link = object->primary;
    if (!link)
        return orphan_name(object, error);
    const char *variable = object->dataset ? name_of_variable(link->name) : NULL;
    if (variable && strcmp(variable, ".") != 0) {
        char *name = name_escape(variable, error);
        if (!name || children_load_one(link->group, name, error) < 0) {
            free(name);
            return NULL;
        }
        const group_child *child = group_get_child(link->group, name);
        if (!child || !child->object || child->object == object)
            return name;
        free(name);
    }
    return name_escape(link->name, error);
}

/* Visits each dataset at or under the object that has open chunks there. Goes on after a failure.
 */
static int visit_chunks(model_object *object, int (*visit)(model_object *, error_report *),
                        error_report *error)
{
    int status = 0;
    size_t cursor = 0;
    if (object->dataset)
        return object->dataset->chunks && !object->dataset->has_staging_prefix
                   ? visit(object, error)
                   : 0;
    for (const group_child *child; (child = map_next(&object->group->children, &cursor));)
        if (child->object && visit_chunks(child->object, visit, error) < 0)
            status = -1;
    return status;
}

static int drain_chunks(model_object *dataset, error_report *error)
{
    (void)error;
    gather_drain(dataset->dataset->chunks);
    return 0;
}

/* In a group that has moved, chunks with no document would be taken for leftovers. */
static int reserve_anew(model_object *dataset, error_report *error)
{
    if (!gather_has_stored(dataset->dataset->chunks) && !dataset->file->communicator)
        return 0;
    return reservation_make_all(dataset->file, &dataset, 1, error) < 0
               ? -1
               : reservation_outcome(dataset, error);
}

static int relocate_chunks(model_object *dataset, error_report *error)
{
    char *prefix = object_prefix(dataset, error);
    int status =
        prefix ? gather_relocate(dataset->dataset->chunks, dataset->file->store, prefix, error)
               : -1;
    free(prefix);
    return status < 0 ? -1 : reserve_anew(dataset, error);
}

static bool may_have_keys(const model_object *object)
{
    const dataset_state *state = object->dataset;
    if (!state || (object->life != LIFE_NEW && object->life != LIFE_STAGED))
        return true;
    /* Another rank may have stored chunks. */
    return !state->has_staging_prefix &&
           (object->file->communicator || (state->chunks && gather_has_stored(state->chunks)));
}

/* An orphan has no document, so that no reader takes it for a node. */
static int prepare_move(model_object *object, model_object *group, const char *name,
                        error_report *error)
{
    if (!object->primary)
        return removal_remove_document(object, error);
    if (object_is_node(object) &&
        consolidation_before_change(object->stored_in, object->stored_name, error) < 0)
        return -1;
    return object->group || object_is_node(object) ? consolidation_before_change(group, name, error)
                                                   : 0;
}

static int move_keys(model_object *object, model_object *group, const char *name, const char *to,
                     error_report *error)
{
    if (visit_chunks(object, drain_chunks, error) < 0 ||
        prepare_move(object, group, name, error) < 0)
        return -1;
    if (!file_writes_metadata(object->file) || !may_have_keys(object))
        return 0;
    char *from = object_prefix(object, error);
    int status =
        from ? kv_move_prefix(object->file->store, from, to, zarr_metadata_names, error) : -1;
    free(from);
    return status;
}

static bool has_place(const model_object *object)
{
    return object->stored_in || object == object->file->root;
}

static bool is_at(const model_object *object, const model_object *group, const char *name)
{
    return object->stored_in == group && strcmp(object->stored_name, name) == 0;
}

static int relocate(model_object *object, model_object *group, const char *name,
                    error_report *error);

/* Moves a netCDF variable away from a name that another node needs. If the variable is moving into
 * that very node, it waits where orphans do. */
static int evict(model_object *occupant, error_report *error)
{
    if (object_reload(occupant, error) < 0)
        return -1;
    const group_link *link =
        occupant->primary && has_place(occupant->primary->group) ? occupant->primary : NULL;
    model_object *group = link ? link->group : occupant->file->root;
    char *name = link ? name_escape(link->name, error) : orphan_name(occupant, error);
    if (!name)
        return -1;
    int status = is_at(occupant, group, name)
                     ? error_set(error, ERROR_EXISTS, "another node is stored as \"%s\"", name)
                     : relocate(occupant, group, name, error);
    free(name);
    return status;
}

/* A listing goes out of date, and that of a parallel file has only nodes. So it is trusted only in
 * a group that is new, or where looking again would cost a round trip for each new node. */
static bool is_known_clear(const model_object *group, const group_child *child)
{
    const model_file *file = group->file;
    if (child)
        return child->object != NULL;
    return group->group->is_listed && (group->group->is_created_here ||
                                       (file->capabilities.has_latency && !file->communicator));
}

/* A dataset with no keys yet reserves its name later, with others, unless any rank may store some.
 * A group with no link has no document, so only its claim shows that its members are in use. */
static int make_way(model_object *object, bool is_clear, const char *prefix, error_report *error)
{
    if (!file_writes_metadata(object->file))
        return 0;
    if (may_have_keys(object) &&
        (object->stored_in ||
         (object->dataset ? object->file->communicator != NULL : !object->primary)))
        return reservation_make(object, prefix, error);
    return is_clear ? 0 : reservation_clear(object, prefix, error);
}

/* Keys move at once, so what they leave and what they enter must both be what they were. A new
 * orphan has been checked by its delete, which must not fail halfway. */
static int check_move(model_object *object, const model_object *group, error_report *error)
{
    if (!object->stored_in || !object->primary || !may_have_keys(object))
        return 0;
    if (object_reload(object, error) < 0 || identity_check(object, error) < 0)
        return -1;
    return group == object->stored_in ? 0 : identity_check(group, error);
}

static int relocate(model_object *object, model_object *group, const char *name,
                    error_report *error)
{
    if (check_move(object, group, error) < 0)
        return -1;
    int status = -1;
    group_child *child = group_get_child(group, name);
    bool is_clear = !object->primary || is_known_clear(group, child);
    char *prefix = object_child_prefix(group, name, error);
    char *stored_name = text_format(error, "%s", name);
    if (!prefix || !stored_name || (child && child->object && evict(child->object, error) < 0) ||
        make_way(object, is_clear, prefix, error) < 0 ||
        !(child = group_add_child(group, name, error)) ||
        (object->stored_in && move_keys(object, group, name, prefix, error) < 0))
        goto done;

    object_leave_place(object);
    child->object = object;
    child->is_read = true;
    object->stored_in = group;
    object->stored_name = stored_name;
    stored_name = NULL;
    object_mark(object, CHANGED_LINK);
    reservation_end(object);
    status = visit_chunks(object, relocate_chunks, error);
done:
    free(prefix);
    free(stored_name);
    return status;
}

int placement_update(model_object *object, error_report *error)
{
    model_object *group = object->primary ? object->primary->group : object->file->root;
    if (object_is_top(object))
        return 0;
    if (!has_place(group) && placement_update(group, error) < 0)
        return -1;
    char *name = wanted_name(object, error);
    if (!name)
        return -1;
    int status = is_at(object, group, name) ? 0 : relocate(object, group, name, error);
    free(name);
    return status;
}

/* Invariant 3. An orphan gets a place, but no document. */
static int reserve_group(model_object *group, error_report *error)
{
    if (!group->primary)
        return has_place(group) ? 0 : placement_update(group, error);
    if (reserve_group(group->primary->group, error) < 0)
        return -1;
    if (object_is_node(group))
        return 0;
    if (placement_update(group, error) < 0 || link_conflict_check_node(group, error) < 0 ||
        consolidation_before_group(group, error) < 0 ||
        node_write_early(group, document_edit_hints, error) < 0)
        return -1;
    object_become(group, LIFE_RESERVED);
    return 0;
}

int placement_prepare(model_object *object, error_report *error)
{
    if (object->primary && reserve_group(object->primary->group, error) < 0)
        return -1;
    return placement_update(object, error);
}
