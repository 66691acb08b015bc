#include "storage/model/object/attribute_set.h"

#include "storage/model/format/attribute_key.h"

#include <stdlib.h>
#include <string.h>

model_attribute *attribute_new(model_object *owner, char *name, char *key, error_report *error)
{
    model_attribute *attribute = name && key ? malloc(sizeof *attribute) : NULL;
    if (!attribute) {
        free(name);
        free(key);
        (void)error_no_memory(error);
        return NULL;
    }
    *attribute = (model_attribute){.owner = owner, .users = 1, .name = name, .key = key};
    return attribute;
}

model_attribute *attribute_new_named(model_object *owner, const char *name, error_report *error)
{
    return attribute_new(owner, strdup(name), attribute_key_for_name(name, error), error);
}

void attribute_clear_value(model_attribute *attribute)
{
    type_release(attribute->type);
    attribute->type = NULL;
    attribute->space = (model_space){0};
    value_list_free(&attribute->values);
}

void attribute_release(model_attribute *attribute)
{
    if (!attribute || --attribute->users > 0)
        return;
    attribute_clear_value(attribute);
    free(attribute->name);
    free(attribute->key);
    json_free(attribute->original_json);
    buffer_free(&attribute->committed_type);
    buffer_free(&attribute->raw);
    free(attribute);
}

size_t attribute_element_count(const model_attribute *attribute)
{
    return value_count(&attribute->space);
}

typedef int (*attribute_comparison)(const void *, const void *);

static int compare_names(const void *a, const void *b)
{
    return strcmp((*(model_attribute *const *)a)->name, (*(model_attribute *const *)b)->name);
}

static int compare_orders(const void *a, const void *b)
{
    int64_t first = (*(model_attribute *const *)a)->order;
    int64_t second = (*(model_attribute *const *)b)->order;
    return (first > second) - (first < second);
}

static int list_append(attribute_list *list, model_attribute *attribute, error_report *error)
{
    if (array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(model_attribute *),
                      error) < 0)
        return -1;
    list->items[list->count++] = attribute;
    return 0;
}

static model_attribute **list_find(const attribute_list *list, model_attribute *attribute,
                                   attribute_comparison compare)
{
    if (list->count == 0)
        return NULL;
    return bsearch(&attribute, list->items, list->count, sizeof(model_attribute *), compare);
}

static void list_remove(attribute_list *list, model_attribute *attribute,
                        attribute_comparison compare)
{
    model_attribute **place = list_find(list, attribute, compare);
    if (!place)
        return;
    list->count--;
    size_t after = list->count - (size_t)(place - list->items);
    memmove(place, place + 1, after * sizeof(model_attribute *));
}

static void list_release(attribute_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        attribute_release(list->items[i]);
    free(list->items);
    *list = (attribute_list){0};
}

model_attribute *attribute_set_get(const attribute_set *set, const char *name)
{
    return map_get(&set->by_name, name, strlen(name));
}

int attribute_set_add(attribute_set *set, model_attribute *attribute, error_report *error)
{
    if (list_append(&set->in_order, attribute, error) < 0) {
        attribute_release(attribute);
        return -1;
    }
    if (map_put(&set->by_name, attribute->name, strlen(attribute->name), attribute, error) < 0) {
        set->in_order.count--;
        attribute_release(attribute);
        return -1;
    }
    attribute->order = set->next_order++;
    set->sorted.count = 0;
    return 0;
}

void attribute_set_remove(attribute_set *set, model_attribute *attribute)
{
    map_remove(&set->by_name, attribute->name, strlen(attribute->name));
    list_remove(&set->in_order, attribute, compare_orders);
    list_remove(&set->sorted, attribute, compare_names);
    /* HDF5 counts from zero again once the last attribute has gone. */
    if (set->in_order.count == 0)
        set->next_order = 0;
    attribute_release(attribute);
}

