/* What the files of this folder share. */
#ifndef STORAGE_KV_REFERENCE_INTERNAL_H
#define STORAGE_KV_REFERENCE_INTERNAL_H

#include "storage/kv/reference/reference.h"

/* source.c */

typedef struct source_object {
    kv_store *store; /* open until the reference store closes */
    const char *key;
    char *location; /* safe to show; the caller frees it, after a failure too */
} source_object;

/* Finds the object that a reference's text names, if it may be read. Not for a network thread. */
MUST_CHECK int source_follow(reference_store *store, reference_kind kind, const char *text,
                             source_object *source, error_report *error);
/* Fails unless a reply from outside is of the version that was referenced. Where the reference does
 * not say, the first version that the store read counts. */
MUST_CHECK int source_check_version(reference_store *store, const source_object *source,
                                    const chunk_reference *reference, const kv_request *reply,
                                    error_report *error);
void source_close_all(reference_store *store);

/* merge.c */

/* Fills the request's body with `size` bytes from `offset` of the reference's source, and finishes
 * it. For a whole source, the request itself says which bytes. */
void merge_fetch(reference_store *store, kv_request *request, const chunk_reference *reference,
                 uint64_t offset, uint64_t size);

#endif
