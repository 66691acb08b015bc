/* Bookkeeping attributes as HDF5's dimension scale library and netCDF would have written them. */
#include "storage/model/dimension/dimension.h"
#include "storage/model/netcdf/netcdf.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

typedef struct taken_id {
    int32_t id;
    bool made_up;
} taken_id;

static int make_text(model_object *dataset, const char *name, const char *text, error_report *error)
{
    model_type *type = type_new_string(strlen(text) + 1, STRING_NULL_TERMINATED, false, error);
    return attribute_set_make_up(dataset, name, type, 0, text, error);
}

/* netCDF reads these with no conversion. */
static int make_ids(model_object *dataset, const char *name, const int32_t *ids, size_t count,
                    error_report *error)
{
    type_order order = BYTE_ORDER == BIG_ENDIAN ? ENDIAN_BIG : ENDIAN_LITTLE;
    model_type *type = type_new_integer(sizeof *ids, true, order, error);
    return attribute_set_make_up(dataset, name, type, count, ids, error);
}

static int file_state(model_object *object, dimension_state **state, error_report *error)
{
    attribute_set *root = NULL;
    if (attribute_set_of(model_file_root(model_object_file(object)), &root, error))
        return -1;
    *state = &root->dimensions;
    return 0;
}

static int take_id(dimension_state *file, int32_t id, bool made_up, error_report *error)
{
    taken_id *taken = malloc(sizeof *taken);
    if (!taken)
        return error_no_memory(error);
    *taken = (taken_id){id, made_up};
    if (map_put(&file->taken_ids, &taken->id, sizeof taken->id, taken, error)) {
        free(taken);
        return -1;
    }
    file->has_made_up_ids |= made_up;
    return 0;
}

/* Programs expect a file's IDs to count up from zero. */
static int make_id(model_object *scale, int32_t id, error_report *error)
{
    dimension_state *file = NULL;
    if (file_state(scale, &file, error))
        return -1;
    while (id < 0 || map_get(&file->taken_ids, &id, sizeof id))
        id = file->next_id++;
    return take_id(file, id, true, error) || make_ids(scale, NETCDF_ID, &id, 0, error) ? -1 : 0;
}

int dimension_claim_id(model_object *scale, error_report *error)
{
    attribute_set *set = NULL;
    dimension_state *file = NULL;
    if (attribute_set_load(scale, &set, error) || file_state(scale, &file, error))
        return -1;
    int32_t id = dimension_id(set, NETCDF_ID, 0);
    if (id < 0 || !dimension_is_scale(set))
        return 0;
    const taken_id *taken = map_get(&file->taken_ids, &id, sizeof id);
    if (!taken)
        return take_id(file, id, false, error);
    return taken->made_up ? make_id(scale, -1, error) : 0;
}

int dimension_make_scale(model_object *dataset, bool placeholder, int32_t wanted_id,
                         error_report *error)
{
    const char *name = placeholder ? PLACEHOLDER_NAME : object_link_name(dataset);
    if (make_text(dataset, SCALE_CLASS, SCALE_CLASS_VALUE, error) ||
        make_text(dataset, SCALE_NAME, name, error))
        return -1;
    return make_id(dataset, wanted_id, error);
}

int dimension_make_axis_ids(model_object *dataset, model_object *const *scales, error_report *error)
{
    const attribute_set *set = *object_attribute_slot(dataset);
    unsigned rank = model_dataset_space(dataset)->rank;
    dimension_state *file = NULL;
    int32_t ids[MAX_RANK];
    bool differs = false;
    if (file_state(dataset, &file, error))
        return -1;
    bool needed = attribute_set_get(set, NETCDF_AXES) || (rank > 1 && dimension_is_scale(set));
    if (!needed || !(file->has_made_up_ids || dimension_is_foreign(dataset)))
        return 0;
    for (unsigned axis = 0; axis < rank; axis++) {
        int32_t stored = dimension_id(set, NETCDF_AXES, axis);
        ids[axis] = scales[axis] ? dimension_id(*object_attribute_slot(scales[axis]), NETCDF_ID, 0)
                                 : stored;
        differs |= ids[axis] != stored;
    }
    return differs ? make_ids(dataset, NETCDF_AXES, ids, rank, error) : 0;
}

static int append_reference_part(model_object *target, byte_buffer *stored, error_report *error)
{
    model_target described = {0};
    int status = model_target_of(target, &described, error) < 0
                     ? -1
                     : value_append_target(&described, stored, error);
    free(described.path);
    return status;
}

