/* Before a flush: finds the arrays whose names or stored shapes follow from what changed.
 *
 * That is the changed datasets, the users of changed scales, all that share an unlimited netCDF
 * dimension with one of them, and their siblings when a name may be contested. */
#include "storage/model/dimension/dimension.h"

#include <stdlib.h>
#include <string.h>

typedef struct settled {
    model_object *object;
    dimension_plan plan; /* its dataset is NULL until it has been visited */
    bool has_length;
    uint64_t length; /* of an unlimited netCDF dimension */
    bool contested;  /* a group */
} settled;

typedef struct settlement {
    hash_map by_object;
    object_list queue;
} settlement;

static int enqueue(settlement *work, model_object *object, settled **entry, error_report *error)
{
    *entry = map_get(&work->by_object, &object, sizeof(model_object *));
    if (*entry)
        return 0;
    settled *added = calloc(1, sizeof *added);
    if (!added)
        return error_no_memory(error);
    added->object = object;
    if (map_put(&work->by_object, &added->object, sizeof(model_object *), added, error)) {
        free(added);
        return -1;
    }
    *entry = added;
    return object_list_append(&work->queue, object, error);
}

static int enqueue_all(settlement *work, model_object *const *objects, size_t count,
                       error_report *error)
{
    settled *entry = NULL;
    for (size_t i = 0; i < count; i++)
        if (enqueue(work, objects[i], &entry, error))
            return -1;
    return 0;
}

static bool is_unlimited_dimension(model_object *scale)
{
    return model_dataset_space(scale)->maximum[0] == MODEL_UNLIMITED &&
           dimension_is_netcdf(*object_attribute_slot(scale));
}

static int measure_user(settlement *work, model_object *dataset, settled *dimension,
                        error_report *error)
{
    const model_space *space = model_dataset_space(dataset);
    for (unsigned axis = 0; axis < space->rank; axis++) {
        model_object *scale = NULL;
        if (dimension_of_axis(dataset, axis, &scale, error))
            return -1;
        if (scale != dimension->object || dimension_is_placeholder(*object_attribute_slot(dataset)))
            continue;
        if (enqueue_all(work, &dataset, 1, error))
            return -1;
        if (dimension->length < space->extent[axis])
            dimension->length = space->extent[axis];
    }
    return 0;
}

/* As in netCDF, the length is that of the longest variable. A scale does not list the coordinates
 * of several axes that use it, so its siblings are asked too. */
static int unlimited_length(settlement *work, model_object *scale, uint64_t *length,
                            error_report *error)
{
    settled *dimension = NULL;
    object_list users = {0};
    if (enqueue(work, scale, &dimension, error))
        return -1;
    int status = 0;
    if (!dimension->has_length)
        status = dimension_users(scale, &users, error) ||
                 dimension_list_datasets(object_parent(scale), &users, error);
    for (size_t i = 0; status == 0 && i < users.count; i++)
        status = measure_user(work, users.items[i], dimension, error);
    dimension->has_length = true;
    (*object_attribute_slot(scale))->dimensions.length = dimension->length;
    if (*length < dimension->length)
        *length = dimension->length;
    free(users.items);
    return status ? -1 : 0;
}

static int plan_axes(settlement *work, dimension_plan *plan, error_report *error)
{
    model_object *dataset = plan->dataset;
    const model_space *space = model_dataset_space(dataset);
    const zarr_array *array = model_dataset_metadata(dataset);
    bool placeholder = dimension_is_placeholder(*object_attribute_slot(dataset));
    for (unsigned axis = space->rank; axis < array->rank; axis++)
        plan->shape[axis] = array->shape[axis];
    for (unsigned axis = 0; axis < space->rank; axis++) {
        plan->shape[axis] = space->extent[axis];
        if (dimension_of_axis(dataset, axis, &plan->scales[axis], error))
            return -1;
        model_object *scale = plan->scales[axis];
        bool shared = scale && !placeholder && is_unlimited_dimension(scale);
        if (shared && unlimited_length(work, scale, &plan->shape[axis], error))
            return -1;
        plan->fits[axis] =
            shared || (scale && model_dataset_space(scale)->extent[0] == space->extent[axis]);
    }
    return 0;
}

/* Another program's names are left alone until one of its scales is renamed. */
static int adopt_if_renamed(const dimension_plan *plan, error_report *error)
{
    attribute_set *set = *object_attribute_slot(plan->dataset);
    unsigned axis = 0;
    JSON_EACH(bound, set->dimensions.bound)
    {
        uint64_t hash = 0;
        const model_object *scale = plan->scales[axis++];
        if (scale && json_to_uint64(bound, &hash) && hash != dimension_name_hash(scale)) {
            dimensions_adopt(set);
            return attribute_set_encode(set, error);
        }
    }
    return 0;
}

static int enqueue_users(settlement *work, model_object *scale, error_report *error)
{
    object_list users = {0};
    int status =
        dimension_users(scale, &users, error) || enqueue_all(work, users.items, users.count, error);
    free(users.items);
    return status ? -1 : 0;
}

