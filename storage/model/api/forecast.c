#include "storage/model/api/forecast.h"

#include "storage/model/edit/edit.h"

static const char *const LAYOUT_FIELDS[] = {"chunk_grid", "chunk_key_encoding", "codecs",
                                            "chunks",     "compressor",         "filters"};

/* Ranks could not agree on what they see, nor could the runs that share a draft. */
bool model_dataset_is_untouched(const model_object *dataset)
{
    return dataset->life == LIFE_NEW && dataset->form == FORM_NODE &&
           !dataset->file->communicator && !dataset->file->options.is_draft;
}

static bool have_same_layout(const json *a, const json *b)
{
    for (size_t i = 0; i < COUNT_OF(LAYOUT_FIELDS); i++) {
        const json *field = json_get(a, LAYOUT_FIELDS[i]);
        if (field && !json_equal(field, json_get(b, LAYOUT_FIELDS[i])))
            return false;
    }
    return true;
}

/* The dataset is changed only once nothing can fail. Its fill value may no longer be the
 * document's. */
static int adopt_layout(model_object *dataset, json *revised, error_report *error)
{
    dataset_state *state = dataset->dataset;
    json *document = json_copy(dataset->document);
    zarr_array *metadata = NULL;
    int status = document ? 0 : error_no_memory(error);
    for (size_t i = 0; i < COUNT_OF(LAYOUT_FIELDS) && status == 0; i++)
        if (json_get(revised, LAYOUT_FIELDS[i]))
            status =
                json_set(document, LAYOUT_FIELDS[i], json_detach(revised, LAYOUT_FIELDS[i]), error);
    if (status < 0 || zarr_array_parse(document, &metadata, error) < 0) {
        json_free(document);
        return -1;
    }
    if (metadata->type.size > 0)
        memcpy(metadata->fill.data, state->metadata->fill.data, metadata->fill.size);
    metadata->fill_is_null = state->metadata->fill_is_null;
    dataset_close_chunks(dataset);
    zarr_array_free(state->metadata);
    state->metadata = metadata;
    json_free(dataset->document);
    dataset->document = document;
    dataset->size_bound = 0;
    return 0;
}

int model_dataset_expect(model_object *dataset, const model_options *options,
                         const layout_forecast *forecast, error_report *error)
{
    if (!model_dataset_is_untouched(dataset))
        return 0;
    model_type_use type = {dataset->type, NULL};
    dataset_request created = {options, &type, &dataset->dataset->space, &dataset->properties};
    layout_request request = dataset_layout_request(dataset->file, &created), informed = request;
    json *first = NULL, *revised = NULL;
    informed.forecast = *forecast;
    if (layout_document(&informed, &revised, error) < 0)
        return -1;
    int status = 0;
    if (!have_same_layout(revised, dataset->document) &&
        (status = layout_document(&request, &first, error)) == 0) {
        if (have_same_layout(first, dataset->document))
            status = adopt_layout(dataset, revised, error);
        json_free(first);
    }
    json_free(revised);
    return status;
}

int model_file_expect_filtered(model_file *file, const model_options *options, error_report *error)
{
    for (size_t i = 0; i < file->changed_count; i++) {
        model_object *object = file->changed[i];
        if (object->dataset && !type_is_variable(object->type) &&
            model_dataset_expect(object, options, &(layout_forecast){.comes_filtered = true},
                                 error) < 0)
            return -1;
    }
    return 0;
}
