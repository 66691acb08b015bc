#include "vol/dataset/sources.h"

#include "common/runtime.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/state.h"
#include "vol/dataset/dataset.h"
#include "vol/dataset/properties.h"
#include "vol/dataset/source_walk.h"
#include "vol/translate/selection/space.h"
#include "vol/translate/type/type.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    MOST_LEVELS = 16, /* of virtual datasets */
    MOST_OPEN = 4096
};

typedef struct open_source {
    vol_handle *dataset;
    byte_buffer names; /* of the file and the dataset, each with its NUL */
} open_source;

/* What a native dataset's creation list says. Thousands of mappings take longer to get than the
 * dataset takes to open, so those of a read-only file are kept for its next open. */
typedef struct native_sources {
    model_properties properties;
    model_space first_space; /* where a mapping is unlimited */
    H5O_info2_t identity;
    bool may_be_kept;
} native_sources;

static void free_native(native_sources *described)
{
    if (described)
        properties_clear(&described->properties);
    free(described);
}

static void drop_spare(void)
{
    free_native(vol_state.spare_sources);
    vol_state.spare_sources = NULL;
}

RUNTIME_PART(.level = RUNTIME_LEAF, .shutdown = drop_spare)

static bool identify(const vol_handle *dataset, H5O_info2_t *identity)
{
    H5VL_loc_params_t itself = handle_location(dataset);
    H5VL_object_get_args_t query = {H5VL_OBJECT_GET_INFO,
                                    .args.get_info = {H5O_INFO_BASIC, identity}};
    return native_vol->object_cls.get(dataset->native, &itself, &query, H5P_DEFAULT, NULL) >= 0;
}

/* NULL unless it is this dataset's. HDF5 never gives a file's number to another. */
static native_sources *take_spare(const vol_handle *dataset)
{
    native_sources *spare = vol_state.spare_sources;
    H5O_info2_t own = {0};
    if (!spare || !identify(dataset, &own) || own.fileno != spare->identity.fileno ||
        memcmp(&own.token, &spare->identity.token, sizeof own.token) != 0)
        return NULL;
    vol_state.spare_sources = NULL;
    return spare;
}

/* Takes over the ID. */
static int take_space(hid_t id, model_space *space, error_report *error)
{
    int status = id < 0 ? error_from_hdf5(error, "cannot get a dataset's shape")
                        : space_from_hdf5(id, space, error);
    id_close(id);
    return status;
}

int sources_get_space(vol_handle *dataset, model_space *space, error_report *error)
{
    H5VL_dataset_get_args_t query = {.op_type = H5VL_DATASET_GET_SPACE};
    herr_t status = dataset_callbacks.get(dataset, &query, H5P_DEFAULT, NULL);
    return take_space(status < 0 ? status : query.args.get_space.space_id, space, error);
}

static int find_bounds(const char *slabs, unsigned rank, hsize_t *bounds, error_report *error)
{
    hsize_t *first = bounds, *end = bounds + rank;
    for (unsigned axis = 0; axis < rank; axis++) {
        first[axis] = slabs ? H5S_UNLIMITED : 0;
        end[axis] = slabs ? 0 : H5S_UNLIMITED;
    }
    end[rank] = H5S_UNLIMITED;
    for (const char *rest = slabs; rest && *rest;) {
        hyperslab slab;
        bool is_first = rest == slabs;
        if (!hyperslab_read(&rest, &slab) || slab.rank != rank ||
            (slab.unlimited_axis != LIMITED && !is_first))
            return error_set(error, ERROR_CORRUPT, MAPPING_IS_DAMAGED);
        for (unsigned axis = 0; axis < rank; axis++) {
            first[axis] = MIN(first[axis], slab.start[axis]);
            end[axis] = (int)axis == slab.unlimited_axis
                            ? H5S_UNLIMITED
                            : MAX(end[axis], hyperslab_end(&slab, axis));
        }
    }
    return 0;
}

