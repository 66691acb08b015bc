/* What the gather core knows of an array. Workers read only what does not change while the array
 * has jobs: its store and prefix, the geometry of a chunk, the metadata and the fill value.
 *
 * A chunk's slot is its number among its object's chunks, in C order. */
#ifndef STORAGE_GATHER_ARRAY_H
#define STORAGE_GATHER_ARRAY_H

#include "codecs/shard.h"
#include "common/arithmetic.h"
#include "common/map.h"
#include "storage/gather/gather.h"
#include "storage/gather/memory/list.h"

#include <stdatomic.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

typedef struct array_axis {
    uint64_t shape;
    uint64_t saved;          /* the document's length, when this process last read or wrote it */
    uint64_t stored;         /* the same at the last check, which another writer may have raised */
    uint64_t clear;          /* up to here the growth has been cleared of leftovers */
    uint64_t chunk;          /* length, in elements */
    uint64_t chunk_step;     /* between neighbours inside a decoded chunk, in elements */
    uint64_t per_object;     /* chunks */
    uint64_t stored_objects; /* objects from here on are probably absent */
    uint64_t read_first;     /* the chunks that the last read touched */
    uint64_t read_count;
} array_axis;

/* What a program has been reading, for prefetching. */
typedef struct read_pattern {
    unsigned axis;        /* along which reads have been sequential */
    unsigned streak;      /* how many reads in a row stepped forward on that axis */
    uint64_t prefetched;  /* chunks before this one on the axis have been asked for */
    unsigned misses;      /* reads that were not sequential, and missed the cache */
    uint64_t next_random; /* for such reads, chunks before this one in C order were asked for */
} read_pattern;

/* How reads move through an uncompressed array: see read/admission.c. */
typedef struct read_order {
    uint64_t first; /* the offset of the last read's first element */
    bool is_backward;
    unsigned streak; /* how many reads in a row took a short step in one direction */
    unsigned debt;
    bool is_listed;  /* the read in progress names scattered places */
    bool is_weighed; /* it has changed the debt */
} read_order;

/* The folder guard/'s. */
typedef struct array_guard {
    gather_document document;
    uint64_t checked_in; /* the call */
    uint64_t revision;   /* the store's, when guard_check_fetched last passed */
    bool has_failed;
    error_report *failure; /* NULL if memory ran out */
    zarr_node latest;
    bool has_fetched; /* something that only a check can vouch for */
    bool met_absence;
    bool hides_growth; /* that reads may not see until it has been cleared */
    bool has_claim;
    hash_map grown; /* the objects that reach into the growth, and were stored to */
} array_guard;

struct gather_array {
    kv_store *store;
    kv_capabilities capabilities;
    char *prefix;
    const zarr_array *metadata;
    unsigned rank;     /* without the element axes */
    size_t slot_count; /* chunks in an object */
    size_t element_size;
    size_t chunk_elements;
    size_t chunk_bytes; /* decoded */
    bool variable;      /* elements are byte_views */
    bool raw;           /* stored bytes are the decoded ones */
    element_fields fields;
    gather_profile *profile; /* or NULL */
    gather_salvage *salvage; /* during gather_read_damaged */
    bool is_staged;
    bool has_stored;
    bool has_decoded_given;       /* a chunk that came encoded has been found sound */
    bool is_inherited;            /* from before a fork */
    atomic_bool has_invalid_bool; /* workers set it */
    uint8_t *fill;                /* one element */

    /* The cache's. A dirty object is on one of the two lists, or is being stored. */
    list_link link;
    struct store_state *store_state;
    uint64_t serial;
    hash_map objects; /* position to cached_object */
    list_link waiting;
    list_link failed;
    size_t dirty_objects;
    size_t failed_objects;
    error_report *failure; /* the first failed object's cause; NULL if memory ran out */
    size_t jobs;           /* in flight */
    /* What elements of variable size have lately added to a chunk's bytes. Workers note it too. */
    atomic_size_t heap_bytes;
    size_t weighed_heap;   /* those bytes, when gather_unforeseen_size last looked */
    size_t deferred_bytes; /* of complete objects that wait for more to be stored with */

