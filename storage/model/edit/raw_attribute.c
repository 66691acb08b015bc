/* HDF5 reads, deletes and rewrites a scale's list of users for each one that it attaches. So the
 * list stays in a raw buffer, as the program gave it, until its stored form is needed. */
#include "storage/model/edit/edit.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

int edit_attribute_write_raw(model_attribute *attribute, const void *raw, error_report *error)
{
    byte_buffer copy = {0};
    size_t size = attribute_element_count(attribute) * attribute->type->size;
    if (object_touch(attribute->owner, error) < 0 || buffer_append(&copy, raw, size, error) < 0)
        return -1;
    buffer_free(&attribute->raw);
    attribute->raw = copy;
    attribute->is_changed = attribute->is_only_raw = true;
    attribute->is_inferred = attribute->is_synthetic = false;
    return 0;
}

int object_append_reference(const model_object *object, byte_buffer *stored, error_report *error)
{
    model_target target;
    if (object_target(object, &target, error) < 0)
        return -1;
    int status = value_append_target(&target, stored, error);
    free(target.path);
    return status;
}

/* A token whose object is gone is kept, and leads nowhere. */
static int append_token(model_file *file, uint64_t token, byte_buffer *stored, error_report *error)
{
    model_object *object = NULL;
    model_target target = target_for_token(file, token);
    if (token && target_find(file, &target, &object, error) < 0)
        return -1;
    return object ? object_append_reference(object, stored, error)
                  : value_append_target(&(model_target){token, NULL}, stored, error);
}

static int append_element(const model_attribute *attribute, size_t index, value_list *values,
                          error_report *error)
{
    const type_member *members = attribute->type->members;
    const uint8_t *element = attribute->raw.data + index * attribute->type->size;
    uint64_t token = 0;
    memcpy(&token, element + members[0].offset, sizeof token);
    if (append_token(attribute->owner->file, le64toh(token), &values->bytes, error) < 0 ||
        buffer_append(&values->bytes, element + members[1].offset, members[1].type->size, error) <
            0)
        return -1;
    return value_list_end_element(values, error);
}

int attribute_materialize(model_attribute *attribute, error_report *error)
{
    value_list values = {0};
    if (!attribute || !attribute->is_only_raw)
        return 0;
    for (size_t i = 0; i < attribute_element_count(attribute); i++)
        if (append_element(attribute, i, &values, error) < 0) {
            value_list_free(&values);
            return -1;
        }
    value_list_finish(&values);
    value_list_free(&attribute->values);
    attribute->values = values;
    attribute->is_only_raw = false;
    return 0;
}