static int index_mappings(dataset_sources *sources, error_report *error)
{
    unsigned rank = sources->space.rank;
    const json *mapping = sources->is_external ? NULL : json_first(sources->list);
    sources->count = sources->is_external ? 1 : json_count(sources->list);
    sources->mappings = (const json **)calloc(sources->count + 1, sizeof(json *));
    sources->bounds = calloc(sources->count + 1, (2 * rank + 1) * sizeof(hsize_t));
    if (!sources->mappings || !sources->bounds)
        return error_no_memory(error);
    for (size_t i = 0; i < sources->count; i++, mapping = json_next(mapping)) {
        sources->mappings[i] = mapping;
        if (find_bounds(mapping_selection(mapping, "virtual"), rank, sources_bounds(sources, i),
                        error) < 0)
            return -1;
    }
    return 0;
}

static int read_access_list(dataset_sources *sources, hid_t list, error_report *error)
{
    bool is_external = sources->is_external;
    sources->prefix = origin_prefix(
        &sources->origin, is_external ? "HDF5_EXTFILE_PREFIX" : VIRTUAL_PREFIX_VARIABLE, list,
        is_external ? H5Pget_efile_prefix : H5Pget_virtual_prefix, error);
    if (!sources->prefix)
        return -1;
    if (H5Pget_virtual_view(list, &sources->view) < 0 ||
        H5Pget_virtual_printf_gap(list, &sources->gap) < 0)
        return error_from_hdf5(error, "cannot read the dataset access list");
    if (sources->view == H5D_VDS_FIRST_MISSING)
        sources->gap = 0;
    return 0;
}

static void take_list(dataset_sources *sources, const model_properties *properties)
{
    hyperslab slab;
    sources->list = properties->sources;
    sources->is_external = properties->layout == LAYOUT_EXTERNAL;
    JSON_EACH (mapping, sources->list)
        sources->is_unlimited |= mapping_read_unlimited(mapping, "virtual", &slab);
}

static int describe_store(dataset_sources *sources, error_report *error)
{
    const vol_handle *dataset = sources->dataset;
    take_list(sources, model_object_properties(dataset->object));
    sources->space = *model_dataset_space(dataset->object);
    sources->revision = model_dataset_revision(dataset->object);
    hid_t list = dataset->access_list;
    return read_access_list(sources, list == H5P_DEFAULT ? H5P_DATASET_ACCESS_DEFAULT : list,
                            error);
}

static int read_creation_list(dataset_sources *sources, hid_t list, error_report *error)
{
    native_sources *described = sources->of_native = calloc(1, sizeof *described);
    if (!described)
        return error_no_memory(error);
    if (mappings_from_hdf5(list, &described->properties, error) < 0)
        return -1;
    take_list(sources, &described->properties);
    if (sources->is_unlimited &&
        take_space(H5Pget_virtual_vspace(list, 0), &described->first_space, error) < 0)
        return -1;
    described->may_be_kept = !(sources->origin.intent & H5F_ACC_RDWR) &&
                             identify(sources->dataset, &described->identity);
    return 0;
}

/* To ask HDF5 for the extent would change it, where it follows the sources. */
static int describe_native(dataset_sources *sources, hid_t creation_list, error_report *error)
{
    if (sources->of_native)
        take_list(sources, &sources->of_native->properties);
    else if (read_creation_list(sources, creation_list, error) < 0)
        return -1;
    if (sources->is_unlimited)
        sources->space = sources->of_native->first_space;
    else if (take_space(native_dataset_get(sources->dataset->native, H5VL_DATASET_GET_SPACE),
                        &sources->space, error) < 0)
        return -1;
    hid_t list = native_dataset_get(sources->dataset->native, H5VL_DATASET_GET_DAPL);
    int status = read_access_list(sources, list, error);
    id_close(list);
    return status;
}

bool dataset_list_has_sources(hid_t creation_list)
{
    H5D_layout_t layout = H5Pget_layout(creation_list);
    return layout == H5D_VIRTUAL ||
           (layout == H5D_CONTIGUOUS && H5Pget_external_count(creation_list) > 0);
}

/* The creation list of a native dataset that has sources, or else 0. An address is far cheaper to
 * get, and only ordinary contiguous data has one. */
