/* Gets, puts, updates and deletes of the objects on a server, for any provider.
 *
 * An operation is a chain of calls, each started when the one before it ends. */
#ifndef STORAGE_KV_CLOUD_CLOUD_H
#define STORAGE_KV_CLOUD_CLOUD_H

#include "storage/kv/cloud/lease.h"
#include "storage/kv/http/easy.h"

/* For a provider's backend. cloud_start takes every operation but the two that list. */
void cloud_start(kv_store *store, kv_request *request);
kv_identity cloud_identity(const kv_store *store);
kv_capabilities cloud_capabilities(bool can_list, size_t longest_key);
/* Sets the store's identity, from a text that names its endpoint and its place there. Frees the
 * text, which is NULL after a failure to make it. */
MUST_CHECK int cloud_identify(http_store *store, char *text, error_report *error);
/* For a provider's `classify`: takes the dates and the like from a reply. */
void cloud_note_reply(http_call *call);
/* The value of a header of the current attempt's request, or NULL. */
const char *cloud_header_sent(const http_call *call, const char *name);
/* The outcome of a success, which must have the element that the call expects. */
http_outcome cloud_check_reply(http_call *call);

enum {
    REFUSAL_CODE_SIZE = 64
};

/* Sets the call's error from a refusal, which may be an XML error document, and gives the code in
 * that. The server's message is left out if it contains `secret`, which may be NULL. */
void cloud_read_refusal(http_call *call, const char *secret, char code[REFUSAL_CODE_SIZE]);
/* The `add_condition` of a provider whose versions are ETags. */
MUST_CHECK int cloud_add_etag_condition(http_call *call, const kv_request *request);

/* For the backend of a provider that writes, whose opener calls lease_init. */
MUST_CHECK int cloud_claim(kv_store *store, kv_claim *claims, size_t count, error_report *error);
void cloud_unclaim(kv_store *store, const char *prefix);
MUST_CHECK int cloud_confirm_claims(kv_store *store, error_report *error);
MUST_CHECK int cloud_flush(kv_store *store, error_report *error);
MUST_CHECK int cloud_list_leftovers(kv_store *store, kv_listing *listing, error_report *error);
void cloud_end_lease(cloud_store *store);

/* For the opener of a service that is known to honour conditions, and so needs no probe. */
void cloud_trust_conditions(cloud_store *store);
/* Whether a put may count on its condition. A step knows what it does. */
bool cloud_honours(const http_store *store, const kv_request *request, kv_condition condition);

/* Each leads to one kv_finish. */
void cloud_get(http_store *store, kv_request *request, unsigned delay);
/* One of the next three, once admitted and in its turn. They end with cloud_end_write. */
void cloud_write(cloud_store *store, kv_request *request);
void cloud_put(http_store *store, kv_request *request);
void cloud_delete(http_store *store, kv_request *request);
void cloud_update(http_store *store, kv_request *request);
void cloud_end_write(http_store *store, kv_request *request, kv_status status);

#endif
