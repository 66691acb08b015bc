/* What a store cannot hold is refused by the call that asks for it, and not by a later flush.
 *
 * Printing a document for each change would be slow. So each document has an upper bound on its
 * size, which a change raises by a generous estimate. Only when the bound nears the limit is the
 * document measured. */
#include "storage/model/edit/edit.h"
#include "storage/model/format/name.h"
#include "storage/model/load/load.h"

#include <stdlib.h>
#include <string.h>

enum {
    ORPHAN_PREFIX_LENGTH = sizeof ORPHAN_PREFIX + 16,
    LONGEST_INDEX = 19, /* digits in a chunk's position along an unlimited axis */
    LONGEST_FLOAT = 48, /* as JSON, and again in base64 */
    ESCAPED_BYTE = 12,  /* the most JSON that one byte of text becomes */
    SMALL_DOCUMENT = 4096,
    SLICE_LENGTH = 4096,  /* elements that are measured at once */
    ENTRY_OVERHEAD = 256, /* the hint around a value, a type or a link */
    HINTS_DEPTH = 6,      /* from the top of a document to the deepest place of an attribute */
};

/* Leaves room for the hints that a flush adds, such as dimension names. */
#define SIZE_LIMIT (MAX_DOCUMENT_SIZE - (UINT64_C(1) << 20))

static int add_name_length(const char *name, size_t *length, error_report *error)
{
    char *stored = name_escape(name, error);
    if (!stored)
        return -1;
    *length += strlen(stored) + 1;
    free(stored);
    return 0;
}

/* Of the prefix that a node has, or will have, with this primary link. */
static int prefix_length(const group_link *link, size_t *length, error_report *error)
{
    const model_object *top = NULL;
    for (*length = 0; link; link = top->primary) {
        if (add_name_length(link->name, length, error) < 0)
            return -1;
        top = link->group;
    }
    *length += top && object_is_top(top) ? 0 : ORPHAN_PREFIX_LENGTH;
    return 0;
}

static size_t longest_dataset_key(const model_object *dataset)
{
    const dataset_state *state = dataset->dataset;
    const zarr_array *array = state->metadata;
    size_t length = strlen("c");
    for (unsigned axis = 0; array && !array->unsupported && axis < array->rank; axis++) {
        uint64_t maximum = axis < state->space.rank ? state->space.maximum[axis] : 0;
        size_t digits = 1;
        for (uint64_t last = maximum / array->object_shape[axis]; last >= 10; last /= 10)
            digits++;
        length += 1 + (digits < LONGEST_INDEX ? digits : LONGEST_INDEX);
    }
    return length > strlen("zarr.json") ? length : strlen("zarr.json");
}

/* The longest key that the object may come to have under its prefix. */
static int longest_key(model_object *object, size_t *longest, error_report *error)
{
    size_t cursor = 0;
    if (object_reload(object, error) < 0 || (object->group && group_load(object, error) < 0))
        return -1;
    *longest = object->group ? strlen(LINK_TABLE_NAME "/zarr.json") : longest_dataset_key(object);
    for (group_link *link; object->group && (link = map_next(&object->group->links, &cursor));) {
        size_t length = 0;
        if (!link->owned || link->owned->form != FORM_NODE)
            continue;
        if (longest_key(link->owned, &length, error) < 0 ||
            add_name_length(link->name, &length, error) < 0)
            return -1;
        *longest = length > *longest ? length : *longest;
    }
    return 0;
}

int limits_check_path(model_object *object, const group_link *link, error_report *error)
{
    size_t length = 0;
    size_t old_length = 0;
    size_t below = 0;
    if (object_is_table_entry(object))
        return 0;
    if (prefix_length(link, &length, error) < 0 ||
        (object->primary && prefix_length(object->primary, &old_length, error) < 0))
        return -1;
    if (length <= old_length)
        return 0;
    if (longest_key(object, &below, error) < 0)
        return -1;
    if (kv_check_length(object->file->store, length + below, error) < 0)
        return error_wrap(error, "the path is too long for %s", kv_location(object->file->store));
    return 0;
}

/* One document: a node's own, or a group's link table. */
typedef struct document_budget {
    model_object *holder;
    bool is_link_table;
} document_budget;

static document_budget budget_of(model_object *object)
{
    if (object->form != FORM_EMBEDDED || !object->primary)
        return (document_budget){object, false};
    return (document_budget){object->primary->group, object_is_table_entry(object)};
}

static uint64_t size_of(const json *value)
{
    return value ? json_printed_size(value) : 0;
}

static uint64_t *bound_of(document_budget budget)
{
    model_object *holder = budget.holder;
    uint64_t *bound =
        budget.is_link_table ? &holder->group->link_table_size_bound : &holder->size_bound;
    const json *stored = budget.is_link_table ? holder->group->link_table : holder->document;
    if (*bound == 0)
        *bound = ENTRY_OVERHEAD + size_of(stored);
    return bound;
}

