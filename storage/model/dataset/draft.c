/* A new dataset on a local disk keeps its chunks where no one else looks, until it is first
 * flushed. Its document joins them there, and one rename publishes all. So of two processes that
 * create one name, neither can touch the other's chunks, and the second learns that it is. */
#include "storage/model/dataset/internal.h"
#include "storage/model/file/internal.h"
#include "storage/model/link/name.h"
#include "storage/model/object/internal.h"

#include <inttypes.h>
#include <stdlib.h>

/* Two levels, since a directory with a document directly under the root would be a node. */
char *draft_prefix(const model_object *dataset, error_report *error)
{
    return text_format(error, DRAFT_PREFIX "%016" PRIx64 "/%016" PRIx64 "/",
                       dataset->file->token_seed, dataset->token);
}

bool draft_has_keys(const model_object *object)
{
    const dataset_state *state = object->dataset;
    return state && state->is_draft && state->has_elements && state->chunks;
}

/* A move can fail after its rename, when it syncs. */
static bool has_left(const model_object *dataset, char *prefix)
{
    error_report unused;
    zarr_node node = {.prefix = prefix};
    bool is_gone =
        zarr_nodes_read(dataset->file->store, dataset->file->format, &node, 1, &unused) == 0 &&
        !node.document && !node.damage;
    node.prefix = NULL;
    zarr_node_clear(&node);
    return is_gone;
}

int draft_publish(model_object *dataset, error_report *error)
{
    char *from = draft_prefix(dataset, error);
    char *to = from ? placement_prefix(dataset, error) : NULL;
    int result =
        to ? kv_move_prefix(dataset->file->store, from, to, zarr_metadata_names, error) : -1;
    dataset->is_stored = result == 0 || (to && has_left(dataset, from));
    free(from);
    free(to);
    return result;
}

int draft_follow(model_object *dataset, error_report *error)
{
    const model_file *file = dataset->file;
    if (!file_is_inherited(file) || !draft_has_keys(dataset) || !dataset->stored_in)
        return 0;
    error_report unused;
    zarr_node node = {.prefix = placement_prefix(dataset, error)};
    int result = node.prefix ? zarr_nodes_read(file->store, file->format, &node, 1, error) : -1;
    if (result == 0 && node.document &&
        document_check_identity(dataset, node.document, &unused) == 0) {
        result = gather_relocate(dataset->dataset->chunks, file->store, node.prefix, error);
        dataset->dataset->is_draft = result != 0;
    }
    zarr_node_clear(&node);
    return result;
}

void draft_end(model_object *object)
{
    if (!object->dataset || !object->dataset->is_draft)
        return;
    dataset_close_chunks(object);
    object->dataset->is_draft = false;
}

int draft_delete(model_object *dataset, error_report *error)
{
    bool has_keys = draft_has_keys(dataset);
    dataset_close_chunks(dataset);
    if (!has_keys)
        return 0;
    char *prefix = draft_prefix(dataset, error);
    int result = prefix ? kv_delete_prefix(dataset->file->store, prefix, error) : -1;
    free(prefix);
    return result;
}

void draft_abandon(model_object *dataset)
{
    error_report unused;
    object_unmark(dataset, dataset->changes);
    (void)!draft_delete(dataset, &unused);
    dataset->dataset->is_draft = dataset->dataset->is_abandoned = true;
}

static bool any_has_keys(const model_file *file)
{
    for (size_t i = 0; i < file->changed_count; i++)
        if (draft_has_keys(file->changed[i]))
            return true;
    return false;
}

/* Nothing reads what this fails to remove, so that is no failure of the flush. */
void drafts_tidy(model_file *file, bool closing)
{
    error_report unused;
    for (size_t i = 0; closing && i < file->changed_count; i++)
        if (draft_has_keys(file->changed[i]))
            dataset_close_chunks(file->changed[i]);
    if (!file->has_drafts || any_has_keys(file))
        return;
    char *prefix = text_format(&unused, DRAFT_PREFIX "%016" PRIx64 "/", file->token_seed);
    file->has_drafts = !prefix || kv_delete_prefix(file->store, prefix, &unused);
    free(prefix);
}
