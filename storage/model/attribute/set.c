#include "storage/model/attribute/set.h"

#include <stdlib.h>
#include <string.h>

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

int attribute_list_append(attribute_list *list, model_attribute *attribute, error_report *error)
{
    if (array_reserve(&list->items, &list->capacity, list->count + 1, sizeof(model_attribute *),
                      error))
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
        model_attribute_release(list->items[i]);
    free(list->items);
    *list = (attribute_list){0};
}

model_attribute *attribute_set_get(const attribute_set *set, const char *name)
{
    return map_get(&set->by_name, name, strlen(name));
}

int attribute_set_add(attribute_set *set, model_attribute *attribute, error_report *error)
{
    if (attribute_list_append(&set->in_order, attribute, error)) {
        model_attribute_release(attribute);
        return -1;
    }
    if (map_put(&set->by_name, attribute->name, strlen(attribute->name), attribute, error)) {
        set->in_order.count--;
        model_attribute_release(attribute);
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
    model_attribute_release(attribute);
}

int attribute_set_sort(attribute_set *set, error_report *error)
{
    size_t count = set->in_order.count;
    attribute_list *sorted = &set->sorted;
    if (sorted->count == count)
        return 0;
    if (array_reserve(&sorted->items, &sorted->capacity, count, sizeof(model_attribute *), error))
        return -1;
    memcpy(sorted->items, set->in_order.items, count * sizeof(model_attribute *));
    qsort(sorted->items, count, sizeof(model_attribute *), compare_names);
    sorted->count = count;
    return 0;
}

static int replace_attribute(attribute_set *set, model_attribute *attribute, error_report *error)
{
    model_attribute *old = attribute_set_get(set, attribute->name);
    /* It carries the program's own change along. */
    attribute->changed = old && old->changed;
    if (old)
        attribute_set_remove(set, old);
    return attribute_set_add(set, attribute, error);
}

int attribute_set_make_up(model_object *object, const char *name, model_type *type, size_t count,
                          const void *elements, error_report *error)
{
    attribute_set *set = NULL;
    model_attribute *attribute = NULL;
    if (type && attribute_set_load(object, &set, error) == 0)
        attribute = attribute_new(object, name, error);
    if (!attribute) {
        type_release(type);
        return -1;
    }
    attribute->made_up = true;
    attribute->type = type;
    attribute->space = (model_space){.rank = count > 0, .extent = {count}, .maximum = {count}};
    if (value_list_copy(type, elements, count ? count : 1, &attribute->values, error)) {
        model_attribute_release(attribute);
        return -1;
    }
    return replace_attribute(set, attribute, error);
}

int attribute_set_of(model_object *object, attribute_set **set, error_report *error)
{
    attribute_set **slot = object_attribute_slot(object);
    if (!*slot)
        *slot = calloc(1, sizeof **slot);
    *set = *slot;
    return *set ? 0 : error_no_memory(error);
}

static void set_empty(attribute_set *set)
{
    map_free(&set->by_name);
    list_release(&set->in_order);
    set->sorted.count = 0;
    set->next_order = 0;
    set->loaded = false;
}

/* An attribute that a program holds open takes the place and the value of its fresh twin. */
static int restore_attribute(attribute_set *set, model_attribute *kept, error_report *error)
{
    model_attribute *fresh = attribute_set_get(set, kept->name);
    if (kept->made_up && !(fresh && fresh->made_up)) {
        kept->users++;
        return replace_attribute(set, kept, error);
    }
    if (!fresh || !type_equal(fresh->type, kept->type) ||
        attribute_element_count(fresh) != attribute_element_count(kept))
        return 0;
    if (map_put(&set->by_name, kept->name, strlen(kept->name), kept, error))
        return -1;
    *list_find(&set->in_order, fresh, compare_orders) = kept;
    value_list old = kept->values;
    kept->values = fresh->values;
    fresh->values = old;
    buffer_free(&kept->image);
    kept->is_only_image = false;
    kept->order = fresh->order;
    kept->inferred = fresh->inferred;
    json_free(kept->spelling);
    kept->spelling = NULL;
    kept->users++;
    model_attribute_release(fresh);
    return 0;
}

int attribute_set_load(model_object *object, attribute_set **loaded, error_report *error)
{
    if (attribute_set_of(object, loaded, error))
        return -1;
    attribute_set *set = *loaded;
    if (set->loaded)
        return 0;
    set->loaded = true;
    int status = attribute_set_parse(object, set, error);
    for (size_t i = 0; status == 0 && i < set->kept.count; i++)
        status = restore_attribute(set, set->kept.items[i], error);
    if (status) {
        set_empty(set);
        return -1;
    }
    while (set->kept.count > 0)
        model_attribute_release(set->kept.items[--set->kept.count]);
    return 0;
}

void attributes_reload(model_object *object)
{
    attribute_set *set = *object_attribute_slot(object);
    if (!set || !set->loaded)
        return;
    attribute_list all = set->in_order;
    set->in_order = set->kept;
    set_empty(set);
    set->kept = (attribute_list){all.items, 0, all.capacity};
    for (size_t i = 0; i < all.count; i++) {
        model_attribute *attribute = all.items[i];
        if (attribute->users > 1 || attribute->made_up)
            set->kept.items[set->kept.count++] = attribute;
        else
            model_attribute_release(attribute);
    }
}

void attributes_saved(attribute_set *set)
{
    if (!set)
        return;
    json_free(set->waiting_hints);
    json_free(set->waiting_values);
    json_free(set->dimensions.waiting);
    set->waiting_hints = set->waiting_values = set->dimensions.waiting = NULL;
}

int attributes_discard(model_object *object, error_report *error)
{
    attribute_set *set = NULL;
    if (attribute_set_load(object, &set, error))
        return -1;
    for (size_t i = 0; i < set->in_order.count; i++) {
        if (attribute_count_type_use(set->in_order.items[i], -1, error))
            return -1;
        buffer_free(&set->in_order.items[i]->committed);
    }
    return 0;
}

void attributes_free(attribute_set *set)
{
    if (!set)
        return;
    attributes_saved(set);
    set_empty(set);
    list_release(&set->kept);
    free(set->sorted.items);
    json_free(set->dimensions.bound);
    size_t cursor = 0;
    for (void *id; (id = map_next(&set->dimensions.taken_ids, &cursor));)
        free(id);
    map_free(&set->dimensions.taken_ids);
    free(set);
}
