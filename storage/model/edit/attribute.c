/* Creating, writing, renaming and deleting attributes. */
#include "storage/model/attribute/attribute.h"
#include "storage/model/attribute/convention.h"
#include "storage/model/edit/edit.h"
#include "storage/model/format/attribute_key.h"
#include "storage/model/load/load.h"
#include "storage/model/object/failure.h"

#include <stdlib.h>
#include <string.h>

static model_attribute *find_existing(const model_object *object, const char *name,
                                      error_report *error)
{
    model_attribute *attribute = attribute_set_get(&object->attributes, name);
    if (!attribute)
        error_format(error, ERROR_NOT_FOUND, "can't locate attribute '%s'", name);
    return attribute;
}

static int check_name_is_free(const attribute_set *set, const char *name, error_report *error)
{
    if (!*name)
        return error_set(error, ERROR_INVALID, "an attribute's name cannot be empty");
    if (attribute_set_get(set, name))
        return error_set(error, ERROR_EXISTS, "attribute '%s' already exists", name);
    return 0;
}

const json *attribute_foreign_json(const model_attribute *attribute)
{
    if (!attribute->is_inferred)
        return NULL;
    return attribute->original_json
               ? attribute->original_json
               : json_get(object_stored_json(attribute->owner).attributes, attribute->key);
}

int attribute_copy_json(const model_attribute *original, model_attribute *copy, error_report *error)
{
    const json *source = attribute_foreign_json(original);
    json *copied = NULL;
    if (source && !(copied = json_copy(source)))
        return error_no_memory(error);
    json_free(copy->original_json);
    copy->original_json = copied;
    copy->is_inferred = copied != NULL;
    return 0;
}

/* An inferred attribute keeps its own JSON, which the document may be about to lose. */
static int mark_changed(model_attribute *attribute, error_report *error)
{
    if (attribute_copy_json(attribute, attribute, error) < 0)
        return -1;
    attribute->is_changed = true;
    attribute->is_synthetic = false;
    return 0;
}

static int use_committed_type(model_attribute *attribute, model_object *committed,
                              error_report *error)
{
    value_reference reference = {0};
    if (!committed)
        return 0;
    if (object_adjust_link_count(committed, 1, error) < 0 ||
        object_target(committed, &reference.target, error) < 0)
        return -1;
    int status = value_append_reference(&reference, &attribute->committed_type, error);
    value_reference_clear(&reference);
    return status;
}

/* Before any memory is spent on its elements, each of which takes two bytes of JSON or more. */
static int check_size(const model_attribute *attribute, error_report *error)
{
    size_t size = type_stored_size(attribute->type);
    if (attribute_element_count(attribute) <= MAX_DOCUMENT_SIZE / (size > 2 ? size : 2))
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "attribute '%s' is larger than a metadata document may be (%u MiB)",
                     attribute->name, (unsigned)(MAX_DOCUMENT_SIZE >> 20));
}

/* HDF5 numbers tracked attributes in 16 bits, and netCDF counts on the failure. */
static int check_order(const model_object *object, const attribute_set *set, error_report *error)
{
    bool tracked = object->properties.attribute_order & ORDER_TRACKED;
    if (tracked && set->next_order >= UINT16_MAX)
        return error_set(error, ERROR_INVALID, "attribute creation index can't be incremented");
    return 0;
}

/* Zero, as a variable-length string, is a NULL pointer. */
static int clear_values(model_attribute *attribute, error_report *error)
{
    size_t count = attribute_element_count(attribute);
    value_list *values = &attribute->values;
    if (attribute->type->kind != TYPE_STRING)
        return value_list_zeros(attribute->type, count, values, error);
    for (size_t i = 0; i < count; i++)
        if (value_append_string(NULL, &values->bytes, error) < 0 ||
            value_list_end_element(values, error) < 0)
            return -1;
    value_list_finish(values);
    return 0;
}

