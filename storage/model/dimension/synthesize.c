/* Scales and attributes as HDF5's dimension scale library and netCDF would have written them. */
#include "storage/model/attribute/attribute.h"
#include "storage/model/dimension/dimension.h"
#include "storage/model/edit/edit.h"
#include "storage/model/format/hints.h"

#include <endian.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct taken_id {
    int32_t id;
    bool is_synthetic;
} taken_id;

/* Shows a value in place of any attribute of that name. Owns `type` even when it fails, and takes
 * NULL as a failure already reported. A `count` of 0 gives a scalar. */
static int synthesize(model_object *object, const char *name, model_type *type, size_t count,
                      const void *elements, error_report *error)
{
    model_attribute *attribute = type ? attribute_new_named(object, name, error) : NULL;
    if (!attribute) {
        type_release(type);
        return -1;
    }
    attribute->is_synthetic = true;
    attribute->type = type;
    attribute->space = (model_space){.rank = count > 0, .extent = {count}, .maximum = {count}};
    if (value_list_copy(type, elements, count ? count : 1, &attribute->values, error) < 0) {
        attribute_release(attribute);
        return -1;
    }
    return attribute_set_replace(&object->attributes, attribute, error);
}

/* It counts as another program's JSON, so that a copy of it gets no hint, and follows `text=`. */
static int add_missing_string(model_object *object, const char *name, const char *text,
                              error_report *error)
{
    if (attribute_set_get(&object->attributes, name))
        return 0;
    model_attribute *attribute = attribute_new_named(object, name, error);
    if (!attribute)
        return -1;
    attribute->is_synthetic = true;
    attribute->original_json = json_new_text(text);
    if ((attribute->original_json
             ? attribute_read_unhinted(attribute, attribute->original_json, error)
             : error_no_memory(error)) < 0) {
        attribute_release(attribute);
        return -1;
    }
    return attribute_set_replace(&object->attributes, attribute, error);
}

static const char *cf_time_unit(const char *numpy_unit)
{
    static const char *const UNITS[][2] = {
        {"Y", "years"},         {"M", "months"},        {"W", "weeks"},
        {"D", "days"},          {"h", "hours"},         {"m", "minutes"},
        {"s", "seconds"},       {"ms", "milliseconds"}, {"us", "microseconds"},
        {"μs", "microseconds"}, {"ns", "nanoseconds"},  {"ps", "picoseconds"},
        {"fs", "femtoseconds"}, {"as", "attoseconds"}};
    for (size_t i = 0; i < COUNT_OF(UNITS); i++)
        if (strcmp(numpy_unit, UNITS[i][0]) == 0)
            return UNITS[i][1];
    return NULL;
}

static int add_time_units(model_object *object, const zarr_type *type, error_report *error)
{
    const char *unit = cf_time_unit(type->time_unit);
    const char *epoch = type->kind == ZARR_DATETIME ? " since 1970-01-01 00:00:00" : "";
    char units[96];
    if (!unit)
        return 0;
    if (type->time_scale > 1)
        (void)snprintf(units, sizeof units, "%" PRIu64 " %s%s", type->time_scale, unit, epoch);
    else
        (void)snprintf(units, sizeof units, "%s%s", unit, epoch);
    if (add_missing_string(object, "units", units, error) < 0)
        return -1;
    return *epoch ? add_missing_string(object, "calendar", "proleptic_gregorian", error) : 0;
}

/* In the forms that a stored _FillValue takes. Empty text is only Zarr's default. */
static int add_text_fill(model_object *dataset, const byte_buffer *fill, error_report *error)
{
    model_type *type = dataset->type;
    byte_buffer text = {0};
    if (type->kind == TYPE_FIXED_STRING && !type->stored_as_utf32)
        return *fill->data ? synthesize(dataset, FILL_VALUE, type_retain(type), type->size > 1,
                                        fill->data, error)
                           : 0;
    int status = buffer_append(&text, fill->data, fill->size, error);
    if (status == 0 && type->stored_as_utf32)
        status = value_decode(type, text.data, 1, error);
    if (status == 0 && *text.data) {
        byte_view element = {text.data, strnlen((const char *)text.data, text.size)};
        status =
            synthesize(dataset, FILL_VALUE, type_new_string(0, STRING_NULL_TERMINATED, true, error),
                       1, &element, error);
    }
    buffer_free(&text);
    return status;
}