    uint64_t last_batch; /* the last batch of transfers that named the array */
    read_pattern pattern;
    read_order order;
    array_guard guard;
    array_axis axes[];
};

/* Sets the geometry and the fill value of an array that has only its rank. */
MUST_CHECK int array_describe(gather_array *array, const gather_source *source,
                              error_report *error);
/* Looks at elements that are about to be stored: see gather_take_invalid_bool. */
void array_check_bools(gather_array *array, byte_view elements);
/* From the metadata. */
void array_copy_fill(gather_array *array);

/* Enough for any key of the array, with its NUL. */
size_t array_key_size(const gather_array *array);
void array_key(const gather_array *array, const uint64_t *object_position, char *key);
/* Without the prefix, in at most ZARR_CHUNK_KEY_SIZE bytes. */
void array_relative_key(const gather_array *array, const uint64_t *object_position, char *key);
/* After a key was found absent: changes it to the other that the object may have, if any. */
bool array_nest_key(const gather_array *array, char *key);
/* Splits a position in the chunk grid into its object's position and its slot there. */
size_t array_locate(const gather_array *array, const uint64_t *chunk_position,
                    uint64_t *object_position);
/* The reverse. */
void array_chunk_position(const gather_array *array, const uint64_t *object_position, size_t slot,
                          uint64_t *chunk_position);
/* Gives how many of a chunk's elements lie inside a shape, and in `kept`, how many on each axis. */
uint64_t array_clip_chunk(const gather_array *array, const uint64_t *object_position, size_t slot,
                          const uint64_t *shape, uint64_t *kept);
/* Visits the runs of a chunk's elements that lie outside `kept`, until a visit gives true. */
typedef bool (*run_visitor)(void *context, size_t first, size_t count);
bool array_visit_outside(const gather_array *array, const uint64_t *kept, run_visitor visit,
                         void *context);
void array_fill(const gather_array *array, uint8_t *elements, size_t count);
/* Puts the key and the store before a codec's complaint. Gives -1. */
int array_blame(const gather_array *array, const char *key, error_report *error);
/* Whether damage in an archive's entry is waived, or left to the chunk's own checksum. */
static inline bool array_skips_archive_check(const gather_array *array)
{
    return array->salvage &&
           (array->salvage->skips_checksums || array->metadata->compression.checksum);
}
/* An absent chunk has no data, and decodes to the fill value. */
MUST_CHECK int array_decode(const gather_array *array, const char *key, byte_view encoded,
                            uint8_t *elements, codec_scratch *scratch, error_report *error);
MUST_CHECK int array_check_size(const gather_array *array, const char *key, uint64_t size,
                                uint64_t wanted, error_report *error);

/* Notes the bytes of a chunk's elements of variable size. Smaller ones lower the estimate slowly.
 */
static inline void array_note_heap(gather_array *array, uint64_t bytes)
{
    if (bytes > 0)
        array->heap_bytes = greater(bytes, array->heap_bytes - array->heap_bytes / 8);
}

static inline const char *array_object_noun(const gather_array *array)
{
    return array->metadata->shard ? "shard" : "chunk";
}

static inline bool array_has_document(const gather_array *array)
{
    return array->guard.document.format != 0;
}

static inline bool array_has_growth(const gather_array *array)
{
    for (unsigned d = 0; d < array->rank && array_has_document(array); d++)
        if (array->axes[d].shape > array->axes[d].saved)
            return true;
    return false;
}

/* Where the object ends that holds the last element of so long an axis. */
static inline uint64_t object_end(const gather_array *array, unsigned axis, uint64_t length)
{
    uint64_t unit = array->metadata->object_shape[axis];
    return length + (unit - length % unit) % unit;
}

/* What is stored now would later have to be copied to the array's final place. */
static inline bool array_is_dear_to_move(const gather_array *array)
{
    return array->is_staged && !array->capabilities.moves_cheaply;
}

/* Steps through a box in C order. False, with `position` back at `first`, after the last. */
static inline bool box_advance(unsigned rank, const uint64_t *first, const uint64_t *end,
                               uint64_t *position)
{
    for (unsigned d = rank; d-- > 0;) {
        if (++position[d] < end[d])
            return true;
        position[d] = first[d];
    }
    return false;
}

#endif
