#include "storage/model/api/dataset.h"

#include "storage/model/api/object.h"
#include "storage/model/dimension/view.h"
#include "storage/model/edit/edit.h"
#include "storage/model/file/flush.h"
#include "storage/model/load/load.h"
#include "storage/model/parallel/ranks.h"
#include "storage/model/save/staging.h"

static int create(model_file *file, const model_place *place, const dataset_request *request,
                  model_object **dataset, error_report *error)
{
    write_behind_step(file);
    if (dimensions_show_place(place, error) < 0 ||
        !(*dataset = edit_dataset_create(file, place, request, error)))
        return -1;
    /* Any rank may be the first to write, and only the root rank can make the place ready. */
    return file->communicator && (*dataset)->form == FORM_NODE ? placement_prepare(*dataset, error)
                                                               : 0;
}

int model_dataset_create(const model_options *options, model_file *file, const model_place *place,
                         const model_type_use *type, const model_space *space,
                         const model_properties *properties, model_object **dataset,
                         error_report *error)
{
    dataset_request request = {options, type, space, properties};
    *dataset = NULL;
    if (ranks_begin_change(file, error) < 0)
        return -1;
    if (ranks_agree(file, create(file, place, &request, dataset, error), error) < 0) {
        model_object_release(*dataset);
        *dataset = NULL;
        return -1;
    }
    return 0;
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

bool model_dataset_can_list_chunks(const model_object *dataset)
{
    return dataset->file->capabilities.can_list;
}

const zarr_array *model_dataset_metadata(const model_object *dataset)
{
    return dataset_metadata(dataset);
}

int model_dataset_committed_type(model_object *dataset, model_object **committed,
                                 error_report *error)
{
    if (dataset_find_type(dataset, committed, error) < 0)
        return -1;
    if (*committed)
        model_object_retain(*committed);
    return 0;
}

int model_dataset_resize(model_object *dataset, const uint64_t *extent, error_report *error)
{
    model_file *file = dataset->file;
    dataset->dataset->revision++;
    /* Invariant 5: no rank's write may land after the root rank has cleared its place. */
    if (dataset_would_shrink(dataset, extent) &&
        ranks_agree(file, ranks_sync_dataset(dataset, error), error) < 0)
        return -1;
    return ranks_agree(file, edit_dataset_resize(dataset, extent, error), error);
}

bool model_dataset_divert(model_object *dataset, kv_store *store)
{
    if (dataset->form != FORM_NODE || !object_is_node(dataset) || !dataset_metadata(dataset))
        return false;
    dataset_close_chunks(dataset);
    dataset->dataset->chunk_store = store;
    dataset->dataset->fill_is_due = true; /* even if another process writes all of it */
    return true;
}

int model_dataset_chunks(model_object *dataset, bool for_writing, gather_array **chunks,
                         error_report *error)
{
    if ((for_writing ? dataset_begin_write : staging_follow_parent)(dataset, error) < 0 ||
        dataset_open_chunks(dataset, error) < 0)
        return -1;
    dataset->dataset->revision += for_writing;
    *chunks = dataset->dataset->chunks;
    return 0;
}
