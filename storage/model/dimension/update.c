/* Before a flush: finds the arrays whose dimension names or padding follow from what changed.
 *
 * Those are the changed datasets, the users of changed scales, all that share an unlimited netCDF
 * dimension with one of them, and their siblings when a name may be contested. */
#include "storage/model/attribute/attribute.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/dimension/dimension.h"
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/node.h"

#include <stdlib.h>
#include <string.h>

typedef struct update_entry {
    model_object *object;
    dimension_plan plan; /* its dataset is NULL until it has been planned */
    bool has_length;
    uint64_t length;   /* of an unlimited netCDF dimension */
    bool is_contested; /* a group, whose datasets must be named together */
} update_entry;

typedef struct update {
    hash_map entries; /* by object */
    object_list queue;
    bool has_failed;
} update;

static void update_clear(update *work)
{
    size_t cursor = 0;
    for (update_entry *entry; (entry = map_next(&work->entries, &cursor));)
        free(entry);
    map_free(&work->entries);
    free((void *)work->queue.items);
}

static update_entry *entry_of(const update *work, const model_object *object)
{
    return map_get(&work->entries, (const void *)&object, sizeof(model_object *));
}

static update_entry *enqueue(update *work, model_object *object, error_report *error)
{
    update_entry *entry = entry_of(work, object);
    if (entry)
        return entry;
    if (!(entry = calloc(1, sizeof *entry))) {
        (void)error_no_memory(error);
        return NULL;
    }
    entry->object = object;
    if (map_put(&work->entries, (void *)&entry->object, sizeof(model_object *), entry, error) < 0) {
        free(entry);
        return NULL;
    }
    return object_list_append(&work->queue, object, error) < 0 ? NULL : entry;
}

/* Enqueues the objects and frees their list. `status` is that of the call that filled it. */
static int enqueue_list(update *work, object_list *objects, int status, error_report *error)
{
    for (size_t i = 0; i < objects->count && status >= 0; i++)
        status = enqueue(work, objects->items[i], error) ? 0 : -1;
    free((void *)objects->items);
    return status;
}

static void hold_back(update *work, model_object *object, const error_report *cause)
{
    work->has_failed = true;
    object_hold_back(object, CHANGED_DOCUMENT, cause);
}

static bool is_unlimited_dimension(const model_object *scale)
{
    return scale->dataset->space.maximum[0] == MODEL_UNLIMITED && dimension_is_netcdf(scale);
}

static int measure_user(update *work, model_object *dataset, update_entry *dimension,
                        error_report *error)
{
    const model_space *space = &dataset->dataset->space;
    for (unsigned axis = 0; axis < space->rank; axis++) {
        model_object *scale = NULL;
        if (dimension_of_axis(dataset, axis, &scale, error) < 0)
            return -1;
        if (scale != dimension->object || dimension_is_placeholder(dataset))
            continue;
        if (!enqueue(work, dataset, error))
            return -1;
        if (dimension->length < space->extent[axis])
            dimension->length = space->extent[axis];
    }
    return 0;
}

/* As in netCDF, the length is that of the longest variable. A scale does not list the coordinates
 * of several axes that use it, so its siblings and the groups below are searched too. */
static int measure_dimension(update *work, update_entry *dimension, error_report *error)
{
    int status = -1;
    model_object *scale = dimension->object;
    object_list users = {0};
    if (dimension_users(scale, &users, error) < 0 ||
        dimension_list_members(object_parent(scale), INDEX_BY_NAME, &users, error) < 0 ||
        dimension_list_coordinates_below(object_parent(scale), &users, error) < 0)
        goto done;
    for (size_t i = 0; i < users.count; i++)
        if (measure_user(work, users.items[i], dimension, error) < 0)
            goto done;
    dimension->has_length = true;
    scale->dimensions.length = dimension->length;
    status = 0;
done:
    free((void *)users.items);
    return status;
}

static int plan_axis(update *work, dimension_plan *plan, unsigned axis, error_report *error)
{
    model_object *dataset = plan->dataset;
    plan->shape[axis] = dataset->dataset->space.extent[axis];
    if (dimension_of_axis(dataset, axis, &plan->scales[axis], error) < 0)
        return -1;
    model_object *scale = plan->scales[axis];
    if (!scale || dimension_is_placeholder(dataset) || !is_unlimited_dimension(scale)) {
        plan->fits[axis] = scale && scale->dataset->space.extent[0] == plan->shape[axis];
        return 0;
    }
    update_entry *dimension = enqueue(work, scale, error);
    if (!dimension || (!dimension->has_length && measure_dimension(work, dimension, error) < 0))
        return -1;
    if (plan->shape[axis] < dimension->length)
        plan->shape[axis] = dimension->length;
    plan->fits[axis] = true;
    return 0;
}

