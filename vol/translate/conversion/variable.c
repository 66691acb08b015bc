/* Running a plan over one element of a variable stored type. A program's pointers and hvl_t may
 * sit unaligned in a packed compound, so they move by memcpy. */
#include "common/encoding.h"
#include "vol/translate/conversion/plan.h"

#include <stdlib.h>
#include <string.h>

static void *allocate(const conversion_context *context, size_t size)
{
    return context->allocate ? context->allocate(size, context->allocate_data) : malloc(size);
}

static bool may_hold_escapes(byte_view text)
{
    enum {
        ESCAPE_LEAD = 0xf4
    };
    return text.size > 0 && memchr(text.data, ESCAPE_LEAD, text.size);
}

static int read_string(conversion_context *context, byte_view stored, uint8_t *memory,
                       error_report *error)
{
    char *text = NULL;
    if (may_hold_escapes(stored)) {
        context->scratch.size = 0;
        if (utf8_unescape(stored, &context->scratch, error) < 0)
            return -1;
        stored = buffer_view(&context->scratch);
    }
    if (!value_is_null_string(stored)) {
        text = allocate(context, stored.size + 1);
        if (!text)
            return error_no_memory(error);
        if (stored.size > 0)
            memcpy(text, stored.data, stored.size);
        text[stored.size] = '\0';
    }
    memcpy(memory, &text, sizeof text);
    return 0;
}

/* Takes `count` parts off `rest`, into consecutive elements. */
static int read_parts(conversion_context *context, conversion_plan *plan, byte_view *rest,
                      size_t count, uint8_t *memory, error_report *error)
{
    byte_view part;
    for (size_t i = 0; i < count; i++) {
        if (value_take_part(plan->stored, rest, &part, error) < 0)
            return -1;
        if (plan->action == PLAN_SKIP)
            continue;
        uint8_t *element = memory + i * plan->memory->size;
        if (plan->stored->variable
                ? plan_read_variable(context, plan, part, element, error) < 0
                : plan_run_fixed(context, plan, part.data, element, 1, error) < 0)
            return -1;
    }
    return 0;
}

static int read_sequence(conversion_context *context, conversion_plan *base, byte_view stored,
                         uint8_t *memory, error_report *error)
{
    hvl_t sequence = {0};
    size_t size;
    if (value_count_parts(base->stored, stored, &sequence.len, error) < 0)
        return -1;
    if (__builtin_mul_overflow(sequence.len, base->memory->size, &size) ||
        (size > 0 && !(sequence.p = allocate(context, size))))
        return error_no_memory(error);
    memcpy(memory, &sequence, sizeof sequence);
    if (size == 0)
        return 0;
    if (!base->fills_memory || base->stored->variable)
        memset(sequence.p, 0, size);
    if (base->stored->variable)
        return read_parts(context, base, &stored, sequence.len, sequence.p, error);
    return plan_run_fixed(context, base, stored.data, sequence.p, sequence.len, error);
}

int plan_read_variable(conversion_context *context, conversion_plan *plan, byte_view stored,
                       uint8_t *memory, error_report *error)
{
    if (plan->action == PLAN_STRING)
        return read_string(context, stored, memory, error);
    if (plan->action == PLAN_SEQUENCE)
        return read_sequence(context, plan->parts, stored, memory, error);
    if (plan->action == PLAN_REFERENCE)
        return context->skips_references ? 0
                                         : reference_read(&context->references, stored,
                                                          plan->memory->kind, memory, error);
    if (value_expand(plan->stored, &stored, &plan->zeros, error) < 0)
        return -1;
    size_t repeats = plan->action == PLAN_ARRAY ? type_array_length(plan->stored) : 1;
    for (size_t i = 0; i < plan->part_count; i++)
        if (read_parts(context, &plan->parts[i], &stored, repeats,
                       memory + plan->parts[i].memory_offset, error) < 0)
            return -1;
    return 0;
}

