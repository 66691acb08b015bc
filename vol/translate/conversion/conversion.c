#include "vol/translate/conversion/conversion.h"

#include "common/encoding.h"
#include "storage/kv/resolver/programs.h"
#include "vol/core/report.h"
#include "vol/translate/conversion/plan.h"
#include "vol/translate/type/type.h"

#include <stdlib.h>
#include <string.h>

/* An allocation that is made only to be counted, in place of the program's own. */
typedef struct measured_block {
    struct measured_block *next;
    max_align_t content[];
} measured_block;

struct vol_conversion {
    element_converter converter;
    conversion_context context;
    conversion_plan plan;
    model_type *memory;
    bool is_mapped;  /* made by conversion_open */
    bool by_pointer; /* `memory` is fixed text, to which the program's elements point */
    hid_t memory_type;
    step_list steps;
    uint8_t *fields;
    char *transform;
    byte_buffer elements; /* transformed, measured, or text that goes by pointer */
    value_list written;
    uint64_t *measured;
    measured_block *blocks;
};

static int to_memory(void *opaque, const void *stored, void *memory, size_t count,
                     error_report *error)
{
    vol_conversion *conversion = opaque;
    conversion_plan *plan = &conversion->plan;
    if (!plan->stored->variable) {
        if (plan_run_fixed(&conversion->context, plan, stored, memory, count, error) < 0)
            return -1;
        if (!conversion->transform || count == 0)
            return 0;
        return transform_apply(conversion->transform, conversion->memory_type, memory, memory,
                               count, error);
    }
    const byte_view *views = stored;
    for (size_t i = 0; i < count; i++)
        if (plan_read_variable(&conversion->context, plan, views[i],
                               (uint8_t *)memory + i * plan->memory->size, error) < 0)
            return -1;
    return 0;
}

static int fixed_to_stored(void *opaque, const void *memory, void *stored, size_t count,
                           error_report *error)
{
    vol_conversion *conversion = opaque;
    if (conversion->transform && count > 0) {
        if (buffer_reserve(&conversion->elements, count * conversion->memory->size, error) < 0 ||
            transform_apply(conversion->transform, conversion->memory_type, memory,
                            conversion->elements.data, count, error) < 0)
            return -1;
        memory = conversion->elements.data;
    }
    return plan_run_fixed(&conversion->context, &conversion->plan, memory, stored, count, error);
}

