/* What a dataset becomes as it is used: an array with elements, or a placeholder. */
#include "storage/model/edit/edit.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/link_table.h"
#include "storage/model/save/staging.h"

static int become_array(model_object *dataset, error_report *error)
{
    group_link *link = dataset->primary;
    if (link &&
        (object_check_writable(link->group, error) < 0 || link_table_erase(link, error) < 0))
        return -1;
    object_become(dataset, LIFE_NEW);
    dataset->form = FORM_NODE;
    dataset->size_bound = 0;
    staging_choose(dataset, link ? link->group : NULL);
    return 0;
}

int dataset_set_placeholder(model_object *dataset, bool placeholder, error_report *error)
{
    if (placeholder == dataset_is_placeholder(dataset) || dataset->properties.sources ||
        (placeholder && dataset->life != LIFE_NEW))
        return 0;
    if (object_check_writable(dataset, error) < 0 ||
        (!placeholder && become_array(dataset, error) < 0))
        return -1;
    if (placeholder) {
        object_leave_place(dataset);
        dataset->form = FORM_EMBEDDED;
    }
    object_mark(dataset, CHANGED_LINK | (dataset->dataset->space.is_null ? 0 : CHANGED_SHAPE));
    return 0;
}

int dataset_begin_write(model_object *dataset, error_report *error)
{
    bool is_parallel = dataset->file->communicator;
    if (object_check_writable(dataset, error) < 0)
        return -1;
    if (dataset->changes & CHANGED_ELEMENTS)
        return 0;
    if (is_parallel && dataset_is_placeholder(dataset))
        return error_set(error, ERROR_UNSUPPORTED,
                         "it stands for a dimension, and cannot be written in parallel");
    if (dataset_set_placeholder(dataset, false, error) < 0)
        return -1;
    /* A parallel file gives a dataset its place when it is created. */
    bool needs_place = !is_parallel && !object_is_node(dataset) &&
                       (dataset->primary || !dataset->dataset->has_staging_prefix);
    if ((needs_place && placement_prepare(dataset, error) < 0) ||
        dataset_open_chunks(dataset, error) < 0 ||
        chain_check_writable(dataset->dataset->metadata->chain, error) < 0)
        return -1;
    consolidation_before_chunks(dataset);
    staging_begin(dataset);
    dataset->dataset->fill_is_due = true;
    object_mark(dataset, CHANGED_ELEMENTS);
    return 0;
}
