/* A writer's lease: an object that lists its claims, and that a thread renews. Others take a lease
 * that has gone without renewal for dead, and delete it.
 *
 * A writer has one from its first write until a flush leaves it with no claim. So writers know of
 * each other, and where the server ignores a condition on puts, they are admitted one at a time. */
#ifndef STORAGE_KV_CLOUD_LEASE_H
#define STORAGE_KV_CLOUD_LEASE_H

#include "storage/kv/claim_table.h"
#include "storage/kv/http/easy.h"
#include "storage/kv/http/http.h"

#include <pthread.h>

/* No object has these versions. A put on condition of the second goes in parts, however small. */
#define PROBE_VERSION "\"00000000000000000000000000000000\""
#define PROBE_VERSION_IN_PARTS "\"00000000000000000000000000000000-1\""

/* The claim to write at all. No prefix is spelt so. */
#define LEASE_ADMISSION "/"

enum {
    LEASE_RENEWAL_MS = 2500,
    LEASE_TRUSTED_MS = 7000, /* by its holder, from when it was sent */
    LEASE_DEAD_MS = 10000,
};

typedef enum cloud_support {
    SUPPORT_UNKNOWN,
    SUPPORT_HONOURED,
    SUPPORT_IGNORED /* or refused, and so no longer sent */
} cloud_support;

typedef struct cloud_lease {
    unsigned generation;
    char key[sizeof LEASE_FOLDER + 17];

    pthread_mutex_t talk; /* held while the server is asked; guards these three, and comes first */
    byte_buffer text;     /* as last stored */
    kv_version version;
    uint64_t refused_at; /* when a wait for admission last ended without it, or 0 */

    pthread_mutex_t lock; /* guards the rest */
    pthread_cond_t changed;
    hash_map claims;
    bool may_exist;
    bool is_stale;    /* a claim has weakened since it was stored */
    bool has_unsent;  /* a claim of presence was made since then */
    bool is_lost;     /* others have deleted it while it had claims */
    uint64_t sent_at; /* when the last put that succeeded began, or 0 */
    uint64_t tried_at;
    kv_request *waiting; /* writes that are yet to be admitted */
    hash_map turns;      /* the write of each key that is under way; its `next` waits for it */
    pthread_t thread;
    bool has_thread;
    bool is_closing;
} cloud_lease;

/* The first member of each provider's own struct. */
typedef struct cloud_store {
    http_store http;
    _Atomic int64_t first_date;                      /* of any reply, or 0 */
    _Atomic cloud_support support[KV_IF_ABSENT + 1]; /* of each condition on a put */
    _Atomic cloud_support support_in_parts[KV_IF_ABSENT + 1];
    /* What else has been learnt of the server. */
    atomic_bool ignores_suffixes; /* but may serve other ranges */
    atomic_bool ignores_ranges;
    atomic_bool deletes_singly;
    atomic_bool needs_bare_etags; /* in a condition: without their quotes */
    atomic_bool has_matched;      /* a put on condition of a version has succeeded */
    /* For a provider that writes: the same place with a queue of its own, so that no renewal waits
     * behind a large upload. */
    kv_store *twin;
    cloud_lease lease;
} cloud_store;

/* lease.c. The caller of those that ask the server holds `talk`. */

/* A forked child starts with no lease. */
cloud_lease *lease_of(cloud_store *store);
void lease_init(cloud_lease *lease);
MUST_CHECK int lease_publish(cloud_store *store, kv_store *through, error_report *error);
MUST_CHECK int lease_withdraw(cloud_store *store, error_report *error);
/* Finds out about the conditions whose bits are set, unless they are known. Needs a lease. */
MUST_CHECK int lease_probe(cloud_store *store, unsigned conditions, error_report *error);
/* The same for uploads in parts, where a server may ignore what it honours on a single put. */
MUST_CHECK int lease_probe_in_parts(cloud_store *store, unsigned conditions, error_report *error);
/* Finds out all that a writer must know before it works beside another. */
MUST_CHECK int lease_probe_all(cloud_store *store, error_report *error);
/* These two need `lock`. Admission is not counted as a claim. Presence has no keys to lose. */
bool lease_has_claims(const cloud_lease *lease, bool counts_presence);
bool lease_is_trusted(const cloud_lease *lease);

/* contest.c */

/* Decides the claims, and admits the writer if it is not yet. The caller holds `talk`. */
MUST_CHECK int contest_claims(cloud_store *store, kv_claim *claims, size_t count,
                              error_report *error);

#endif