/* `current` may hold fewer elements. */
static int write_fixed_parts(conversion_context *context, const conversion_plan *plan,
                             const uint8_t *memory, size_t count, byte_view current,
                             byte_buffer *stored, error_report *error)
{
    size_t start = stored->size, size;
    if (__builtin_mul_overflow(count, plan->stored->size, &size))
        return error_no_memory(error);
    if (plan->action == PLAN_STEP && plan->step == STEP_COPY)
        return buffer_append(stored, memory, size, error);
    if (value_append_zeros(stored, size, error) < 0)
        return -1;
    if (current.size > 0)
        memcpy(stored->data + start, current.data, current.size < size ? current.size : size);
    if (plan->action == PLAN_SKIP)
        return 0;
    return plan_run_fixed(context, plan, memory, stored->data + start, count, error);
}

static int write_part(conversion_context *context, conversion_plan *plan, const uint8_t *memory,
                      byte_view *current, byte_buffer *stored, error_report *error)
{
    byte_view old = {0};
    size_t start;
    if (current->size > 0 && value_take_part(plan->stored, current, &old, error) < 0)
        return -1;
    if (!plan->stored->variable)
        return write_fixed_parts(context, plan, memory, 1, old, stored, error);
    if (plan->action == PLAN_SKIP && !old.data)
        return value_append_zero_part(plan->stored, stored, error);
    if (value_begin_part(stored, &start, error) < 0)
        return -1;
    if (plan->action == PLAN_SKIP
            ? buffer_append(stored, old.data, old.size, error) < 0
            : plan_write_variable(context, plan, memory, old, stored, error) < 0)
        return -1;
    return value_end_part(stored, start, error);
}

static int write_elements(conversion_context *context, conversion_plan *base, const uint8_t *memory,
                          size_t count, byte_view current, byte_buffer *stored, error_report *error)
{
    if (!memory || count == 0)
        return 0;
    if (!base->stored->variable)
        return write_fixed_parts(context, base, memory, count, current, stored, error);
    for (size_t i = 0; i < count; i++)
        if (write_part(context, base, memory + i * base->memory->size, &current, stored, error) < 0)
            return -1;
    return 0;
}

int plan_write_variable(conversion_context *context, conversion_plan *plan, const uint8_t *memory,
                        byte_view current, byte_buffer *stored, error_report *error)
{
    const char *text;
    hvl_t sequence;
    switch (plan->action) {
    case PLAN_STRING:
        memcpy(&text, memory, sizeof text);
        return value_append_string(!text && context->stores_null_as_empty ? "" : text, stored,
                                   error);
    case PLAN_REFERENCE:
        return reference_write(&context->references, plan->memory->kind, memory, plan->stored->kind,
                               stored, error);
    case PLAN_SEQUENCE:
        memcpy(&sequence, memory, sizeof sequence);
        return write_elements(context, plan->parts, sequence.p, sequence.len, current, stored,
                              error);
    case PLAN_ARRAY:
        return write_elements(context, plan->parts, memory, type_array_length(plan->stored),
                              current, stored, error);
    default:
        for (size_t i = 0; i < plan->part_count; i++)
            if (write_part(context, &plan->parts[i], memory + plan->parts[i].memory_offset,
                           &current, stored, error) < 0)
                return -1;
        return 0;
    }
}

static void mark_fields(const conversion_plan *plan, uint8_t *fields, size_t *next)
{
    if (plan->action == PLAN_MEMBERS || plan->action == PLAN_ARRAY) {
        for (size_t i = 0; i < plan->part_count; i++)
            mark_fields(&plan->parts[i], fields, next);
        return;
    }
    for (size_t end = *next + value_field_count(plan->stored); *next < end; ++*next)
        fields[*next / 8] |= (uint8_t)((plan->action != PLAN_SKIP) << *next % 8);
}

uint8_t *plan_list_fields(const conversion_plan *plan, error_report *error)
{
    uint8_t *fields = calloc(value_field_count(plan->stored) / 8 + 1, 1);
    if (fields)
        mark_fields(plan, fields, &(size_t){0});
    else
        (void)error_no_memory(error);
    return fields;
}
