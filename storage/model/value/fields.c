/* The fields of a variable element. */
#include "storage/model/value/value.h"

#include <string.h>

typedef struct merger {
    const uint8_t *fields;
    size_t next; /* field */
    byte_buffer *merged;
    error_report *error;
} merger;

size_t value_field_count(const model_type *type)
{
    size_t count = 0;
    if (type->kind != TYPE_COMPOUND)
        return type->kind == TYPE_ARRAY ? value_field_count(type->base) : 1;
    for (size_t i = 0; i < type->member_count; i++)
        count += value_field_count(type->members[i].type);
    return count;
}

static bool takes_field(merger *work)
{
    size_t field = work->next++;
    return work->fields[field / 8] >> field % 8 & 1;
}

static void merge_fixed(merger *work, const model_type *type, const uint8_t *from, uint8_t *into)
{
    size_t first = work->next;
    if (type->kind == TYPE_COMPOUND) {
        for (const type_member *part = type->members; part < type->members + type->member_count;
             part++)
            merge_fixed(work, part->type, from + part->offset, into + part->offset);
    } else if (type->kind == TYPE_ARRAY) {
        for (size_t at = 0; at < type->size; at += type->base->size) {
            work->next = first;
            merge_fixed(work, type->base, from + at, into + at);
        }
    } else if (takes_field(work)) {
        memcpy(into, from, type->size);
    }
}

static int merge_variable(merger *work, const model_type *type, byte_view from, byte_view into);

/* Takes a part off each. */
static int merge_part(merger *work, const model_type *type, byte_view *from, byte_view *into)
{
    byte_view written, stored;
    size_t start = work->merged->size;
    if (value_take_part(type, from, &written, work->error) < 0 ||
        value_take_part(type, into, &stored, work->error) < 0)
        return -1;
    if (type->variable)
        return value_begin_part(work->merged, &start, work->error) < 0 ||
                       merge_variable(work, type, written, stored) < 0
                   ? -1
                   : value_end_part(work->merged, start, work->error);
    if (buffer_append(work->merged, stored.data, stored.size, work->error) < 0)
        return -1;
    merge_fixed(work, type_stored(type), written.data, work->merged->data + start);
    return 0;
}

static int merge_variable(merger *work, const model_type *type, byte_view from, byte_view into)
{
    bool is_array = type->kind == TYPE_ARRAY;
    if (!is_array && type->kind != TYPE_COMPOUND) {
        byte_view taken = takes_field(work) ? from : into;
        return buffer_append(work->merged, taken.data, taken.size, work->error);
    }
    int status = -1;
    size_t first = work->next, count = is_array ? type_array_length(type) : type->member_count;
    byte_buffer zeros = {0};
    if (value_expand(type, &from, &zeros, work->error) < 0 ||
        value_expand(type, &into, &zeros, work->error) < 0)
        goto done;
    for (size_t i = 0; i < count; i++) {
        work->next = is_array ? first : work->next;
        if (merge_part(work, is_array ? type->base : type->members[i].type, &from, &into) < 0)
            goto done;
    }
    status = 0;
done:
    buffer_free(&zeros);
    return status;
}

int value_merge_fields(const void *type, const uint8_t *fields, byte_view from, byte_view into,
                       byte_buffer *merged, error_report *error)
{
    return merge_variable(&(merger){fields, 0, merged, error}, type, from, into);
}
