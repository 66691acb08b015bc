#include "storage/kv/claim.h"

#include "storage/kv/request.h"

int kv_claim_all(kv_store *store, kv_claim *claims, size_t count, error_report *error)
{
    for (size_t i = 0; i < count; i++) {
        claims[i].is_granted = !store->backend->claim;
        if (request_check(store, claims[i].prefix, true, true, error) < 0)
            return request_explain(store, "claim", claims[i].prefix, error);
    }
    if (count == 0 || !store->backend->claim)
        return 0;
    int status;
    request_claim(store);
    do
        status = store->backend->claim(store, claims, count, error);
    while (request_must_repeat(store, status, error));
    return status < 0 ? request_explain(store, "claim", claims->prefix, error) : 0;
}

void kv_unclaim(kv_store *store, const char *prefix)
{
    if (store->backend->unclaim)
        store->backend->unclaim(store, prefix);
}

int kv_confirm_claims(kv_store *store, error_report *error)
{
    if (store->backend->confirm_claims && store->backend->confirm_claims(store, error) < 0)
        return request_explain(store, "write to", "", error);
    return 0;
}
