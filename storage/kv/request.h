/* What the calls of kv.h do alike: checking, counting, and wording a failure. */
#ifndef STORAGE_KV_REQUEST_H
#define STORAGE_KV_REQUEST_H

#include "storage/kv/backend.h"

MUST_CHECK int request_check(const kv_store *store, const char *key, bool is_prefix, bool writes,
                             error_report *error);
/* Around a call of the backend, to repeat it when descriptors ran out:
 *
 *     request_claim(store);
 *     do
 *         status = store->backend->step(store, error);
 *     while (request_must_repeat(store, status, error));
 *
 * The claim ends with the loop. An asynchronous store gets none, since it waits for other threads.
 */
void request_claim(const kv_store *store);
bool request_must_repeat(const kv_store *store, int status, const error_report *error);
/* Puts "cannot VERB KEY of STORE" before an error. Gives -1. */
int request_explain(const kv_store *store, const char *verb, const char *key, error_report *error);
/* Counts and logs a request, unless the store is asynchronous and does so itself. */
void request_record(const kv_store *store, const char *name, const char *key, kv_status status,
                    uint64_t bytes_read, uint64_t bytes_written);

#endif
