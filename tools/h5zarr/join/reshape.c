#include "join/reshape.h"

#include "job/axes.h"
#include "join/survey.h"
#include "source/driver.h"
#include "storage/model/attribute/convention.h"

#include <hdf5_hl.h>
#include <stdio.h>
#include <sys/param.h>

enum {
    NEW_CHUNK_SIZE = 4 << 20
};

typedef struct reshaping {
    const convert_job *job;
    const source_dataset *scale; /* of the join's dimension, or NULL */
    bool is_unlimited;
    hid_t file;
} reshaping;

/* Of its last axis, where that holds characters; or 0. */
static hsize_t width_of(const join_variable *variable)
{
    return variable->string_length ? variable->string_length->width : variable->width;
}

static bool is_widened(const join_variable *variable)
{
    const dataset_block *whole = &variable->dataset->whole;
    return variable->string_length && width_of(variable) > whole->shape[whole->rank - 1];
}

bool reshape_is_needed(const convert_job *job)
{
    bool is_needed = job->first.is_one_step;
    for (size_t i = 0; i < job->join->count; i++)
        is_needed |=
            job->join->variables[i].gains_dimension || is_widened(&job->join->variables[i]);
    return is_needed;
}

/* As in xarray.concat, a new dimension goes to every variable that is no coordinate. */
static void choose_data_variables(reshaping *work)
{
    const convert_job *job = work->job;
    work->is_unlimited = true;
    for (size_t i = 0; i < job->first.count; i++) {
        const source_dataset *dataset = &job->first.datasets[i];
        join_variable *variable = dataset->variable;
        if (!work->scale && source_is_scalar_named(dataset, job->join_dimension))
            work->scale = dataset;
        variable->gains_dimension =
            dataset == work->scale || !(variable->is_coordinate || variable->is_left_out ||
                                        dataset->has_references || dataset->whole.rank == MAX_RANK);
    }
}

static void find_scale(reshaping *work)
{
    const convert_source *first = &work->job->first;
    for (size_t i = 0; i < first->count && !work->scale; i++) {
        int axis = first->datasets[i].join_axis;
        axis_name names[MAX_RANK];
        hsize_t maximum[MAX_RANK];
        if (axis == NO_AXIS)
            continue;
        hid_t id = H5Dopen2(first->file, first->datasets[i].path, H5P_DEFAULT);
        hid_t space = H5Dget_space(id);
        if (source_axis_names(first, id, names) > 0 &&
            H5Sget_simple_extent_dims(space, NULL, maximum) > 0) {
            work->scale = names[axis].scale;
            work->is_unlimited = maximum[axis] == H5S_UNLIMITED;
        }
        id_close(space);
        id_close(id);
    }
}

static dataset_block with_first_axis(const dataset_block *block, hsize_t length)
{
    dataset_block longer = {block->rank + 1, .shape = {length}};
    memcpy(longer.shape + 1, block->shape, block->rank * sizeof *block->shape);
    return longer;
}

/* The encodings that the survey has merged do not apply to the copy. A native file has no strings
 * in UTF-32, and its own of a fixed length would become bytes in the result. */
static void choose_types(const join_plan *plan)
{
    for (join_variable *at = plan->variables; at < plan->variables + plan->count; at++) {
        at->encoding = at->own;
        if (at->own.text.is_utf32)
            at->encoding.text = (string_format){.is_utf8 = true};
        variable_update_type(at);
    }
}

static int adjust_type(void *context, hid_t original, hid_t *type, error_report *error)
{
    (void)error;
    join_adjust_type(source_find(&((reshaping *)context)->job->first, original), type);
    return 0;
}

