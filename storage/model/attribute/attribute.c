#include "storage/model/dimension/dimension.h"
#include "storage/model/netcdf/netcdf.h"

#include <stdlib.h>
#include <string.h>

/* Scales are made up only for a caller that could see them. A NULL name stands for all. */
static int set_for_name(model_object *object, const char *name, attribute_set **set,
                        error_report *error)
{
    if ((!name || netcdf_is_bookkeeping(name)) && dimensions_complete_dataset(object, error))
        return -1;
    return attribute_set_load(object, set, error);
}

static int find_existing(model_object *object, const char *name, attribute_set **set,
                         model_attribute **attribute, error_report *error)
{
    if (set_for_name(object, name, set, error))
        return -1;
    *attribute = attribute_set_get(*set, name);
    return *attribute ? 0 : error_set(error, ERROR_NOT_FOUND, "can't locate attribute '%s'", name);
}

static int check_name_is_free(const attribute_set *set, const char *name, error_report *error)
{
    if (!*name)
        return error_set(error, ERROR_INVALID, "an attribute's name cannot be empty");
    if (attribute_set_get(set, name))
        return error_set(error, ERROR_EXISTS, "attribute '%s' already exists", name);
    return 0;
}

int attribute_note_change(model_object *object, const char *name, error_report *error)
{
    return object_touch(object, error) ? -1 : dimensions_note_change(object, name, error);
}

/* Lets `to` be written as the JSON that `from` was inferred from, if it was. */
static int take_spelling(model_attribute *to, const model_attribute *from, error_report *error)
{
    const json *stored = json_get(object_stored_json(from->owner).attributes, from->key);
    const json *source = !from->inferred ? NULL : from->spelling ? from->spelling : stored;
    json *spelling = source ? json_copy(source) : NULL;
    if (source && !spelling)
        return error_no_memory(error);
    json_free(to->spelling);
    to->spelling = spelling;
    to->inferred = spelling != NULL;
    return 0;
}

static int mark_changed(model_attribute *attribute, error_report *error)
{
    if (take_spelling(attribute, attribute, error))
        return -1;
    attribute->changed = true;
    attribute->made_up = false;
    return 0;
}

size_t attribute_element_count(const model_attribute *attribute)
{
    return value_count(&attribute->space);
}

int attribute_count_type_use(model_attribute *attribute, int change, error_report *error)
{
    model_object *committed = NULL;
    if (model_attribute_committed_type(attribute, &committed, error))
        return -1;
    if (!committed)
        return 0;
    int status = model_object_adjust_link_count(committed, change, error);
    model_object_release(committed);
    return status;
}

static int use_committed_type(model_attribute *attribute, model_object *committed,
                              error_report *error)
{
    if (!committed)
        return 0;
    /* The use comes first: it is what gives an anonymous type a place to refer to. */
    if (model_object_adjust_link_count(committed, 1, error))
        return -1;
    value_reference reference = {0};
    int status = model_target_of(committed, &reference.target, error) ||
                 value_append_reference(&reference, &attribute->committed, error);
    value_reference_clear(&reference);
    return status ? -1 : 0;
}

/* Refused now, so that it is not the flush that fails. */
static int check_size(const model_attribute *attribute, error_report *error)
{
    size_t size = type_stored_size(attribute->type);
    if (attribute_element_count(attribute) <= MAX_DOCUMENT_SIZE / (size ? size : 1))
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "attribute '%s' is larger than a metadata document may be (%u MiB)",
                     attribute->name, (unsigned)(MAX_DOCUMENT_SIZE >> 20));
}

/* HDF5 numbers tracked attributes in 16 bits, and netCDF counts on the failure. */
static int check_order(const model_object *object, const attribute_set *set, error_report *error)
{
    bool tracked = model_object_properties(object)->attribute_order & ORDER_TRACKED;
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
        if (value_append_string(NULL, &values->bytes, error) ||
            value_list_end_element(values, error))
            return -1;
    value_list_finish(values);
    return 0;
}

int model_attribute_create(model_object *object, const char *name, bool utf8,
                           const model_type_use *type, const model_space *space,
                           model_attribute **created, error_report *error)
{
    attribute_set *set = NULL;
    if (set_for_name(object, name, &set, error) || check_name_is_free(set, name, error) ||
        check_order(object, set, error) || attribute_note_change(object, name, error))
        return -1;
    model_attribute *attribute = attribute_new(object, name, error);
    if (!attribute)
        return -1;
    attribute->utf8 = utf8;
    attribute->type = type_retain(type->type);
    attribute->space = *space;
    attribute->changed = true;
    if (check_size(attribute, error) || clear_values(attribute, error) ||
        use_committed_type(attribute, type->committed, error)) {
        model_attribute_release(attribute);
        return -1;
    }
    if (attribute_set_add(set, attribute, error))
        return -1;
    attribute->users++;
    *created = attribute;
    return 0;
}

