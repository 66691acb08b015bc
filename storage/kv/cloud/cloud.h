/* Gets, puts, updates and deletes of the objects on a server, for any provider.
 *
 * An operation is a chain of calls, each started when the one before it ends. */
#ifndef STORAGE_KV_CLOUD_CLOUD_H
#define STORAGE_KV_CLOUD_CLOUD_H

#include "storage/kv/http/easy.h"
#include "storage/kv/http/http.h"

/* For a provider's backend. cloud_start takes every operation but the two that list. */
void cloud_start(kv_store *store, kv_request *request);
kv_identity cloud_identity(const kv_store *store);
kv_capabilities cloud_capabilities(bool can_list, size_t longest_key);
/* Sets the store's identity, from a text that names its endpoint and its place there. Frees the
 * text, which is NULL after a failure to make it. */
MUST_CHECK int cloud_identify(http_store *store, char *text, error_report *error);

/* Each leads to one kv_finish. */
void cloud_get(http_store *store, kv_request *request, unsigned delay);
void cloud_put(http_store *store, kv_request *request);
void cloud_delete(http_store *store, kv_request *request);
void cloud_update(http_store *store, kv_request *request);

#endif
