#include "storage/gather/array.h"

#include <stdlib.h>
#include <string.h>

static void repeat_bytes(uint8_t *bytes, size_t pattern_size, size_t size)
{
    /* Only the first 16 KiB are copied from, so that they stay in the processor's cache. */
    size_t step = pattern_size;
    for (size_t done = pattern_size; done < size;) {
        size_t amount = lesser(step, size - done);
        memcpy(bytes + done, bytes, amount);
        done += amount;
        if (step < 16 * KIB)
            step = done;
    }
}

void array_fill(const gather_array *array, uint8_t *elements, size_t count)
{
    if (count == 0)
        return;
    memcpy(elements, array->fill, array->element_size);
    repeat_bytes(elements, array->element_size, count * array->element_size);
}

static int measure_chunks(gather_array *array, error_report *error)
{
    const zarr_array *metadata = array->metadata;
    uint64_t element_size = array->variable ? sizeof(byte_view) : metadata->type.size;
    for (unsigned d = array->rank; d < metadata->rank; d++)
        element_size = saturating_product(element_size, metadata->chunk_shape[d]);

    uint64_t elements = 1;
    for (unsigned d = array->rank; d-- > 0;) {
        array->axes[d].chunk = metadata->chunk_shape[d];
        array->axes[d].chunk_step = elements;
        array->axes[d].per_object = metadata->object_shape[d] / metadata->chunk_shape[d];
        elements = saturating_product(elements, metadata->chunk_shape[d]);
    }
    uint64_t bytes = saturating_product(elements, element_size);
    if (bytes == 0 || bytes > MAX_CHUNK_SIZE)
        return error_set(error, ERROR_UNSUPPORTED, "a decoded chunk must hold 1 byte to 4 GiB");
    array->element_size = element_size;
    array->chunk_elements = elements;
    array->chunk_bytes = bytes;
    array->slot_count = metadata->shard ? metadata->shard->chunk_count : 1;
    return 0;
}

void array_check_bools(gather_array *array, byte_view elements)
{
    if (!zarr_bools_are_valid(&array->metadata->type, elements))
        array->has_invalid_bool = true;
}

void array_copy_fill(gather_array *array)
{
    byte_view fill = buffer_view(&array->metadata->fill);
    if (array->variable) {
        fill.data = fill.data ? fill.data : (const uint8_t *)"";
        memcpy(array->fill, &fill, sizeof fill);
        repeat_bytes(array->fill, sizeof fill, array->element_size);
    } else if (fill.size == array->metadata->type.size) {
        memcpy(array->fill, fill.data, fill.size);
        repeat_bytes(array->fill, fill.size, array->element_size);
    }
}

int array_describe(gather_array *array, const gather_source *source, error_report *error)
{
    const zarr_array *metadata = source->metadata;
    array->metadata = metadata;
    array->fields = source->fields;
    array->variable = metadata->type.kind == ZARR_STRING || metadata->type.kind == ZARR_BYTES;
    array->raw = !array->variable && chain_is_identity(metadata->chain);
    for (unsigned d = 0; d < array->rank; d++) {
        array->axes[d].shape = metadata->shape[d];
        if (!source->is_new)
            array->axes[d].stored_objects =
                divide_up(metadata->shape[d], metadata->object_shape[d]);
    }
    if (measure_chunks(array, error) < 0)
        return -1;
    if (!(array->fill = calloc(1, array->element_size)))
        return error_no_memory(error);
    array_copy_fill(array);
    return 0;
}

size_t array_key_size(const gather_array *array)
{
    return strlen(array->prefix) + ZARR_CHUNK_KEY_SIZE;
}

void array_relative_key(const gather_array *array, const uint64_t *object_position, char *key)
{
    uint64_t position[MAX_RANK];
    for (unsigned d = 0; d < array->metadata->rank; d++)
        position[d] = d < array->rank ? object_position[d] : 0;
    zarr_chunk_key(array->metadata, position, key);
}

bool array_nest_key(const gather_array *array, char *key)
{
    return array->metadata->may_be_nested && zarr_chunk_key_nest(key + strlen(array->prefix));
}

void array_key(const gather_array *array, const uint64_t *object_position, char *key)
{
    array_relative_key(array, object_position, stpcpy(key, array->prefix));
}

