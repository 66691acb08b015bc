#include "vol/copy/record.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

static size_t count_members(const model_type *type)
{
    return type->kind == TYPE_COMPOUND && type_is_variable(type) ? type->member_count : 0;
}

/* A member need not be aligned. */
static const char *string_at(const uint8_t *member)
{
    const char *text;
    memcpy((void *)&text, member, sizeof text);
    return text ? text : "";
}

size_t record_count_strings(const model_type *type)
{
    size_t count = type->kind == TYPE_STRING;
    for (size_t i = 0; i < count_members(type); i++)
        count += record_count_strings(type->members[i].type);
    return count;
}

void record_measure(const model_type *type, const uint8_t *record, size_t *widths)
{
    if (type->kind == TYPE_STRING)
        *widths = MAX(*widths, strlen(string_at(record)));
    for (size_t i = 0; i < count_members(type); i++) {
        record_measure(type->members[i].type, record + type->members[i].offset, widths);
        widths += record_count_strings(type->members[i].type);
    }
}

model_type *record_fixed_form(model_type *type, const size_t *widths, error_report *error)
{
    if (type->kind == TYPE_STRING)
        return type_new_string(MAX(*widths, 1), STRING_NULL_PADDED, type->utf8, error);
    if (count_members(type) == 0)
        return type_retain(type);
    model_type *fixed = type_new(TYPE_COMPOUND, 0, error);
    for (size_t i = 0; fixed && i < type->member_count; i++) {
        const type_member *member = &type->members[i];
        model_type *part = record_fixed_form(member->type, widths, error);
        size_t offset = fixed->size;
        fixed->size += part ? part->size : 0;
        widths += record_count_strings(member->type);
        if (type_add_member(fixed, member->name, offset, part, error) < 0) {
            type_release(fixed);
            return NULL;
        }
    }
    return type_seal(fixed, error);
}

bool record_is_fixed_form(const model_type *type, const model_type *fixed_type)
{
    if (type->kind == TYPE_STRING)
        return fixed_type->kind == TYPE_FIXED_STRING;
    if (count_members(type) == 0)
        return !type_is_variable(type) && type->size == fixed_type->size;
    bool is = fixed_type->kind == TYPE_COMPOUND && fixed_type->member_count == type->member_count;
    for (size_t i = 0; is && i < type->member_count; i++)
        is = record_is_fixed_form(type->members[i].type, fixed_type->members[i].type);
    return is;
}

int record_to_fixed(const model_type *type, const uint8_t *record, const model_type *fixed_type,
                    uint8_t *fixed, error_report *error)
{
    if (type->kind == TYPE_STRING) {
        byte_view text = view_of_text(string_at(record));
        if (text.size > fixed_type->size)
            return error_set(error, ERROR_INVALID, "a string of %zu bytes does not fit in %zu",
                             text.size, fixed_type->size);
        memcpy(fixed, text.data, text.size);
    } else if (count_members(type) == 0) {
        memcpy(fixed, record, type->size);
    }
    for (size_t i = 0; i < count_members(type); i++) {
        const type_member *from = &type->members[i], *to = &fixed_type->members[i];
        if (record_to_fixed(from->type, record + from->offset, to->type, fixed + to->offset,
                            error) < 0)
            return -1;
    }
    return 0;
}

int record_from_fixed(const model_type *type, uint8_t *record, const model_type *fixed_type,
                      const uint8_t *fixed, error_report *error)
{
    if (type->kind == TYPE_STRING) {
        char *text = strndup((const char *)fixed, fixed_type->size);
        if (!text)
            return error_no_memory(error);
        memcpy(record, (void *)&text, sizeof text);
    } else if (count_members(type) == 0) {
        memcpy(record, fixed, type->size);
    }
    for (size_t i = 0; i < count_members(type); i++) {
        const type_member *to = &type->members[i], *from = &fixed_type->members[i];
        if (record_from_fixed(to->type, record + to->offset, from->type, fixed + from->offset,
                              error) < 0)
            return -1;
    }
    return 0;
}