static bool has_room(document_budget budget, double size)
{
    return (double)*bound_of(budget) + size <= (double)SIZE_LIMIT;
}

static int refuse_size(error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED,
                     "the object's metadata would be larger than a document may be (%u MiB)",
                     (unsigned)(MAX_DOCUMENT_SIZE >> 20));
}

static int check_depth(const json *value, int depth_above, error_report *error)
{
    if (json_depth(value) + depth_above <= MAX_NESTING)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "the object's metadata would be nested past the limit of %d levels",
                     MAX_NESTING);
}

/* Adds the size of a value that was made for measuring, and frees it. */
static int add_size(json *value, int depth_above, uint64_t *size, error_report *error)
{
    int status = check_depth(value, depth_above, error);
    *size += json_printed_size(value);
    json_free(value);
    return status;
}

/* All but the elements. */
static uint64_t attribute_overhead(const model_attribute *attribute)
{
    return ENTRY_OVERHEAD * (attribute->space.rank + 2) +
           ESCAPED_BYTE * (strlen(attribute->key) + attribute->committed_type.size);
}

/* Encodes a few elements at a time, since their JSON takes many times their memory. It stops once
 * the size is past the limit. */
static int measure_attribute(const model_attribute *attribute, uint64_t *size, error_report *error)
{
    const model_space *space = &attribute->space;
    const uint8_t *elements = value_list_elements(&attribute->values);
    size_t count = attribute_element_count(attribute);
    size_t step =
        type_is_variable(attribute->type) ? sizeof(byte_view) : type_stored_size(attribute->type);
    json *part = NULL;
    bool needs_bytes = false;
    *size = attribute_overhead(attribute);
    if (type_to_json(attribute->type, &part, error) < 0 ||
        add_size(part, HINTS_DEPTH, size, error) < 0)
        return -1;
    for (uint64_t axis = 1, lists = 1; axis < space->rank; axis++) {
        lists *= space->extent[axis - 1];
        *size += count ? strlen("[]") * lists : 0;
    }
    for (size_t at = 0; at < count && *size <= SIZE_LIMIT; at += SLICE_LENGTH) {
        model_space slice = {.rank = 1, .extent = {count - at}};
        bool is_exact = true;
        if (slice.extent[0] > SLICE_LENGTH)
            slice.extent[0] = SLICE_LENGTH;
        const uint8_t *first = elements + at * step;
        if (type_is_plain_number(attribute->type)
                ? value_measure_numbers(attribute->type, first, slice.extent[0], size, &is_exact,
                                        error) < 0
                : value_to_json(attribute->type, &slice, first, &part, &is_exact, error) < 0 ||
                      add_size(part, HINTS_DEPTH + (int)space->rank, size, error) < 0)
            return -1;
        needs_bytes |= !is_exact;
    }
    /* The hint then has the elements in base64 too. */
    if (needs_bytes)
        *size += attribute->values.bytes.size / 3 * 4 +
                 (type_is_variable(attribute->type) ? count : 1) * strlen("\"====\",");
    return 0;
}

/* Adds the size that the object's document would have if it were flushed now, or a little more. */
static int add_flushed_size(model_object *object, uint64_t *size, error_report *error)
{
    const attribute_set *set = &object->attributes;
    const json *stored = object_stored_json(object).attributes;
    *size += size_of(object->document) + size_of(set->changes.hints) + size_of(set->changes.values);
    if (object->changes & CHANGED_COMMENT && object->comment)
        *size += ESCAPED_BYTE * strlen(object->comment);
    JSON_EACH (change, set->changes.hints) {
        *size -= size_of(json_get(stored, json_key(change)));
    }
    for (size_t i = 0; i < set->in_order.count; i++) {
        model_attribute *attribute = set->in_order.items[i];
        const json *values =
            json_get(set->changes.hints, attribute->key) ? set->changes.values : stored;
        attribute->reserved_size = size_of(json_get(values, attribute->key));
        if (!attribute->is_changed)
            continue;
        *size -= attribute->reserved_size;
        if (measure_attribute(attribute, &attribute->reserved_size, error) < 0)
            return -1;
        *size += attribute->reserved_size;
    }
    return 0;
}

/* Lowers the bound to what the document holds. An entry that is being replaced counts twice. */
static int measure(document_budget budget, error_report *error)
{
    const group_state *group = budget.holder->group;
    uint64_t size = ENTRY_OVERHEAD;
    size_t cursor = 0;
    if (!budget.is_link_table && add_flushed_size(budget.holder, &size, error) < 0)
        return -1;
    if (budget.is_link_table)
        size += size_of(group->link_table) + size_of(group->link_table_changes);
    for (const group_link *link; group && (link = map_next(&group->links, &cursor));) {
        model_object *member = link->owned;
        if (member && member->form == FORM_EMBEDDED && member->changes &&
            budget_of(member).is_link_table == budget.is_link_table &&
            add_flushed_size(member, &size, error) < 0)
            return -1;
    }
    *bound_of(budget) = size;
    return 0;
}

