#include "vol/dataset/listings.h"

#include "storage/model/dataset/dataset.h"

#include <stdlib.h>

static struct chunk_listing *find_place(chunk_listings *listings, uint64_t token)
{
    for (size_t i = 0; i < LISTINGS_KEPT; i++)
        if (listings->kept[i].token == token)
            return &listings->kept[i];
    return &listings->kept[listings->oldest++ % LISTINGS_KEPT];
}

int listings_get(chunk_listings *listings, model_object *dataset, const chunk_grid *grid,
                 const chunk_list **list, error_report *error)
{
    uint64_t token = model_object_token(dataset), revision = model_dataset_revision(dataset);
    struct chunk_listing *kept = find_place(listings, token);
    *list = &kept->list;
    if (kept->is_valid && kept->token == token && kept->revision == revision)
        return 0;
    free(kept->list.numbers);
    *kept = (struct chunk_listing){.token = token, .revision = revision};
    kept->is_valid = chunks_list(dataset, grid, &kept->list, error) == 0;
    return kept->is_valid ? 0 : -1;
}

void listings_clear(chunk_listings *listings)
{
    for (size_t i = 0; i < LISTINGS_KEPT; i++)
        free(listings->kept[i].list.numbers);
    *listings = (chunk_listings){0};
}
