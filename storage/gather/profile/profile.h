/* What an array's reads and writes have cost. Only on the calling thread. Where memory runs out,
 * the counts are merely low. */
#ifndef STORAGE_GATHER_PROFILE_PROFILE_H
#define STORAGE_GATHER_PROFILE_PROFILE_H

#include "storage/gather/array.h"

typedef struct profile_side {
    uint64_t calls;
    uint64_t asked;   /* bytes, as are the next two */
    uint64_t moved;   /* to or from the store */
    uint64_t handled; /* decoded or encoded, or else moved */
    uint64_t visits;  /* to chunks in the store */
    uint64_t again;   /* times that all of a chunk was handled once more */
    /* Those that a larger cache would have spared, by the power of two that it must have. */
    uint64_t spared_by[64];
    uint64_t after_flush; /* those that a flush caused */
    /* The commonest lengths of a hyperslab, if any has a majority, and its lead over all others. */
    uint64_t box[MAX_RANK];
    uint64_t lead;
    hash_map chunks;
} profile_side;

struct gather_profile {
    profile_side sides[2]; /* reads, then writes */
    uint64_t nanoseconds;
    uint64_t flushes;
    uint64_t flushing; /* the bytes that the flush in progress began with */
    uint64_t touched;  /* the decoded bytes of the distinct chunks that were handled whole */
    /* The array may close first, so these are copied. */
    unsigned rank;
    uint64_t shape[MAX_RANK];
    uint64_t element_size;
    bool reads_parts; /* a read takes only the bytes that it needs */
    bool has_latency;
};

uint64_t profile_clock(void);
void profile_end_transfers(const gather_transfer *transfers, size_t count, bool writing,
                           uint64_t start);
/* For a chunk that is given or taken encoded. */
void profile_end_encoded(const gather_array *array, bool writing, uint64_t size, uint64_t start);

/* Gives the time, or 0 where no array is profiled. It is shared out by what they had waiting. */
uint64_t profile_begin_flush(gather_array *const *arrays, size_t count);
void profile_end_flush(gather_array *const *arrays, size_t count, uint64_t start);

/* The time, or 0 where no transfer is profiled. */
static inline uint64_t profile_start(const gather_transfer *transfers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (transfers[i].array->profile)
            return profile_clock();
    return 0;
}

typedef enum chunk_visit {
    VISIT_PART,  /* only some of its bytes moved */
    VISIT_WHOLE, /* all did, for a transfer that wanted all */
    VISIT_FOR_PART,
} chunk_visit;

/* These two need an array with a profile. */
void profile_note_visit(const gather_array *array, bool writing, const uint64_t *object_position,
                        size_t slot, chunk_visit visit);
void profile_note_moved(const gather_array *array, bool writing, uint64_t bytes);

#endif