model_attribute *edit_attribute_create(model_object *object, const char *name, bool utf8,
                                       const model_type_use *type, const model_space *space,
                                       error_report *error)
{
    attribute_set *set = &object->attributes;
    if (check_name_is_free(set, name, error) < 0 || check_order(object, set, error) < 0 ||
        object_touch(object, error) < 0)
        return NULL;
    model_attribute *attribute = attribute_new_named(object, name, error);
    if (!attribute)
        return NULL;
    attribute->utf8 = utf8;
    attribute->type = type_retain(type->type);
    attribute->space = *space;
    attribute->is_changed = true;
    if (check_size(attribute, error) < 0 || clear_values(attribute, error) < 0 ||
        limits_reserve_attribute(attribute, NULL, error) < 0 ||
        use_committed_type(attribute, type->committed, error) < 0) {
        attribute_release(attribute);
        return NULL;
    }
    convention_note_created(attribute);
    return attribute_set_add(set, attribute, error) < 0 ? NULL : attribute;
}

int edit_attribute_rename(model_object *object, const char *name, const char *new_name,
                          error_report *error)
{
    attribute_set *set = &object->attributes;
    model_attribute *attribute = find_existing(object, name, error);
    if (!attribute)
        return -1;
    if (strcmp(name, new_name) == 0)
        return 0;
    if (check_name_is_free(set, new_name, error) < 0 || object_touch(object, error) < 0 ||
        limits_reserve_text(object, new_name, error) < 0 ||
        attribute_materialize(attribute, error) < 0 || mark_changed(attribute, error) < 0 ||
        attribute_changes_remove(&set->changes, attribute->key, error) < 0)
        return -1;
    char *key = attribute_key_for_name(new_name, error);
    if (!key || attribute_set_rename(set, attribute, new_name, error) < 0) {
        free(key);
        return -1;
    }
    free(attribute->key);
    attribute->key = key;
    return 0;
}

int edit_attribute_delete(model_object *object, const char *name, error_report *error)
{
    model_object *committed = NULL;
    model_attribute *attribute = find_existing(object, name, error);
    if (!attribute || object_touch(object, error) < 0 ||
        attribute_find_type(attribute, &committed, error) < 0 ||
        attribute_changes_remove(&object->attributes.changes, attribute->key, error) < 0)
        return -1;
    limits_release_attribute(attribute);
    attribute_set_remove(&object->attributes, attribute);
    return committed ? object_adjust_link_count(committed, -1, error) : 0;
}

/* netCDF writes the number of every dimension in a file again when it adds one. */
static bool is_repeated(const model_attribute *attribute, const void *elements)
{
    byte_view values = buffer_view(&attribute->values.bytes);
    return !attribute->is_changed && !attribute->is_synthetic && !attribute->is_inferred &&
           type_is_plain_number(attribute->type) && attribute_is_bookkeeping(attribute->name) &&
           views_equal(values, (byte_view){elements, values.size});
}

int edit_attribute_write(model_attribute *attribute, const void *elements, error_report *error)
{
    size_t count = attribute_element_count(attribute);
    model_attribute written = *attribute;
    if (is_repeated(attribute, elements))
        return object_check_writable(attribute->owner, error);
    written.values = (value_list){0};
    if (object_touch(attribute->owner, error) < 0 ||
        value_list_copy(attribute->type, elements, count, &written.values, error) < 0 ||
        limits_reserve_attribute(&written, attribute, error) < 0) {
        value_list_free(&written.values);
        return -1;
    }
    /* Writing back what was read keeps the other program's JSON. */
    bool is_comparable = !type_is_variable(attribute->type) || count == 1;
    attribute->is_inferred &= is_comparable && views_equal(buffer_view(&written.values.bytes),
                                                           buffer_view(&attribute->values.bytes));
    value_list_free(&attribute->values);
    buffer_free(&attribute->raw);
    attribute->values = written.values;
    attribute->reserved_size = written.reserved_size;
    attribute->is_only_raw = false;
    return mark_changed(attribute, error);
}
