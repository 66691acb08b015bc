/* Dimension names for an array of ours. xarray needs one length for each name in a group, and
 * TensorStore needs the names within an array to differ. */
#include "common/encoding.h"
#include "storage/model/dimension/dimension.h"
#include "storage/model/object/failure.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct naming {
    const dimension_plan *plan;
    json *claims;
    json *names;
    json *netcdf_names;
    byte_buffer name;
    bool has_netcdf_names;
    bool has_given_names;
    bool contested;
} naming;

static int append_link_name(const model_object *object, byte_buffer *name, error_report *error)
{
    return utf8_escape(view_of_text(object->primary->name), name, error);
}

/* A generated name includes the groups above, because xarray's DataTree requires a name to have one
 * length in a group and its parents. */
static int append_path(const model_object *object, byte_buffer *name, error_report *error)
{
    const model_object *parent = object_parent(object);
    if (!parent)
        return 0;
    if (append_path(parent, name, error) < 0 || append_link_name(object, name, error) < 0)
        return -1;
    return buffer_append(name, "_", 1, error);
}

static int generate_name(naming *work, unsigned axis, error_report *error)
{
    const model_object *dataset = work->plan->dataset;
    const model_space *space = &dataset->dataset->space;
    if (axis >= space->rank || space->maximum[axis] == space->extent[axis])
        return buffer_printf(&work->name, error, "dim_%" PRIu64, work->plan->shape[axis]);
    if (append_path(dataset, &work->name, error) < 0)
        return -1;
    return buffer_printf(&work->name, error, "dim_%u", axis);
}

/* Leaves the name empty when the program gave none. */
static int given_name(naming *work, unsigned axis, error_report *error)
{
    const dimension_plan *plan = work->plan;
    model_object *scale = plan->fits[axis] ? plan->scales[axis] : NULL;
    json *netcdf_name = NULL;
    if (scale && append_link_name(scale, &work->name, error) < 0)
        return -1;
    if (scale && dimension_is_netcdf(scale)) {
        netcdf_name = json_new_bytes(buffer_view(&work->name));
        work->has_netcdf_names = true;
    } else {
        netcdf_name = json_new_null();
    }
    if (json_append(work->netcdf_names, netcdf_name, error) < 0)
        return -1;
    if (scale) {
        work->contested |= object_parent(scale) != object_parent(plan->dataset);
        return 0;
    }
    byte_view label = dimension_label(plan->dataset, axis);
    if (label.size == 0 || memchr(label.data, 0, label.size))
        return 0;
    work->contested = true;
    return buffer_append(&work->name, label.data, label.size, error);
}

static bool is_repeated(const naming *work)
{
    JSON_EACH (earlier, work->names) {
        if (json_is_text(earlier, (const char *)work->name.data))
            return true;
    }
    return false;
}

static bool is_claimed(const naming *work, uint64_t length)
{
    uint64_t claimed = 0;
    return json_to_uint64(json_get(work->claims, (const char *)work->name.data), &claimed) &&
           claimed != length;
}

static int name_axis(naming *work, unsigned axis, error_report *error)
{
    uint64_t length = work->plan->shape[axis];
    work->name.size = 0;
    if (given_name(work, axis, error) < 0)
        return -1;
    bool given = work->name.size > 0;
    work->has_given_names |= given;
    if (!given && generate_name(work, axis, error) < 0)
        return -1;
    while (is_repeated(work) || is_claimed(work, length)) {
        work->contested |= given;
        if (buffer_printf(&work->name, error, "_%" PRIu64, is_repeated(work) ? axis : length))
            return -1;
    }
    const char *name = (const char *)work->name.data;
    if (work->claims && json_set(work->claims, name, json_new_uint64(length), error) < 0)
        return -1;
    return json_append(work->names, json_new_text(name), error);
}

static int build_hint(naming *work, json *hint, error_report *error)
{
    work->names = json_new_array();
    if (json_set(hint, "names", work->names, error) < 0)
        return -1;
    work->netcdf_names = json_new_array();
    if (json_set(hint, "netcdf", work->netcdf_names, error) < 0)
        return -1;
    for (unsigned axis = 0; axis < dataset_metadata(work->plan->dataset)->rank; axis++)
        if (name_axis(work, axis, error) < 0)
            return -1;
    if (!work->has_netcdf_names)
        json_free(json_detach(hint, "netcdf"));
    return 0;
}

static bool shape_has_changed(const dimension_plan *plan)
{
    uint64_t stored[MAX_RANK];
    unsigned rank = dataset_metadata(plan->dataset)->rank;
    return !zarr_read_lengths(json_get(object_stored_json(plan->dataset).array, "shape"), rank,
                              stored) ||
           memcmp(stored, plan->shape, rank * sizeof *stored) != 0;
}

static bool needs_names(const naming *work)
{
    model_object *dataset = work->plan->dataset;
    const zarr_array *array = dataset_metadata(dataset);
    if (array->rank == 0 && array->format == 3)
        return false;
    /* Another program's array stays without names until it is given some. */
    return work->has_given_names || !object_stored_json(dataset).array ||
           dimension_stored_names(dataset);
}

static bool is_stored_already(const naming *work, const json *hint)
{
    const model_object *dataset = work->plan->dataset;
    const json *stored = json_get(object_stored_json(dataset).hints, "dimensions");
    /* A write that failed may have left its names in the document. */
    return stored && !dataset->attributes.changes.dimensions && json_equal(hint, stored) &&
           json_equal(work->names, dimension_stored_names(dataset));
}

int dimension_choose_names(const dimension_plan *plan, json *claims, bool *contested,
                           error_report *error)
{
    int status = -1;
    attribute_changes *changes = &plan->dataset->attributes.changes;
    naming work = {.plan = plan, .claims = claims};
    json *hint = json_new_object();
    if (!hint)
        return error_no_memory(error);
    if (build_hint(&work, hint, error) < 0)
        goto done;
    bool is_changed = needs_names(&work) && !is_stored_already(&work, hint);
    *contested = (is_changed && plan->scales[0] == plan->dataset) ||
                 (work.contested && (is_changed || shape_has_changed(plan)));
    json_free(changes->dimensions);
    changes->dimensions = is_changed ? hint : NULL;
    hint = is_changed ? NULL : hint;
    status = is_changed ? object_touch(plan->dataset, error) : 0;
done:
    buffer_free(&work.name);
    json_free(hint);
    return status;
}
