/* Gives every named axis in a group a scale: for other programs' arrays, and for ours once another
 * program has resized them or wiped the group's hints, where placeholders live. */
#include "storage/model/dimension/dimension.h"
#include "storage/model/netcdf/nczarr.h"
#include "storage/model/netcdf/netcdf.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct named_array {
    model_object *dataset;
    attribute_set *set;
    model_object *scales[MAX_RANK];
    bool rebound[MAX_RANK]; /* its scale was found by name */
} named_array;

typedef struct completion {
    model_object *group;
    named_array *arrays;
    size_t count;
    size_t capacity;
    dimension_use *uses;
    size_t use_count;
    size_t use_capacity;
} completion;

/* What an axis asks of its scale. */
typedef struct wanted_scale {
    const char *name;
    uint64_t length;
    bool unlimited;
    int32_t id;
} wanted_scale;

static bool has_named_axes(model_object *dataset)
{
    for (unsigned axis = 0; axis < model_dataset_space(dataset)->rank; axis++)
        if (dimension_stored_name(dataset, axis))
            return true;
    return false;
}

static bool scale_fits(const model_object *scale, uint64_t length, bool is_sibling)
{
    const model_space *space = model_dataset_space(scale);
    bool grows = space->maximum[0] == MODEL_UNLIMITED;
    return (grows && (is_sibling || dataset_is_placeholder(scale))) ||
           dimension_stored_length(scale, 0) == length;
}

/* `taken` says whether the group has a link of that name at all. */
static int find_scale(model_object *group, const char *name, model_object **scale, bool *taken,
                      error_report *error)
{
    model_link link;
    model_object *found = NULL;
    attribute_set *set = NULL;
    *scale = NULL;
    if (model_link_find(group, name, &link, taken, error))
        return -1;
    if (!*taken || link.link_class != LINK_HARD)
        return 0;
    if (model_link_open(group, name, &found, error))
        return error->kind == ERROR_CORRUPT || error->kind == ERROR_UNSUPPORTED ? 0 : -1;
    bool has_axis =
        model_object_kind(found) == OBJECT_DATASET && model_dataset_space(found)->rank > 0;
    int status = has_axis ? attribute_set_load(found, &set, error) : 0;
    if (status == 0 && has_axis && dimension_is_scale(set))
        *scale = found;
    model_object_release(found);
    return status;
}

static int make_placeholder(model_object *group, const wanted_scale *wanted, model_object **scale,
                            error_report *error)
{
    model_space space = {.rank = 1,
                         .extent = {wanted->length},
                         .maximum = {wanted->unlimited ? MODEL_UNLIMITED : wanted->length}};
    attribute_set *set = NULL;
    if (dataset_make_up(group, wanted->name, &space, scale, error) ||
        attribute_set_load(*scale, &set, error))
        return -1;
    if (dimension_is_scale(set))
        return 0;
    set->dimensions.completed = set->dimensions.made_up = true;
    return dimension_make_scale(*scale, true, wanted->id, error);
}

static int find_above(model_object *group, const wanted_scale *wanted, model_object **scale,
                      error_report *error)
{
    bool taken = false;
    for (group = object_parent(group); group && !*scale; group = object_parent(group))
        if (dimensions_complete_group(group, error) ||
            find_scale(group, wanted->name, scale, &taken, error))
            return -1;
    if (*scale && !scale_fits(*scale, wanted->length, false))
        *scale = NULL;
    return 0;
}

/* Leaves `scale` NULL when something else in the group has the name. */
static int find_or_make(model_object *group, const wanted_scale *wanted, model_object **scale,
                        error_report *error)
{
    bool taken = false;
    if (find_scale(group, wanted->name, scale, &taken, error))
        return -1;
    if (*scale && !scale_fits(*scale, wanted->length, true)) {
        /* A placeholder whose users have all been resized follows them. */
        if (dataset_is_placeholder(*scale) && !(*object_attribute_slot(*scale))->dimensions.in_use)
            return make_placeholder(group, wanted, scale, error);
        *scale = NULL;
        return 0;
    }
    if (!*scale && find_above(group, wanted, scale, error))
        return -1;
    return *scale || taken ? 0 : make_placeholder(group, wanted, scale, error);
}