static int adjust_layout(void *context, hid_t original, hid_t space, hid_t list,
                         error_report *error)
{
    const reshaping *work = context;
    const source_dataset *dataset = source_find(&work->job->first, original);
    if (dataset && join_set_fill(dataset, list, error) < 0)
        return -1;
    if (!dataset || (!dataset->variable->gains_dimension && width_of(dataset->variable) == 0))
        return 0;
    dataset_block extent = dataset->whole, maximum = extent, chunk = extent;
    hsize_t width = width_of(dataset->variable), length = work->job->first.join_length;
    bool is_chunked = H5Pget_layout(list) == H5D_CHUNKED;
    H5Sget_simple_extent_dims(space, NULL, maximum.shape);
    for (unsigned axis = 0; axis < chunk.rank; axis++)
        chunk.shape[axis] = 1;
    if (is_chunked)
        H5Pget_chunk(list, MAX_RANK, chunk.shape);
    else
        block_widen(&chunk, extent.shape, NEW_CHUNK_SIZE / dataset->element_size);
    if (width > 0) {
        unsigned last = extent.rank - 1;
        chunk.shape[last] = extent.shape[last] = width;
        maximum.shape[last] = MAX(maximum.shape[last], width);
    }
    if (dataset->variable->gains_dimension) {
        extent = with_first_axis(&extent, length);
        maximum = with_first_axis(&maximum, work->is_unlimited ? H5S_UNLIMITED : length);
        chunk = with_first_axis(&chunk, 1);
        is_chunked = true;
    }
    if (H5Sset_extent_simple(space, (int)extent.rank, extent.shape, maximum.shape) < 0 ||
        (is_chunked && H5Pset_chunk(list, (int)chunk.rank, chunk.shape) < 0))
        return error_from_hdf5(error, "cannot reshape it");
    return 0;
}

static int copy_values(void *context, const char *path, hid_t original, hid_t copy,
                       error_report *error)
{
    (void)path;
    const reshaping *work = context;
    const source_dataset *dataset = source_find(&work->job->first, original);
    const join_variable *variable = dataset ? dataset->variable : NULL;
    if (!variable || variable->is_left_out || source_bytes(dataset) == 0 ||
        ((variable->gains_dimension || dataset->join_axis != NO_AXIS) &&
         variable->own.kind != CF_TEXT))
        return 0;
    const dataset_block *whole = &dataset->whole;
    source_variable opened;
    block_buffer values = {0};
    bool failed =
        variable_open(work->job, variable, &work->job->first, false, &opened, error) < 0 ||
        variable_buffer_init(variable, &values, error) < 0 ||
        block_buffer_reset(&values, whole, error) < 0 ||
        variable_read(&opened, whole->start, whole, false, &values, error) < 0;
    id_close(opened.id);
    if (!failed && variable->gains_dimension)
        values.block = with_first_axis(&values.block, 1);
    failed =
        failed || block_write(&values, &values.block, &(placed_dataset){.id = copy}, error) < 0;
    block_buffer_free(&values);
    return failed ? -1 : 0;
}

/* Scales record the numbers of their users' axes, so all are detached and then attached anew. */
static int detach_scales(const reshaping *work, const source_dataset *dataset, hid_t copy,
                         error_report *error)
{
    static const char *const NAMES[] = {SCALE_USERS, SCALES_ATTACHED, AXIS_LABELS, NETCDF_AXES,
                                        NETCDF_ID};
    bool gains = dataset->variable->gains_dimension;
    for (size_t i = 0; i < (gains ? COUNT_OF(NAMES) : 2); i++)
        if (cf_attribute_delete(copy, NAMES[i], error) < 0)
            return -1;
    if (!gains || dataset != work->scale)
        return 0;
    const convert_source *first = &work->job->first;
    int id = 0;
    for (size_t i = 0; i < first->count; i++)
        id = MAX(id, 1 + axis_netcdf_id(first->file, first->datasets[i].path, NETCDF_ID, 0));
    if (H5DSset_scale(copy, strrchr(dataset->path, '/') + 1) < 0)
        return error_from_hdf5(error, "cannot make a dimension of it");
    return cf_attribute_write(copy, NETCDF_ID, H5T_NATIVE_INT, &id, 0, error);
}