static int reserve(document_budget budget, uint64_t size, error_report *error)
{
    if (!has_room(budget, (double)size) && measure(budget, error) < 0)
        return -1;
    if (!has_room(budget, (double)size))
        return refuse_size(error);
    *bound_of(budget) += size;
    return 0;
}

int limits_reserve_document(model_object *object, error_report *error)
{
    /* Only a type or sources make a new document large. The room that is kept free covers the rest.
     */
    if (!object->type || (type_is_plain_number(object->type) && !object->properties.sources)) {
        object->size_bound = SMALL_DOCUMENT;
        return 0;
    }
    if (check_depth(object->document, object_is_table_entry(object) ? 3 : 0, error) < 0)
        return -1;
    return reserve(budget_of(object), 0, error);
}

int limits_reserve_text(model_object *object, const char *text, error_report *error)
{
    return reserve(budget_of(object), ESCAPED_BYTE * strlen(text), error);
}

int limits_reserve_link(const group_link *link, error_report *error)
{
    size_t text =
        strlen(link->name) + link->value.size + (link->target.path ? strlen(link->target.path) : 0);
    uint64_t embedded = link->owned ? *bound_of((document_budget){link->owned, false}) : 0;
    return reserve((document_budget){link->group, true},
                   ENTRY_OVERHEAD + ESCAPED_BYTE * text + embedded, error);
}

/* The most JSON that one element, or one byte of a variable element, can become. */
static double estimate_element(const model_type *type)
{
    /* These may be nested too deeply, which only encoding shows. */
    if (type->kind == TYPE_ARRAY || type->depth > HINTS_DEPTH)
        return (double)MAX_DOCUMENT_SIZE;
    if (type_is_plain_number(type))
        return type->kind == TYPE_FLOAT ? LONGEST_FLOAT : 3 * (double)type->size + 2;
    double size = ENTRY_OVERHEAD + ESCAPED_BYTE * (double)type->size;
    for (size_t i = 0; i < type->member_count; i++) {
        const type_member *member = &type->members[i];
        size += ENTRY_OVERHEAD + ESCAPED_BYTE * (double)strlen(member->name) +
                (type->kind == TYPE_COMPOUND ? estimate_element(member->type) : 0);
    }
    return size + (type->base ? estimate_element(type->base) : 0);
}

static double estimate_attribute(const model_attribute *attribute)
{
    const model_type *type = attribute->type;
    double element = estimate_element(type) + 2 * attribute->space.rank;
    double bytes = type_is_variable(type) ? (double)attribute->values.bytes.size : 0;

    return (double)attribute_overhead(attribute) +
           element * ((double)attribute_element_count(attribute) + 1) +
           (type->kind == TYPE_STRING ? ESCAPED_BYTE : element) * bytes;
}

/* An attribute that was deleted, or refreshed away, can still be open, and then holds no room. */
static uint64_t room_held_by(const model_attribute *attribute)
{
    model_object *owner = attribute ? attribute->owner : NULL;
    if (!owner || attribute_set_get(&owner->attributes, attribute->name) != attribute)
        return 0;
    return attribute->reserved_size < *bound_of(budget_of(owner)) ? attribute->reserved_size : 0;
}

void limits_release_attribute(const model_attribute *attribute)
{
    uint64_t room = room_held_by(attribute);
    *bound_of(budget_of(attribute->owner)) -= room;
}

/* A value that is no larger than the one that it replaces always fits. */
static bool fits(document_budget budget, double size, const model_attribute *replaced)
{
    double growth = size - (double)room_held_by(replaced);
    return growth <= 0 || has_room(budget, growth);
}

int limits_reserve_attribute(model_attribute *attribute, const model_attribute *replaced,
                             error_report *error)
{
    document_budget budget = budget_of(attribute->owner);
    double estimate = estimate_attribute(attribute);
    uint64_t size = 0;
    if (fits(budget, estimate, replaced))
        size = (uint64_t)estimate;
    else if (measure_attribute(attribute, &size, error) < 0 ||
             (size <= SIZE_LIMIT && !fits(budget, (double)size, replaced) &&
              measure(budget, error) < 0))
        return -1;
    if (!fits(budget, (double)size, replaced))
        return refuse_size(error);
    if (replaced)
        limits_release_attribute(replaced);
    attribute->reserved_size = size;
    *bound_of(budget) += size;
    return 0;
}
