/* What native HDF5 checks when a dataset is created. A store could hold some of what these refuse,
 * but it could then not be copied to an ordinary file. */
#include "vol/dataset/properties.h"

#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/core/scratch.h"
#include "vol/translate/properties/filter.h"
#include "vol/translate/properties/properties.h"
#include "vol/translate/selection/space.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>

/* The largest message of an object header, less the layout message's own fields. */
enum {
    MAX_COMPACT_SIZE = 65532
};

static int check_unchunked(const dataset_request *request, const model_properties *properties,
                           error_report *error)
{
    const model_space *space = request->space;
    if (properties->filter_count)
        return error_set(error, ERROR_INVALID, "filters can only be used with a chunked layout");
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (space->maximum[axis] > space->extent[axis])
            return error_set(error, ERROR_INVALID, "a dataset that can grow must be chunked");
    if (properties->layout != LAYOUT_COMPACT)
        return 0;
    if (settings_find(properties, "allocation_time", H5D_ALLOC_TIME_EARLY) != H5D_ALLOC_TIME_EARLY)
        return error_set(error, ERROR_INVALID, "a compact dataset must be allocated early");
    if (value_count(space) > MAX_COMPACT_SIZE / request->type->size)
        return error_set(error, ERROR_INVALID, "a compact dataset must be smaller than 64 KiB");
    return 0;
}

static int check_chunks(const dataset_request *request, const uint64_t *chunk, error_report *error)
{
    const model_space *space = request->space;
    uint64_t size = request->type->size;
    for (unsigned axis = 0; axis < space->rank; axis++) {
        if (space->extent[axis] && chunk[axis] > space->maximum[axis])
            return error_set(error, ERROR_INVALID, "the chunk is longer than axis %u can ever be",
                             axis);
        if (__builtin_mul_overflow(size, chunk[axis], &size) || size >= MAX_CHUNK_SIZE)
            return error_set(error, ERROR_INVALID, "a chunk must be smaller than 4 GiB");
    }
    return 0;
}

bool dataset_type_has_sequence(const model_type *type)
{
    if (type->kind == TYPE_SEQUENCE || type->kind == TYPE_STRING)
        return true;
    for (size_t i = 0; type->kind == TYPE_COMPOUND && i < type->member_count; i++)
        if (dataset_type_has_sequence(type->members[i].type))
            return true;
    return type->base && dataset_type_has_sequence(type->base);
}

static int check_fill(const dataset_request *request, const model_properties *properties,
                      error_report *error)
{
    uint64_t when = settings_find(properties, "fill_time", H5D_FILL_TIME_IFSET);
    if (when == H5D_FILL_TIME_ALLOC && properties->fill_state == FILL_UNDEFINED)
        return error_set(error, ERROR_INVALID,
                         "filling is asked for, but no fill value is defined");
    if (when == H5D_FILL_TIME_NEVER && dataset_type_has_sequence(request->type))
        return error_set(error, ERROR_INVALID, "a variable-length dataset must be filled");
    return 0;
}

/* These filters suit any dataset of fixed-size elements. Asking HDF5 about them would cost more
 * than all the rest of creating the dataset. */
static bool filters_are_simple(const model_properties *properties)
{
    for (size_t i = 0; i < properties->filter_count; i++) {
        unsigned id = properties->filters[i].id;
        if (id != H5Z_FILTER_DEFLATE && id != H5Z_FILTER_SHUFFLE && id != H5Z_FILTER_FLETCHER32 &&
            id != FILTER_ZSTD)
            return false;
    }
    return true;
}

static int fit_shuffle(model_filter *filter, size_t element_size, error_report *error)
{
    free(filter->values);
    filter->values = malloc(sizeof *filter->values);
    filter->value_count = filter->values ? 1 : 0;
    if (!filter->values)
        return error_no_memory(error);
    filter->values[0] = (unsigned)element_size;
    return 0;
}

static int let_hdf5_fit_filters(const dataset_request *request, model_properties *properties,
                                error_report *error)
{
    scratch_dataset scratch;
    if (scratch_dataset_open(request->type_id, request->list, &scratch, error) < 0)
        return -1;
    hid_t fitted = H5Dget_create_plist(scratch.dataset);
    int status = filters_from_hdf5(fitted, properties, error);
    H5Pclose(fitted);
    scratch_dataset_close(&scratch);
    return status;
}

static int fit_filters(const dataset_request *request, model_properties *properties,
                       error_report *error)
{
    if (properties->filter_count == 0)
        return 0;
    if (!filters_are_simple(properties) || type_is_variable(request->type))
        return let_hdf5_fit_filters(request, properties, error);
    for (size_t i = 0; i < properties->filter_count; i++)
        if (properties->filters[i].id == H5Z_FILTER_SHUFFLE &&
            fit_shuffle(&properties->filters[i], request->type->size, error) < 0)
            return -1;
    return 0;
}

int dataset_create_stand_in(const void *owner, const model_type *type, const model_space *space,
                            hid_t list, vol_handle **dataset, error_report *error)
{
    create_request request = {H5I_DATASET, .type_id = type_to_hdf5(type, error),
                              .link_list = H5P_LINK_CREATE_DEFAULT, .creation_list = list,
                              .access_list = H5P_DATASET_ACCESS_DEFAULT};
    H5VL_loc_params_t root = {.obj_type = H5I_FILE, .type = H5VL_OBJECT_BY_SELF};
    *dataset = NULL;
    if (request.type_id >= 0 && space_to_hdf5(space, &request.space_id, error) == 0) {
        hid_t file = native_create_in_memory(owner);
        if (file >= 0)
            *dataset =
                handle_for_native(native_create(H5VLobject(file), &root, &request), H5I_DATASET);
        if (*dataset)
            (*dataset)->is_ordinary = true;
        else
            report_take(error, "HDF5 does not accept the dataset");
        id_close(file);
    }
    id_close(request.space_id);
    id_close(request.type_id);
    return *dataset ? 0 : -1;
}

int dataset_check_external_type(const model_type *type, error_report *error)
{
    if (!type_is_variable(type) && !type_has_references(type))
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "external storage cannot hold variable-length data or references, whose bytes "
                     "mean something only to a native file");
}

static int let_hdf5_check_sources(const dataset_request *request,
                                  const model_properties *properties, error_report *error)
{
    vol_handle *stand_in;
    if ((properties->layout == LAYOUT_EXTERNAL &&
         dataset_check_external_type(request->type, error) < 0) ||
        dataset_create_stand_in(request, request->type, request->space, request->list, &stand_in,
                                error) < 0)
        return -1;
    handle_free(stand_in);
    return 0;
}

int dataset_check(const dataset_request *request, model_properties *properties, error_report *error)
{
    if (check_fill(request, properties, error) < 0)
        return -1;
    if (properties->sources)
        return let_hdf5_check_sources(request, properties, error);
    if (properties->layout != LAYOUT_CHUNKED)
        return check_unchunked(request, properties, error);
    if (check_chunks(request, properties->chunk, error) < 0)
        return -1;
    return fit_filters(request, properties, error);
}
