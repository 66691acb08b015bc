/* An object's changes, applied to whatever its document is by now (invariant 6). Each edit only
 * reads the object, and gives the same result when it is repeated. */
#include "storage/model/link/name.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"

#include <stdlib.h>
#include <string.h>

int document_describe_link(const group_link *link, json *hint, error_report *error)
{
    if (link->group->properties.link_order && link->order != NO_ORDER &&
        json_set(hint, "order", json_new_int64(link->order), error))
        return -1;
    return link->utf8 ? json_set(hint, "utf8", json_new_boolean(true), error) : 0;
}

static int describe_name(const model_object *object, json *hint, error_report *error)
{
    if (!object->stored_name)
        return 0;
    char *plain = name_unescape(object->stored_name, error);
    int result = plain ? 0 : -1;
    if (plain && strcmp(plain, object->home->name) != 0 &&
        (json_set(hint, "name", value_name_to_json(object->home->name), error) ||
         json_set(hint, "stored_as", value_name_to_json(object->stored_name), error)))
        result = -1;
    free(plain);
    return result;
}

static int edit_link(const model_object *object, json *hints, error_report *error)
{
    hints_remove(hints, "link");
    if (!object->home)
        return 0;
    /* Another program's node had a token from its old name, which references may hold. */
    if (!json_get(hints, "id") && json_set(hints, "id", hints_new_token(object->token), error))
        return -1;
    json *hint = hints_member(hints, "link", error);
    if (!hint || document_describe_link(object->home, hint, error) ||
        describe_name(object, hint, error))
        return -1;
    if (json_count(hint) == 0)
        hints_remove(hints, "link");
    return 0;
}

static int edit_group(const model_object *group, json *hints, error_report *error)
{
    const group_state *state = group->group;
    int64_t stored = 0;
    if (group->changes & RESTARTED_ORDER)
        hints_remove(hints, "next_order");
    if ((group->changes & CHANGED_ORDER) &&
        (!json_to_int64(json_get(hints, "next_order"), &stored) || stored < state->next_order) &&
        json_set(hints, "next_order", json_new_int64(state->next_order), error))
        return -1;
    return hints_merge(hints, "placeholders", state->placeholder_changes, error);
}

/* Writers that grow an axis agree on the greater length. */
static int edit_shape(const dataset_state *state, json *document, uint64_t *shape,
                      error_report *error)
{
    unsigned rank = state->metadata->rank;
    if (!hints_read_lengths(json_get(document, "shape"), rank, shape))
        return error_set(error, ERROR_EXISTS, "another program has replaced it");
    for (unsigned axis = 0; axis < state->space.rank; axis++) {
        bool grew = state->shape[axis] > state->saved_shape[axis];
        if ((state->shrunk_axes >> axis & 1) || (grew && state->shape[axis] > shape[axis]))
            shape[axis] = state->shape[axis];
    }
    return json_set(document, "shape", json_new_uint64_array(shape, rank), error);
}

static int edit_extent(const dataset_state *state, json *document, json *hints, error_report *error)
{
    uint64_t shape[MAX_RANK];
    unsigned rank = state->space.rank;
    if (edit_shape(state, document, shape, error))
        return -1;
    hints_remove(hints, "padded");
    if (memcmp(state->space.extent, state->shape, rank * sizeof *shape) == 0)
        return 0;
    json *padded = hints_member(hints, "padded", error);
    return !padded ||
                   json_set(padded, "extent", json_new_uint64_array(state->space.extent, rank),
                            error) ||
                   json_set(padded, "shape", json_new_uint64_array(state->shape, rank), error)
               ? -1
               : 0;
}

int document_edit_shape(void *context, json *document, bool existed, error_report *error)
{
    const model_object *dataset = context;
    uint64_t shape[MAX_RANK];
    (void)existed;
    return edit_shape(dataset->dataset, document, shape, error);
}

/* Two writers may make the same group, but not the same array. */
int document_check_identity(const model_object *object, const json *document, error_report *error)
{
    uint64_t known = hints_read_token(json_get(hints_of(object->document), "id"));
    uint64_t found = hints_read_token(json_get(hints_of(document), "id"));
    bool is_other = object->dataset && found != known && (!object->is_stored || (known && found));
    if (is_other || zarr_is_array(document) != (object->dataset != NULL))
        return error_set(error, ERROR_EXISTS, "another program has %s \"%s\"",
                         object->is_stored ? "replaced" : "created",
                         object->home ? object->home->name : "/");
    return 0;
}

static int edit_hints(const model_object *object, json *document, json *hints, error_report *error)
{
    unsigned changes = object->changes;
    if (changes & CHANGED_COMMENT)
        hints_remove(hints, "comment");
    if (changes & CHANGED_LINK_COUNT)
        hints_remove(hints, "link_count");
    if (((changes & CHANGED_LINK) && edit_link(object, hints, error)) ||
        ((changes & CHANGED_COMMENT) && object->comment &&
         json_set(hints, "comment", value_name_to_json(object->comment), error)) ||
        ((changes & CHANGED_LINK_COUNT) && object->link_count > 1 &&
         json_set(hints, "link_count", json_new_uint64(object->link_count), error)) ||
        ((changes & CHANGED_SHAPE) && edit_extent(object->dataset, document, hints, error)) ||
        (object->group && edit_group(object, hints, error)))
        return -1;
    return object->properties.track_times
               ? json_set(hints, "time", json_new_int64(object->change_time), error)
               : 0;
}

static int edit(const model_object *object, const attribute_set *attributes, json *document,
                bool existed, error_report *error)
{
    if (existed && document_check_identity(object, document, error))
        return -1;
    json *hints = hints_begin(document, error);
    json *array = object->dataset && object->file->format == 3 ? document : NULL;
    if (!hints || edit_hints(object, document, hints, error) ||
        attributes_apply(attributes, array, json_get(document, "attributes"), hints, error))
        return -1;
    hints_end(document);
    return 0;
}

int document_edit_hints(void *context, json *document, bool existed, error_report *error)
{
    return edit(context, NULL, document, existed, error);
}

int document_edit(void *context, json *document, bool existed, error_report *error)
{
    const model_object *object = context;
    return edit(object, object->attributes, document, existed, error);
}
