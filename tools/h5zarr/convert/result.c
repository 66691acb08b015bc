/* Making the result, and verifying it. */
#include "convert/convert.h"
#include "progress.h"
#include "vol/copy/guide.h"
#include "vol/report.h"

#include <string.h>

/* References need the copy's own targets, and only the connector can find the written parts of
 * every dataset: H5Ocopy sees to both. */
static int copy_values(void *context, hid_t original, hid_t copy, bool *copied, error_report *error)
{
    const convert_job *job = context;
    const dataset_pair pair = {job, source_find(&job->first, original), original, copy};
    dataset_coverage coverage;
    if (!pair.dataset)
        return 0;
    if (coverage_of(&pair, &coverage, error) < 0)
        return -1;
    hid_t type = H5Dget_type(original);
    *copied = type >= 0 && !type_holds_references(type) && coverage != COVERAGE_UNKNOWN;
    convert_close(type);
    if (*copied && walk_copy(&pair, coverage, error) < 0)
        return -1;
    if (!*copied || coverage != COVERAGE_DENSE)
        progress_add(source_bytes(pair.dataset));
    return convert_check_interrupt(error);
}

static int copy_root(convert_job *job, hid_t result, error_report *error)
{
    const convert_guide guide = {job, layout_adjust, copy_values}, *pointer = &guide;
    hid_t list = H5Pcreate(H5P_OBJECT_COPY);
    int status = 0;
    if (list < 0 ||
        H5Pinsert2(list, CONVERT_GUIDE_PROPERTY, sizeof(const convert_guide *), &pointer, NULL,
                   NULL, NULL, NULL, NULL, NULL) < 0 ||
        H5Ocopy(job->first.file, "/", result, "/", list, H5P_DEFAULT) < 0)
        status = error_from_hdf5(error, "%s", job->first.name);
    convert_close(list);
    return status;
}

/* The root group's orders of links and attributes are set when a file is created. */
static hid_t creation_list_like(hid_t file)
{
    unsigned links, attributes;
    hid_t list = H5Fget_create_plist(file), root = H5Gopen2(file, "/", H5P_DEFAULT);
    hid_t root_list = H5Gget_create_plist(root);
    bool succeeded = H5Pget_link_creation_order(root_list, &links) >= 0 &&
                     H5Pget_attr_creation_order(root_list, &attributes) >= 0 &&
                     H5Pset_link_creation_order(list, links) >= 0 &&
                     H5Pset_attr_creation_order(list, attributes) >= 0;
    convert_close(root_list);
    convert_close(root);
    if (!succeeded)
        convert_close(list);
    return succeeded ? list : H5I_INVALID_HID;
}

static int write_result(convert_job *job, const char *name, error_report *error)
{
    hid_t list = creation_list_like(job->first.file), result = H5I_INVALID_HID;
    /* The oldest native format that holds attributes of any size. */
    if (list >= 0 && H5Pset_libver_bounds(job->access_list, H5F_LIBVER_V18, H5F_LIBVER_LATEST) >= 0)
        result = H5Fcreate(name, H5F_ACC_TRUNC, list, job->access_list);
    int status = result < 0 ? convert_cannot("create", name, error) : 0;
    convert_close(list);
    /* Not earlier: it is opening a store that gives HDF5 the filters that sources may need. */
    if (status == 0)
        status = join_survey(job, error);
    progress_start("converting", job->total_bytes);
    if (status == 0)
        status = copy_root(job, result, error);
    if (result >= 0 && H5Fclose(result) < 0 && status == 0)
        status = error_from_hdf5(error, "cannot finish %s", name);
    return status;
}

typedef struct attribute_check {
    hid_t result;
    hid_t copy;
    error_report *error;
    bool failed;
} attribute_check;

static herr_t verify_attribute(hid_t original, const char *name, const H5A_info_t *info,
                               void *context)
{
    (void)info;
    attribute_check *check = context;
    bool equal = false;
    if (attributes_equal(original, check->copy, name, &equal, check->error) == 0 && !equal)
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
    convert_close(check->copy);
    convert_close(original);
    return check->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

static int verify_values(const convert_job *job, const source_dataset *dataset, hid_t result,
                         error_report *error)
{
    dataset_pair pair = {.job = job, .dataset = dataset};
    dataset_coverage coverage;
    int status;
    if ((pair.original = H5Dopen2(job->first.file, dataset->path, H5P_DEFAULT)) < 0 ||
        (pair.copy = H5Dopen2(result, dataset->path, H5P_DEFAULT)) < 0)
        status = error_from_hdf5(error, "cannot open it");
    else if ((status = coverage_of(&pair, &coverage, error)) == 0)
        status = walk_compare(&pair, coverage, error);
    convert_close(pair.copy);
    convert_close(pair.original);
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

int convert_into(convert_job *job, const char *name, error_report *error)
{
    if (write_result(job, name, error) < 0)
        return -1;
    if (!job->verifies)
        return 0;
    hid_t result = H5Fopen(name, H5F_ACC_RDONLY, job->access_list);
    int status = result < 0 ? error_from_hdf5(error, "cannot open it") : verify(job, result, error);
    convert_close(result);
    return status < 0 ? error_wrap(error, "the result fails verification") : 0;
}
