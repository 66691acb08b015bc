/* A source's datasets. */
#include "job/axes.h"
#include "job/choices.h"
#include "job/job.h"
#include "job/tree.h"
#include "storage/kv/resolver/resolver.h"
#include "vol/core/id.h"
#include "vol/dataset/dataset.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
    SAMPLES = 7 /* a prime, so that they fall in different columns of most tables */
};

static const zarr_array *array_of(hid_t dataset)
{
    const vol_handle *handle = handle_of_id(dataset);
    return handle && handle->tag == HANDLE_STORE ? model_dataset_metadata(handle->object) : NULL;
}

static bool lacks_codec(hid_t id, hid_t list)
{
    const zarr_array *array = array_of(id);
    bool lacks = array && array->unsupported;
    for (int i = 0; !array && !lacks && i < H5Pget_nfilters(list); i++)
        lacks = H5Zfilter_avail(
                    H5Pget_filter2(list, (unsigned)i, NULL, NULL, NULL, 0, NULL, NULL)) <= 0;
    return lacks;
}

/* Elements in other files are looked for now, so that one that is missing stops all work. */
static int inspect_storage(const convert_job *job, hid_t id, source_dataset *dataset,
                           error_report *error)
{
    json **files = &job->layout->other_files;
    hid_t list = H5Dget_create_plist(id);
    if (list < 0)
        return error_from_hdf5(error, "cannot describe %s", dataset->path);
    bool has_sources = dataset_list_has_sources(list);
    dataset->lacks_codec = !has_sources && lacks_codec(id, list);
    id_close(list);
    if (!has_sources)
        return 0;
    if (!*files && !(*files = json_new_object()))
        return error_no_memory(error);
    return dataset_list_files(id, *files, error) < 0 ? error_wrap(error, "%s", dataset->path) : 0;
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

static int select_samples(hid_t space, const dataset_block *whole)
{
    hsize_t points[SAMPLES * MAX_RANK], count = block_elements(whole);
    for (hsize_t i = 0; i < SAMPLES; i++) {
        hsize_t ordinal = count / SAMPLES * i + (count % SAMPLES * i + count / 2) / SAMPLES;
        for (unsigned axis = whole->rank; axis-- > 0; ordinal /= whole->shape[axis])
            points[i * whole->rank + axis] = ordinal % whole->shape[axis];
    }
    return H5Sselect_elements(space, H5S_SELECT_SET, SAMPLES, points);
}

int source_sample_size(hid_t id, size_t *size, error_report *error)
{
    block_buffer buffer;
    dataset_block whole;
    hid_t space = 0;
    hsize_t bytes = 0;
    int status = -1;
    *size = 0;
    if (block_buffer_init(&buffer, id, error) < 0 || block_of_dataset(id, &whole, error) < 0)
        goto done;
    status = 0;
    if (!type_is_variable(buffer.type) || block_elements(&whole) == 0 || whole.rank == 0)
        goto done;
    if ((space = H5Dget_space(id)) < 0 || select_samples(space, &whole) < 0 ||
        H5Dvlen_get_buf_size(id, buffer.type_id, space, &bytes) < 0)
        status = error_from_hdf5(error, "cannot read it");
    *size = bytes / SAMPLES;
done:
    id_close(space);
    block_buffer_free(&buffer);
    return status;
}

int source_choose_coverage(const source_dataset *dataset, hid_t id, block_coverage *coverage,
                           hsize_t *written, error_report *error)
{
    *coverage = COVERAGE_ALL;
    if (dataset->join_axis == NO_AXIS && source_coverage(id, coverage, error) < 0)
        return -1;
    if (*coverage != COVERAGE_SOME_CHUNKS)
        return 0;
    const dataset_block chunk = block_of_chunk(id, &dataset->whole);
    hid_t space = H5Dget_space(id);
    bool failed = space < 0 || H5Dget_num_chunks(id, space, written) < 0;
    int status = failed ? error_from_hdf5(error, "cannot count its chunks") : 0;
    id_close(space);
    if (!failed && (double)*written > block_count(&dataset->whole, chunk.shape) / 2)
        *coverage = COVERAGE_ALL;
    return status;
}

const zarr_array *sharded_array_of(hid_t dataset)
{
    const zarr_array *array = array_of(dataset);
    return array && !array->unsupported && array->shard ? array : NULL;
}

hid_t source_creation_list(hid_t file)
{
    unsigned links, attributes;
    hid_t list = H5Fget_create_plist(file), root = H5Gopen2(file, "/", H5P_DEFAULT);
    hid_t root_list = H5Gget_create_plist(root);
    bool succeeded = H5Pget_link_creation_order(root_list, &links) >= 0 &&
                     H5Pget_attr_creation_order(root_list, &attributes) >= 0 &&
                     H5Pset_link_creation_order(list, links) >= 0 &&
                     H5Pset_attr_creation_order(list, attributes) >= 0;
    id_close(root_list);
    id_close(root);
    if (!succeeded)
        id_close(list);
    return succeeded ? list : H5I_INVALID_HID;
}

typedef struct dataset_listing {
    const convert_job *job;
    convert_source *source;
} dataset_listing;

static int add_dataset(void *context, hid_t id, const char *path, const H5O_info2_t *info,
                       error_report *error)
{
    const dataset_listing *listing = context;
    convert_source *source = listing->source;
    unsigned long own;
    if (info->type != H5O_TYPE_DATASET)
        return 0;
    if (array_reserve(&source->datasets, &source->capacity, source->count + 1,
                      sizeof *source->datasets, error) < 0)
        return -1;
    source_dataset *dataset = &source->datasets[source->count++];
    *dataset = (source_dataset){
        text_format(error, "%s", path), {info->fileno, info->token}, .join_axis = NO_AXIS};
    if (H5Fget_fileno(source->file, &own) >= 0 && own != info->fileno && H5Iinc_ref(id) >= 0)
        dataset->kept_open = id;
    if (!dataset->path || inspect_storage(listing->job, id, dataset, error) < 0)
        return -1;
    return source_measure(id, dataset, error);
}

static int list_datasets(const convert_job *job, convert_source *source, error_report *error)
{
    if (tree_visit(job, source, add_dataset, &(dataset_listing){job, source}, error) < 0)
        return -1;
    for (source_dataset *at = source->datasets; at && at < source->datasets + source->count; at++)
        if (map_put(&source->by_identity, &at->identity, sizeof at->identity, at, error) < 0)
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
    object_identity identity;
    if (copy_identify(object, &identity, ERROR_IGNORED) < 0)
        return NULL;
    return map_get(&source->by_identity, &identity, sizeof identity);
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
    return source_describe(job, source, error);
}

int source_describe(const convert_job *job, convert_source *source, error_report *error)
{
    if (list_datasets(job, source, error) < 0 ||
        (job->join_dimension && source_find_join_axes(job, source, error) < 0))
        return error_wrap(error, "%s", source->name);
    return 0;
}

static int read_first_element(hid_t id, const dataset_block *whole, error_report *error)
{
    block_buffer buffer;
    dataset_block first = *whole;
    for (unsigned axis = 0; axis < first.rank; axis++)
        first.shape[axis] = 1;
    bool failed = block_buffer_init(&buffer, id, error) < 0 ||
                  block_buffer_reset(&buffer, &first, error) < 0 ||
                  source_read(&(placed_dataset){.id = id}, &first, &buffer, error) < 0;
    block_buffer_free(&buffer);
    return failed ? -1 : 0;
}

/* Only a read can tell, since a filter may be optional, and a dataset may have no chunks. */
int source_check_codecs(const convert_source *source, error_report *error)
{
    for (size_t i = 0; i < source->count; i++) {
        const source_dataset *dataset = &source->datasets[i];
        if (!dataset->lacks_codec || source_bytes(dataset) == 0)
            continue;
        block_coverage coverage;
        hid_t id = H5Dopen2(source->file, dataset->path, H5P_DEFAULT);
        int status = source_coverage(id, &coverage, error);
        if (status == 0 && coverage != COVERAGE_NONE)
            status = read_first_element(id, &dataset->whole, error);
        id_close(id);
        if (status < 0)
            return error_wrap(error, "%s: %s", source->name, dataset->path + 1);
    }
    return 0;
}

void source_close(convert_source *source)
{
    for (size_t i = 0; i < source->count; i++) {
        free(source->datasets[i].path);
        id_close(source->datasets[i].kept_open);
    }
    free(source->datasets);
    map_free(&source->by_identity);
    source_file_close(source->file);
    *source = (convert_source){0};
}
