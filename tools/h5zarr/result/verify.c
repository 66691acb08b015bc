/* Reads the result back, and compares it with the sources. */
#include "core/progress.h"
#include "job/choices.h"
#include "job/tree.h"
#include "join/target.h"
#include "result/result.h"
#include "vol/core/id.h"

#include <string.h>

typedef struct attribute_check {
    const convert_job *job;
    hid_t result;
    hid_t copy;
    error_report *error;
    bool failed;
} attribute_check;

/* A copy keeps another program's JSON, but may show it in another form, such as a matrix. */
static bool keeps_json(hid_t original, hid_t copy, const char *name)
{
    hid_t ids[] = {H5Aopen(original, name, H5P_DEFAULT), H5Aopen(copy, name, H5P_DEFAULT)};
    const vol_handle *from = ids[0] < 0 ? NULL : handle_of_id(ids[0]);
    const vol_handle *to = ids[1] < 0 ? NULL : handle_of_id(ids[1]);
    bool keeps = from && to && from->tag == HANDLE_STORE && to->tag == HANDLE_STORE &&
                 model_attributes_share_json(from->attribute, to->attribute);
    id_close(ids[0]);
    id_close(ids[1]);
    return keeps;
}

static herr_t verify_attribute(hid_t original, const char *name, const H5A_info_t *info,
                               void *context)
{
    (void)info;
    attribute_check *check = context;
    if (variables_may_change(check->job, name))
        return H5_ITER_CONT;
    bool equal = false;
    const source_dataset *dataset = source_find(&check->job->first, original);
    /* What a join rewrites is compared later, by what it makes of the values. */
    if (dataset ? dataset->join_axis != NO_AXIS && cf_is_rewritten(name)
                : check->job->join && cf_coverage_includes(name))
        return H5_ITER_CONT;
    int status = attributes_equal(original, check->copy, name, &equal, check->error);
    if (status == 0 && !equal)
        equal = keeps_json(original, check->copy, name);
    if (status == 0 && !equal)
        error_format(check->error, ERROR_CORRUPT, "its attribute %s differs", name);
    check->failed = !equal;
    return equal ? H5_ITER_CONT : H5_ITER_ERROR;
}

static int verify_attributes(void *context, hid_t original, const char *path,
                             const H5O_info2_t *info, error_report *error)
{
    attribute_check *check = context;
    if (info->type == H5O_TYPE_NAMED_DATATYPE && check->job->layout->is_plain)
        return 0;
    check->copy = H5Oopen(check->result, path, H5P_DEFAULT);
    bool failed = check->copy < 0 || H5Aiterate2(original, H5_INDEX_NAME, H5_ITER_NATIVE, NULL,
                                                 verify_attribute, check) < 0;
    if (failed && !check->failed)
        report_take(error, "cannot compare its attributes");
    id_close(check->copy);
    return failed ? error_wrap(error, "%s", path) : 0;
}

static int verify_values(const convert_job *job, const source_dataset *dataset, hid_t result,
                         error_report *error)
{
    dataset_pair pair = {.job = job, .dataset = dataset};
    int status;
    if ((pair.original = H5Dopen2(job->first.file, dataset->path, H5P_DEFAULT)) < 0 ||
        (pair.copy = H5Dopen2(result, dataset->path, H5P_DEFAULT)) < 0)
        status = error_from_hdf5(error, "cannot open it");
    else
        status = convert_compare_values(&pair, false, error);
    id_close(pair.copy);
    id_close(pair.original);
    return status;
}

/* As h5zarr verify would, with nothing taken from the join but the length that it should have. */
static int verify_join(const convert_job *job, hid_t result, error_report *error)
{
    const join_part *last = &job->parts[job->source_count - 1];
    convert_job check = *job;
    check.join = NULL;
    check.parts = NULL;
    int status = target_describe(&check, "the result", result, error);
    if (status == 0)
        status = target_verify(&check, NULL, NULL, error);
    if (status == 0 && check.first.join_length != last->start + last->length)
        status = error_set(error, ERROR_CORRUPT, "%s has another length", job->join_dimension);
    target_forget(&check);
    return status;
}

static int verify(const convert_job *job, hid_t result, error_report *error)
{
    const convert_source *first = &job->first;
    attribute_check check = {job, .result = result, .error = error};
    progress_start("verifying", job->total_bytes);
    if (tree_visit(job, first, verify_attributes, &check, error) < 0)
        return error_wrap(error, "%s", first->name);
    if (job->join)
        return verify_join(job, result, error);
    for (size_t i = 0; i < first->count; i++)
        if (verify_values(job, &first->datasets[i], result, error) < 0)
            return error_wrap(error, "%s", first->datasets[i].path);
    return 0;
}

int convert_verify(const convert_job *job, const char *name, error_report *error)
{
    hid_t result = H5Fopen(name, H5F_ACC_RDONLY, job->access_list);
    int status = result < 0 ? error_from_hdf5(error, "cannot open it") : verify(job, result, error);
    id_close(result);
    return status < 0 ? error_wrap(error, "the result fails verification") : 0;
}
