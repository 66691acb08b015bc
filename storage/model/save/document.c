#include "storage/model/save/document.h"

#include "storage/model/attribute/attribute.h"
#include "storage/model/format/fill.h"
#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"

#include <stdlib.h>
#include <string.h>

int document_describe_link(const group_link *link, json *hint, error_report *error)
{
    if (link->group->properties.link_order && link->order != NO_ORDER &&
        json_set(hint, "order", json_new_int64(link->order), error) < 0)
        return -1;
    return link->utf8 ? json_set(hint, "utf8", json_new_boolean(true), error) : 0;
}

/* The link's name is recorded only where the node's name does not give it. */
static int describe_name(const model_object *object, json *hint, error_report *error)
{
    if (!object->stored_name)
        return 0;
    char *plain = name_unescape(object->stored_name, error);
    if (!plain)
        return -1;
    bool is_implied = strcmp(plain, object->primary->name) == 0;
    free(plain);
    if (is_implied)
        return 0;
    if (json_set(hint, "name", value_name_to_json(object->primary->name), error) < 0)
        return -1;
    return json_set(hint, "stored_as", value_name_to_json(object->stored_name), error);
}

static int edit_link(const model_object *object, json *hints, error_report *error)
{
    hints_remove(hints, "link");
    if (!object->primary)
        return 0;
    /* Another program's node got its token from its name, so a move must store the token. */
    if (!json_get(hints, "id") && json_set(hints, "id", hints_new_token(object->token), error) < 0)
        return -1;
    json *hint = hints_member(hints, "link", error);
    if (!hint || document_describe_link(object->primary, hint, error) < 0 ||
        describe_name(object, hint, error) < 0)
        return -1;
    if (json_count(hint) == 0)
        hints_remove(hints, "link");
    return 0;
}

static int edit_group(const model_object *group, json *hints, error_report *error)
{
    const group_state *state = group->group;
    const json *user_block = json_get(hints_of(group->document), USER_BLOCK_HINT);
    int64_t stored = 0;
    if (user_block && !json_get(hints, USER_BLOCK_HINT) &&
        json_set(hints, USER_BLOCK_HINT, json_copy(user_block), error) < 0)
        return -1;
    if (group->changes & RESTARTED_ORDER)
        hints_remove(hints, "next_order");
    if ((group->changes & CHANGED_ORDER) &&
        (!json_to_int64(json_get(hints, "next_order"), &stored) || stored < state->next_order) &&
        json_set(hints, "next_order", json_new_int64(state->next_order), error) < 0)
        return -1;
    return hints_merge(hints, "placeholders", state->placeholder_changes, error);
}

/* Writers that grow an axis agree on the greater length. */
static int edit_shape(const dataset_state *state, json *document, uint64_t *shape,
                      error_report *error)
{
    unsigned rank = state->metadata->rank;
    if (!zarr_read_lengths(json_get(document, "shape"), rank, shape))
        return error_set(error, ERROR_EXISTS, "another program has replaced it");
    for (unsigned axis = 0; axis < state->space.rank; axis++) {
        bool grew = state->shape[axis] > state->saved_shape[axis];
        if (grew && shape[axis] < state->saved_shape[axis])
            return error_set(error, ERROR_EXISTS, "another program has shrunk it");
        if ((state->shrunk_axes >> axis & 1) || (grew && state->shape[axis] > shape[axis]))
            shape[axis] = state->shape[axis];
    }
    return json_set(document, "shape", json_new_uint64_array(shape, rank), error);
}

static int edit_extent(const dataset_state *state, json *document, json *hints, error_report *error)
{
    uint64_t shape[MAX_RANK];
    unsigned rank = state->space.rank;
    if (edit_shape(state, document, shape, error) < 0)
        return -1;
    hints_remove(hints, "padded");
    if (memcmp(state->space.extent, state->shape, rank * sizeof *shape) == 0)
        return 0;
    json *padded = hints_member(hints, "padded", error);
    if (!padded ||
        json_set(padded, "extent", json_new_uint64_array(state->space.extent, rank), error) < 0)
        return -1;
    return json_set(padded, "shape", json_new_uint64_array(state->shape, rank), error);
}

