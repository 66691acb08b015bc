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

/* Owns `metadata`. Waiting writes move to the new chunks. */
static int exchange_metadata(model_object *dataset, zarr_array *metadata, error_report *error)
{
    dataset_state *state = dataset->dataset;
    zarr_array *old_metadata = state->metadata;
    gather_array *old_chunks = state->chunks;
    state->metadata = metadata;
    state->chunks = NULL;
    if (dataset->life == LIFE_STAGED && (dataset_open_chunks(dataset, error) < 0 ||
                                         gather_recut(old_chunks, state->chunks, error) < 0)) {
        dataset_close_chunks(dataset);
        state->metadata = old_metadata;
        state->chunks = old_chunks;
        zarr_array_free(metadata);
        return -1;
    }
    gather_array_close(old_chunks);
    zarr_array_free(old_metadata);
    return 0;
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
    if (exchange_metadata(dataset, metadata, error) < 0) {
        json_free(document);
        return -1;
    }
    json_free(dataset->document);
    dataset->document = document;
    dataset->size_bound = 0;
    return 0;
}

/* `forecast` may be NULL. */
static int lay_out(const model_object *dataset, const model_options *options,
                   const layout_forecast *forecast, json **document, error_report *error)
{
    model_type_use type = {dataset->type, NULL};
    dataset_request created = {options, &type, &dataset->dataset->space, &dataset->properties};
    layout_request request = dataset_layout_request(dataset->file, &created);
    if (forecast)
        request.forecast = *forecast;
    return layout_document(&request, document, error);
}

int model_dataset_expect(model_object *dataset, const model_options *options,
                         const layout_forecast *forecast, error_report *error)
{
    if (!model_dataset_is_untouched(dataset))
        return 0;
    json *first = NULL, *revised = NULL;
    if (lay_out(dataset, options, forecast, &revised, error) < 0)
        return -1;
    int status = 0;
    if (!have_same_layout(revised, dataset->document) &&
        (status = lay_out(dataset, options, NULL, &first, error)) == 0) {
        if (have_same_layout(first, dataset->document))
            status = adopt_layout(dataset, revised, error);
        json_free(first);
    }
    json_free(revised);
    return status;
}

bool model_dataset_may_recut(const model_object *dataset)
{
    const gather_array *chunks = dataset->dataset->chunks;
    return dataset->life == LIFE_STAGED && !dataset->file->communicator &&
           !dataset->file->options.is_draft && !file_is_inherited(dataset->file) && chunks &&
           gather_may_recut(chunks);
}

/* Of one chunk, in a shard or not. */
static const json *compression_of(const json *document)
{
    const json *codecs = json_get(document, "codecs");
    const json *inner = json_get(extension_configuration(json_first(codecs)), "codecs");
    return inner ? inner : codecs ? codecs : json_get(document, "compressor");
}

int model_dataset_recut(model_object *dataset, const model_options *options,
                        const layout_forecast *forecast, error_report *error)
{
    json *revised = NULL;
    uint64_t size = gather_unforeseen_size(dataset->dataset->chunks, forecast->element_count,
                                           forecast->element_size);
    if (size == 0)
        return 0;
    if (lay_out(dataset, options, &(layout_forecast){.element_size = size}, &revised, error) < 0)
        return -1;
    bool is_better = !have_same_layout(revised, dataset->document) &&
                     json_equal(compression_of(revised), compression_of(dataset->document));
    int status = is_better ? adopt_layout(dataset, revised, error) : 0;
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