/* Another program's array may not be unlimited at the next open, and netCDF could then not read
 * past a shorter extent. So it grows, where ours is padded. */
static int plan_shape(update *work, dimension_plan *plan, error_report *error)
{
    const dataset_state *state = plan->dataset->dataset;
    unsigned rank = state->space.rank;
    memcpy(plan->shape, state->metadata->shape, sizeof plan->shape);
    for (unsigned axis = 0; axis < rank; axis++)
        if (plan_axis(work, plan, axis, error) < 0)
            return -1;
    if (state->is_foreign && memcmp(state->space.extent, plan->shape, rank * sizeof(uint64_t)) != 0)
        return edit_dataset_resize(plan->dataset, plan->shape, error);
    return dataset_pad_shape(plan->dataset, plan->shape, error);
}

static int encode_attributes(model_object *object, error_report *error)
{
    attribute_set *set = &object->attributes;
    /* The next open synthesizes the bookkeeping of another program's array again. */
    if (dimensions_are_recorded(object) && dimension_is_foreign(object))
        for (size_t i = 0; i < set->in_order.count; i++)
            set->in_order.items[i]->is_changed &=
                !attribute_is_bookkeeping(set->in_order.items[i]->name);
    if (attribute_materialize(attribute_set_get(set, SCALE_USERS), error) < 0)
        return -1;
    return attributes_encode(set, error);
}

/* Another program's names are left alone until one of its scales is renamed. */
static int take_over_if_renamed(const dimension_plan *plan, error_report *error)
{
    unsigned axis = 0;
    JSON_EACH (first_name, plan->dataset->dimensions.first_names) {
        uint64_t hash = 0;
        const model_object *scale = plan->scales[axis++];
        if (scale && json_to_uint64(first_name, &hash) && hash != dimension_name_hash(scale)) {
            dimensions_take_over(plan->dataset);
            return encode_attributes(plan->dataset, error);
        }
    }
    return 0;
}

static int contest(update *work, model_object *group, error_report *error)
{
    object_list siblings = {0};
    update_entry *entry = enqueue(work, group, error);
    if (!entry)
        return -1;
    if (entry->is_contested)
        return 0;
    entry->is_contested = true;
    int status = dimension_list_members(group, INDEX_BY_NAME, &siblings, error);
    return enqueue_list(work, &siblings, status, error);
}

/* False for another program's array of fixed size whose scales nobody has asked for. Changing that
 * then costs no read of its neighbours. */
static bool concerns_dimensions(const model_object *dataset)
{
    const model_space *space = &dataset->dataset->space;
    bool grows = false;
    for (unsigned axis = 0; axis < space->rank; axis++)
        grows |= space->maximum[axis] == MODEL_UNLIMITED;
    return grows || dataset->dimensions.is_complete || !dimension_is_foreign(dataset);
}

/* A dataset that is attached or detached changes itself, and its scale's other users stay as they
 * are. Defining variables one by one would otherwise visit all of them each time. */
static bool has_only_new_users(const model_object *scale)
{
    const attribute_set *set = &scale->attributes;
    if (scale->changes != CHANGED_NODE || scale->dimensions.is_synthetic ||
        scale->dataset->is_foreign || scale->dataset->space.maximum[0] == MODEL_UNLIMITED ||
        set->changes.dimensions ||
        json_count(set->changes.hints) > (json_get(set->changes.hints, SCALE_USERS) != NULL))
        return false;
    for (size_t i = 0; i < set->in_order.count; i++)
        if (set->in_order.items[i]->is_changed &&
            strcmp(set->in_order.items[i]->name, SCALE_USERS) != 0)
            return false;
    return true;
}

static int visit(update *work, update_entry *entry, error_report *error)
{
    model_object *dataset = entry->object;
    object_list users = {0};
    bool is_contested = false;
    if (!dataset->primary || !dataset_metadata(dataset) || dataset->life == LIFE_FAILED)
        return 0;
    if (dimensions_show_object(dataset, error) < 0)
        return -1;
    if (!concerns_dimensions(dataset))
        return 0;
    if (dimension_complete_dataset(dataset, error) < 0 ||
        (dataset_is_scale(dataset) && !has_only_new_users(dataset) &&
         enqueue_list(work, &users, dimension_users(dataset, &users, error), error) < 0))
        return -1;
    if (dataset->dimensions.is_synthetic && dataset_is_placeholder(dataset))
        return 0;
    /* Writing to a synthetic scale has made an array of it, which must name its axis. */
    if (dataset->dimensions.is_synthetic)
        dimensions_take_over(dataset);
    dataset->dimensions.is_synthetic = false;
    entry->plan.dataset = dataset;
    if (plan_shape(work, &entry->plan, error) < 0 ||
        (dimension_is_foreign(dataset) && take_over_if_renamed(&entry->plan, error) < 0))
        return -1;
    if (dimension_is_foreign(dataset))
        return 0;
    if (dataset_set_placeholder(dataset, dimension_is_placeholder(dataset), error) < 0 ||
        dimension_choose_names(&entry->plan, NULL, &is_contested, error) < 0)
        return -1;
    return is_contested ? contest(work, object_parent(dataset), error) : 0;
}