int document_edit_shape(void *context, json *document, bool existed, error_report *error)
{
    const model_object *dataset = context;
    uint64_t shape[MAX_RANK];
    (void)existed;
    return edit_shape(dataset->dataset, document, shape, error);
}

static int edit_type(const zarr_array *array, json *document, error_report *error)
{
    json *spelling = NULL;
    if (zarr_type_to_json(&array->type, array->format, &spelling, error) < 0)
        return -1;
    return json_set(document, array->format == 2 ? "dtype" : "data_type", spelling, error);
}

/* One writer may grow the array while another finds it complete. Whichever comes second sees to it
 * that the new part reads as the dataset's own fill value. */
static int edit_fill(const model_object *dataset, json *document, json *hints, error_report *error)
{
    const dataset_state *state = dataset->dataset;
    const zarr_array *array = state->metadata;
    byte_view fill = buffer_view(&array->fill), own = buffer_view(&state->own_fill);
    uint64_t shape[MAX_RANK];
    json *value = NULL;
    if (!(dataset->changes & CHANGED_FILL) && (array->unsupported || !json_get(hints, OWN_FILL)))
        return 0;
    if (own.size > 0 && (!hints_read_lengths(json_get(document, "shape"), array->rank, shape) ||
                         memcmp(shape, state->shape, state->space.rank * sizeof *shape) != 0))
        return 0;
    if ((own.size > 0 || json_get(hints, OWN_FILL)) &&
        json_set(hints, OWN_FILL, json_new_base64(own.size > 0 ? own : fill), error) < 0)
        return -1;
    if (array->fill_is_null)
        value = json_new_null();
    else if (zarr_fill_to_json(&array->type, array->format, fill, &value, error) < 0)
        return -1;
    if (json_set(document, "fill_value", value, error) < 0)
        return -1;
    return fill_describe_bits(document, &array->type, array->format, fill, error);
}

static int edit_hints(const model_object *object, json *document, json *hints, error_report *error)
{
    unsigned changes = object->changes;
    if (changes & CHANGED_COMMENT)
        hints_remove(hints, "comment");
    if (changes & CHANGED_LINK_COUNT)
        hints_remove(hints, "link_count");
    if (((changes & CHANGED_LINK) && edit_link(object, hints, error) < 0) ||
        ((changes & CHANGED_COMMENT) && object->comment &&
         json_set(hints, "comment", value_name_to_json(object->comment), error) < 0) ||
        ((changes & CHANGED_LINK_COUNT) && object->link_count > 1 &&
         json_set(hints, "link_count", json_new_uint64(object->link_count), error) < 0) ||
        ((changes & CHANGED_SHAPE) && edit_extent(object->dataset, document, hints, error) < 0) ||
        ((changes & CHANGED_TYPE) && edit_type(object->dataset->metadata, document, error) < 0) ||
        ((changes & (CHANGED_SHAPE | CHANGED_FILL)) &&
         edit_fill(object, document, hints, error) < 0) ||
        (object->group && edit_group(object, hints, error) < 0))
        return -1;
    return object->properties.track_times
               ? json_set(hints, "time", json_new_int64(object->change_time), error)
               : 0;
}

static int edit(const model_object *object, const attribute_changes *attributes, json *document,
                bool existed, error_report *error)
{
    if (existed && object_check_identity(object, document, error) < 0)
        return -1;
    json *hints = hints_begin(document, error);
    json *array = object->dataset && object->file->format == 3 ? document : NULL;
    if (!hints || edit_hints(object, document, hints, error) < 0 ||
        (attributes && attribute_changes_apply(attributes, array, json_get(document, "attributes"),
                                               hints, error) < 0))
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
    return edit(object, &object->attributes.changes, document, existed, error);
}

void document_saved(model_object *object, json *document)
{
    if (document != object->document)
        json_free(object->document);
    object->document = document;
    object->text_hash = 0;
    attribute_changes_clear(&object->attributes.changes);
    object_unmark(object, CHANGED_DOCUMENT);
    if (object->group) {
        json_free(object->group->placeholder_changes);
        object->group->placeholder_changes = NULL;
    }
    if (object->dataset)
        dataset_shape_saved(object);
    object_become(object, LIFE_STORED);
}