int synthesize_cf_attributes(model_object *dataset, error_report *error)
{
    const zarr_array *array = dataset_metadata(dataset);
    model_type *type = dataset->type;
    if (!array)
        return 0;
    if (array->type.kind == ZARR_DATETIME || array->type.kind == ZARR_TIMEDELTA)
        return add_time_units(dataset, &array->type, error);
    /* In v2, xarray keeps a variable's _FillValue as the array's fill value alone. */
    if (array->format != 2 || array->unsupported || array->fill_is_null || array->fill.size == 0 ||
        (!type_is_variable(type) && array->fill.size != type->size) ||
        attribute_set_get(&dataset->attributes, FILL_VALUE) || !dimension_is_foreign(dataset))
        return 0;
    if (type->kind == TYPE_STRING || type->kind == TYPE_FIXED_STRING)
        return add_text_fill(dataset, &array->fill, error);
    return type_is_plain_number(type)
               ? synthesize(dataset, FILL_VALUE, type_retain(type), 1, array->fill.data, error)
               : 0;
}

model_object *synthesize_dataset(model_object *group, const char *name, const model_space *space,
                                 error_report *error)
{
    model_properties properties = properties_of_foreign_node();
    properties.link_order = 0;
    properties.layout = LAYOUT_CHUNKED;
    for (unsigned axis = 0; axis < space->rank; axis++)
        properties.chunk[axis] = 1;
    model_type_use use = {type_new_float(4, ENDIAN_BIG, error), NULL};
    if (!use.type)
        return NULL;
    dataset_request request = {&group->file->options, &use, space, &properties};
    model_object *dataset =
        dataset_build(group->file, token_from_name(group, name), &request, error);
    type_release(use.type);
    if (!dataset)
        return NULL;
    if (!(dataset->primary = group_add_link(group, name, LINK_HARD, error))) {
        object_free(dataset);
        return NULL;
    }
    dataset->primary->owned = dataset;
    dataset->form = FORM_SYNTHETIC;
    dataset->link_count = 1;
    return dataset;
}

static int set_text(model_object *dataset, const char *name, const char *text, error_report *error)
{
    model_type *type = type_new_string(strlen(text) + 1, STRING_NULL_TERMINATED, false, error);
    return synthesize(dataset, name, type, 0, text, error);
}

/* In the machine's byte order, since netCDF reads these with no conversion. */
static int set_ids(model_object *dataset, const char *name, const int32_t *ids, size_t count,
                   error_report *error)
{
    type_order order = BYTE_ORDER == BIG_ENDIAN ? ENDIAN_BIG : ENDIAN_LITTLE;
    model_type *type = type_new_integer(sizeof *ids, true, order, error);
    return synthesize(dataset, name, type, count, ids, error);
}

static int take_id(dimension_ids *ids, int32_t id, bool is_synthetic, error_report *error)
{
    taken_id *taken = malloc(sizeof *taken);
    if (!taken)
        return error_no_memory(error);
    *taken = (taken_id){id, is_synthetic};
    if (map_put(&ids->taken, &taken->id, sizeof taken->id, taken, error) < 0) {
        free(taken);
        return -1;
    }
    ids->has_synthetic |= is_synthetic;
    return 0;
}

/* Programs expect a file's IDs to count up from zero. */
static int give_id(model_object *scale, int32_t id, error_report *error)
{
    dimension_ids *ids = &scale->file->dimension_ids;
    while (id < 0 || map_get(&ids->taken, &id, sizeof id))
        id = ids->next++;
    return take_id(ids, id, true, error) < 0 ? -1 : set_ids(scale, NETCDF_ID, &id, 0, error);
}

int dimension_claim_id(model_object *scale, error_report *error)
{
    dimension_ids *ids = &scale->file->dimension_ids;
    int32_t id = dimension_id(scale, NETCDF_ID, 0);
    if (id < 0 || !dataset_is_scale(scale))
        return 0;
    const taken_id *taken = map_get(&ids->taken, &id, sizeof id);
    if (!taken)
        return take_id(ids, id, false, error);
    return taken->is_synthetic ? give_id(scale, -1, error) : 0;
}

int synthesize_scale(model_object *dataset, bool placeholder, int32_t wanted_id,
                     error_report *error)
{
    const char *name = placeholder ? PLACEHOLDER_NAME : dataset->primary->name;
    if (set_text(dataset, SCALE_CLASS, SCALE_CLASS_VALUE, error) < 0 ||
        set_text(dataset, SCALE_NAME, name, error) < 0)
        return -1;
    return give_id(dataset, wanted_id, error);
}

