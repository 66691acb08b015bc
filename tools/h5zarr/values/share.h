/* Which of a dataset's chunks are this process's to write: those of its rank that no earlier run
 * has stored. Each rank has a run of the copy's objects, so no two write to one chunk or shard.
 *
 * A chunk is written in one call and stored in one step, so one that is in the store is finished. A
 * native file has no such promise, and result/checkpoint.h counts its finished blocks instead. */
#ifndef TOOLS_H5ZARR_VALUES_SHARE_H
#define TOOLS_H5ZARR_VALUES_SHARE_H

#include "storage/kv/kv.h"
#include "vol/copy/walk.h"

typedef struct dataset_share {
    dataset_block whole;
    size_t element_size;
    /* Called after each block that was written. */
    int (*after_block)(void *context, const block_walk *walk, const dataset_block *block,
                       error_report *error);
    void *context;

    /* Chunks and objects are numbered in C order. With no grid, all is due or nothing is. */
    bool has_grid;
    bool is_nothing;
    hsize_t chunk[MAX_RANK];
    hsize_t object[MAX_RANK];
    uint64_t first_object; /* this rank's, up to the next */
    uint64_t end_object;
    uint64_t finished_below; /* these chunks are finished, and those in the sorted list */
    uint64_t *finished;
    size_t finished_count;
    size_t finished_capacity;
    bool has_written;
} dataset_share;

/* For a copy in a draft, whose chunks it sends to `store`. `number` differs between datasets, so
 * that small ones go to different ranks. The first four members are set, and the rest are zero. */
MUST_CHECK int share_of_store(dataset_share *share, hid_t copy, kv_store *store, size_t number,
                              bool resumes, error_report *error);
/* For a native copy, of whose blocks of this shape the first `count` are finished. */
void share_of_blocks(dataset_share *share, const hsize_t *shape, uint64_t count);
/* Counts a block that follows those. */
void share_count_block(dataset_share *share, const dataset_block *block);
void share_free(dataset_share *share);

/* These take NULL for a share that is everything. */

bool share_has_chunks(const dataset_share *share);
/* Whether any of the region is due. If none is, it counts as progress. */
bool share_wants(const dataset_share *share, const dataset_block *region);
/* As block_walk_run, for the parts of blocks that are due. A block must hold whole chunks, unless
 * the walk is sparse. */
MUST_CHECK int share_walk(dataset_share *share, const block_walk *walk, error_report *error);

#endif
