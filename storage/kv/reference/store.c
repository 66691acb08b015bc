/* What the stores of all formats do alike. */
#include "common/encoding.h"
#include "common/runtime.h"
#include "storage/kv/reference/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Each open has an identity of its own, which no name resolves to. So it never stands in for an
 * open that asks for another version, or that allows less. */
int reference_init(reference_store *store, const kv_backend *backend, kv_store *home,
                   const char *state, url_opener_finder find_opener, error_report *error)
{
    const char *allowed = home->settings.allowed_references;
    store->base.backend = backend;
    store->base.settings = home->settings;
    store->home = home;
    store->find_opener = find_opener;
    store->identity = kv_identity_of(home);
    store->identity.words[2] ^= (uintptr_t)store;
    store->identity.words[3] = hash_bytes(state, strlen(state));
    store->directory = getcwd(NULL, 0);
    return (store->allowed = text_format(error, "%s", allowed ? allowed : "")) &&
                   (store->base.location = text_format(error, "%s", kv_location(home)))
               ? 0
               : -1;
}

kv_store *reference_adopt(reference_store *store)
{
    runtime_store_opened();
    return &store->base;
}

void reference_clear(reference_store *store)
{
    source_close_all(store);
    free(store->allowed);
    free(store->directory);
}

int reference_refuse_writing(const char *location, const char *what, error_report *error)
{
    return error_set(
        error, ERROR_READ_ONLY,
        "%s is %s, which is read-only; h5zarr convert makes a store of it that can be changed",
        location, what);
}

/* A reference may lead to a server, wherever it lies itself. */
kv_capabilities reference_capabilities(const kv_store *store)
{
    (void)store;
    return (kv_capabilities){.is_asynchronous = true,
                             .has_latency = true,
                             .can_list = true,
                             .holds_documents = true,
                             .longest_key = SIZE_MAX};
}

kv_identity reference_identity(const kv_store *store)
{
    return ((const reference_store *)store)->identity;
}

/* Of every key. */
static uint64_t version_of(const reference_store *store)
{
    return store->identity.words[3] | 1;
}

static kv_status look_up(const reference_store *store, kv_request *request,
                         const chunk_reference *reference)
{
    kv_version version;
    (void)snprintf(version.tag, sizeof version.tag, "%" PRIx64, version_of(store));
    request->age = INT64_MAX;
    if (request->condition == KV_IF_VERSION &&
        (!reference || strcmp(request->version.tag, version.tag) != 0))
        return KV_CONFLICT;
    if (!reference)
        return KV_ABSENT;
    request->version = version;
    if (reference->kind == REFERENCE_INLINE) {
        request->object_size = reference->bytes.size;
        return KV_OK;
    }
    if (reference->bytes.size == 0 || reference->bytes.size > MAX_LOCATION_SIZE ||
        memchr(reference->bytes.data, '\0', reference->bytes.size) ||
        utf8_valid_size(reference->bytes) < reference->bytes.size)
        return error_set(&request->error, ERROR_CORRUPT,
                         "its reference's location is not UTF-8 text of 1 to %d bytes",
                         MAX_LOCATION_SIZE);
    if (reference->size == REFERENCE_WHOLE)
        return KV_OK;
    if (reference->offset > INT64_MAX || reference->size > INT64_MAX - reference->offset)
        return error_set(&request->error, ERROR_CORRUPT,
                         "its reference's range ends past the limit of 2^63 bytes");
    request->object_size = reference->size;
    return KV_OK;
}

void reference_serve(reference_store *store, kv_request *request, const chunk_reference *reference)
{
    uint64_t offset = 0, size = 0;
    kv_status status = look_up(store, request, reference);
    bool is_inline = status == KV_OK && reference->kind == REFERENCE_INLINE;
    bool is_whole = status == KV_OK && !is_inline && reference->size == REFERENCE_WHOLE;
    bool reads = status == KV_OK && !is_whole && request->operation != KV_STAT;
    if (reads && kv_wanted_range(request, &offset, &size) < 0) {
        status = KV_FAILED;
    } else if (is_whole || (size > 0 && !is_inline)) {
        merge_fetch(store, request, reference, reference->offset + offset, size);
        return;
    } else if (reads) {
        const void *bytes = size > 0 ? (const void *)(reference->bytes.data + offset) : "";
        status = buffer_append(&request->body, bytes, size, &request->error);
    }
    kv_finish(&store->base, request, status);
}

int reference_list(const reference_store *store, kv_request *request, const char *key,
                   uint64_t size)
{
    kv_listing *listing = &request->listing;
    const char *name = key + strlen(request->key);
    bool is_deep = request->operation == KV_LIST_ALL;
    size_t length = strcspn(name, is_deep ? "" : "/");
    bool is_prefix = name[length] == '/';
    const struct kv_entry *last = listing->count ? &listing->entries[listing->count - 1] : NULL;
    if (is_prefix && last && last->is_prefix && strncmp(last->name, name, length) == 0 &&
        !last->name[length])
        return 0;
    if (kv_listing_add(listing, name, length, is_prefix,
                       is_deep && size != REFERENCE_WHOLE ? size : 0, &request->error) < 0)
        return -1;
    listing->entries[listing->count - 1].version = is_prefix ? 0 : version_of(store);
    return 0;
}
