/* HDF5 reads, deletes and rewrites a scale's list of users for each one that it attaches. So the
 * list stays in the program's form, with tokens for references, until its stored form is needed. */
#include "storage/model/dimension/dimension.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>

bool model_attribute_takes_image(const model_attribute *attribute)
{
    const model_type *type = attribute->type;
    return strcmp(attribute->name, SCALE_USERS) == 0 && type->kind == TYPE_COMPOUND &&
           type->member_count == 2 && type->members[0].type->kind == TYPE_OBJECT_REFERENCE &&
           type_is_plain_number(type->members[1].type);
}

byte_view model_attribute_image(const model_attribute *attribute)
{
    return buffer_view(&attribute->image);
}

int model_attribute_write_image(model_attribute *attribute, const void *image, error_report *error)
{
    attribute_set *set = NULL;
    byte_buffer copy = {0};
    size_t size = attribute_element_count(attribute) * attribute->type->size;
    if (attribute_set_load(attribute->owner, &set, error) ||
        attribute_note_change(attribute->owner, attribute->name, error) ||
        buffer_append(&copy, image, size, error))
        return -1;
    buffer_free(&attribute->image);
    attribute->image = copy;
    attribute->changed = attribute->is_only_image = true;
    attribute->inferred = attribute->made_up = false;
    return 0;
}

/* A token whose object is gone is kept, and leads nowhere. */
static int append_reference(model_file *file, uint64_t token, byte_buffer *stored,
                            error_report *error)
{
    model_object *target = NULL;
    if (token && model_object_open_token(file, token, &target, error) &&
        error->kind != ERROR_NOT_FOUND)
        return -1;
    model_target described = {.token = token};
    int status = target && model_target_of(target, &described, error) < 0
                     ? -1
                     : value_append_target(&described, stored, error);
    free(described.path);
    model_object_release(target);
    return status;
}

static int append_element(const model_attribute *attribute, size_t index, value_list *values,
                          error_report *error)
{
    const type_member *members = attribute->type->members;
    const uint8_t *element = attribute->image.data + index * attribute->type->size;
    uint64_t token = 0;
    memcpy(&token, element + members[0].offset, sizeof token);
    return append_reference(model_object_file(attribute->owner), le64toh(token), &values->bytes,
                            error) ||
                   buffer_append(&values->bytes, element + members[1].offset, members[1].type->size,
                                 error) ||
                   value_list_end_element(values, error)
               ? -1
               : 0;
}

int attribute_develop(model_attribute *attribute, error_report *error)
{
    if (!attribute || !attribute->is_only_image)
        return 0;
    value_list values = {0};
    int status = 0;
    /* Seeking a target may complete a group's scales, which comes back here, and replaces it. */
    attribute->users++;
    for (size_t i = 0; status == 0 && i < attribute_element_count(attribute); i++)
        status = append_element(attribute, i, &values, error);
    if (status == 0) {
        value_list_finish(&values);
        value_list_free(&attribute->values);
        attribute->values = values;
        attribute->is_only_image = false;
    } else {
        value_list_free(&values);
    }
    model_attribute_release(attribute);
    return status;
}
