#include "storage/model/api/attribute.h"

#include "storage/model/api/object.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/dimension/view.h"
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"

#include <string.h>

static int begin_change(model_object *object, const char *name, error_report *error)
{
    if (dimensions_show_attributes(object, name, error) < 0)
        return -1;
    return dimensions_check_change(object, name, error);
}

static int end_change(model_object *object, bool defines_axes, int status)
{
    if (status < 0)
        return -1;
    if (defines_axes)
        dimensions_take_over(object);
    return 0;
}

static int follow_fill(model_object *object, bool is_fill, int status, error_report *error)
{
    return status == 0 && is_fill ? fill_note_attribute(object, error) : status;
}

static model_attribute *retain(model_attribute *attribute)
{
    if (attribute)
        attribute->users++;
    return attribute;
}

int model_attribute_create(model_object *object, const char *name, bool utf8,
                           const model_type_use *type, const model_space *space,
                           model_attribute **attribute, error_report *error)
{
    if (begin_change(object, name, error) < 0)
        return -1;
    *attribute = retain(edit_attribute_create(object, name, utf8, type, space, error));
    return end_change(object, dimensions_are_defined_by(name), *attribute ? 0 : -1);
}

int model_attribute_find(model_object *object, const char *name, model_attribute **attribute,
                         error_report *error)
{
    if (dimensions_show_attributes(object, name, error) < 0)
        return -1;
    /* netCDF and h5netcdf ask for this one whenever they open a file. */
    object->file->is_netcdf |= strcmp(name, NETCDF_CLASSIC) == 0;
    *attribute = retain(attribute_set_get(&object->attributes, name));
    return 0;
}

int model_attribute_count(model_object *object, size_t *count, error_report *error)
{
    if (dimensions_show_attributes(object, NULL, error) < 0)
        return -1;
    *count = object->attributes.in_order.count;
    return 0;
}

int model_attribute_at(model_object *object, model_index index, size_t position,
                       model_attribute **attribute, error_report *error)
{
    attribute_set *set = &object->attributes;
    if (dimensions_show_attributes(object, NULL, error) < 0)
        return -1;
    if (position >= set->in_order.count)
        return error_set(error, ERROR_INVALID, "attribute index %zu is out of range", position);
    if (index == INDEX_BY_NAME && attribute_set_sort(set, error) < 0)
        return -1;
    *attribute = retain((index == INDEX_BY_NAME ? set->sorted : set->in_order).items[position]);
    return 0;
}

void model_attribute_release(model_attribute *attribute)
{
    attribute_release(attribute);
}

int model_attribute_rename(model_object *object, const char *name, const char *new_name,
                           error_report *error)
{
    if (begin_change(object, name, error) < 0 || begin_change(object, new_name, error) < 0)
        return -1;
    /* `name` may be the attribute's own, which the rename frees. */
    bool defines_axes = dimensions_are_defined_by(name) || dimensions_are_defined_by(new_name);
    bool is_fill = strcmp(name, FILL_VALUE) == 0 || strcmp(new_name, FILL_VALUE) == 0;
    int status = edit_attribute_rename(object, name, new_name, error);
    return follow_fill(object, is_fill, end_change(object, defines_axes, status), error);
}

int model_attribute_delete(model_object *object, const char *name, error_report *error)
{
    if (begin_change(object, name, error) < 0)
        return -1;
    bool defines_axes = dimensions_are_defined_by(name);
    bool is_fill = strcmp(name, FILL_VALUE) == 0;
    int status = edit_attribute_delete(object, name, error);
    return follow_fill(object, is_fill, end_change(object, defines_axes, status), error);
}

const char *model_attribute_name(const model_attribute *attribute)
{
    return attribute->name;
}

bool model_attribute_is_utf8(const model_attribute *attribute)
{
    return attribute->utf8;
}

int64_t model_attribute_creation_order(const model_attribute *attribute)
{
    return attribute->order;
}

model_type *model_attribute_type(const model_attribute *attribute)
{
    return attribute->type;
}

void model_attribute_space(const model_attribute *attribute, model_space *space)
{
    *space = attribute->space;
}

int model_attribute_committed_type(model_attribute *attribute, model_object **committed,
                                   error_report *error)
{
    if (attribute_find_type(attribute, committed, error) < 0)
        return -1;
    if (*committed)
        model_object_retain(*committed);
    return 0;
}

/* Loading the attributes gives an open one its new value after a refresh. */
int model_attribute_read(model_attribute *attribute, const void **elements, error_report *error)
{
    if (dimensions_show_attributes(attribute->owner, "", error) < 0 ||
        attribute_materialize(attribute, error) < 0)
        return -1;
    *elements = value_list_elements(&attribute->values);
    return 0;
}

int model_attribute_write(model_attribute *attribute, const void *elements, error_report *error)
{
    if (begin_change(attribute->owner, attribute->name, error) < 0)
        return -1;
    int status = end_change(attribute->owner, dimensions_are_defined_by(attribute->name),
                            edit_attribute_write(attribute, elements, error));
    return follow_fill(attribute->owner, strcmp(attribute->name, FILL_VALUE) == 0, status, error);
}

bool model_attribute_takes_raw(const model_attribute *attribute)
{
    const model_type *type = attribute->type;
    return strcmp(attribute->name, SCALE_USERS) == 0 && type->kind == TYPE_COMPOUND &&
           type->member_count == 2 && type->members[0].type->kind == TYPE_OBJECT_REFERENCE &&
           type_is_plain_number(type->members[1].type);
}

byte_view model_attribute_raw(const model_attribute *attribute)
{
    return buffer_view(&attribute->raw);
}

int model_attribute_write_raw(model_attribute *attribute, const void *raw, error_report *error)
{
    if (begin_change(attribute->owner, attribute->name, error) < 0)
        return -1;
    return edit_attribute_write_raw(attribute, raw, error);
}

bool model_attributes_share_json(const model_attribute *a, const model_attribute *b)
{
    const json *first = attribute_foreign_json(a), *second = attribute_foreign_json(b);
    return first && second && json_equal(first, second);
}

int model_attribute_copy_json(const model_attribute *original, model_attribute *copy,
                              error_report *error)
{
    return attribute_copy_json(original, copy, error);
}