static int contest(settlement *work, model_object *group, error_report *error)
{
    settled *entry = NULL;
    object_list siblings = {0};
    if (enqueue(work, group, &entry, error))
        return -1;
    if (entry->contested)
        return 0;
    entry->contested = true;
    int status = dimension_list_datasets(group, &siblings, error) ||
                 enqueue_all(work, siblings.items, siblings.count, error);
    free(siblings.items);
    return status ? -1 : 0;
}

/* Editing another program's array does not open its neighbours for nothing. */
static bool concerns_dimensions(model_object *object)
{
    if (model_object_kind(object) != OBJECT_DATASET || !object_parent(object) ||
        !model_dataset_metadata(object))
        return false;
    const attribute_set *set = *object_attribute_slot(object);
    const model_space *space = model_dataset_space(object);
    bool grows = false;
    for (unsigned axis = 0; axis < space->rank; axis++)
        grows |= space->maximum[axis] == MODEL_UNLIMITED;
    return grows || (set && set->dimensions.completed) || !dimension_is_foreign(object);
}

/* Another program's array may not be unlimited at the next open, and netCDF could then not read
 * past a shorter extent. */
static int apply_shape(const dimension_plan *plan, error_report *error)
{
    const model_space *space = model_dataset_space(plan->dataset);
    bool grown = memcmp(space->extent, plan->shape, space->rank * sizeof(uint64_t)) != 0;
    if (grown && model_dataset_is_foreign(plan->dataset))
        return model_dataset_resize(plan->dataset, plan->shape, error);
    return dataset_pad_shape(plan->dataset, plan->shape, error);
}

static int visit(settlement *work, settled *entry, error_report *error)
{
    model_object *dataset = entry->object;
    attribute_set *set = NULL;
    bool contested = false;
    if (!concerns_dimensions(dataset))
        return 0;
    if (dimensions_complete_dataset(dataset, error) || attribute_set_load(dataset, &set, error) ||
        (dimension_is_scale(set) && enqueue_users(work, dataset, error)))
        return -1;
    if (set->dimensions.made_up && dataset_is_placeholder(dataset))
        return 0;
    /* Data has made an array of it, which must name its axis as its users do. */
    if (set->dimensions.made_up)
        dimensions_adopt(set);
    set->dimensions.made_up = false;
    entry->plan.dataset = dataset;
    if (plan_axes(work, &entry->plan, error) || apply_shape(&entry->plan, error) ||
        (dimension_is_foreign(dataset) && adopt_if_renamed(&entry->plan, error)))
        return -1;
    if (dimension_is_foreign(dataset))
        return 0;
    bool placeholder = dimension_is_placeholder(set);
    if ((placeholder != dataset_is_placeholder(dataset) &&
         dataset_set_placeholder(dataset, placeholder, error)) ||
        dimension_choose_names(&entry->plan, NULL, &contested, error))
        return -1;
    return contested ? contest(work, object_parent(dataset), error) : 0;
}

/* Scales and other programs' arrays have the first claim on a name. */
static int claim_fixed_names(settlement *work, model_object *dataset, json *claims,
                             error_report *error)
{
    const model_space *space = model_dataset_space(dataset);
    const settled *entry = map_get(&work->by_object, &dataset, sizeof(model_object *));
    bool planned = entry && entry->plan.dataset;
    for (unsigned axis = 0; dimension_is_foreign(dataset) && axis < space->rank; axis++) {
        const char *name = dimension_stored_name(dataset, axis);
        uint64_t length = planned ? entry->plan.shape[axis] : space->extent[axis];
        if (name && json_set(claims, name, json_new_uint64(length), error))
            return -1;
    }
    if (!planned || entry->plan.scales[0] != dataset)
        return 0;
    uint64_t length = entry->has_length ? entry->length : entry->plan.shape[0];
    return json_set(claims, object_link_name(dataset), json_new_uint64(length), error);
}

static int name_together(settlement *work, model_object *group, error_report *error)
{
    object_list datasets = {0};
    json *claims = json_new_object();
    int status = claims ? dimension_list_datasets(group, &datasets, error) : error_no_memory(error);
    for (size_t i = 0; status == 0 && i < datasets.count; i++)
        status = claim_fixed_names(work, datasets.items[i], claims, error);
    for (size_t i = 0; status == 0 && i < datasets.count; i++) {
        const settled *entry =
            map_get(&work->by_object, &datasets.items[i], sizeof(model_object *));
        bool contested = false;
        if (entry && entry->plan.dataset && entry->plan.scales[0] != entry->object &&
            !dimension_is_foreign(entry->object))
            status = dimension_choose_names(&entry->plan, claims, &contested, error);
    }
    json_free(claims);
    free(datasets.items);
    return status;
}

int dimensions_settle(model_object *const *changed, size_t count, error_report *error)
{
    settlement work = {0};
    settled *entry = NULL;
    int status = enqueue_all(&work, changed, count, error);
    for (size_t i = 0; status == 0 && i < work.queue.count; i++)
        status = enqueue(&work, work.queue.items[i], &entry, error) || visit(&work, entry, error);
    for (size_t cursor = 0; status == 0 && (entry = map_next(&work.by_object, &cursor));)
        if (entry->contested)
            status = name_together(&work, entry->object, error);
    for (size_t cursor = 0; (entry = map_next(&work.by_object, &cursor));)
        free(entry);
    map_free(&work.by_object);
    free(work.queue.items);
    return status ? -1 : 0;
}