static hid_t native_list_with_sources(const vol_handle *dataset)
{
    haddr_t address = HADDR_UNDEF;
    H5VL_native_dataset_optional_args_t query = {.get_offset = {&address}};
    H5VL_optional_args_t operation = {H5VL_NATIVE_DATASET_GET_OFFSET, &query};
    if (native_vol->dataset_cls.optional(dataset->native, &operation, H5P_DATASET_XFER_DEFAULT,
                                         NULL) >= 0 &&
        address != HADDR_UNDEF)
        return 0;
    hid_t list = native_dataset_get(dataset->native, H5VL_DATASET_GET_DCPL);
    if (list < 0) {
        H5Eclear2(H5E_DEFAULT);
        return 0;
    }
    if (dataset_list_has_sources(list))
        return list;
    id_close(list);
    return 0;
}

/* `user` is the virtual dataset whose source this is, or NULL. */
static int begin(vol_handle *dataset, const dataset_sources *user, error_report *error)
{
    bool is_native = dataset->tag == HANDLE_NATIVE;
    native_sources *spare = is_native ? take_spare(dataset) : NULL;
    hid_t list = is_native && !spare ? native_list_with_sources(dataset) : 0;
    int status = -1;
    if ((dataset->is_ordinary = is_native && !spare && !list))
        return 0;
    dataset_sources *sources = dataset->sources = calloc(1, sizeof *sources);
    if (!sources) {
        free_native(spare);
        id_close(list);
        return error_no_memory(error);
    }
    sources->dataset = dataset;
    sources->of_native = spare;
    if (origin_of(dataset, user ? user->origin.first : NULL, &sources->origin, error) < 0 ||
        (is_native ? describe_native(sources, list, error) : describe_store(sources, error)) < 0 ||
        index_mappings(sources, error) < 0)
        goto done;
    if (user) {
        sources->depth = user->depth + 1;
        sources->view = user->view;
        sources->gap = user->gap;
    }
    status = 0;
done:
    /* HDF5 also keeps what cannot be understood here. */
    dataset->is_ordinary = !user && sources_are_left_to_hdf5(sources) &&
                           (status < 0 || sources->is_external || sources->origin.is_parallel);
    if (status < 0 || dataset->is_ordinary)
        sources_release(dataset);
    id_close(list);
    return dataset->is_ordinary ? 0 : status;
}

static bool is_stale(const dataset_sources *sources)
{
    const vol_handle *dataset = sources->dataset;
    return dataset->tag == HANDLE_STORE &&
           sources->revision != model_dataset_revision(dataset->object);
}

static int bring_up_to_date(vol_handle *dataset, const dataset_sources *user, error_report *error)
{
    if (dataset->sources && is_stale(dataset->sources))
        sources_release(dataset);
    return !dataset->sources && sources_are_possible(dataset) ? begin(dataset, user, error) : 0;
}

int sources_of(vol_handle *dataset, dataset_sources **sources, error_report *error)
{
    int status = bring_up_to_date(dataset, NULL, error);
    *sources = dataset->sources;
    return status;
}

bool sources_are_left_to_hdf5(const dataset_sources *sources)
{
    const file_origin *origin = &sources->origin;
    return sources->dataset->tag == HANDLE_NATIVE && origin->first == origin &&
           !origin->has_met_store && !origin->options.is_source;
}

static void free_source(open_source *source)
{
    if (source->dataset)
        sources_release(source->dataset);
    handle_free(source->dataset);
    buffer_free(&source->names);
    free(source);
}

void sources_close(dataset_sources *sources)
{
    size_t cursor = 0;
    for (open_source *source; (source = map_next(&sources->open, &cursor));)
        free_source(source);
    vol_state.open_sources -= sources->open.count;
    map_free(&sources->open);
    sources->open = (hash_map){0};
}

static void release_ahead(dataset_sources *sources)
{
    while (sources->ahead_count > 0)
        /* A write has flushed them. */
        (void)!model_file_release(sources->ahead[--sources->ahead_count], ERROR_IGNORED);
    free((void *)sources->ahead);
    sources->ahead = NULL;
}

