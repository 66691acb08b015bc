/* Reads and writes of selections, batched by chunk, through the process's chunk cache.
 *
 * Calls come from one thread at a time. A read sees every earlier write. Only a missing chunk reads
 * as fill. Part of a stored object is changed only through KV_UPDATE, so other processes' elements
 * survive. A forked child reads the arrays that it inherits, with their waiting writes, and never
 * stores to them.
 *
 * An object, in this layer, is what the store holds under one key: a chunk, or a shard of chunks.
 *
 * A write may wait in the cache. If it cannot be stored it keeps waiting, and its array's flush
 * fails. Once such writes fill the cache, a further write to that array is stored at once or
 * refused. Other arrays go on as before, in a small reserve beyond the cache's size. */
#ifndef STORAGE_GATHER_GATHER_H
#define STORAGE_GATHER_GATHER_H

#include "storage/gather/element_map.h"
#include "storage/gather/selection.h"
#include "storage/kv/kv.h"
#include "storage/zarr/array.h"
#include "storage/zarr/node.h"

typedef struct gather_array gather_array;

/* What the reads and writes of an array have cost. It outlives the arrays that count in it. */
typedef struct gather_profile gather_profile;

/* NULL when out of memory. */
gather_profile *gather_profile_new(void);
void gather_profile_free(gather_profile *profile);
/* The nanoseconds that calls have taken. */
uint64_t gather_profile_time(const gather_profile *profile);
/* The cache that would hold every chunk that was decoded or encoded, in bytes. */
uint64_t gather_profile_touched(const gather_profile *profile);
/* Appends indented lines: reads, writes, and any advice. `touched` is the sum over the store. */
MUST_CHECK int gather_profile_describe(const gather_profile *profile, uint64_t touched,
                                       byte_buffer *text, error_report *error);

typedef struct gather_source {
    kv_store *store;
    const char *prefix;         /* copied */
    const zarr_array *metadata; /* outlives the gather_array, which keeps its own shape */
    unsigned element_axes;      /* trailing axes, each one chunk long, that count as the element */
    bool is_new;                /* probably no chunk is stored yet */
    element_fields fields;      /* for converters that name some */
    gather_profile *profile;    /* optional */
} gather_source;

MUST_CHECK int gather_array_open(const gather_source *source, gather_array **array,
                                 error_report *error);
/* Drops waiting writes: flush first to keep them. */
void gather_array_close(gather_array *array);

/* The document that the store holds for an array. Once another program has removed, replaced or
 * shrunk the array, stores to it fail with ERROR_EXISTS, and so do reads that the cache cannot
 * serve. So does a store beyond `shape` that would replace another writer's values. */
typedef struct gather_document {
    int format;            /* 0 where the store has none yet */
    uint64_t version;      /* from zarr_version_hash, or 0 */
    const uint64_t *shape; /* without the element axes; copied */
    bool is_parallel;      /* MPI ranks grow it together: see gather_claim_growth */
    /* Fails unless a document is of this array. Runs on the caller's thread. */
    int (*check)(const void *owner, const json *document, error_report *error);
    /* Optional. Before keys of an array that has no document are changed, on that thread too. */
    int (*reserve)(void *owner, error_report *error);
    /* Optional. Fails if another program may have removed such keys. */
    int (*check_place)(const void *owner, error_report *error);
    void *owner;
    /* Of consolidated metadata that stood in for the document, as a kv_request's; or 0. */
    int64_t copy_age;
    bool has_token; /* without one, a replacement of the same layout counts as a rewrite */
} gather_document;

/* Call it whenever the document is read, written or removed. */
void gather_set_document(gather_array *array, const gather_document *document);
/* The document as the last check read it from a slow store, or NULL. */
const zarr_node *gather_latest_document(const gather_array *array);

/* What a write does with its elements of one stored object. */
typedef enum gather_route {
    ROUTE_STORE,
    ROUTE_SKIP,
    ROUTE_HOLD, /* they wait in the cache until they are flushed, exported or evicted */
} gather_route;

typedef struct gather_transfer {
    gather_array *array;
    const selection *file;   /* lies inside the array's shape, whatever its own extent */
    const selection *memory; /* as many elements; NULL when they are dense */
    const element_map *map;
    void *buffer; /* a write does not change it */
    bool failed;  /* set in the transfer that an error is about */
    /* Optional. A write asks it once for each object that it touches, on the caller's thread. */
    gather_route (*route)(void *context, const uint64_t *object_position);
    void *route_context;
} gather_transfer;

/* Elements of variable size need a converter. */
MUST_CHECK int gather_read(gather_transfer *transfers, size_t count, error_report *error);
MUST_CHECK int gather_write(gather_transfer *transfers, size_t count, error_report *error);

typedef struct damaged_chunk {
    struct damaged_chunk *next;
    error_report cause;
    bool decodes; /* only its checksum is wrong */
    size_t size;
    uint8_t bytes[]; /* as stored */
} damaged_chunk;

typedef struct gather_salvage {
    bool skips_checksums;
    /* Any other damage is no error either. A chunk that does not decode reads as the fill value. */
    bool lists_damage;
    damaged_chunk *_Atomic damage; /* in no set order; the caller frees each */
} gather_salvage;

