#include "storage/kv/backend.h"

#include <stdlib.h>
#include <string.h>

int kv_listing_add(kv_listing *listing, const char *name, size_t length, bool is_prefix,
                   uint64_t size, error_report *error)
{
    if (array_reserve(&listing->entries, &listing->capacity, listing->count + 1,
                      sizeof(struct kv_entry), error) < 0)
        return -1;
    char *copy = strndup(name, length);
    if (!copy)
        return error_no_memory(error);
    listing->entries[listing->count++] = (struct kv_entry){copy, is_prefix, size, 0};
    return 0;
}

static int compare_entries(const void *left, const void *right)
{
    const struct kv_entry *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order != 0 ? order : a->is_prefix - b->is_prefix;
}

void kv_listing_sort(kv_listing *listing)
{
    if (listing->count < 2)
        return;
    struct kv_entry *entries = listing->entries;
    qsort(entries, listing->count, sizeof *entries, compare_entries);
    size_t kept = 1;
    for (size_t i = 1; i < listing->count; i++) {
        if (compare_entries(&entries[kept - 1], &entries[i]) == 0)
            free(entries[i].name);
        else
            entries[kept++] = entries[i];
    }
    listing->count = kept;
}

bool kv_listing_has(const kv_listing *listing, const char *name, bool is_prefix)
{
    const struct kv_entry wanted = {(char *)name, .is_prefix = is_prefix};
    return listing->count > 0 &&
           bsearch(&wanted, listing->entries, listing->count, sizeof wanted, compare_entries);
}

void kv_listing_free(kv_listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        free(listing->entries[i].name);
    free(listing->entries);
    *listing = (kv_listing){0};
}
