/* What a store cannot hold is refused by the call that asks for it, and not by a later flush.
 *
 * Printing a document for each change would be slow. So each document has an upper bound on its
 * size, which a change raises by a generous estimate. Only when the bound nears the limit is the
 * document measured. */
#include "storage/model/attribute/attribute.h"
#include "storage/model/edit/edit.h"
#include "storage/model/format/hints.h"
#include "storage/model/format/name.h"
#include "storage/model/load/load.h"
#include "storage/model/save/document.h"

#include <stdlib.h>
#include <string.h>

enum {
    ORPHAN_PREFIX_LENGTH = sizeof ORPHAN_PREFIX + 16,
    LONGEST_INDEX = 19, /* digits in a chunk's position along an unlimited axis */
    LONGEST_FLOAT = 48, /* as JSON, and again in base64 */
    ESCAPED_BYTE = 12,  /* the most JSON that one byte of text becomes */
    SMALL_DOCUMENT = 4096,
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
    if (object->kind == OBJECT_TYPE)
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
    return (document_budget){object->primary->group, object->kind == OBJECT_TYPE};
}

static uint64_t *bound_of(document_budget budget)
{
    model_object *holder = budget.holder;
    uint64_t *bound =
        budget.is_link_table ? &holder->group->link_table_size_bound : &holder->size_bound;
    const json *stored = budget.is_link_table ? holder->group->link_table : holder->document;
    if (*bound == 0)
        *bound = ENTRY_OVERHEAD + (stored ? json_printed_size(stored) : 0);
    return bound;
}

static bool has_room(document_budget budget, double size)
{
    return (double)*bound_of(budget) + size <= (double)SIZE_LIMIT;
}

static int refuse_size(error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED,
                     "its metadata would be larger than a document may be (%u MiB)",
                     (unsigned)(MAX_DOCUMENT_SIZE >> 20));
}

static int check_depth(const json *value, int depth_above, error_report *error)
{
    if (json_depth(value) + depth_above <= MAX_NESTING)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "its metadata would be nested past the limit of %d levels", MAX_NESTING);
}

/* Adds the size that the object's document would have if it were flushed now. */
static int add_flushed_size(model_object *object, uint64_t *size, error_report *error)
{
    int status = -1;
    const attribute_list *attributes = &object->attributes.in_order;
    attribute_changes changes = {0};
    json *document = json_copy(object->document);
    if (!document)
        return error_no_memory(error);
    for (size_t i = 0; i < attributes->count; i++) {
        attributes->items[i]->reserved_size = 0;
        if (attributes->items[i]->is_changed &&
            attribute_encode(attributes->items[i], &changes, error) < 0)
            goto done;
    }
    json *hints = NULL;
    if (document_edit(object, document, false, error) < 0 ||
        !(hints = hints_begin(document, error)) ||
        attribute_changes_apply(&changes, NULL, json_get(document, "attributes"), hints, error) < 0)
        goto done;
    *size += json_printed_size(document);
    status = 0;
done:
    attribute_changes_clear(&changes);
    json_free(document);
    return status;
}

/* Lowers the bound to what the document holds. An entry that is being replaced counts twice. */
static int measure(document_budget budget, error_report *error)
{
    const group_state *group = budget.holder->group;
    uint64_t size = ENTRY_OVERHEAD;
    size_t cursor = 0;
    if (!budget.is_link_table && add_flushed_size(budget.holder, &size, error) < 0)
        return -1;
    if (budget.is_link_table && group->link_table)
        size += json_printed_size(group->link_table);
    if (budget.is_link_table && group->link_table_changes)
        size += json_printed_size(group->link_table_changes);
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
    /* Only a type can make a new document large, and the room that is kept free covers the rest. */
    if (!object->type || type_is_plain_number(object->type)) {
        object->size_bound = SMALL_DOCUMENT;
        return 0;
    }
    if (check_depth(object->document, object->kind == OBJECT_TYPE ? 3 : 0, error) < 0)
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
    double text = (double)(strlen(attribute->key) + attribute->committed_type.size);
    return ENTRY_OVERHEAD * (attribute->space.rank + 2) +
           element * ((double)attribute_element_count(attribute) + 1) +
           (type->kind == TYPE_STRING ? ESCAPED_BYTE : element) * bytes + ESCAPED_BYTE * text;
}

static int encoded_size(const model_attribute *attribute, uint64_t *size, error_report *error)
{
    int status = -1;
    attribute_changes changes = {0};
    model_attribute hinted = *attribute;
    hinted.is_inferred = false;
    if (attribute_encode(&hinted, &changes, error) < 0 ||
        check_depth(changes.hints, HINTS_DEPTH, error) < 0 ||
        check_depth(changes.values, HINTS_DEPTH, error) < 0)
        goto done;
    *size = json_printed_size(changes.hints) + json_printed_size(changes.values);
    status = 0;
done:
    attribute_changes_clear(&changes);
    return status;
}

/* An attribute that was deleted, or refreshed away, can still be open. */
static bool is_in_set(const model_attribute *attribute)
{
    return attribute_set_get(&attribute->owner->attributes, attribute->name) == attribute;
}

void limits_release_attribute(const model_attribute *attribute)
{
    model_object *owner = attribute->owner;
    if (is_in_set(attribute) && owner->size_bound > attribute->reserved_size &&
        budget_of(owner).holder == owner)
        owner->size_bound -= attribute->reserved_size;
}

int limits_reserve_attribute(model_attribute *attribute, const model_attribute *replaced,
                             error_report *error)
{
    document_budget budget = budget_of(attribute->owner);
    double estimate = estimate_attribute(attribute);
    uint64_t size = 0;
    uint64_t freed = 0;
    if (has_room(budget, estimate))
        size = (uint64_t)estimate;
    else if (encoded_size(attribute, &size, error) < 0)
        goto fail;
    /* A new value takes the room of the old one. */
    if (!has_room(budget, (double)size) && replaced && is_in_set(replaced) &&
        encoded_size(replaced, &freed, error) < 0)
        goto fail;
    if (size > freed && reserve(budget, size - freed, error) < 0)
        goto fail;
    if (replaced && freed == 0)
        limits_release_attribute(replaced);
    attribute->reserved_size = freed == 0 ? size : 0;
    return 0;
fail:
    return error_wrap(error, "cannot store attribute '%s'", attribute->name);
}