int synthesize_axis_ids(model_object *dataset, model_object *const *scales, error_report *error)
{
    unsigned rank = dataset->dataset->space.rank;
    int32_t ids[MAX_RANK];
    bool differs = false;
    bool is_needed = attribute_set_get(&dataset->attributes, NETCDF_AXES) ||
                     (rank > 1 && dataset_is_scale(dataset));
    if (!is_needed ||
        !(dataset->file->dimension_ids.has_synthetic || dimension_is_foreign(dataset)))
        return 0;
    for (unsigned axis = 0; axis < rank; axis++) {
        int32_t stored = dimension_id(dataset, NETCDF_AXES, axis);
        ids[axis] = scales[axis] ? dimension_id(scales[axis], NETCDF_ID, 0) : stored;
        differs |= ids[axis] != stored;
    }
    return differs ? set_ids(dataset, NETCDF_AXES, ids, rank, error) : 0;
}

int synthesize_attachments(model_object *dataset, model_object *const *scales, error_report *error)
{
    int status = -1;
    unsigned rank = dataset->dataset->space.rank;
    value_list list = {0};
    for (unsigned axis = 0; axis < rank; axis++)
        if ((scales[axis] && object_append_reference(scales[axis], &list.bytes, error) < 0) ||
            value_list_end_element(&list, error) < 0)
            goto done;
    value_list_finish(&list);
    model_type *type = type_new_sequence(type_new_reference(TYPE_OBJECT_REFERENCE, error), error);
    status = synthesize(dataset, SCALES_ATTACHED, type, rank, value_list_elements(&list), error);
done:
    value_list_free(&list);
    return status;
}

static model_type *new_use_type(error_report *error)
{
    model_type *type = type_new(TYPE_COMPOUND, 16, error);
    if (!type)
        return NULL;
    if (type_add_member(type, "dataset", 0, type_new_reference(TYPE_OBJECT_REFERENCE, error),
                        error) < 0 ||
        type_add_member(type, "dimension", 8, type_new_integer(4, false, ENDIAN_LITTLE, error),
                        error) < 0) {
        type_release(type);
        return NULL;
    }
    return type_seal(type, error);
}

/* Whether a SCALE_USERS attribute has the usual layout, so that more uses can be appended. */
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
        if (map_put(known, elements[i].data, elements[i].size, known, error) < 0 ||
            buffer_append(&list->bytes, elements[i].data, elements[i].size, error) < 0 ||
            value_list_end_element(list, error) < 0)
            return -1;
    return 0;
}

static int append_use(const dimension_use *use, const hash_map *known, value_list *list,
                      error_report *error)
{
    size_t start = list->bytes.size;
    uint32_t axis = htole32(use->axis);
    if (object_append_reference(use->dataset, &list->bytes, error) < 0 ||
        buffer_append(&list->bytes, &axis, sizeof axis, error) < 0)
        return -1;
    if (!map_get(known, list->bytes.data + start, list->bytes.size - start))
        return value_list_end_element(list, error);
    list->bytes.size = start;
    return 0;
}

int synthesize_uses(const dimension_use *uses, size_t count, error_report *error)
{
    int status = -1;
    model_object *scale = uses[0].scale;
    model_attribute *old = attribute_set_get(&scale->attributes, SCALE_USERS);
    bool extends = is_use_list(old);
    value_list list = {0};
    hash_map known = {0};
    if (attribute_materialize(old, error) < 0 ||
        (extends && copy_uses(old, &list, &known, error) < 0))
        goto done;
    for (size_t i = 0; i < count; i++)
        if (append_use(&uses[i], &known, &list, error) < 0)
            goto done;
    status = 0;
    if (list.count > (extends ? attribute_element_count(old) : 0)) {
        model_type *type = extends ? type_retain(old->type) : new_use_type(error);
        value_list_finish(&list);
        status =
            synthesize(scale, SCALE_USERS, type, list.count, value_list_elements(&list), error);
    }
done:
    map_free(&known);
    value_list_free(&list);
    return status;
}

void dimensions_take_over(model_object *dataset)
{
    const attribute_list *attributes = &dataset->attributes.in_order;
    if (dataset->dimensions.is_taken_over && !dataset->dimensions.is_synthetic)
        return;
    dataset->dimensions.is_taken_over = true;
    for (size_t i = 0; i < attributes->count; i++) {
        attributes->items[i]->is_changed |= attributes->items[i]->is_synthetic;
        attributes->items[i]->is_synthetic = false;
    }
}

int dimensions_check_change(const model_object *object, const char *name, error_report *error)
{
    if (!object->dimensions.is_synthetic || attribute_is_bookkeeping(name) ||
        !object->file->writable || !object->primary)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "'%s' only stands for a Zarr dimension name, and cannot hold attributes",
                     object->primary->name);
}

/* Attaching anything to a scale changes its list of users, and netCDF rewrites IDs. Neither means
 * that the program has changed the scale's own axes. */
bool dimensions_are_defined_by(const char *name)
{
    return attribute_is_bookkeeping(name) && strcmp(name, SCALE_USERS) != 0 &&
           strcmp(name, NETCDF_ID) != 0;
}