static int scale_for_name(model_object *group, wanted_scale wanted, model_object **scale,
                          error_report *error)
{
    byte_buffer name = {0};
    int status = buffer_printf(&name, error, "%s", strcmp(wanted.name, ".") ? wanted.name : "_");
    for (size_t i = 0; status == 0 && i < name.size; i++)
        if (name.data[i] == '/')
            name.data[i] = '_';
    *scale = NULL;
    while (status == 0 && !*scale) {
        wanted.name = (const char *)name.data;
        status = find_or_make(group, &wanted, scale, error) ||
                 buffer_printf(&name, error, "_%" PRIu64, wanted.length);
    }
    if (status == 0)
        (*object_attribute_slot(*scale))->dimensions.in_use = true;
    buffer_free(&name);
    return status ? -1 : 0;
}

static int add_array(completion *work, model_object *dataset, error_report *error)
{
    const attribute_set *known = *object_attribute_slot(dataset);
    named_array array = {.dataset = dataset};
    if ((known && known->dimensions.completed) || !has_named_axes(dataset))
        return 0;
    if (attribute_set_load(dataset, &array.set, error) ||
        array_reserve(&work->arrays, &work->capacity, work->count + 1, sizeof array, error))
        return -1;
    array.set->dimensions.completed = true;
    work->arrays[work->count++] = array;
    return dimension_is_foreign(dataset) ? 0 : dimension_claim_id(dataset, error);
}

static int find_arrays(completion *work, error_report *error)
{
    object_list datasets = {0};
    int status = dimension_list_datasets(work->group, &datasets, error);
    for (size_t i = 0; status == 0 && i < datasets.count; i++)
        status = add_array(work, datasets.items[i], error);
    free(datasets.items);
    return status;
}

/* Another program's array is a coordinate when its first axis has the array's name. */
static int reset_foreign(completion *work, named_array *array, error_report *error)
{
    static const char *const STALE[] = {SCALES_ATTACHED, SCALE_USERS, NETCDF_ID, NETCDF_AXES};
    (void)work;
    if (!dimension_is_foreign(array->dataset))
        return 0;
    if (dimension_is_scale(array->set))
        attribute_set_remove(array->set, attribute_set_get(array->set, SCALE_CLASS));
    for (size_t i = 0; i < COUNT_OF(STALE); i++)
        if (attribute_set_get(array->set, STALE[i]))
            attribute_set_remove(array->set, attribute_set_get(array->set, STALE[i]));
    const char *first = dimension_stored_name(array->dataset, 0);
    if (!first || strcmp(first, object_link_name(array->dataset)) != 0)
        return 0;
    return dimension_make_scale(array->dataset, false, -1, error);
}

/* Keeps the attachments that are still good. */
static int keep_attached(completion *work, named_array *array, error_report *error)
{
    model_object *dataset = array->dataset;
    (void)work;
    for (unsigned axis = 0; axis < model_dataset_space(dataset)->rank; axis++) {
        model_object **scale = &array->scales[axis];
        if (axis == 0 && dimension_is_scale(array->set)) {
            *scale = dataset;
            continue;
        }
        if (dimension_attached(dataset, axis, scale, error))
            return -1;
        if (*scale && dimension_stored_name(dataset, axis) &&
            !scale_fits(*scale, dimension_stored_length(dataset, axis), true))
            *scale = NULL;
        if (*scale)
            (*object_attribute_slot(*scale))->dimensions.in_use = true;
    }
    return 0;
}

static int bind_axis(model_object *group, named_array *array, unsigned axis, error_report *error)
{
    model_object *dataset = array->dataset;
    wanted_scale wanted = {
        .name = dimension_stored_name(dataset, axis),
        .length = dimension_stored_length(dataset, axis),
        .unlimited = model_dataset_space(dataset)->maximum[axis] == MODEL_UNLIMITED,
        .id = dimension_id(array->set, NETCDF_AXES, axis),
    };
    char unnamed[32];
    if (!wanted.name && !dimension_is_foreign(dataset))
        return 0;
    /* netCDF cannot read a variable that has scales on only some axes. */
    if (!wanted.name) {
        (void)snprintf(unnamed, sizeof unnamed, "dim_%" PRIu64, wanted.length);
        wanted.name = unnamed;
    }
    array->rebound[axis] = true;
    return scale_for_name(group, wanted, &array->scales[axis], error);
}

static int bind_by_name(completion *work, named_array *array, error_report *error)
{
    for (unsigned axis = 0; axis < model_dataset_space(array->dataset)->rank; axis++)
        if (!array->scales[axis] && bind_axis(work->group, array, axis, error))
            return -1;
    return 0;
}

static int note_uses(completion *work, const named_array *array, error_report *error)
{
    for (unsigned axis = 0; axis < model_dataset_space(array->dataset)->rank; axis++) {
        model_object *scale = array->scales[axis];
        if (!scale || !(array->rebound[axis] || dimension_is_foreign(scale) ||
                        (*object_attribute_slot(scale))->dimensions.made_up))
            continue;
        if (array_reserve(&work->uses, &work->use_capacity, work->use_count + 1, sizeof *work->uses,
                          error))
            return -1;
        work->uses[work->use_count++] = (dimension_use){scale, array->dataset, axis};
    }
    return 0;
}

