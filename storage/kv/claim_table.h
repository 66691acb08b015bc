/* The claims that one writer has, by prefix. Not locked. */
#ifndef STORAGE_KV_CLAIM_TABLE_H
#define STORAGE_KV_CLAIM_TABLE_H

#include "common/map.h"
#include "storage/kv/claim.h"

enum {
    CLAIM_PATIENCE_MS = 5000 /* for another's exclusive claim to end */
};

typedef enum claim_kind {
    CLAIM_NONE,
    CLAIM_SHARED,
    CLAIM_EXCLUSIVE
} claim_kind;

typedef struct claim_entry {
    claim_kind held;
    claim_kind announced; /* to others, while it is not yet known whether it can be held */
    char prefix[];
} claim_entry;

claim_kind claim_kind_of(const kv_claim *claim);
claim_entry *claim_table_find(const hash_map *table, const char *prefix);
/* Finds the entry, or adds one that holds nothing. */
MUST_CHECK claim_entry *claim_table_add(hash_map *table, const char *prefix, error_report *error);
void claim_table_remove(hash_map *table, claim_entry *entry);
void claim_table_free(hash_map *table);

/* Milliseconds, which go on while the machine sleeps. */
uint64_t claim_clock(void);

#endif
