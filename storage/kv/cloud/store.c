/* What the backends of all providers share. */
#include "storage/kv/cloud/cloud.h"

#include <stdlib.h>
#include <string.h>

void cloud_start(kv_store *base, kv_request *request)
{
    http_store *store = (http_store *)base;
    switch (request->operation) {
    case KV_PUT:
        cloud_put(store, request);
        break;
    case KV_UPDATE:
        cloud_update(store, request);
        break;
    case KV_DELETE:
        cloud_delete(store, request);
        break;
    default:
        cloud_get(store, request, 0);
    }
}

kv_identity cloud_identity(const kv_store *store)
{
    return ((const http_store *)store)->identity;
}

/* A program that started OpenSSL after HDF5 has it cleaned up before HDF5 closes its files. */
kv_capabilities cloud_capabilities(bool can_list, size_t longest_key)
{
    return (kv_capabilities){.is_asynchronous = true,
                             .has_latency = true,
                             .can_list = can_list,
                             .stops_early_at_exit = true,
                             .longest_key = longest_key};
}

int cloud_identify(http_store *store, char *text, error_report *error)
{
    _Static_assert(sizeof store->identity == DIGEST_SIZE, "an identity holds a digest");
    if (!text)
        return -1;
    byte_view whole = {(const uint8_t *)text, strlen(text)};
    int status = digest_parts(&whole, 0, whole.size, (uint8_t *)&store->identity, error);
    free(text);
    return status;
}