static int text_to_pointers(void *opaque, const void *stored, void *memory, size_t count,
                            error_report *error)
{
    vol_conversion *conversion = opaque;
    size_t size = conversion->memory->size;
    if (buffer_reserve(&conversion->elements, count * size, error) < 0 ||
        to_memory(conversion, stored, conversion->elements.data, count, error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        char *text = strndup((const char *)conversion->elements.data + i * size, size);
        if (!text)
            return error_no_memory(error);
        memcpy((uint8_t *)memory + i * sizeof text, &text, sizeof text);
    }
    return 0;
}

static int pointers_to_text(void *opaque, const void *memory, void *stored, size_t count,
                            error_report *error)
{
    vol_conversion *conversion = opaque;
    size_t size = conversion->memory->size;
    if (buffer_reserve(&conversion->elements, count * size, error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        const char *text;
        memcpy(&text, (const uint8_t *)memory + i * sizeof text, sizeof text);
        if (text && strlen(text) > size)
            return error_set(error, ERROR_INVALID, "a string is longer than the array's elements");
        strncpy((char *)conversion->elements.data + i * size, text ? text : "", size);
    }
    return fixed_to_stored(conversion, conversion->elements.data, stored, count, error);
}

static int encode(vol_conversion *conversion, const uint8_t *memory, size_t count,
                  const byte_view *current, value_list *list, error_report *error)
{
    conversion_plan *plan = &conversion->plan;
    for (size_t i = 0; i < count; i++) {
        byte_view old = current && !plan->fills_stored ? current[i] : (byte_view){0};
        if (plan_write_variable(&conversion->context, plan, memory + i * plan->memory->size, old,
                                &list->bytes, error) < 0 ||
            value_list_end_element(list, error) < 0)
            return -1;
    }
    value_list_finish(list);
    return 0;
}

/* Strings that need no escaping are stored from where the program has them. */
static bool borrow_strings(const uint8_t *memory, byte_view *views, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const char *text;
        memcpy(&text, memory + i * sizeof text, sizeof text);
        views[i] = (byte_view){(const uint8_t *)text, text ? strlen(text) : 0};
        if (!text || !utf8_is_plain(views[i]))
            return false;
    }
    return true;
}

/* So are sequences that need no conversion. */
static bool borrow_sequences(const conversion_plan *base, const uint8_t *memory, byte_view *views,
                             size_t count)
{
    if (base->stored->variable || base->action != PLAN_STEP || base->step != STEP_COPY)
        return false;
    for (size_t i = 0; i < count; i++) {
        hvl_t sequence;
        memcpy(&sequence, memory + i * sizeof sequence, sizeof sequence);
        views[i].data = sequence.p;
        if (__builtin_mul_overflow(sequence.p ? sequence.len : 0, base->stored->size,
                                   &views[i].size) ||
            views[i].size > MAX_CHUNK_SIZE)
            return false;
    }
    return true;
}

static int variable_to_stored(void *opaque, const void *memory, void *stored, size_t count,
                              error_report *error)
{
    vol_conversion *conversion = opaque;
    if (count == 0 ||
        (conversion->plan.action == PLAN_STRING && borrow_strings(memory, stored, count)) ||
        (conversion->plan.action == PLAN_SEQUENCE && conversion->plan.fills_stored &&
         borrow_sequences(conversion->plan.parts, memory, stored, count)))
        return 0;
    conversion->context.stores_null_as_empty =
        conversion->plan.action == PLAN_STRING && programs_copy_unwritten_strings();
    value_list_reset(&conversion->written);
    if (encode(conversion, memory, count, stored, &conversion->written, error) < 0)
        return -1;
    memcpy(stored, conversion->written.views, count * sizeof(byte_view));
    return 0;
}

/* The macro H5P_DATASET_XFER_DEFAULT would call H5open each time. */
static bool is_default_list(hid_t list)
{
    return list == H5P_DEFAULT || list == H5P_LST_DATASET_XFER_ID_g;
}

static int read_transfer_list(vol_conversion *conversion, hid_t list, error_report *error)
{
    conversion_context *context = &conversion->context;
    context->transfer_list = list;
    if (is_default_list(list))
        return 0;
    H5T_conv_except_func_t callback;
    void *unused;
    if (H5Pget_type_conv_cb(list, &callback, &unused) < 0 ||
        H5Pget_vlen_mem_manager(list, &context->allocate, &context->allocate_data, NULL, NULL) < 0)
        return error_from_hdf5(error, "cannot read the transfer property list");
    context->has_callback = callback != NULL;
    if (transform_find(list, &conversion->transform, error) < 0)
        return -1;
    type_class kind = conversion->memory->kind;
    if (conversion->transform && kind != TYPE_INTEGER && kind != TYPE_FLOAT && kind != TYPE_COMPLEX)
        return error_set(error, ERROR_INVALID, "a data transform needs a numeric memory datatype");
    return 0;
}

/* A tag gives the bytes a meaning, such as a unit of time, which the stored type must share. */
static bool takes_stored_bytes(const model_type *memory, const model_type *stored)
{
    return memory->kind == TYPE_OPAQUE && !memory->tag && memory->size == type_stored_size(stored);
}

static int plan_conversion(const conversion_request *request, bool writing,
                           vol_conversion *conversion, error_report *error)
{
    conversion->context.writing = writing;
    conversion->context.references.file = request->file;
    conversion->memory_type = request->memory_type;
    conversion->memory = type_from_hdf5(request->memory_type, error);
    if (!conversion->memory || read_transfer_list(conversion, request->transfer_list, error) < 0)
        return -1;
    /* HDF5 has no such conversion, but netCDF is shown a dataset's fixed text in this form. */
    conversion->by_pointer = conversion->is_mapped && request->stored->kind == TYPE_FIXED_STRING &&
                             conversion->memory->kind == TYPE_STRING &&
                             programs_need_netcdf_form(true);
    if (conversion->by_pointer) {
        const model_type *text = request->stored;
        type_release(conversion->memory);
        if (!(conversion->memory = type_new_string(text->size, text->padding, text->utf8, error)))
            return -1;
    }
    const model_type *memory = conversion->memory;
    const model_type *stored =
        takes_stored_bytes(memory, request->stored) ? memory : request->stored;
    return plan_build(&conversion->context, stored, memory, &conversion->plan, error);
}

static int make_map(vol_conversion *conversion, element_map *map, error_report *error)
{
    const conversion_plan *plan = &conversion->plan;
    bool writing = conversion->context.writing, variable = plan->stored->variable;
    bool by_steps = !conversion->transform && plan_is_steps(plan);
    *map = (element_map){.memory_size = plan->memory->size};
    if (conversion->by_pointer) {
        conversion->converter = (element_converter){
            .to_memory = text_to_pointers, .to_stored = pointers_to_text, .context = conversion};
        *map = (element_map){.memory_size = sizeof(char *), .converter = &conversion->converter};
        return 0;
    }
    if (by_steps && plan->action == PLAN_STEP && plan->step == STEP_COPY)
        return 0;
    if (by_steps || (writing && !variable && !plan->fills_stored)) {
        if (plan_list_steps(plan, &conversion->steps, error) < 0)
            return -1;
        map->steps = conversion->steps.steps;
        map->step_count = conversion->steps.count;
    }
    if (writing && variable && !plan->fills_stored &&
        !(conversion->fields = plan_list_fields(plan, error)))
        return -1;
    conversion->converter = (element_converter){
        .to_memory = to_memory,
        .to_stored = variable ? variable_to_stored : fixed_to_stored,
        .context = conversion,
        .partial = writing ? !plan->fills_stored : !plan->fills_memory,
        .fields = conversion->fields,
    };
    map->converter = by_steps ? NULL : &conversion->converter;
    return 0;
}

static int open_planned(const conversion_request *request, bool writing,
                        vol_conversion **conversion, element_map *map, error_report *error)
{
    /* Unlike calloc, malloc has a fast path for a block that was just freed. */
    *conversion = malloc(sizeof **conversion);
    if (!*conversion)
        return error_no_memory(error);
    **conversion = (vol_conversion){.is_mapped = true, .memory_type = H5I_INVALID_HID};
    if (plan_conversion(request, writing, *conversion, error) < 0 ||
        make_map(*conversion, map, error) < 0) {
        conversion_close(*conversion);
        *conversion = NULL;
        return -1;
    }
    return 0;
}

int conversion_open(const conversion_request *request, bool writing, vol_conversion **conversion,
                    element_map *map, error_report *error)
{
    /* h5py and netCDF pass lists of their own. Only a transform there changes a plain copy. */
    hid_t list = request->transfer_list;
    if (!type_is_native_number(request->memory_type, request->stored) ||
        (!is_default_list(list) && transform_length(list) > 0))
        return open_planned(request, writing, conversion, map, error);
    *conversion = NULL;
    *map = (element_map){.memory_size = request->stored->size};
    return 0;
}

static void clear(vol_conversion *conversion)
{
    plan_clear(&conversion->plan);
    reference_context_clear(&conversion->context.references);
    buffer_free(&conversion->context.scratch);
    buffer_free(&conversion->elements);
    value_list_free(&conversion->written);
    type_release(conversion->memory);
    free(conversion->steps.steps);
    free(conversion->fields);
    free(conversion->transform);
}

void conversion_close(vol_conversion *conversion)
{
    if (conversion)
        clear(conversion);
    free(conversion);
}

int conversion_read(const conversion_request *request, const void *stored, size_t count,
                    void *memory, error_report *error)
{
    vol_conversion conversion = {0};
    int status = -1;
    if (plan_conversion(request, false, &conversion, error) < 0)
        goto done;
    status = to_memory(&conversion, stored, memory, count, error);
done:
    clear(&conversion);
    return status;
}

static int write_all(vol_conversion *conversion, const void *memory, size_t count,
                     const void *current, value_list *stored, error_report *error)
{
    const model_type *type = conversion->plan.stored;
    if (type->variable)
        return encode(conversion, memory, count, current, stored, error);
    if (current ? value_list_copy(type, current, count, stored, error) < 0
                : value_list_zeros(type, count, stored, error) < 0)
        return -1;
    return fixed_to_stored(conversion, memory, stored->bytes.data, count, error);
}

int conversion_write(const conversion_request *request, const void *memory, size_t count,
                     const void *current, value_list *stored, error_report *error)
{
    vol_conversion conversion = {0};
    int status = -1;
    if (plan_conversion(request, true, &conversion, error) < 0)
        goto done;
    status = write_all(&conversion, memory, count, current, stored, error);
done:
    if (status < 0)
        value_list_free(stored);
    clear(&conversion);
    return status;
}

static void *allocate_measured(size_t size, void *opaque)
{
    vol_conversion *conversion = opaque;
    measured_block *block = size < SIZE_MAX / 2 ? malloc(sizeof *block + size) : NULL;
    if (!block)
        return NULL;
    block->next = conversion->blocks;
    conversion->blocks = block;
    *conversion->measured += size;
    return block->content;
}

static int measure(void *opaque, const void *stored, void *memory, size_t count,
                   error_report *error)
{
    vol_conversion *conversion = opaque;
    const byte_view *views = stored;
    if (buffer_reserve(&conversion->elements, conversion->memory->size, error) < 0)
        return -1;
    memset(memory, 0, count);
    for (size_t i = 0; conversion->plan.stored->variable && i < count; i++) {
        int status = to_memory(conversion, &views[i], conversion->elements.data, 1, error);
        for (measured_block *block; (block = conversion->blocks); free(block))
            conversion->blocks = block->next;
        if (status < 0)
            return -1;
    }
    return 0;
}

int conversion_open_measuring(const conversion_request *request, uint64_t *size,
                              vol_conversion **conversion, element_map *map, error_report *error)
{
    if (open_planned(request, false, conversion, map, error) < 0)
        return -1;
    vol_conversion *opened = *conversion;
    opened->measured = size;
    opened->context.allocate = allocate_measured;
    opened->context.allocate_data = opened;
    opened->context.skips_references = true;
    opened->converter = (element_converter){.to_memory = measure, .context = opened};
    *map = (element_map){.memory_size = 1, .converter = &opened->converter};
    return 0;
}
