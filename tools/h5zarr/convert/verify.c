/* Reads the result back, and compares it with the sources. */
#include "convert/convert.h"
#include "core/progress.h"
#include "vol/core/id.h"

#include <string.h>

typedef struct attribute_check {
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
    bool equal = false;
    int status = attributes_equal(original, check->copy, name, &equal, check->error);
    if (status == 0 && !equal)
        equal = keeps_json(original, check->copy, name);
    if (status == 0 && !equal)
        error_format(check->error, ERROR_CORRUPT, "its attribute %s differs", name);
    check->failed = !equal;
    return equal ? H5_ITER_CONT : H5_ITER_ERROR;
}

static herr_t verify_attributes(hid_t file, const char *path, const H5O_info2_t *info,
                                void *context)
{
    (void)info;
    attribute_check *check = context;
    hid_t original = H5Oopen(file, path, H5P_DEFAULT);
    check->copy = H5Oopen(check->result, path, H5P_DEFAULT);
    if (check->copy < 0 ||
        H5Aiterate2(original, H5_INDEX_NAME, H5_ITER_NATIVE, NULL, verify_attribute, check) < 0) {
        if (!check->failed)
            report_take(check->error, "cannot compare its attributes");
        error_prepend(check->error, "/%s", strcmp(path, ".") == 0 ? "" : path);
        check->failed = true;
    }
    id_close(check->copy);
    id_close(original);
    return check->failed ? H5_ITER_ERROR : H5_ITER_CONT;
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

static int verify(const convert_job *job, hid_t result, error_report *error)
{
    const convert_source *first = &job->first;
    attribute_check check = {.result = result, .error = error};
    progress_start("verifying", job->total_bytes);
    if (H5Ovisit3(first->file, H5_INDEX_NAME, H5_ITER_INC, verify_attributes, &check,
                  H5O_INFO_BASIC) < 0)
        return check.failed ? error_wrap(error, "%s", first->name)
                            : error_from_hdf5(error, "cannot list %s", first->name);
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
