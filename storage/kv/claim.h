/* Claims. One tells other writers that a live writer has, or is about to have, keys under a prefix
 * that no document covers yet. It ends when it is released, the store closes or the process dies,
 * and a forked child does not have it. Each open store is one writer. Safe from any thread.
 *
 * Read what is under a prefix after claiming it, not before: conditions on puts there may be sent
 * to a server that ignores them, as long as this writer is the only one.
 *
 * Claims meet only where their prefixes are equal. Hold an exclusive one for a moment, and then
 * make it shared: that still keeps out every other exclusive one. A writer of a local store that
 * holds over a thousand counts as having a shared claim on every prefix, until it has none. One
 * that has HDF5's exclusive lock counts likewise as having an exclusive claim, from its first. */
#ifndef STORAGE_KV_CLAIM_H
#define STORAGE_KV_CLAIM_H

#include "storage/kv/kv.h"

#include <string.h>

/* Where claims are objects, they lie in this folder, which no listing of that store shows. */
#define LEASE_FOLDER ".vol-zarr-claims"
/* A claim under this stands for no keys, and only shows that its writer is at work. It may be held
 * for long, and on disk it meets only a claim of the same name. In a bucket, others are sure
 * to see a shared one only after kv_confirm_claims, and an exclusive one keeps nobody out. */
#define PRESENCE_PREFIX LEASE_FOLDER "/"

static inline bool is_presence(const char *prefix)
{
    return strncmp(prefix, PRESENCE_PREFIX, strlen(PRESENCE_PREFIX)) == 0;
}

typedef struct kv_claim {
    const char *prefix;
    bool is_exclusive;
    bool is_granted;
} kv_claim;

/* One batch. An exclusive claim is granted when no other live writer has any claim on that prefix.
 * On object storage it takes some seconds to learn whether one that does is alive. A shared claim
 * is granted unless another's exclusive claim stays for some seconds.
 *
 * Claiming a prefix again changes the kind of the claim, and a refused upgrade keeps the shared
 * one. Repeating a held claim, or making it shared, costs no request. */
MUST_CHECK int kv_claim_all(kv_store *store, kv_claim *claims, size_t count, error_report *error);
/* Cheap. Others see it by the end of the next kv_flush at the latest. */
void kv_unclaim(kv_store *store, const char *prefix);
/* Fails when others have taken this writer for dead, as after a long pause on object storage. It
 * makes no request in the usual case. Call it before committing documents. */
MUST_CHECK int kv_confirm_claims(kv_store *store, error_report *error);

#endif