/* A read that passes over damage, as far as `salvage` says. It flushes the array first. */
MUST_CHECK int gather_read_damaged(gather_transfer *transfer, gather_salvage *salvage,
                                   error_report *error);

/* Stores the waiting writes of these arrays as one batch. Everything is tried, except that a slow
 * store that is down is spared further requests. What failed keeps waiting. `on_failure` is called
 * once for each array that has such writes, with a report that names the first chunk, counts the
 * others and gives the cause. It may not call the gather core. Gives -1 if it was called. */
typedef void (*gather_failure_handler)(void *context, size_t index, const error_report *error);
int gather_flush_each(gather_array *const *arrays, size_t count, gather_failure_handler on_failure,
                      void *context);
/* The same, but reports only the first array that failed. */
MUST_CHECK int gather_flush(gather_array *const *arrays, size_t count, error_report *error);
/* Whether an element that waits to be stored lies outside a shape without the element axes. */
bool gather_has_writes_outside(gather_array *array, const uint64_t *shape);
/* Whether this gather_array has ever begun to store anything. */
bool gather_has_stored(const gather_array *array);
/* Whether it has stored a bool that is neither 0 nor 1, since the last call. */
bool gather_take_invalid_bool(gather_array *array);
/* Hand an object's waiting writes to another process on a machine of the same kind. The first
 * appends them, which is nothing when there are none, and drops them; or stores them itself, if
 * they set some fields of elements of variable size. The second takes any number
 * of such packed writes, joined, and writes them in order as ROUTE_HOLD would. */
MUST_CHECK int gather_export(gather_array *array, const uint64_t *object_position,
                             byte_buffer *packed, error_report *error);
MUST_CHECK int gather_import(gather_array *array, const uint64_t *object_position, byte_view packed,
                             error_report *error);
/* Whether the array has elements of variable size, few so far, and nothing of it is stored. It can
 * then still be given other chunks. */
bool gather_may_recut(const gather_array *array);
/* For such an array: the size of its large elements, where they make a chunk far too large, or will
 * once `count` of `size` bytes have been written. Otherwise 0. */
uint64_t gather_unforeseen_size(gather_array *array, uint64_t count, uint64_t size);
/* Copies its waiting writes to a new array that differs only in its chunks. Stores nothing. */
MUST_CHECK int gather_recut(const gather_array *from, gather_array *to, error_report *error);
/* Takes the fill value that the metadata of a fixed-size type has now. No write may be waiting. */
void gather_adopt_fill(gather_array *array);
/* Forgets cached chunks, so that reads see other writers. Waiting writes stay. */
void gather_forget(gather_array *array);

/* Shapes are without the element axes. Clearing costs the lesser of the part to be cleared and the
 * chunks stored. */

/* Takes a shape, and changes nothing in the store. */
void gather_adopt_shape(gather_array *array, const uint64_t *shape);
/* Clears what a crash or another library's shrink has left between the document's shape and the
 * array's. Call it before the document gets that shape. Reads do so themselves. */
MUST_CHECK int gather_clear_growth(gather_array *array, error_report *error);
/* The root rank does that after each collective resize instead, and fails if another program is
 * growing the array. */
MUST_CHECK int gather_claim_growth(gather_array *array, error_report *error);
/* Readies a shrink: stores the waiting writes, and checks the document. Gives in `end` the shape
 * that gather_clear_between must then clear up to. */
MUST_CHECK int gather_prepare_shrink(gather_array *array, uint64_t *end, error_report *error);
MUST_CHECK int gather_clear_between(gather_array *array, const uint64_t *shape, const uint64_t *end,
                                    error_report *error);
/* Waits for the array's background requests, so that its keys can be moved or deleted. */
void gather_drain(gather_array *array);
/* Says that the array lies under a staging prefix, and will be relocated. Until then, writes that
 * would be dear to move wait while they can. */
void gather_mark_staged(gather_array *array);
/* Says that the stored chunks have moved. Waiting writes follow them. */
MUST_CHECK int gather_relocate(gather_array *array, kv_store *store, const char *prefix,
                               error_report *error);

/* Writes a chunk of fixed-size elements that is already encoded, or is as filters_to_stored leaves
 * it, by its position in the chunk grid. It takes over the bytes, unless it fails first. Decoding
 * would cost far more than storing, so that is tried only until it has once succeeded, and where
 * the chunk may replace another. Gives 1, and changes nothing, if the bytes then do not decode. */
MUST_CHECK int gather_put_encoded(gather_array *array, const uint64_t *position,
                                  byte_buffer *encoded, error_report *error);
/* These two flush the array first, and fail if writes to a chunk that they need were not stored. */
MUST_CHECK kv_status gather_get_encoded(gather_array *array, const uint64_t *position,
                                        byte_buffer *encoded, error_report *error);
/* Visits the stored chunks inside the shape, in C order. A nonzero result ends the visit, and is
 * returned. */
typedef int (*gather_visitor)(void *context, const uint64_t *position, uint64_t encoded_size,
                              error_report *error);
MUST_CHECK int gather_visit_chunks(gather_array *array, gather_visitor visit, void *context,
                                   error_report *error);

#endif
