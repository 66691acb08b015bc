#include "storage/kv/claim_table.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

claim_kind claim_kind_of(const kv_claim *claim)
{
    return claim->is_exclusive ? CLAIM_EXCLUSIVE : CLAIM_SHARED;
}

claim_entry *claim_table_find(const hash_map *table, const char *prefix)
{
    return map_get(table, prefix, strlen(prefix) + 1);
}

claim_entry *claim_table_add(hash_map *table, const char *prefix, error_report *error)
{
    size_t size = strlen(prefix) + 1;
    claim_entry *entry = claim_table_find(table, prefix);
    if (entry)
        return entry;
    if (!(entry = calloc(1, sizeof *entry + size))) {
        (void)error_no_memory(error);
        return NULL;
    }
    if (map_put(table, memcpy(entry->prefix, prefix, size), size, entry, error) == 0)
        return entry;
    free(entry);
    return NULL;
}

void claim_table_remove(hash_map *table, claim_entry *entry)
{
    free(map_remove(table, entry->prefix, strlen(entry->prefix) + 1));
}

void claim_table_free(hash_map *table)
{
    size_t cursor = 0;
    for (claim_entry *entry; (entry = map_next(table, &cursor));)
        free(entry);
    map_free(table);
}

uint64_t claim_clock(void)
{
    struct timespec now;
    clock_gettime(CLOCK_BOOTTIME, &now);
    return (uint64_t)now.tv_sec * 1000 + (uint64_t)now.tv_nsec / 1000000;
}