void sources_release(vol_handle *dataset)
{
    dataset_sources *sources = dataset->sources;
    if (!sources)
        return;
    sources_close(sources);
    release_ahead(sources);
    free((void *)sources->expected);
    origin_clear(&sources->origin);
    if (sources->of_native && sources->of_native->may_be_kept) {
        drop_spare();
        vol_state.spare_sources = sources->of_native;
    } else {
        free_native(sources->of_native);
    }
    free(sources->prefix);
    free(sources->bounds);
    free((void *)sources->mappings);
    free(sources->missing_file);
    free(sources);
    dataset->sources = NULL;
}

int sources_refresh(const dataset_sources *sources, error_report *error)
{
    size_t cursor = 0;
    for (const open_source *source; (source = map_next(&sources->open, &cursor));) {
        const vol_handle *dataset = source->dataset;
        if ((dataset->sources && sources_refresh(dataset->sources, error) < 0) ||
            (dataset->tag == HANDLE_STORE && model_object_refresh(dataset->object, error) < 0))
            return -1;
    }
    return 0;
}

static bool strain_descriptors(size_t count)
{
    struct rlimit limit;
    return count > 1 && getrlimit(RLIMIT_NOFILE, &limit) == 0 && count >= limit.rlim_cur / 4;
}

bool sources_are_many(const dataset_sources *sources)
{
    return sources->open.count >= MOST_OPEN || strain_descriptors(sources->open.count);
}

void sources_end_call(dataset_sources *sources)
{
    release_ahead(sources);
    if (vol_state.open_sources > sources->open.count && strain_descriptors(vol_state.open_sources))
        sources_close(sources);
}

typedef struct raw_search {
    dataset_sources *sources;
    uint64_t size; /* of the elements. HDF5 makes no file that they do not reach. */
} raw_search;

static char *find_raw_file(void *context, char *name, uint64_t position, error_report *error)
{
    const raw_search *search = context;
    dataset_sources *sources = search->sources;
    bool is_reached = position < search->size;
    char *path = is_reached ? origin_find_raw(&sources->origin, name, sources->prefix, error)
                            : text_format(error, "/dev/null/unused");
    free(name);
    if (!path || !is_reached || access(path, F_OK) == 0)
        return path;
    if (sources->origin.first->options.is_source) {
        error_format_system(error, errno, "cannot open its external storage %s", path);
        free(path);
        return NULL;
    }
    if (!sources->missing_file)
        sources->missing_file = strdup(path);
    return path;
}

static int open_raw_files(dataset_sources *sources, vol_handle **source, error_report *error)
{
    const vol_handle *dataset = sources->dataset;
    H5VL_dataset_get_args_t query = {H5VL_DATASET_GET_TYPE, .args.get_type = {0}};
    if (dataset->tag == HANDLE_NATIVE &&
        dataset_callbacks.get(sources->dataset, &query, H5P_DEFAULT, NULL) < 0)
        return error_from_hdf5(error, "cannot get its type");
    hid_t type_id = query.args.get_type.type_id;
    model_type *type =
        type_id ? type_from_hdf5(type_id, error) : type_retain(model_object_type(dataset->object));
    hid_t list = H5Pcreate(H5P_DATASET_CREATE);
    int status = -1;
    raw_search search = {sources, type ? type->size : 0};
    for (unsigned axis = 0; axis < sources->space.rank; axis++)
        search.size *= sources->space.extent[axis];
    if (type && dataset_check_external_type(type, error) == 0 &&
        raw_files_to_hdf5(sources->list, find_raw_file, &search, list, error) == 0)
        status = dataset_create_stand_in(sources, type, &sources->space, list, source, error);
    id_close(list);
    type_release(type);
    id_close(type_id);
    return status;
}