size_t array_locate(const gather_array *array, const uint64_t *chunk_position,
                    uint64_t *object_position)
{
    size_t slot = 0;
    for (unsigned d = 0; d < array->rank; d++) {
        uint64_t per_object = array->axes[d].per_object;
        slot = slot * per_object + chunk_position[d] % per_object;
        object_position[d] = chunk_position[d] / per_object;
    }
    return slot;
}

void array_chunk_position(const gather_array *array, const uint64_t *object_position, size_t slot,
                          uint64_t *chunk_position)
{
    for (unsigned d = array->rank; d-- > 0;) {
        uint64_t per_object = array->axes[d].per_object;
        chunk_position[d] = object_position[d] * per_object + slot % per_object;
        slot /= per_object;
    }
}

uint64_t array_clip_chunk(const gather_array *array, const uint64_t *object_position, size_t slot,
                          const uint64_t *shape, uint64_t *kept)
{
    uint64_t count = 1;
    array_chunk_position(array, object_position, slot, kept);
    for (unsigned d = 0; d < array->rank; d++) {
        uint64_t origin = kept[d] * array->axes[d].chunk;
        kept[d] = shape[d] > origin ? lesser(shape[d] - origin, array->axes[d].chunk) : 0;
        count *= kept[d];
    }
    return count;
}

static bool visit_outside(const gather_array *array, const uint64_t *kept, unsigned d, size_t first,
                          run_visitor visit, void *context)
{
    const array_axis *axis = &array->axes[d];
    size_t step = axis->chunk_step;
    if (kept[d] < axis->chunk &&
        visit(context, first + kept[d] * step, (axis->chunk - kept[d]) * step))
        return true;
    bool is_cut_inside = false;
    for (unsigned inner = d + 1; inner < array->rank; inner++)
        is_cut_inside |= kept[inner] < array->axes[inner].chunk;
    for (uint64_t i = 0; is_cut_inside && i < kept[d]; i++)
        if (visit_outside(array, kept, d + 1, first + i * step, visit, context))
            return true;
    return false;
}

bool array_visit_outside(const gather_array *array, const uint64_t *kept, run_visitor visit,
                         void *context)
{
    return array->rank > 0 && visit_outside(array, kept, 0, 0, visit, context);
}

int array_blame(const gather_array *array, const char *key, error_report *error)
{
    error_report cause = *error;
    return error_set(error, cause.kind, "%s %s of %s%s %s", array_object_noun(array), key,
                     kv_location(array->store), cause.kind == ERROR_CORRUPT ? "" : ":",
                     cause.message);
}

/* `error` says how the chunk has failed to decode. */
static int salvage_chunk(const gather_array *array, byte_view encoded, uint8_t *elements,
                         codec_scratch *scratch, error_report *error)
{
    gather_salvage *salvage = array->salvage;
    scratch->skips_checksums = true;
    bool decodes =
        chain_decode(array->metadata->chain, encoded, elements, scratch, ERROR_IGNORED) == 0;
    scratch->skips_checksums = false;
    if (decodes && salvage->skips_checksums)
        return 0;
    if (!salvage->lists_damage)
        return -1;
    damaged_chunk *chunk = malloc(sizeof *chunk + encoded.size);
    if (!chunk)
        return error_no_memory(error);
    *chunk = (damaged_chunk){.cause = *error, .decodes = decodes, .size = encoded.size};
    memcpy(chunk->bytes, encoded.data, encoded.size);
    chunk->next = atomic_exchange(&salvage->damage, chunk);
    if (!decodes)
        array_fill(array, elements, array->chunk_elements);
    return 0;
}

int array_decode(const gather_array *array, const char *key, byte_view encoded, uint8_t *elements,
                 codec_scratch *scratch, error_report *error)
{
    if (!encoded.data) {
        array_fill(array, elements, array->chunk_elements);
        return 0;
    }
    if (chain_decode(array->metadata->chain, encoded, elements, scratch, error) == 0)
        return 0;
    array_blame(array, key, error);
    if (!array->salvage || error->kind != ERROR_CORRUPT)
        return -1;
    return salvage_chunk(array, encoded, elements, scratch, error);
}

int array_check_size(const gather_array *array, const char *key, uint64_t size, uint64_t wanted,
                     error_report *error)
{
    if (size == wanted)
        return 0;
    error_format(error, ERROR_CORRUPT, "holds %llu bytes where %llu are expected",
                 (unsigned long long)size, (unsigned long long)wanted);
    return array_blame(array, key, error);
}
