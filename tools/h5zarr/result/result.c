#include "result/result.h"

#include "join/join.h"
#include "result/layout.h"
#include "result/user_block.h"
#include "vol/copy/copy.h"

#include <stdlib.h>

static int add_empty(convert_result *result, const source_dataset *dataset, hid_t start,
                     const char *path, error_report *error)
{
    H5O_info2_t info;
    if (H5Oget_info_by_name3(start, path, &info, H5O_INFO_BASIC, H5P_DEFAULT) < 0)
        return error_from_hdf5(error, "cannot find the copy");
    if (array_reserve(&result->empty, &result->empty_capacity, result->empty_count + 1,
                      sizeof *result->empty, error) < 0)
        return -1;
    result->empty[result->empty_count] = (empty_copy){dataset, info.token, result->empty_count};
    result->empty_count++;
    return 0;
}

/* With --plain, links to one dataset of the first source may lead to several in a later one. */
static const source_dataset *find_original(const convert_job *job, const char *path, hid_t original)
{
    const convert_source *first = &job->first;
    const source_dataset *found = source_find(first, original);
    if (!found || !job->layout->is_plain || found->join_axis == NO_AXIS)
        return found;
    while (found > first->datasets && strcmp(found->path, path) != 0)
        found--;
    return strcmp(found->path, path) == 0 ? found : NULL;
}

static int put_off_values(void *context, const char *path, hid_t original, hid_t copy,
                          error_report *error)
{
    const convert_job *job = context;
    const source_dataset *dataset = find_original(job, path, original);
    if (!dataset)
        return error_set(error, ERROR_IO, "it was added meanwhile");
    if (join_write_encoding(dataset, copy, error) < 0 ||
        add_empty(job->result, dataset, copy, ".", error) < 0)
        return -1;
    return convert_check_interrupt(error);
}

/* Tokens differ between ranks, so copies of one original stay in the order of their making. */
static int compare_copies(const void *left, const void *right)
{
    const empty_copy *a = left, *b = right;
    if (a->dataset != b->dataset)
        return a->dataset < b->dataset ? -1 : 1;
    return (a->order > b->order) - (a->order < b->order);
}

/* 1.8 is the oldest native format that holds attributes of any size. With no sieve buffer, a write
 * that fails does so at once, and not when the dataset is closed. HDF5 2's larger chunk cache would
 * leave much of the writing to flushes, and a run that stops in one cannot be resumed. */
static herr_t configure_access(hid_t access_list)
{
    enum {
        CHUNK_SLOTS = 521,
        CHUNK_CACHE_BYTES = 1 << 20,
    };
    if (H5Pset_sieve_buf_size(access_list, 0) < 0 ||
        H5Pset_cache(access_list, 0, CHUNK_SLOTS, CHUNK_CACHE_BYTES, 1) < 0)
        return -1;
    return H5Pset_libver_bounds(access_list, H5F_LIBVER_V18, H5F_LIBVER_LATEST);
}

static int create_result(const convert_job *job, const char *name, hid_t access_list, hid_t *result,
                         error_report *error)
{
    hid_t list = source_creation_list(job->first.file);
    if (list >= 0 && user_block_prepare(job, list, error) < 0) {
        id_close(list);
        return -1;
    }
    bool failed = list < 0 || configure_access(access_list) < 0 ||
                  (*result = H5Fcreate(name, H5F_ACC_TRUNC, list, access_list)) < 0;
    int status = failed ? convert_cannot("create", name, error) : 0;
    id_close(list);
    return status;
}

int result_create(convert_job *job, const char *name, hid_t access_list, convert_result *result,
                  error_report *error)
{
    copy_callbacks callbacks = layout_callbacks(job);
    callbacks.copy_values = put_off_values;
    job->result = result;
    if (create_result(job, name, access_list, &result->file, error) < 0 ||
        (!job->options.is_dry && user_block_copy(job, result->file, name, error) < 0))
        return -1;
    if (copy_file(job->first.file, result->file, &callbacks, error) < 0)
        return error_wrap(error, "%s", job->first.name);
    if (result->empty_count > 0)
        qsort(result->empty, result->empty_count, sizeof *result->empty, compare_copies);
    return variables_mend_scales(job, result->file, error) < 0
               ? -1
               : join_write_coverage(job, result->file, error);
}

int result_reopen(convert_job *job, const char *name, hid_t access_list, convert_result *result,
                  error_report *error)
{
    if (configure_access(access_list) < 0 ||
        (result->file = H5Fopen(name, H5F_ACC_RDWR, access_list)) < 0)
        return convert_cannot("open", name, error);
    for (size_t i = 0; i < job->first.count; i++) {
        const source_dataset *dataset = &job->first.datasets[i];
        if (add_empty(result, dataset, result->file, dataset->path, error) < 0)
            return error_wrap(error, "%s: %s", name, dataset->path);
    }
    return 0;
}
