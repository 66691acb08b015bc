/* Completing a group gives every named axis in it a scale: for other programs' arrays, and for ours
 * once another program has resized them or wiped the group's hints, where placeholders live.
 *
 * A scale may lie in another group, which is then completed first. So these functions call each
 * other, and a group counts as complete from the moment that its turn begins. */
#include "storage/model/dimension/dimension.h"
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct named_array {
    model_object *dataset;
    model_object *scales[MAX_RANK];
    bool is_found_by_name[MAX_RANK];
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

static int complete_group(model_object *group, error_report *error);

static bool has_named_axes(const model_object *dataset)
{
    for (unsigned axis = 0; axis < dataset->dataset->space.rank; axis++)
        if (dimension_stored_name(dataset, axis))
            return true;
    return false;
}

/* A scale fits an axis of its own length. An unlimited one fits any length, unless only a name in
 * another group connects them: `is_known` says that more does. */
static bool scale_fits(const model_object *scale, uint64_t length, bool is_known)
{
    bool grows = scale->dataset->space.maximum[0] == MODEL_UNLIMITED;
    return (grows && (is_known || dataset_is_placeholder(scale))) ||
           dimension_stored_length(scale, 0) == length;
}

/* `taken` says whether the group has a link of that name at all. */
static int find_scale(model_object *group, const char *name, model_object **scale, bool *taken,
                      error_report *error)
{
    group_link *link = NULL;
    model_object *found = NULL;
    *scale = NULL;
    if (link_look_up(group, name, &link, error) < 0 ||
        (link && link_target(link, &found, error) < 0))
        return -1;
    *taken = link != NULL;
    if (!found || !found->dataset || found->dataset->space.rank == 0)
        return 0;
    if (dimensions_show_object(found, error) < 0 || dimension_load_attributes(found, error) < 0)
        return -1;
    *scale = dataset_is_scale(found) ? found : NULL;
    return 0;
}

static model_space space_for(const wanted_scale *wanted)
{
    return (model_space){.rank = 1,
                         .extent = {wanted->length},
                         .maximum = {wanted->unlimited ? MODEL_UNLIMITED : wanted->length}};
}

static int make_placeholder(model_object *group, const wanted_scale *wanted, model_object **scale,
                            error_report *error)
{
    model_space space = space_for(wanted);
    if (!(*scale = synthesize_dataset(group, wanted->name, &space, error)) ||
        dimension_load_attributes(*scale, error) < 0)
        return -1;
    (*scale)->dimensions.is_complete = (*scale)->dimensions.is_synthetic = true;
    return synthesize_scale(*scale, true, wanted->id, error);
}

/* Only in memory: a placeholder whose users have all been resized follows them. */
static void resize_placeholder(dataset_state *state, const wanted_scale *wanted)
{
    state->space = space_for(wanted);
    state->shape[0] = wanted->length;
    if (state->chunks)
        gather_adopt_shape(state->chunks, state->shape);
}

static int find_above(model_object *group, const wanted_scale *wanted, model_object **scale,
                      error_report *error)
{
    bool taken = false;
    for (group = object_parent(group); group && !*scale; group = object_parent(group))
        if (complete_group(group, error) < 0 ||
            find_scale(group, wanted->name, scale, &taken, error) < 0)
            return -1;
    bool has_id = *scale && wanted->id >= 0 && dimension_id(*scale, NETCDF_ID, 0) == wanted->id;
    if (*scale && !scale_fits(*scale, wanted->length, has_id))
        *scale = NULL;
    return 0;
}

/* Leaves `scale` NULL when something else in the group has the name. */
static int find_or_make(model_object *group, const wanted_scale *wanted, model_object **scale,
                        error_report *error)
{
    bool taken = false;
    if (find_scale(group, wanted->name, scale, &taken, error) < 0)
        return -1;
    if (*scale && !scale_fits(*scale, wanted->length, true)) {
        if (dataset_is_placeholder(*scale) && !(*scale)->dimensions.is_in_use &&
            (*scale)->dataset->space.rank == 1)
            resize_placeholder((*scale)->dataset, wanted);
        else
            *scale = NULL;
        return 0;
    }
    if (!*scale && find_above(group, wanted, scale, error) < 0)
        return -1;
    return *scale || taken ? 0 : make_placeholder(group, wanted, scale, error);
}

/* While the name is taken by something that does not fit, it gains the length as a suffix. */
static int scale_for_name(model_object *group, wanted_scale wanted, model_object **scale,
                          error_report *error)
{
    int status = -1;
    byte_buffer name = {0};
    if (buffer_printf(&name, error, "%s", strcmp(wanted.name, ".") ? wanted.name : "_") < 0)
        goto done;
    for (size_t i = 0; i < name.size; i++)
        if (name.data[i] == '/')
            name.data[i] = '_';
    for (*scale = NULL; !*scale;) {
        wanted.name = (const char *)name.data;
        if (find_or_make(group, &wanted, scale, error) < 0 ||
            buffer_printf(&name, error, "_%" PRIu64, wanted.length) < 0)
            goto done;
    }
    (*scale)->dimensions.is_in_use = true;
    status = 0;
done:
    buffer_free(&name);
    return status;
}

static int add_array(completion *work, model_object *dataset, error_report *error)
{
    if (dataset->dimensions.is_complete || !has_named_axes(dataset))
        return 0;
    if (dimension_load_attributes(dataset, error) < 0 ||
        array_reserve(&work->arrays, &work->capacity, work->count + 1, sizeof *work->arrays,
                      error) < 0)
        return -1;
    dataset->dimensions.is_complete = true;
    work->arrays[work->count++] = (named_array){.dataset = dataset};
    return dimension_is_foreign(dataset) ? 0 : dimension_claim_id(dataset, error);
}

static int find_arrays(completion *work, error_report *error)
{
    int status = -1;
    object_list datasets = {0};
    if (dimension_list_named(work->group, &datasets, error) < 0)
        goto done;
    for (size_t i = 0; i < datasets.count; i++)
        if (add_array(work, datasets.items[i], error) < 0)
            goto done;
    status = 0;
done:
    free((void *)datasets.items);
    return status;
}

/* Another program's array goes by its names alone. It is a coordinate when its first axis has the
 * array's own name. */
static int reset_foreign(completion *work, named_array *array, error_report *error)
{
    static const char *const STALE[] = {SCALES_ATTACHED, SCALE_USERS, NETCDF_ID, NETCDF_AXES};
    model_object *dataset = array->dataset;
    attribute_set *set = &dataset->attributes;
    (void)work;
    if (!dimension_is_foreign(dataset))
        return 0;
    if (dataset_is_scale(dataset))
        attribute_set_remove(set, attribute_set_get(set, SCALE_CLASS));
    for (size_t i = 0; i < COUNT_OF(STALE); i++)
        if (attribute_set_get(set, STALE[i]))
            attribute_set_remove(set, attribute_set_get(set, STALE[i]));
    const char *first = dimension_stored_name(dataset, 0);
    if (!first || strcmp(first, dataset->primary->name) != 0)
        return 0;
    return synthesize_scale(dataset, false, -1, error);
}

/* Keeps the attached scales that still fit. */
static int keep_attached(completion *work, named_array *array, error_report *error)
{
    model_object *dataset = array->dataset;
    (void)work;
    for (unsigned axis = 0; axis < dataset->dataset->space.rank; axis++) {
        model_object **scale = &array->scales[axis];
        if (axis == 0 && dataset_is_scale(dataset)) {
            *scale = dataset;
            continue;
        }
        if (dimension_attached(dataset, axis, scale, error) < 0)
            return -1;
        if (*scale && dimension_stored_name(dataset, axis) &&
            !scale_fits(*scale, dimension_stored_length(dataset, axis), true))
            *scale = NULL;
        if (*scale)
            (*scale)->dimensions.is_in_use = true;
    }
    return 0;
}

static int find_for_axis(model_object *group, named_array *array, unsigned axis,
                         error_report *error)
{
    model_object *dataset = array->dataset;
    wanted_scale wanted = {
        .name = dimension_stored_name(dataset, axis),
        .length = dimension_stored_length(dataset, axis),
        .unlimited = dataset->dataset->space.maximum[axis] == MODEL_UNLIMITED,
        .id = dimension_id(dataset, NETCDF_AXES, axis),
    };
    char unnamed[32];
    if (!wanted.name && !dimension_is_foreign(dataset))
        return 0;
    /* netCDF cannot read a variable that has scales on only some axes. */
    if (!wanted.name) {
        (void)snprintf(unnamed, sizeof unnamed, "dim_%" PRIu64, wanted.length);
        wanted.name = unnamed;
    }
    array->is_found_by_name[axis] = true;
    return scale_for_name(group, wanted, &array->scales[axis], error);
}

static int find_by_name(completion *work, named_array *array, error_report *error)
{
    for (unsigned axis = 0; axis < array->dataset->dataset->space.rank; axis++)
        if (!array->scales[axis] && find_for_axis(work->group, array, axis, error) < 0)
            return -1;
    return 0;
}

/* Notes the axes to add to each scale's SCALE_USERS, where what is stored may lack them. */
static int note_uses(completion *work, const named_array *array, error_report *error)
{
    for (unsigned axis = 0; axis < array->dataset->dataset->space.rank; axis++) {
        model_object *scale = array->scales[axis];
        if (!scale || !(array->is_found_by_name[axis] || dimension_is_foreign(scale) ||
                        scale->dimensions.is_synthetic))
            continue;
        if (array_reserve(&work->uses, &work->use_capacity, work->use_count + 1, sizeof *work->uses,
                          error) < 0)
            return -1;
        work->uses[work->use_count++] = (dimension_use){scale, array->dataset, axis};
    }
    return 0;
}

static int remember_names(const named_array *array, error_report *error)
{
    model_object *dataset = array->dataset;
    json_free(dataset->dimensions.first_names);
    json *names = dataset->dimensions.first_names = json_new_array();
    if (!names)
        return error_no_memory(error);
    for (unsigned axis = 0; axis < dataset->dataset->space.rank; axis++)
        if (json_append(names, json_new_uint64(dimension_name_hash(array->scales[axis])), error) <
            0)
            return -1;
    return 0;
}

static int attach(completion *work, named_array *array, error_report *error)
{
    model_object *dataset = array->dataset;
    bool is_foreign = dimension_is_foreign(dataset);
    if ((is_foreign && remember_names(array, error) < 0) ||
        synthesize_axis_ids(dataset, array->scales, error) < 0)
        return -1;
    /* HDF5 lets no scale have scales. A variable of ours with none was written with netCDF's
     * NC_NODIMSCALE_ATTACH, and goes by its IDs alone. */
    if (dataset_is_scale(dataset) ||
        !(is_foreign || attribute_set_get(&dataset->attributes, SCALES_ATTACHED)))
        return 0;
    if (memchr(array->is_found_by_name, true, sizeof array->is_found_by_name) &&
        synthesize_attachments(dataset, array->scales, error) < 0)
        return -1;
    return note_uses(work, array, error);
}

static int compare_uses(const void *a, const void *b)
{
    const dimension_use *first = a;
    const dimension_use *second = b;
    if (first->scale != second->scale)
        return (uintptr_t)first->scale < (uintptr_t)second->scale ? -1 : 1;
    int order = strcmp(first->dataset->primary->name, second->dataset->primary->name);
    return order ? order : (int)first->axis - (int)second->axis;
}

static int list_uses(completion *work, error_report *error)
{
    if (work->use_count > 0)
        qsort(work->uses, work->use_count, sizeof *work->uses, compare_uses);
    for (size_t first = 0, end = 0; first < work->use_count; first = end) {
        while (end < work->use_count && work->uses[end].scale == work->uses[first].scale)
            end++;
        if (synthesize_uses(&work->uses[first], end - first, error) < 0)
            return -1;
    }
    return 0;
}

/* NCZarr declares dimensions in their group, used or not. */
static int declare_nczarr_dimensions(model_object *group, error_report *error)
{
    JSON_EACH (declared, nczarr_dimensions(group)) {
        wanted_scale wanted = {.name = json_key(declared), .id = -1};
        model_object *scale = NULL;
        const json *size = json_get(declared, "size");
        wanted.unlimited = dimension_is_unlimited(group, wanted.name);
        if (*wanted.name && json_to_uint64(size ? size : declared, &wanted.length) &&
            scale_for_name(group, wanted, &scale, error) < 0)
            return -1;
    }
    return 0;
}

static int each_array(completion *work, int (*step)(completion *, named_array *, error_report *),
                      error_report *error)
{
    for (size_t i = 0; i < work->count; i++)
        if (step(work, &work->arrays[i], error) < 0)
            return -1;
    return 0;
}

static int complete_group(model_object *group, error_report *error)
{
    int status = 0;
    completion work = {.group = group};
    if (group->dimensions.is_complete)
        return 0;
    group->dimensions.is_complete = true;
    if (find_arrays(&work, error) < 0 || each_array(&work, reset_foreign, error) < 0 ||
        each_array(&work, keep_attached, error) < 0 ||
        declare_nczarr_dimensions(group, error) < 0 || each_array(&work, find_by_name, error) < 0 ||
        each_array(&work, attach, error) < 0 || list_uses(&work, error) < 0 ||
        (group->group->is_verified && group_sort(group, INDEX_BY_CREATION, error) < 0)) {
        status = -1;
        group->dimensions.is_complete = false;
        for (size_t i = 0; i < work.count; i++)
            work.arrays[i].dataset->dimensions.is_complete = false;
    }
    free(work.arrays);
    free(work.uses);
    return status;
}

int dimension_complete_dataset(model_object *dataset, error_report *error)
{
    model_object *group = object_parent(dataset);
    if (!dataset->dimensions.is_complete && group && has_named_axes(dataset) &&
        complete_group(group, error) < 0)
        return -1;
    dataset->dimensions.is_complete = true;
    return dimension_load_attributes(dataset, error);
}

int dimensions_show_attributes(model_object *object, const char *name, error_report *error)
{
    return object->dataset && (!name || attribute_is_bookkeeping(name))
               ? dimension_complete_dataset(object, error)
               : dimension_load_attributes(object, error);
}

int dimensions_show_group(model_object *group, error_report *error)
{
    return links_verify(group, error) < 0 ? -1 : complete_group(group, error);
}

int dimensions_show_link(model_object *group, const char *name, error_report *error)
{
    const group_state *state = group->group;
    group_link *link = NULL;
    if (!state || group->dimensions.is_complete || strchr(name, '/') || !group_is_foreign(group))
        return 0;
    if (group_find(group, name, &link, error) < 0)
        return -1;
    bool can_list = state->is_listed || state->trusted_path || group->file->capabilities.can_list;
    return !link && can_list ? complete_group(group, error) : 0;
}

int dimensions_show_place(const model_place *place, error_report *error)
{
    model_object *group = place ? place->group : NULL;
    if (!group || !group->group || !group->file->writable)
        return 0;
    if (group->group->next_order == NO_ORDER && group->properties.link_order)
        return dimensions_show_group(group, error);
    return dimensions_show_link(group, place->name, error);
}

int dimensions_show_target(model_file *file, const model_target *target, error_report *error)
{
    const char *slash = target->path ? strrchr(target->path, '/') : NULL;
    model_object *group = NULL;
    if (!slash || !slash[1] || object_with_token(file, target->token))
        return 0;
    if (target_follow_path(file, target->path, (size_t)(slash - target->path), &group, error) < 0)
        return -1;
    return group ? dimensions_show_link(group, slash + 1, error) : 0;
}

static int follow_reference(model_file *file, byte_view stored, model_object **object,
                            error_report *error)
{
    int status = -1;
    value_reference reference;
    if (value_read_reference(stored, &reference, error) < 0)
        return -1;
    if (stored.size > 0 && !reference.file &&
        (dimensions_show_target(file, &reference.target, error) < 0 ||
         target_find(file, &reference.target, object, error) < 0))
        goto done;
    status = *object ? dimensions_show_object(*object, error) : 0;
done:
    value_reference_clear(&reference);
    return status;
}

int dimension_follow(model_file *file, const model_type *part_type, byte_view element,
                     model_object **dataset, error_report *error)
{
    byte_view part = {0};
    model_object *found = NULL;
    *dataset = NULL;
    if (element.size == 0 ||
        (part_type->kind != TYPE_OBJECT_REFERENCE && part_type->kind != TYPE_REFERENCE))
        return 0;
    if (value_take_part(part_type, &element, &part, error) < 0 ||
        follow_reference(file, part, &found, error) < 0)
        return fail_unless_damaged(error);
    if (found && found->dataset && found->primary && found->dataset->space.rank > 0)
        *dataset = found;
    return 0;
}

int dimension_attached(model_object *dataset, unsigned axis, model_object **scale,
                       error_report *error)
{
    const model_attribute *list = attribute_set_get(&dataset->attributes, SCALES_ATTACHED);
    byte_view element = dimension_element(list, TYPE_SEQUENCE, axis);
    *scale = NULL;
    if (element.size == 0)
        return 0;
    if (dimension_follow(dataset->file, list->type->base, element, scale, error) < 0 ||
        (*scale && dimension_complete_dataset(*scale, error) < 0))
        return -1;
    if (*scale && !dataset_is_scale(*scale))
        *scale = NULL;
    return 0;
}