int model_attribute_find(model_object *object, const char *name, model_attribute **attribute,
                         error_report *error)
{
    attribute_set *set = NULL;
    if (set_for_name(object, name, &set, error))
        return -1;
    *attribute = attribute_set_get(set, name);
    if (*attribute)
        (*attribute)->users++;
    return 0;
}

int model_attribute_count(model_object *object, size_t *count, error_report *error)
{
    attribute_set *set = NULL;
    if (set_for_name(object, NULL, &set, error))
        return -1;
    *count = set->in_order.count;
    return 0;
}

int model_attribute_at(model_object *object, model_index index, size_t position,
                       model_attribute **attribute, error_report *error)
{
    attribute_set *set = NULL;
    if (set_for_name(object, NULL, &set, error))
        return -1;
    if (position >= set->in_order.count)
        return error_set(error, ERROR_INVALID, "attribute index %zu is out of range", position);
    if (index == INDEX_BY_NAME && attribute_set_sort(set, error))
        return -1;
    *attribute = (index == INDEX_BY_NAME ? set->sorted : set->in_order).items[position];
    (*attribute)->users++;
    return 0;
}

void model_attribute_release(model_attribute *attribute)
{
    if (!attribute || --attribute->users > 0)
        return;
    free(attribute->name);
    free(attribute->key);
    json_free(attribute->spelling);
    type_release(attribute->type);
    buffer_free(&attribute->committed);
    buffer_free(&attribute->image);
    value_list_free(&attribute->values);
    free(attribute);
}

static void swap_text(char **a, char **b)
{
    char *first = *a;
    *a = *b;
    *b = first;
}

int model_attribute_rename(model_object *object, const char *name, const char *new_name,
                           error_report *error)
{
    attribute_set *set = NULL;
    model_attribute *attribute = NULL;
    if (set_for_name(object, new_name, &set, error) ||
        find_existing(object, name, &set, &attribute, error))
        return -1;
    if (strcmp(name, new_name) == 0)
        return 0;
    if (check_name_is_free(set, new_name, error) || attribute_develop(attribute, error) ||
        attribute_note_change(object, name, error) ||
        attribute_note_change(object, new_name, error) || mark_changed(attribute, error) ||
        attribute_set_forget_key(set, attribute->key, error))
        return -1;
    model_attribute *named = attribute_new(object, new_name, error);
    int status =
        named ? map_put(&set->by_name, named->name, strlen(new_name), attribute, error) : -1;
    if (status == 0) {
        map_remove(&set->by_name, name, strlen(name));
        swap_text(&attribute->name, &named->name);
        swap_text(&attribute->key, &named->key);
        set->sorted.count = 0;
    }
    model_attribute_release(named);
    return status;
}

int model_attribute_delete(model_object *object, const char *name, error_report *error)
{
    attribute_set *set = NULL;
    model_attribute *attribute = NULL;
    if (find_existing(object, name, &set, &attribute, error) ||
        attribute_note_change(object, name, error) ||
        attribute_set_forget_key(set, attribute->key, error) ||
        attribute_count_type_use(attribute, -1, error))
        return -1;
    attribute_set_remove(set, attribute);
    return 0;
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
    *committed = NULL;
    if (attribute->committed.size == 0)
        return 0;
    if (dimension_follow_reference(attribute->owner, buffer_view(&attribute->committed),
                                   OBJECT_TYPE, committed, error))
        return -1;
    if (*committed && !type_equal(model_object_type(*committed), attribute->type)) {
        model_object_release(*committed);
        *committed = NULL;
    }
    return 0;
}

int model_attribute_read(model_attribute *attribute, const void **elements, error_report *error)
{
    attribute_set *set = NULL;
    if (attribute_set_load(attribute->owner, &set, error) || attribute_develop(attribute, error))
        return -1;
    *elements = value_list_elements(&attribute->values);
    return 0;
}

static bool same_bytes(const byte_buffer *a, const byte_buffer *b)
{
    return a->size == b->size && (a->size == 0 || memcmp(a->data, b->data, a->size) == 0);
}

int model_attribute_write(model_attribute *attribute, const void *elements, error_report *error)
{
    attribute_set *set = NULL;
    value_list values = {0};
    if (attribute_set_load(attribute->owner, &set, error) ||
        attribute_note_change(attribute->owner, attribute->name, error) ||
        value_list_copy(attribute->type, elements, attribute_element_count(attribute), &values,
                        error)) {
        value_list_free(&values);
        return -1;
    }
    bool one_piece = !type_is_variable(attribute->type) || attribute_element_count(attribute) == 1;
    attribute->inferred &= one_piece && same_bytes(&values.bytes, &attribute->values.bytes);
    value_list_free(&attribute->values);
    attribute->values = values;
    attribute->is_only_image = false;
    buffer_free(&attribute->image);
    return mark_changed(attribute, error);
}

int model_attribute_copy_json(const model_attribute *original, model_attribute *copy,
                              error_report *error)
{
    return take_spelling(copy, original, error);
}
