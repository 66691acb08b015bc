#include "common/runtime.h"
#include "storage/gather/profile/profile.h"

#include <stdlib.h>
#include <time.h>

typedef struct visited_chunk {
    uint64_t handled_then;
    uint64_t flushes_then;
    bool was_spared; /* a chunk that is read whole enters the cache only the second time */
    uint64_t position[];
} visited_chunk;

/* By all profiled arrays, which share the cache. What is added between two visits to a chunk is at
 * least what the cache must hold to keep it. */
static uint64_t handled_whole;

gather_profile *gather_profile_new(void)
{
    return calloc(1, sizeof(gather_profile));
}

void gather_profile_free(gather_profile *profile)
{
    for (size_t i = 0; profile && i < COUNT_OF(profile->sides); i++) {
        size_t cursor = 0;
        for (visited_chunk *chunk; (chunk = map_next(&profile->sides[i].chunks, &cursor));)
            free(chunk);
        map_free(&profile->sides[i].chunks);
    }
    free(profile);
}

uint64_t profile_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

static uint64_t bytes_of_chunk(const gather_array *array)
{
    return array->chunk_bytes + array->heap_bytes;
}

static void describe(const gather_array *array)
{
    gather_profile *profile = array->profile;
    profile->rank = array->rank;
    for (unsigned d = 0; d < array->rank; d++)
        profile->shape[d] = array->axes[d].shape;
    profile->element_size = bytes_of_chunk(array) / array->chunk_elements;
    profile->has_latency = array->capabilities.has_latency;
    profile->reads_parts = array->raw && !profile->has_latency;
}

/* A majority vote, in which lengths within a factor of two count as the same. */
static void vote(profile_side *side, const selection *file)
{
    uint64_t box[MAX_RANK];
    bool is_box = file->form == SELECTION_PRODUCT, is_alike = true;
    for (unsigned d = 0; d < file->rank && is_box; d++) {
        const selection_axis *axis = &file->axes[d];
        box[d] = (axis->count - 1) * axis->stride + axis->block;
        is_box = !axis->index;
        is_alike &= box[d] <= 2 * side->box[d] && side->box[d] <= 2 * box[d];
    }
    if (is_box && side->lead == 0) {
        memcpy(side->box, box, file->rank * sizeof *box);
        is_alike = true;
    }
    if (is_box && is_alike)
        side->lead++;
    else if (side->lead > 0)
        side->lead--;
}

void profile_end_transfers(const gather_transfer *transfers, size_t count, bool writing,
                           uint64_t start)
{
    uint64_t share = (profile_clock() - start) / count;
    for (const gather_transfer *transfer = transfers; transfer < transfers + count; transfer++) {
        gather_profile *profile = transfer->array->profile;
        if (!profile || transfer->file->element_count == 0)
            continue;
        profile_side *side = &profile->sides[writing];
        describe(transfer->array);
        profile->nanoseconds += share;
        side->calls++;
        side->asked += transfer->file->element_count * profile->element_size;
        vote(side, transfer->file);
    }
}

void profile_end_encoded(const gather_array *array, bool writing, uint64_t size, uint64_t start)
{
    profile_side *side = &array->profile->sides[writing];
    array->profile->nanoseconds += profile_clock() - start;
    side->calls++;
    side->asked += size;
    side->lead -= side->lead > 0;
    if (!writing) {
        side->moved += size;
        side->visits++;
    }
}

uint64_t profile_begin_flush(gather_array *const *arrays, size_t count)
{
    bool is_profiled = false;
    for (size_t i = 0; i < count; i++)
        if (arrays[i]->profile) {
            arrays[i]->profile->flushing = arrays[i]->dirty_objects * bytes_of_chunk(arrays[i]);
            is_profiled = true;
        }
    return is_profiled ? profile_clock() : 0;
}

void profile_end_flush(gather_array *const *arrays, size_t count, uint64_t start)
{
    uint64_t time = profile_clock() - start, total = 0;
    for (size_t i = 0; i < count; i++)
        total += arrays[i]->profile ? arrays[i]->profile->flushing : 0;
    for (size_t i = 0; i < count && total > 0; i++) {
        gather_profile *profile = arrays[i]->profile;
        if (profile) {
            profile->nanoseconds += time * (profile->flushing * KIB / total) / KIB;
            profile->flushes++;
        }
    }
}

static void note_repeat(const gather_array *array, bool writing, const visited_chunk *chunk,
                        chunk_visit visit)
{
    const gather_profile *profile = array->profile;
    profile_side *side = &array->profile->sides[writing];
    /* A quarter more leaves room for masks, and for prefetching. */
    uint64_t needed = (handled_whole - chunk->handled_then) / 4 * 5;
    side->again++;
    if (writing ? visit == VISIT_WHOLE : chunk->was_spared || profile->reads_parts)
        return;
    if (writing && chunk->flushes_then != profile->flushes)
        side->after_flush++;
    else if (needed > runtime_cache_size())
        side->spared_by[63 - __builtin_clzll(needed)]++;
}

void profile_note_visit(const gather_array *array, bool writing, const uint64_t *object_position,
                        size_t slot, chunk_visit visit)
{
    gather_profile *profile = array->profile;
    profile_side *side = &profile->sides[writing];
    uint64_t position[MAX_RANK];
    size_t size = array->rank * sizeof *position;
    side->visits++;
    if (visit == VISIT_PART)
        return;
    describe(array);
    side->handled += bytes_of_chunk(array);
    handled_whole += bytes_of_chunk(array);
    array_chunk_position(array, object_position, slot, position);
    visited_chunk *chunk = map_get(&side->chunks, position, size);
    if (chunk) {
        note_repeat(array, writing, chunk, visit);
        chunk->was_spared = false;
    } else {
        if (!(chunk = malloc(sizeof *chunk + size)) ||
            map_put(&side->chunks, memcpy(chunk->position, position, size), size, chunk,
                    ERROR_IGNORED) < 0) {
            free(chunk);
            return;
        }
        chunk->was_spared = visit == VISIT_WHOLE;
        profile->touched += bytes_of_chunk(array);
    }
    chunk->handled_then = handled_whole;
    chunk->flushes_then = profile->flushes;
}

void profile_note_moved(const gather_array *array, bool writing, uint64_t bytes)
{
    array->profile->sides[writing].moved += bytes;
}
