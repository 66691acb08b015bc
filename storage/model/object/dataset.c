#include "storage/model/format/hints.h"
#include "storage/model/object/failure.h"
#include "storage/model/object/profile.h"
#include "storage/zarr/separator.h"

#include <stdlib.h>
#include <string.h>

const zarr_array *dataset_metadata(const model_object *object)
{
    const dataset_state *state = object->dataset;
    return state && !state->space.is_null ? state->metadata : NULL;
}

bool dataset_is_placeholder(const model_object *object)
{
    return object->dataset && object->form != FORM_NODE && !object->properties.sources;
}

bool object_is_table_entry(const model_object *object)
{
    return object->form == FORM_EMBEDDED && !dataset_is_placeholder(object);
}

/* Another program's array has no token, and is known by what gives its chunks their meaning. */
static bool is_same_array(const model_object *dataset, const json *document)
{
    static const char *const fields[] = {"data_type", "chunk_grid",         "chunk_key_encoding",
                                         "codecs",    "fill_value",         "dtype",
                                         "chunks",    "compressor",         "filters",
                                         "order",     "dimension_separator"};
    uint64_t known = hints_token_of(dataset->document, "id");
    uint64_t found = hints_token_of(document, "id");
    if (known || !object_is_node(dataset))
        return found == known;
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const json *a = json_get(dataset->document, fields[i]), *b = json_get(document, fields[i]);
        if (a && b && !json_equal(a, b))
            return false;
    }
    return !found || found == dataset->token;
}

/* Two writers may make the same group. All roots have one token, so a root has the store's. */
static bool is_same_group(const model_object *group, const json *document)
{
    bool is_root = group == group->file->root;
    const char *key = is_root ? "store" : "id";
    uint64_t known = hints_token_of(group->document, key);
    uint64_t found = hints_token_of(document, key);
    /* A new v2 group meets only the attributes of an array that has taken its name. */
    if (!object_is_node(group))
        return !json_get(json_get(document, "attributes"), "_ARRAY_DIMENSIONS");
    return found == known || (!known && found == group->token);
}

int object_check_identity(const model_object *object, const json *document, error_report *error)
{
    if (zarr_is_array(document) == (object->dataset != NULL) &&
        (object->dataset ? is_same_array : is_same_group)(object, document))
        return 0;
    return object_refuse_stale(object, object_is_node(object) ? "replaced" : "created", error);
}

int object_refuse_stale(const model_object *object, const char *verb, error_report *error)
{
    if (!object->primary)
        return error_set(error, ERROR_EXISTS, "another program has %s %s", verb,
                         object == object->file->root ? "the root group" : "it");
    return error_set(error, ERROR_EXISTS, "another program has %s \"%s\"", verb,
                     object->stored_name ? object->stored_name : object->primary->name);
}

static int check_document(const void *dataset, const json *document, error_report *error)
{
    return object_check_identity(dataset, document, error);
}

static int reserve_name(void *dataset, error_report *error)
{
    const model_file *file = ((model_object *)dataset)->file;
    return file->reserve_name ? file->reserve_name(dataset, error) : 0;
}

static int check_place(const void *owner, error_report *error)
{
    const model_object *dataset = owner;
    bool has_keys = dataset->life == LIFE_UNLINKED || gather_has_stored(dataset->dataset->chunks);
    return has_keys && dataset->file->check_place ? dataset->file->check_place(dataset, error) : 0;
}

void dataset_guard_chunks(model_object *dataset)
{
    const dataset_state *state = dataset->dataset;
    const model_file *file = dataset->file;
    if (!state->chunks)
        return;
    bool is_guarded = !state->chunk_store;
    bool has_document = is_guarded && dataset->form == FORM_NODE && object_is_node(dataset);
    gather_set_document(state->chunks,
                        &(gather_document){has_document ? file->format : 0, state->saved_version,
                                           state->saved_shape, file->communicator, check_document,
                                           is_guarded ? reserve_name : NULL,
                                           is_guarded ? check_place : NULL, dataset,
                                           state->saved_version ? 0 : file->trusted_age,
                                           hints_token_of(dataset->document, "id") != 0});
    gather_adopt_shape(state->chunks, state->shape);
}

static element_fields fields_of_type(const model_type *type)
{
    if (!type->variable)
        return (element_fields){0};
    return (element_fields){value_field_count(type) / 8 + 1, value_merge_fields, type};
}

int dataset_open_chunks(model_object *dataset, error_report *error)
{
    dataset_state *state = dataset->dataset;
    if (state->chunks)
        return 0;
    if (object_check_usable(dataset, error) < 0)
        return -1;
    if (state->metadata->unsupported)
        return error_set(error, ERROR_UNSUPPORTED, "%s", state->metadata->unsupported);
    char *prefix = dataset_chunk_prefix(dataset, error);
    if (!prefix)
        return -1;
    if (!state->chunk_store)
        state->chunk_store = dataset->file->chunk_store;
    gather_source source = {state->chunk_store ? state->chunk_store : dataset->file->store,
                            prefix,
                            state->metadata,
                            state->element_axes,
                            state->chunk_store || !object_is_node(dataset),
                            fields_of_type(dataset->type),
                            dataset_profile_of(dataset)};
    int status = zarr_find_separator(source.store, prefix, dataset->file->writable, state->metadata,
                                     error) < 0
                     ? -1
                     : gather_array_open(&source, &state->chunks, error);
    free(prefix);
    if (status < 0)
        return -1;
    dataset_guard_chunks(dataset);
    if (!dataset->primary && !state->has_staging_prefix)
        gather_mark_staged(state->chunks);
    return 0;
}

void dataset_close_chunks(model_object *dataset)
{
    gather_array_close(dataset->dataset->chunks);
    dataset->dataset->chunks = NULL;
}

void dataset_leave_staging_prefix(model_object *dataset)
{
    if (dataset->dataset->has_staging_prefix)
        dataset_close_chunks(dataset);
    dataset->dataset->has_staging_prefix = false;
}

void dataset_note_version(model_object *object, uint64_t version)
{
    dataset_state *state = object->dataset;
    uint64_t shape[MAX_RANK];
    /* The document may have another writer's shape, which the gather core must then read. */
    if (!state || !state->metadata ||
        !zarr_read_lengths(json_get(object->document, "shape"), state->metadata->rank, shape) ||
        memcmp(shape, state->saved_shape, state->space.rank * sizeof *shape) != 0)
        return;
    state->saved_version = version;
    dataset_guard_chunks(object);
}

void dataset_shape_saved(model_object *dataset)
{
    dataset_state *state = dataset->dataset;
    memcpy(state->saved_shape, state->shape, sizeof state->shape);
    state->saved_version = 0;
    state->shrunk_axes = 0;
    dataset_guard_chunks(dataset);
}

void dataset_state_clear(dataset_state *state)
{
    gather_array_close(state->chunks);
    zarr_array_free(state->metadata);
    buffer_free(&state->own_fill);
    free(state->committed_type.path);
    *state = (dataset_state){.revision = state->revision};
}
