#include "vol/translate/conversion/plan.h"

#include "vol/core/report.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_STEPS = 256
};

#define MACHINE_ORDER (__BYTE_ORDER__ == __ORDER_BIG_ENDIAN__ ? ENDIAN_BIG : ENDIAN_LITTLE)

static bool have_same_names(const model_type *a, const model_type *b)
{
    if (a->member_count != b->member_count || !type_is_plain_number(a->base) ||
        !type_is_plain_number(b->base))
        return false;
    for (size_t i = 0; i < a->member_count; i++)
        if (strcmp(a->members[i].name, b->members[i].name) != 0 ||
            value_load_bits(a, a->members[i].value) != value_load_bits(b, b->members[i].value))
            return false;
    return true;
}

static bool find_step(const conversion_context *context, const model_type *stored,
                      const model_type *memory, step_action *step)
{
    *step = STEP_COPY;
    if (stored->kind != memory->kind || stored->variable || stored->is_recoded)
        return false;
    if (type_equal(stored, memory))
        return true;
    if (stored->kind == TYPE_ENUM && have_same_names(stored, memory))
        return find_step(context, stored->base, memory->base, step);
    if (!type_is_plain_number(stored) || !type_is_plain_number(memory))
        return false;
    if (stored->size == memory->size) {
        *step = stored->order != memory->order && stored->size > 1 ? STEP_SWAP : STEP_COPY;
        return stored->is_signed == memory->is_signed;
    }
    *step = stored->size == sizeof(float) ? STEP_STORED_FLOAT32 : STEP_STORED_FLOAT64;
    return stored->kind == TYPE_FLOAT && stored->size > 2 && memory->size > 2 &&
           stored->order == MACHINE_ORDER && memory->order == MACHINE_ORDER &&
           !context->has_callback;
}

static int no_conversion(error_report *error)
{
    return error_set(error, ERROR_INVALID,
                     "no conversion path between the stored datatype and the memory datatype");
}

static int build_library_call(const conversion_context *context, conversion_plan *plan,
                              error_report *error)
{
    plan->action = PLAN_LIBRARY;
    /* How HDF5 rounds and clamps depends on the byte orders. */
    plan->swaps = plan->stored->kind <= TYPE_FLOAT && plan->stored->order != plan->declared->order;
    if ((plan->stored_id = type_to_hdf5(plan->swaps ? plan->declared : plan->stored, error)) < 0 ||
        (plan->memory_id = type_to_hdf5(plan->memory, error)) < 0)
        return -1;
    hid_t source = context->writing ? plan->memory_id : plan->stored_id;
    hid_t destination = context->writing ? plan->stored_id : plan->memory_id;
    H5T_cdata_t *unused;
    H5T_conv_t function;
    H5E_BEGIN_TRY
    {
        function = H5Tfind(source, destination, &unused);
    }
    H5E_END_TRY
    return function ? 0 : no_conversion(error);
}

static int build(const conversion_context *context, const model_type *declared,
                 const model_type *stored, const model_type *memory, conversion_plan *plan,
                 error_report *error);

static int add_parts(conversion_plan *plan, plan_action action, size_t count, error_report *error)
{
    plan->action = action;
    plan->parts = calloc(count, sizeof *plan->parts);
    plan->part_count = plan->parts ? count : 0;
    return plan->parts ? 0 : error_no_memory(error);
}

static const type_member *matching_member(const model_type *type, size_t index, const char *name)
{
    if (index < type->member_count && strcmp(type->members[index].name, name) == 0)
        return &type->members[index];
    return type_find_member(type, name);
}

static int build_members(const conversion_context *context, conversion_plan *plan,
                         error_report *error)
{
    size_t filled = 0;
    if (add_parts(plan, PLAN_MEMBERS, plan->stored->member_count, error) < 0)
        return -1;
    for (size_t i = 0; i < plan->part_count; i++) {
        const type_member *stored = &plan->stored->members[i];
        const type_member *memory = matching_member(plan->memory, i, stored->name);
        conversion_plan *part = &plan->parts[i];
        part->stored = type_stored(stored->type);
        if (memory && build(context, plan->declared->members[i].type, stored->type, memory->type,
                            part, error) < 0)
            return error_wrap(error, "member \"%s\"", stored->name);
        part->stored_offset = stored->offset;
        part->memory_offset = memory ? memory->offset : 0;
        plan->fills_stored &= part->fills_stored;
        filled += part->fills_memory ? part->memory->size : 0;
    }
    plan->fills_memory = filled == plan->memory->size;
    plan->fills_stored &= !plan->stored->stored_as_is;
    return 0;
}

static int build_over_base(const conversion_context *context, plan_action action,
                           conversion_plan *plan, error_report *error)
{
    if (add_parts(plan, action, 1, error) < 0 ||
        build(context, plan->declared->base, plan->stored->base, plan->memory->base, plan->parts,
              error) < 0)
        return -1;
    plan->fills_stored = plan->parts->fills_stored;
    plan->fills_memory = action == PLAN_SEQUENCE || plan->parts->fills_memory;
    return 0;
}

/* A registered conversion is for the record as it was declared, gaps and all. */
static int build_whole_record(const conversion_context *context, conversion_plan *plan,
                              error_report *error)
{
    const model_type *declared = plan->declared;
    if (plan->stored == declared || declared->is_recoded)
        return build_library_call(context, plan, error);
    if (add_parts(plan, PLAN_UNPACKED, 2, error) < 0 ||
        build(context, declared, plan->stored, declared, plan->parts, error) < 0)
        return -1;
    plan->parts[1] = (conversion_plan){.declared = declared, declared, plan->memory};
    return build_library_call(context, &plan->parts[1], error);
}