int dimension_make_attachments(model_object *dataset, model_object *const *scales,
                               error_report *error)
{
    unsigned rank = model_dataset_space(dataset)->rank;
    value_list list = {0};
    int status = 0;
    for (unsigned axis = 0; status == 0 && axis < rank; axis++)
        status = (scales[axis] && append_reference_part(scales[axis], &list.bytes, error)) ||
                 value_list_end_element(&list, error);
    if (status == 0) {
        value_list_finish(&list);
        model_type *type =
            type_new_sequence(type_new_reference(TYPE_OBJECT_REFERENCE, error), error);
        status = attribute_set_make_up(dataset, SCALES_ATTACHED, type, rank,
                                       value_list_elements(&list), error);
    }
    value_list_free(&list);
    return status ? -1 : 0;
}

static model_type *new_use_type(error_report *error)
{
    model_type *type = type_new(TYPE_COMPOUND, 16, error);
    if (!type)
        return NULL;
    if (type_add_member(type, "dataset", 0, type_new_reference(TYPE_OBJECT_REFERENCE, error),
                        error) ||
        type_add_member(type, "dimension", 8, type_new_integer(4, false, ENDIAN_LITTLE, error),
                        error)) {
        type_release(type);
        return NULL;
    }
    return type_seal(type, error);
}

/* Whether a list's elements are stored as new_use_type's are. */
static bool is_use_list(const model_attribute *list)
{
    const model_type *type = list ? list->type : NULL;
    return type && type->kind == TYPE_COMPOUND && type->member_count == 2 &&
           type_has_references(type->members[0].type) && type->members[1].type->size == 4 &&
           type->members[1].type->order == ENDIAN_LITTLE;
}

static int copy_uses(const model_attribute *old, value_list *list, hash_map *known,
                     error_report *error)
{
    const byte_view *elements = value_list_elements(&old->values);
    for (size_t i = 0; i < attribute_element_count(old); i++)
        if (map_put(known, elements[i].data, elements[i].size, known, error) ||
            buffer_append(&list->bytes, elements[i].data, elements[i].size, error) ||
            value_list_end_element(list, error))
            return -1;
    return 0;
}

static int append_use(const dimension_use *use, const hash_map *known, value_list *list,
                      error_report *error)
{
    size_t start = list->bytes.size;
    uint32_t axis = htole32(use->axis);
    if (append_reference_part(use->dataset, &list->bytes, error) ||
        buffer_append(&list->bytes, &axis, sizeof axis, error))
        return -1;
    if (!map_get(known, list->bytes.data + start, list->bytes.size - start))
        return value_list_end_element(list, error);
    list->bytes.size = start;
    return 0;
}

int dimension_make_uses(const dimension_use *uses, size_t count, error_report *error)
{
    model_object *scale = uses[0].scale;
    const attribute_set *set = *object_attribute_slot(scale);
    if (attribute_develop(attribute_set_get(set, SCALE_USERS), error))
        return -1;
    const model_attribute *old = attribute_set_get(set, SCALE_USERS);
    bool extend = is_use_list(old);
    value_list list = {0};
    hash_map known = {0};
    int status = extend ? copy_uses(old, &list, &known, error) : 0;
    for (size_t i = 0; status == 0 && i < count; i++)
        status = append_use(&uses[i], &known, &list, error);
    if (status == 0 && list.count > (extend ? attribute_element_count(old) : 0)) {
        value_list_finish(&list);
        status = attribute_set_make_up(scale, SCALE_USERS,
                                       extend ? type_retain(old->type) : new_use_type(error),
                                       list.count, value_list_elements(&list), error);
    }
    map_free(&known);
    value_list_free(&list);
    return status;
}

void dimensions_adopt(attribute_set *set)
{
    set->dimensions.adopted = true;
    for (size_t i = 0; i < set->in_order.count; i++) {
        model_attribute *attribute = set->in_order.items[i];
        attribute->changed |= attribute->made_up;
        attribute->made_up = false;
    }
}

int dimensions_note_change(model_object *object, const char *name, error_report *error)
{
    attribute_set *set = *object_attribute_slot(object);
    bool bookkeeping = netcdf_is_bookkeeping(name);
    if (set->dimensions.made_up && !bookkeeping)
        return error_set(error, ERROR_UNSUPPORTED,
                         "'%s' only stands for a Zarr dimension name, and cannot hold attributes",
                         object_link_name(object));
    /* Whatever is attached to a scale changes its list of users, and netCDF rewrites IDs. */
    bool incidental = strcmp(name, SCALE_USERS) == 0 || strcmp(name, NETCDF_ID) == 0;
    if (bookkeeping && !incidental && !set->dimensions.adopted)
        dimensions_adopt(set);
    return 0;
}

bool dimensions_derive(const model_attribute *attribute)
{
    return netcdf_is_bookkeeping(attribute->name) && dimension_is_foreign(attribute->owner);
}