static int append_name(const json *mapping, const char *key, hsize_t number, byte_buffer *names,
                       error_report *error)
{
    char digits[24], *pattern = mapping_name(mapping, key, error);
    int status = pattern ? 0 : -1;
    snprintf(digits, sizeof digits, "%" PRIu64, (uint64_t)number);
    for (const char *at = pattern; status == 0 && *at; at++) {
        bool is_number = at[0] == '%' && at[1] == 'b';
        at += at[0] == '%' && at[1];
        status =
            buffer_append(names, is_number ? digits : at, is_number ? strlen(digits) : 1, error);
    }
    free(pattern);
    return status < 0 ? -1 : buffer_append(names, "", 1, error);
}

void sources_expect(dataset_sources *sources, const json *mapping, hsize_t number)
{
    byte_buffer names = {0};
    error_report unused;
    char *url = NULL;
    if (!sources->is_external && sources->expected_count < MOST_OPEN &&
        append_name(mapping, "file", number, &names, &unused) == 0 &&
        append_name(mapping, "path", number, &names, &unused) == 0 &&
        strcmp((char *)names.data, ".") != 0 && !map_get(&sources->open, names.data, names.size) &&
        array_reserve(&sources->expected, &sources->expected_capacity, sources->expected_count + 1,
                      sizeof url, &unused) == 0)
        url = origin_first_url(&sources->origin, (char *)names.data, VIRTUAL_PREFIX_VARIABLE,
                               sources->prefix);
    if (url)
        sources->expected[sources->expected_count++] = url;
    buffer_free(&names);
}

void sources_open_expected(dataset_sources *sources)
{
    const file_origin *origin = &sources->origin;
    size_t count = sources->expected_count;
    release_ahead(sources);
    if (count > 1 && (sources->ahead = (model_file **)calloc(count, sizeof(model_file *))))
        sources->ahead_count =
            model_file_open_ahead(sources->expected, count, origin->intent & H5F_ACC_RDWR,
                                  &origin->options, sources->ahead);
    while (sources->expected_count > 0)
        free(sources->expected[--sources->expected_count]);
}

static int open_anew(dataset_sources *sources, open_source *source, bool is_needed,
                     error_report *error)
{
    const char *file = (const char *)source->names.data;
    if (sources->is_external)
        return open_raw_files(sources, &source->dataset, error);
    const char *path = file + strlen(file) + 1;
    int status = source_walk_open(sources, file, path, &source->dataset, error);
    if (status == 0 && !source->dataset && is_needed && sources->origin.first->options.is_source)
        status = error_set(error, ERROR_NOT_FOUND, "it is missing");
    return status < 0 ? error_wrap(error, "the source %s in %s", path, file) : 0;
}

/* A source may have sources too. */
static int adopt(dataset_sources *sources, vol_handle *source, error_report *error)
{
    if (bring_up_to_date(source, sources, error) < 0)
        return -1;
    if (!source->sources || source->sources->is_external)
        return 0;
    sources->origin.has_met_store = true;
    if (source->sources->depth < MOST_LEVELS)
        return 0;
    return error_set(error, ERROR_INVALID,
                     "virtual datasets form a cycle, or are nested more than %d deep", MOST_LEVELS);
}

int sources_open(dataset_sources *sources, const json *mapping, hsize_t number, bool is_needed,
                 vol_handle **source, error_report *error)
{
    open_source *wanted = calloc(1, sizeof *wanted), *known = NULL;
    *source = NULL;
    if (!wanted)
        return error_no_memory(error);
    byte_buffer *names = &wanted->names;
    int status = sources->is_external ? buffer_append(names, "", 1, error)
                                      : append_name(mapping, "file", number, names, error);
    if (status == 0 && !sources->is_external)
        status = append_name(mapping, "path", number, names, error);
    if (status == 0 && !(known = map_get(&sources->open, names->data, names->size)) &&
        (status = open_anew(sources, wanted, is_needed, error)) == 0 && wanted->dataset &&
        (status = map_put(&sources->open, names->data, names->size, wanted, error)) == 0) {
        known = wanted;
        vol_state.open_sources++;
    }
    if (known != wanted)
        free_source(wanted);
    if (!known || adopt(sources, known->dataset, error) < 0)
        return known ? -1 : status;
    *source = known->dataset;
    return 0;
}
