/* A source's datasets. */
#include "convert/axes.h"
#include "convert/convert.h"
#include "storage/kv/resolver/resolver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct dataset_listing {
    convert_source *source;
    error_report *error;
    bool failed;
} dataset_listing;

/* Native HDF5 would read whatever files such a dataset names. */
static int refuse_outside_data(hid_t id, const char *path, error_report *error)
{
    hid_t list = H5Dget_create_plist(id);
    if (list < 0)
        return error_from_hdf5(error, "cannot describe %s", path);
    bool is_virtual = H5Pget_layout(list) == H5D_VIRTUAL;
    bool is_external = H5Pget_external_count(list) > 0;
    id_close(list);
    if (!is_virtual && !is_external)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED, "%s: %s not supported", path,
                     is_virtual ? "virtual datasets are" : "external storage is");
}

int source_measure(hid_t id, source_dataset *dataset, error_report *error)
{
    hid_t type = id < 0 ? id : H5Dget_type(id);
    if (type < 0)
        return error_from_hdf5(error, "cannot open %s", dataset->path);
    dataset->element_size = H5Tget_size(type);
    dataset->has_references = H5Tdetect_class(type, H5T_REFERENCE) > 0;
    id_close(type);
    return block_of_dataset(id, &dataset->whole, error);
}

static int add_dataset(convert_source *source, const char *path, const H5O_token_t *token,
                       error_report *error)
{
    if (array_reserve(&source->datasets, &source->capacity, source->count + 1,
                      sizeof *source->datasets, error) < 0)
        return -1;
    source_dataset *dataset = &source->datasets[source->count++];
    *dataset = (source_dataset){text_format(error, "/%s", path), *token, .join_axis = NO_AXIS};
    if (!dataset->path)
        return -1;
    hid_t id = H5Dopen2(source->file, path, H5P_DEFAULT);
    int status = source_measure(id, dataset, error);
    if (status == 0)
        status = refuse_outside_data(id, dataset->path, error);
    id_close(id);
    return status;
}

static herr_t note_dataset(hid_t file, const char *path, const H5O_info2_t *info, void *context)
{
    (void)file;
    dataset_listing *listing = context;
    listing->failed = info->type == H5O_TYPE_DATASET &&
                      add_dataset(listing->source, path, &info->token, listing->error) < 0;
    return listing->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

static int list_datasets(convert_source *source, error_report *error)
{
    dataset_listing listing = {source, error, false};
    if (H5Ovisit3(source->file, H5_INDEX_NAME, H5_ITER_INC, note_dataset, &listing,
                  H5O_INFO_BASIC) < 0)
        return listing.failed ? -1 : error_from_hdf5(error, "cannot list its objects");
    for (source_dataset *at = source->datasets; at && at < source->datasets + source->count; at++)
        if (map_put(&source->by_token, &at->token, sizeof at->token, at, error) < 0)
            return -1;
    return 0;
}

uint64_t source_bytes(const source_dataset *dataset)
{
    uint64_t bytes;
    if (dataset->has_references)
        return 0;
    return __builtin_mul_overflow(block_elements(&dataset->whole), dataset->element_size, &bytes)
               ? UINT64_MAX
               : bytes;
}

const source_dataset *source_find(const convert_source *source, hid_t object)
{
    H5O_info2_t info;
    if (H5Oget_info3(object, &info, H5O_INFO_BASIC) < 0)
        return NULL;
    return map_get(&source->by_token, &info.token, sizeof info.token);
}

static int refuse_native(const char *name, error_report *error)
{
    return error_set(error, ERROR_INVALID,
                     "%s and the destination are both native files: one must be a store", name);
}

int source_inspect(convert_job *job, const char *name, error_report *error)
{
    resolved_name resolved;
    if (resolver_inspect(name, &resolved, error) < 0)
        return -1;
    free(resolved.target);
    if (resolved.kind == RESOLVED_NOTHING)
        return error_system(error, ENOENT, "cannot open %s", name);
    return resolved.kind == RESOLVED_FILE && job->to_native ? refuse_native(name, error) : 0;
}

int source_open(const convert_job *job, const char *name, convert_source *source,
                error_report *error)
{
    *source = (convert_source){.name = name};
    if (source_file_open(name, job->source_access_list, &source->file, error) < 0)
        return -1;
    /* What lies behind a URL is known only now. */
    if (job->to_native && !source_is_store(source->file))
        return refuse_native(name, error);
    if (list_datasets(source, error) < 0 ||
        (job->join_dimension && source_find_join_axes(job, source, error) < 0))
        return error_wrap(error, "%s", name);
    return 0;
}

void source_close(convert_source *source)
{
    for (size_t i = 0; i < source->count; i++)
        free(source->datasets[i].path);
    free(source->datasets);
    map_free(&source->by_token);
    source_file_close(source->file);
    *source = (convert_source){0};
}
