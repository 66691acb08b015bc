#include "storage/model/dataset/internal.h"
#include "storage/model/file/internal.h"
#include "storage/model/object/hints.h"
#include "storage/model/object/internal.h"
#include "storage/model/team/internal.h"

#include <stdlib.h>
#include <string.h>

void dataset_state_clear(dataset_state *state)
{
    gather_array_close(state->chunks);
    zarr_array_free(state->metadata);
    free(state->committed.path);
    *state = (dataset_state){.revision = state->revision};
}

static int describe_type(const model_type_use *use, json *hints, error_report *error)
{
    json *description = NULL;
    model_target target = {0};
    if (type_to_json(use->type, &description, error) || json_set(hints, "type", description, error))
        return -1;
    if (!use->committed)
        return 0;
    int result = model_target_of(use->committed, &target, error) ||
                 json_set(hints, "committed", hints_new_target(&target), error);
    free(target.path);
    return result ? -1 : 0;
}

static int describe_space(const model_space *space, const model_properties *properties, json *hints,
                          error_report *error)
{
    if (space->is_null)
        return json_set(hints, "null", json_new_boolean(true), error);
    if (properties->layout != LAYOUT_CHUNKED &&
        memcmp(space->extent, space->maximum, space->rank * sizeof(uint64_t)) == 0)
        return 0;
    return json_set(hints, "maximum", hints_new_lengths(space->maximum, space->rank), error);
}

static int describe_fill(const model_properties *properties, json *hints, error_report *error)
{
    if (properties->fill_state != FILL_GIVEN || layout_applies_fill(properties))
        return 0;
    return json_set(hints, "unused_fill", value_bytes_to_json(buffer_view(&properties->fill)),
                    error);
}

model_object *dataset_build(model_file *file, const model_type_use *type, const model_space *space,
                            const model_properties *properties, uint64_t token, error_report *error)
{
    json *document = NULL;
    if (layout_document(file, type->type, space, properties, &document, error))
        return NULL;
    model_object *dataset = object_create(file, OBJECT_DATASET, token, document, NULL, error);
    if (!dataset)
        return NULL;
    json *hints = hints_of(document);
    if (describe_type(type, hints, error) || describe_space(space, properties, hints, error) ||
        describe_fill(properties, hints, error) ||
        properties_to_json(properties, space->rank, json_get(hints, "properties"), error) ||
        dataset_load(dataset, hints, error)) {
        object_free(dataset);
        return NULL;
    }
    return dataset;
}

static int create(model_file *file, const model_place *place, const model_type_use *type,
                  const model_space *space, const model_properties *properties,
                  model_object **dataset, error_report *error)
{
    if (file_check_writable(file, error))
        return -1;
    ahead_step(file);
    model_object *object = dataset_build(file, type, space, properties, 0, error);
    if (!object)
        return -1;
    const char *unsupported = object->dataset->metadata->unsupported;
    bool failed =
        unsupported ? error_set(error, ERROR_UNSUPPORTED, "%s", unsupported)
                    : type->committed && model_object_adjust_link_count(type->committed, 1, error);
    return object_deliver(object, failed, place, dataset, error);
}

int model_dataset_create(model_file *file, const model_place *place, const model_type_use *type,
                         const model_space *space, const model_properties *properties,
                         model_object **dataset, error_report *error)
{
    *dataset = NULL;
    if (team_begin(file, error))
        return -1;
    int status = create(file, place, type, space, properties, dataset, error);
    /* Any member may be the first to write, and only the leader can make the place ready. */
    if (status == 0 && file->options.team)
        status = placement_prepare(*dataset, error);
    if (team_wait(file, status, error) == 0)
        return 0;
    model_object_release(*dataset);
    *dataset = NULL;
    return -1;
}

const model_space *model_dataset_space(const model_object *dataset)
{
    return &dataset->dataset->space;
}

uint64_t model_dataset_revision(const model_object *dataset)
{
    return dataset->dataset->revision;
}

bool model_dataset_is_foreign(const model_object *dataset)
{
    return dataset->dataset->is_foreign;
}

const zarr_array *model_dataset_metadata(const model_object *dataset)
{
    return dataset->dataset->space.is_null ? NULL : dataset->dataset->metadata;
}

int model_dataset_committed_type(model_object *dataset, model_object **committed,
                                 error_report *error)
{
    const model_target *target = &dataset->dataset->committed;
    *committed = NULL;
    if (target->token && target_seek(dataset->file, target, committed, error))
        return -1;
    if (*committed &&
        ((*committed)->kind != OBJECT_TYPE || !type_equal((*committed)->type, dataset->type)))
        *committed = NULL;
    if (*committed)
        model_object_retain(*committed);
    return 0;
}

int dataset_open_chunks(model_object *dataset, error_report *error)
{
    dataset_state *state = dataset->dataset;
    if (state->chunks)
        return 0;
    if (dataset->damage)
        return error_set(error, ERROR_CORRUPT, "%s", dataset->damage);
    if (state->is_abandoned)
        return error_set(error, ERROR_EXISTS, ABANDONED);
    if (state->metadata->unsupported)
        return error_set(error, ERROR_UNSUPPORTED, "%s", state->metadata->unsupported);
    char *prefix = (state->is_draft ? draft_prefix : placement_prefix)(dataset, error);
    gather_source source = {dataset->file->store, prefix, state->metadata, state->element_axes,
                            !dataset->is_stored};
    int result = prefix ? gather_array_open(&source, &state->chunks, error) : -1;
    if (result == 0)
        gather_adopt_shape(state->chunks, state->shape);
    if (result == 0 && !dataset->home && !state->is_draft)
        gather_make_provisional(state->chunks);
    free(prefix);
    return result;
}

void dataset_close_chunks(model_object *dataset)
{
    gather_array_close(dataset->dataset->chunks);
    dataset->dataset->chunks = NULL;
}

static int begin_writing(model_object *dataset, error_report *error)
{
    bool is_alone = !dataset->file->options.team;
    if (!is_alone && dataset_is_placeholder(dataset))
        return error_set(error, ERROR_UNSUPPORTED,
                         "it stands for a dimension, and cannot be written in parallel");
    bool needs_place = !dataset->is_stored && (dataset->home || !dataset->dataset->is_draft);
    if (dataset_set_placeholder(dataset, false, error) ||
        (is_alone && needs_place && placement_prepare(dataset, error)) ||
        dataset_open_chunks(dataset, error))
        return -1;
    dataset->dataset->has_elements = true;
    dataset->file->has_drafts |= dataset->dataset->is_draft;
    object_mark(dataset, CHANGED_ELEMENTS);
    return 0;
}

int model_dataset_chunks(model_object *dataset, bool for_writing, gather_array **chunks,
                         error_report *error)
{
    if (for_writing ? object_check_writable(dataset, error) : draft_follow(dataset, error))
        return -1;
    if (for_writing && !(dataset->changes & CHANGED_ELEMENTS) ? begin_writing(dataset, error)
                                                              : dataset_open_chunks(dataset, error))
        return -1;
    dataset->dataset->revision += for_writing;
    *chunks = dataset->dataset->chunks;
    return 0;
}