int attribute_set_rename(attribute_set *set, model_attribute *attribute, const char *name,
                         error_report *error)
{
    char *copy = strdup(name);
    if (!copy)
        return error_no_memory(error);
    if (map_put(&set->by_name, copy, strlen(copy), attribute, error) < 0) {
        free(copy);
        return -1;
    }
    map_remove(&set->by_name, attribute->name, strlen(attribute->name));
    free(attribute->name);
    attribute->name = copy;
    set->sorted.count = 0;
    return 0;
}

int attribute_set_sort(attribute_set *set, error_report *error)
{
    size_t count = set->in_order.count;
    attribute_list *sorted = &set->sorted;
    if (sorted->count == count)
        return 0;
    if (array_reserve(&sorted->items, &sorted->capacity, count, sizeof(model_attribute *), error) <
        0)
        return -1;
    memcpy(sorted->items, set->in_order.items, count * sizeof(model_attribute *));
    qsort(sorted->items, count, sizeof(model_attribute *), compare_names);
    sorted->count = count;
    return 0;
}

int attribute_set_replace(attribute_set *set, model_attribute *attribute, error_report *error)
{
    model_attribute *old = attribute_set_get(set, attribute->name);
    /* The new value includes what the program changed in the old one. */
    attribute->is_changed = old && old->is_changed;
    if (old)
        attribute_set_remove(set, old);
    return attribute_set_add(set, attribute, error);
}

void attribute_set_empty(attribute_set *set)
{
    map_free(&set->by_name);
    list_release(&set->in_order);
    set->sorted.count = 0;
    set->next_order = 0;
    set->is_loaded = false;
}

void attribute_set_unload(attribute_set *set)
{
    if (!set->is_loaded)
        return;
    /* The two lists trade their memory, so that this cannot fail. */
    attribute_list all = set->in_order;
    set->in_order = set->kept;
    attribute_set_empty(set);
    set->kept = (attribute_list){all.items, 0, all.capacity};
    for (size_t i = 0; i < all.count; i++) {
        model_attribute *attribute = all.items[i];
        if (attribute->users > 1 || attribute->is_synthetic)
            set->kept.items[set->kept.count++] = attribute;
        else
            attribute_release(attribute);
    }
}

static int restore_attribute(attribute_set *set, model_attribute *kept, error_report *error)
{
    model_attribute *parsed = attribute_set_get(set, kept->name);
    if (kept->is_synthetic) {
        kept->users++;
        return attribute_set_replace(set, kept, error);
    }
    if (!parsed || !type_equal(parsed->type, kept->type) ||
        attribute_element_count(parsed) != attribute_element_count(kept))
        return 0;
    if (map_put(&set->by_name, kept->name, strlen(kept->name), kept, error) < 0)
        return -1;
    *list_find(&set->in_order, parsed, compare_orders) = kept;
    value_list old = kept->values;
    kept->values = parsed->values;
    parsed->values = old;
    buffer_free(&kept->raw);
    kept->is_only_raw = false;
    kept->order = parsed->order;
    kept->is_inferred = parsed->is_inferred;
    json_free(kept->original_json);
    kept->original_json = NULL;
    kept->reserved_size = 0;
    kept->users++;
    attribute_release(parsed);
    return 0;
}

int attribute_set_restore(attribute_set *set, error_report *error)
{
    for (size_t i = 0; i < set->kept.count; i++)
        if (restore_attribute(set, set->kept.items[i], error) < 0)
            return -1;
    list_release(&set->kept);
    return 0;
}

void attribute_changes_clear(attribute_changes *changes)
{
    json_free(changes->hints);
    json_free(changes->values);
    json_free(changes->dimensions);
    *changes = (attribute_changes){0};
}

void attribute_set_clear(attribute_set *set)
{
    attribute_changes_clear(&set->changes);
    attribute_set_empty(set);
    list_release(&set->kept);
    free(set->sorted.items);
    *set = (attribute_set){0};
}
