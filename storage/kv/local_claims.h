/* Claims as locks on the bytes of an open file or directory, far beyond any content. */
#ifndef STORAGE_KV_LOCAL_CLAIMS_H
#define STORAGE_KV_LOCAL_CLAIMS_H

#include "storage/kv/claim_table.h"

#include <pthread.h>
#include <sys/types.h>

typedef struct claim_region {
    off_t start;
    hash_map table;
    claim_kind covers_all; /* one lock stands for a claim of this kind on every prefix */
} claim_region;

typedef struct local_claims {
    pthread_mutex_t mutex;
    claim_region prefixes;
    claim_region presence; /* apart, since it would keep a cover on for long */
} local_claims;

/* Also for a forked child, which must have left its parent's open file. */
void local_claims_init(local_claims *claims);
/* A writer that `has_file_lock` has asked all others to stay away, and so claims everything. */
MUST_CHECK int local_claims_take(local_claims *claims, int file, bool has_file_lock,
                                 kv_claim *wanted, size_t count, error_report *error);
void local_claims_release(local_claims *claims, int file, const char *prefix);
/* Releases all. Closing the file would not, while a child that was only just forked shares it. */
void local_claims_end(local_claims *claims, int file);

#endif