static herr_t name_axis(const reshaping *work, hid_t copy, unsigned axis,
                        const source_dataset *scale, const char *label)
{
    if (!scale)
        return label ? H5DSset_label(copy, axis, label) : 0;
    hid_t id = H5Dopen2(work->file, scale->path, H5P_DEFAULT);
    herr_t status = H5DSattach_scale(copy, id, axis);
    id_close(id);
    return status;
}

static int attach_scales(const reshaping *work, const source_dataset *dataset, hid_t copy,
                         error_report *error)
{
    const convert_source *first = &work->job->first;
    axis_name names[MAX_RANK];
    if (H5DSis_scale(copy) > 0)
        return 0;
    hid_t original = H5Dopen2(first->file, dataset->path, H5P_DEFAULT);
    unsigned rank = source_axis_names(first, original, names);
    id_close(original);
    bool gains = dataset->variable->gains_dimension;
    bool failed = gains && name_axis(work, copy, 0, work->scale, work->job->join_dimension) < 0;
    for (unsigned axis = 0; axis < rank && !failed; axis++)
        failed = name_axis(work, copy, axis + gains, names[axis].scale,
                           names[axis].is_invented ? NULL : names[axis].text) < 0;
    return failed ? error_from_hdf5(error, "cannot give it its dimensions") : 0;
}

static int each_copy(const reshaping *work,
                     int (*change)(const reshaping *, const source_dataset *, hid_t,
                                   error_report *),
                     error_report *error)
{
    const convert_source *first = &work->job->first;
    for (size_t i = 0; i < first->count; i++) {
        hid_t copy = H5Dopen2(work->file, first->datasets[i].path, H5P_DEFAULT);
        int status = copy < 0 ? error_from_hdf5(error, "cannot open it")
                              : change(work, &first->datasets[i], copy, error);
        id_close(copy);
        if (status < 0)
            return error_wrap(error, "%s", first->datasets[i].path);
    }
    return 0;
}

static int create_in_memory(const convert_job *job, hid_t *file, error_report *error)
{
    /* HDF5 takes two files in memory for one if they have the same name. */
    static unsigned serial;
    char name[sizeof NAME_OF_NO_FILE + 24];
    (void)snprintf(name, sizeof name, NAME_OF_NO_FILE "-reshaped-%u", serial++);
    hid_t creation = source_creation_list(job->first.file), access = H5Pcopy(job->access_list);
    bool failed = H5Pset_fapl_core(access, 1 << 20, false) < 0 ||
                  H5Pset_libver_bounds(access, H5F_LIBVER_V18, H5F_LIBVER_LATEST) < 0 ||
                  (*file = H5Fcreate(name, H5F_ACC_TRUNC, creation, access)) < 0;
    int status = failed ? error_from_hdf5(error, "cannot copy it into memory") : 0;
    id_close(access);
    id_close(creation);
    return status;
}

int reshape_first(convert_job *job, error_report *error)
{
    const char *name = job->first.name;
    reshaping work = {.job = job};
    const copy_callbacks callbacks = {&work, adjust_layout, copy_values,
                                      .adjust_type = adjust_type};
    if (job->first.is_one_step)
        choose_data_variables(&work);
    else
        find_scale(&work);
    choose_types(job->join);
    if (create_in_memory(job, &work.file, error) < 0 ||
        copy_file(job->first.file, work.file, &callbacks, error) < 0 ||
        each_copy(&work, detach_scales, error) < 0 || each_copy(&work, attach_scales, error) < 0) {
        id_close(work.file);
        return error_wrap(error, "%s", name);
    }
    source_close(&job->first);
    job->first = (convert_source){.name = name, .file = work.file, .is_reshaped = true};
    return source_describe(job, &job->first, error);
}