static int remember_binding(named_array *array, error_report *error)
{
    json *names = json_new_array();
    json_free(array->set->dimensions.bound);
    array->set->dimensions.bound = names;
    for (unsigned axis = 0; names && axis < model_dataset_space(array->dataset)->rank; axis++)
        if (json_append(names, json_new_uint64(dimension_name_hash(array->scales[axis])), error))
            return -1;
    return names ? 0 : error_no_memory(error);
}

static int attach(completion *work, named_array *array, error_report *error)
{
    model_object *dataset = array->dataset;
    bool foreign = dimension_is_foreign(dataset);
    bool rebound = memchr(array->rebound, true, sizeof array->rebound);
    if ((foreign && remember_binding(array, error)) ||
        dimension_make_axis_ids(dataset, array->scales, error))
        return -1;
    /* Scales cannot have scales, and netCDF can be told to do with its IDs alone. */
    if (dimension_is_scale(array->set) ||
        !(foreign || attribute_set_get(array->set, SCALES_ATTACHED)))
        return 0;
    if (rebound && dimension_make_attachments(dataset, array->scales, error))
        return -1;
    return note_uses(work, array, error);
}

static int compare_uses(const void *a, const void *b)
{
    const dimension_use *first = a;
    const dimension_use *second = b;
    if (first->scale != second->scale)
        return (uintptr_t)first->scale < (uintptr_t)second->scale ? -1 : 1;
    int order = strcmp(object_link_name(first->dataset), object_link_name(second->dataset));
    return order ? order : (int)first->axis - (int)second->axis;
}

static int list_uses(completion *work, error_report *error)
{
    if (work->use_count > 0)
        qsort(work->uses, work->use_count, sizeof *work->uses, compare_uses);
    for (size_t first = 0, end = 0; first < work->use_count; first = end) {
        while (end < work->use_count && work->uses[end].scale == work->uses[first].scale)
            end++;
        if (dimension_make_uses(&work->uses[first], end - first, error))
            return -1;
    }
    return 0;
}

/* NCZarr declares dimensions in their group, used or not. */
static int declare_nczarr_dimensions(model_object *group, error_report *error)
{
    JSON_EACH(declared, nczarr_dimensions(group))
    {
        wanted_scale wanted = {.name = json_key(declared), .id = -1};
        model_object *scale = NULL;
        const json *size = json_get(declared, "size");
        wanted.unlimited = netcdf_dimension_is_unlimited(group, wanted.name);
        if (*wanted.name && json_to_uint64(size ? size : declared, &wanted.length) &&
            scale_for_name(group, wanted, &scale, error))
            return -1;
    }
    return 0;
}

static int each_array(completion *work, int (*step)(completion *, named_array *, error_report *),
                      error_report *error)
{
    for (size_t i = 0; i < work->count; i++)
        if (step(work, &work->arrays[i], error))
            return -1;
    return 0;
}

static int complete(completion *work, error_report *error)
{
    int status = find_arrays(work, error) || each_array(work, reset_foreign, error) ||
                 each_array(work, keep_attached, error) ||
                 declare_nczarr_dimensions(work->group, error) ||
                 each_array(work, bind_by_name, error) || each_array(work, attach, error) ||
                 list_uses(work, error);
    for (size_t i = 0; status && i < work->count; i++)
        work->arrays[i].set->dimensions.completed = false;
    return status ? -1 : 0;
}

int dimensions_complete_group(model_object *group, error_report *error)
{
    attribute_set *set = NULL;
    if (attribute_set_of(group, &set, error))
        return -1;
    if (set->dimensions.completed)
        return 0;
    set->dimensions.completed = true;
    completion work = {.group = group};
    int status = complete(&work, error);
    set->dimensions.completed = status == 0;
    free(work.arrays);
    free(work.uses);
    return status;
}

int dimensions_complete_dataset(model_object *object, error_report *error)
{
    attribute_set *set = NULL;
    if (model_object_kind(object) != OBJECT_DATASET)
        return 0;
    if (attribute_set_of(object, &set, error))
        return -1;
    if (set->dimensions.completed)
        return 0;
    model_object *group = object_parent(object);
    if (group && has_named_axes(object) && dimensions_complete_group(group, error))
        return -1;
    set->dimensions.completed = true;
    return 0;
}
