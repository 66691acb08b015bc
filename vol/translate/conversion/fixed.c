/* Running a plan over elements whose stored type has a fixed size, a field at a time. */
#include "storage/gather/kernel/kernel.h"
#include "vol/core/report.h"
#include "vol/translate/conversion/plan.h"

#include <stdlib.h>
#include <string.h>

/* Small enough to stay in the processor's cache between the passes over it. */
enum {
    PIECE_SIZE = 128 << 10
};

typedef struct strided_copy {
    const uint8_t *source;
    size_t source_stride;
    uint8_t *destination;
    size_t destination_stride;
    size_t count;
} strided_copy;

static void move(kernel_action action, size_t size, strided_copy copy)
{
    kernel_side from = {(uint8_t *)copy.source, copy.source_stride, NULL};
    kernel_side to = {copy.destination, copy.destination_stride, NULL};
    kernel_run(&(kernel_work){action, size, copy.count, from, to});
}

static int run_library(conversion_context *context, const conversion_plan *plan, strided_copy copy,
                       error_report *error)
{
    bool writing = context->writing;
    const model_type *from = writing ? plan->memory : plan->stored;
    const model_type *to = writing ? plan->stored : plan->memory;
    const model_type *recoded = plan->swaps ? plan->declared : plan->stored;
    size_t room = copy.count * (from->size > to->size ? from->size : to->size);
    if (buffer_reserve(&context->scratch, 2 * room, error) < 0)
        return -1;
    uint8_t *values = context->scratch.data, *background = NULL;
    if (from->kind > TYPE_FLOAT || to->kind > TYPE_FLOAT)
        background = memset(values + room, 0, room);

    move(!writing && plan->swaps ? KERNEL_SWAP : KERNEL_COPY, from->size,
         (strided_copy){copy.source, copy.source_stride, values, from->size, copy.count});
    if (!writing && value_decode(recoded, values, copy.count, error) < 0)
        return -1;
    if (H5Tconvert(writing ? plan->memory_id : plan->stored_id,
                   writing ? plan->stored_id : plan->memory_id, copy.count, values, background,
                   context->transfer_list) < 0)
        return error_from_hdf5(error, "datatype conversion failed");
    if (writing && value_encode(recoded, values, copy.count, error) < 0)
        return -1;
    move(writing && plan->swaps ? KERNEL_SWAP : KERNEL_COPY, to->size,
         (strided_copy){values, to->size, copy.destination, copy.destination_stride, copy.count});
    return 0;
}

static int run(conversion_context *context, const conversion_plan *plan, strided_copy copy,
               error_report *error);

static int run_unpacked(conversion_context *context, const conversion_plan *plan, strided_copy copy,
                        error_report *error)
{
    size_t size = plan->declared->size;
    uint8_t *records = calloc(copy.count, size);
    if (!records)
        return error_no_memory(error);
    strided_copy first = {copy.source, copy.source_stride, records, size, copy.count};
    strided_copy second = {records, size, copy.destination, copy.destination_stride, copy.count};
    bool failed = run(context, &plan->parts[context->writing], first, error) < 0 ||
                  run(context, &plan->parts[!context->writing], second, error) < 0;
    free(records);
    return failed ? -1 : 0;
}

static int run(conversion_context *context, const conversion_plan *plan, strided_copy copy,
               error_report *error)
{
    bool writing = context->writing;
    if (plan->action == PLAN_STEP)
        move(kernel_action_of(plan->step, writing), plan->stored->size, copy);
    else if (plan->action == PLAN_LIBRARY)
        return run_library(context, plan, copy, error);
    else if (plan->action == PLAN_UNPACKED)
        return run_unpacked(context, plan, copy, error);
    for (size_t i = 0; plan->action == PLAN_MEMBERS && i < plan->part_count; i++) {
        const conversion_plan *part = &plan->parts[i];
        strided_copy member = copy;
        member.source += writing ? part->memory_offset : part->stored_offset;
        member.destination += writing ? part->stored_offset : part->memory_offset;
        if (run(context, part, member, error) < 0)
            return -1;
    }
    for (size_t i = 0; plan->action == PLAN_ARRAY && i < copy.count; i++)
        if (plan_run_fixed(context, plan->parts, copy.source + i * copy.source_stride,
                           copy.destination + i * copy.destination_stride,
                           type_array_length(plan->stored), error) < 0)
            return -1;
    return 0;
}

int plan_run_fixed(conversion_context *context, const conversion_plan *plan, const void *source,
                   void *destination, size_t count, error_report *error)
{
    if (plan->action == PLAN_ARRAY)
        return plan_run_fixed(context, plan->parts, source, destination,
                              count * type_array_length(plan->stored), error);
    strided_copy copy = {source, (context->writing ? plan->memory : plan->stored)->size,
                         destination, (context->writing ? plan->stored : plan->memory)->size,
                         count};
    size_t piece = count > 1 ? PIECE_SIZE / (copy.source_stride + copy.destination_stride) + 1 : 1;
    for (; count > 0; count -= copy.count) {
        copy.count = count < piece ? count : piece;
        if (run(context, plan, copy, error) < 0)
            return -1;
        copy.source += copy.count * copy.source_stride;
        copy.destination += copy.count * copy.destination_stride;
    }
    return 0;
}