static bool may_have_other_conversion(const model_type *declared, const model_type *memory)
{
    type_class kind = memory->kind;
    return declared->kind == kind && !declared->variable &&
           (kind <= TYPE_FLOAT || kind == TYPE_ENUM || kind == TYPE_COMPOUND) &&
           !type_equal(declared, memory);
}

static bool is_registered(const conversion_context *context, const conversion_plan *plan)
{
    return may_have_other_conversion(plan->declared, plan->memory) &&
           (context->writing ? conversion_is_registered(plan->memory, plan->declared)
                             : conversion_is_registered(plan->declared, plan->memory));
}

static bool are_like_arrays(const model_type *a, const model_type *b)
{
    return a->kind == TYPE_ARRAY && b->kind == TYPE_ARRAY && a->rank == b->rank &&
           memcmp(a->axes, b->axes, a->rank * sizeof *a->axes) == 0;
}

static int build(const conversion_context *context, const model_type *declared,
                 const model_type *stored, const model_type *memory, conversion_plan *plan,
                 error_report *error)
{
    stored = type_stored(stored);
    plan->declared = declared;
    plan->stored = stored;
    plan->memory = memory;
    plan->fills_memory = plan->fills_stored = true;
    if (find_step(context, stored, memory, &plan->step) && !is_registered(context, plan))
        plan->action = PLAN_STEP;
    else if (stored->kind == TYPE_STRING && memory->kind == TYPE_STRING)
        plan->action = PLAN_STRING;
    else if (type_class_is_reference(stored->kind) && type_class_is_reference(memory->kind))
        plan->action = PLAN_REFERENCE;
    else if (stored->kind == TYPE_COMPOUND && memory->kind == TYPE_COMPOUND &&
             !is_registered(context, plan))
        return build_members(context, plan, error);
    else if (stored->kind == TYPE_COMPOUND && !stored->variable)
        return build_whole_record(context, plan, error);
    else if (are_like_arrays(stored, memory))
        return build_over_base(context, PLAN_ARRAY, plan, error);
    else if (stored->kind == TYPE_SEQUENCE && memory->kind == TYPE_SEQUENCE)
        return build_over_base(context, PLAN_SEQUENCE, plan, error);
    else
        return stored->variable ? no_conversion(error) : build_library_call(context, plan, error);
    return 0;
}

int plan_build(const conversion_context *context, const model_type *stored,
               const model_type *memory, conversion_plan *plan, error_report *error)
{
    return build(context, stored, stored, memory, plan, error);
}

void plan_clear(conversion_plan *plan)
{
    for (size_t i = 0; i < plan->part_count; i++)
        plan_clear(&plan->parts[i]);
    id_close(plan->stored_id);
    id_close(plan->memory_id);
    free(plan->parts);
    buffer_free(&plan->zeros);
}

/* Anything above MOST_STEPS stands for "too many, or not possible". */
static size_t count_steps(const conversion_plan *plan)
{
    size_t count = 0;
    if (plan->action == PLAN_SKIP || plan->action == PLAN_STEP)
        return plan->action == PLAN_STEP;
    if (plan->stored->variable || plan->action == PLAN_LIBRARY || plan->action == PLAN_UNPACKED)
        return MOST_STEPS + 1;
    for (size_t i = 0; i < plan->part_count; i++)
        count += count_steps(&plan->parts[i]);
    return plan->action == PLAN_ARRAY ? count * type_array_length(plan->stored) : count;
}

bool plan_is_steps(const conversion_plan *plan)
{
    return count_steps(plan) <= MOST_STEPS;
}

static int add_step(step_list *list, element_step step, error_report *error)
{
    element_step *last = list->count ? &list->steps[list->count - 1] : NULL;
    if (last && last->action == STEP_COPY && step.action == STEP_COPY &&
        last->stored_offset + last->stored_size == step.stored_offset &&
        last->memory_offset + last->stored_size == step.memory_offset) {
        last->stored_size += step.stored_size;
        return 0;
    }
    if (array_reserve(&list->steps, &list->capacity, list->count + 1, sizeof step, error) < 0)
        return -1;
    list->steps[list->count++] = step;
    return 0;
}

static int list_steps(const conversion_plan *plan, size_t stored_at, size_t memory_at,
                      bool covers_only, step_list *list, error_report *error)
{
    stored_at += plan->stored_offset;
    memory_at += plan->memory_offset;
    if (covers_only && plan->fills_stored)
        return add_step(list, (element_step){STEP_COPY, stored_at, plan->stored->size, stored_at},
                        error);
    if (plan->action == PLAN_STEP)
        return add_step(list, (element_step){plan->step, stored_at, plan->stored->size, memory_at},
                        error);
    bool is_array = plan->action == PLAN_ARRAY;
    size_t count = is_array ? type_array_length(plan->stored) : plan->part_count;
    for (size_t i = 0; i < count; i++) {
        const conversion_plan *part = &plan->parts[is_array ? 0 : i];
        if (list_steps(part, stored_at, memory_at, covers_only, list, error) < 0)
            return -1;
        stored_at += is_array ? part->stored->size : 0;
        memory_at += is_array ? part->memory->size : 0;
    }
    return 0;
}

int plan_list_steps(const conversion_plan *plan, step_list *list, error_report *error)
{
    if (list_steps(plan, 0, 0, !plan_is_steps(plan), list, error) < 0)
        return -1;
    /* An element map with no steps copies every byte, so an empty list gets an empty step. */
    return list->count ? 0 : add_step(list, (element_step){STEP_COPY, 0, 0, 0}, error);
}