/* Scales and other programs' arrays have the first claim on a name. */
static int claim_fixed_names(const update *work, const model_object *dataset, json *claims,
                             error_report *error)
{
    const model_space *space = &dataset->dataset->space;
    const update_entry *entry = entry_of(work, dataset);
    bool is_planned = entry && entry->plan.dataset;
    for (unsigned axis = 0; dimension_is_foreign(dataset) && axis < space->rank; axis++) {
        const char *name = dimension_stored_name(dataset, axis);
        uint64_t length = is_planned ? entry->plan.shape[axis] : space->extent[axis];
        if (name && json_set(claims, name, json_new_uint64(length), error) < 0)
            return -1;
    }
    if (!is_planned || entry->plan.scales[0] != dataset)
        return 0;
    uint64_t length = entry->has_length ? entry->length : entry->plan.shape[0];
    return json_set(claims, dataset->primary->name, json_new_uint64(length), error);
}

static int name_together(update *work, model_object *group, error_report *error)
{
    int status = -1;
    object_list datasets = {0};
    json *claims = json_new_object();
    if (!claims)
        return error_no_memory(error);
    if (dimension_list_members(group, INDEX_BY_NAME, &datasets, error) < 0)
        goto done;
    for (size_t i = 0; i < datasets.count; i++)
        if (claim_fixed_names(work, datasets.items[i], claims, error) < 0)
            goto done;
    for (size_t i = 0; i < datasets.count; i++) {
        const update_entry *entry = entry_of(work, datasets.items[i]);
        bool is_contested = false;
        if (entry && entry->plan.dataset && entry->plan.scales[0] != entry->object &&
            !dimension_is_foreign(entry->object) &&
            dimension_choose_names(&entry->plan, claims, &is_contested, error) < 0)
            hold_back(work, entry->object, error);
    }
    status = 0;
done:
    json_free(claims);
    free((void *)datasets.items);
    return status;
}

static void update_names(update *work)
{
    error_report cause;
    for (size_t i = 0; i < work->queue.count; i++) {
        update_entry *entry = entry_of(work, work->queue.items[i]);
        /* The flush stops as well then, so no document is written without its names. */
        if (work->has_failed && file_store_is_down(entry->object->file))
            return;
        if (visit(work, entry, &cause) < 0) {
            entry->plan.dataset = NULL;
            hold_back(work, entry->object, &cause);
        }
    }
    for (size_t i = 0; i < work->queue.count; i++) {
        model_object *group = work->queue.items[i];
        if (!entry_of(work, group)->is_contested || name_together(work, group, &cause) == 0)
            continue;
        for (size_t member = 0; member < work->queue.count; member++)
            if (object_parent(work->queue.items[member]) == group)
                hold_back(work, work->queue.items[member], &cause);
    }
}

/* A dimension that has grown may be declared in any group above its user. */
static void update_nczarr(update *work, model_object *const *changed, size_t count)
{
    error_report cause;
    update groups = {0};
    for (size_t i = 0; i < count; i++) {
        if (changed[i]->kind != OBJECT_TYPE && nczarr_update_types(changed[i], &cause) < 0)
            hold_back(work, changed[i], &cause);
        for (model_object *group = changed[i]; group; group = object_parent(group))
            if (group->group && !enqueue(&groups, group, &cause))
                hold_back(work, changed[i], &cause);
    }
    for (size_t i = 0; i < groups.queue.count; i++)
        if (nczarr_update_group(groups.queue.items[i], &cause) < 0)
            hold_back(work, groups.queue.items[i], &cause);
    update_clear(&groups);
}

bool dimensions_prepare(model_object *const *changed, size_t count)
{
    error_report cause;
    update work = {0};
    for (size_t i = 0; i < count; i++)
        if (!enqueue(&work, changed[i], &cause))
            hold_back(&work, changed[i], &cause);
    update_names(&work);
    for (size_t i = 0; i < count; i++)
        if (encode_attributes(changed[i], &cause) < 0)
            hold_back(&work, changed[i], &cause);
    if (count > 0 && nczarr_is_in_use(changed[0]->file))
        update_nczarr(&work, changed, count);
    update_clear(&work);
    return !work.has_failed;
}
