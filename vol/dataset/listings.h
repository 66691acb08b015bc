/* The chunk lists of the datasets that were last asked about. H5Dget_chunk_info takes an index, and
 * first asks for the count, so a loop over it would list the dataset twice for each chunk. */
#ifndef VOL_DATASET_LISTINGS_H
#define VOL_DATASET_LISTINGS_H

#include "vol/dataset/chunks.h"

enum {
    LISTINGS_KEPT = 4
};

/* All zeros is empty. */
typedef struct chunk_listings {
    struct chunk_listing {
        bool is_valid;
        uint64_t token;
        uint64_t revision;
        chunk_list list;
    } kept[LISTINGS_KEPT];
    size_t oldest;
} chunk_listings;

/* As chunks_list, for the grid of chunks_grid. Other processes' chunks show after a refresh. The
 * list is borrowed until the next call. */
MUST_CHECK int listings_get(chunk_listings *listings, model_object *dataset, const chunk_grid *grid,
                            const chunk_list **list, error_report *error);
void listings_clear(chunk_listings *listings);

#endif
