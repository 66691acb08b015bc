/* From a key to a node's document, or through a manifest to a chunk's reference. */
#include "common/executor.h"
#include "storage/kv/reference/icechunk/internal.h"

#include <stdlib.h>

typedef struct chunk_get {
    manifest_waiter waiter;
    icechunk_store *store;
    kv_request *request;
    const snapshot_node *array;
    chunk_position position;
} chunk_get;

/* In any of Zarr's encodings, since a manifest has only the numbers. */
static bool parse_chunk_key(const char *name, chunk_position *position)
{
    bool has_prefix = *name == 'c';
    position->rank = 0;
    for (name += has_prefix; *name; position->rank++) {
        if ((has_prefix || position->rank > 0) && !strchr("/.", *name++))
            return false;
        size_t digits = strspn(name, "0123456789");
        uint64_t number = strtoull(name, NULL, 10);
        if (digits == 0 || number > UINT32_MAX || position->rank == MAX_RANK)
            return false;
        position->at[position->rank] = (uint32_t)number;
        name += digits;
    }
    return true;
}

/* Gives the manifest's ID, with no data if none has the chunk. Reads tend to go in order, so the
 * search starts where the last one ended. */
static byte_view find_manifest(const icechunk_snapshot *snapshot, snapshot_node *array,
                               const chunk_position *position)
{
    size_t count = array->manifests.count, first = array->last_found;
    for (size_t i = 0; i < count; i++) {
        manifest_share share = snapshot_share(snapshot, array, (first + i) % count);
        if (snapshot_covers(snapshot, share, position)) {
            array->last_found = (first + i) % count;
            return share.id;
        }
    }
    return (byte_view){0};
}

static int expand_location(const icechunk_store *store, chunk_reference *reference,
                           byte_buffer *url, error_report *error)
{
    byte_view location = reference->bytes;
    if (reference->kind != REFERENCE_OUTSIDE || location.size < strlen(CONTAINER_SCHEME) ||
        memcmp(location.data, CONTAINER_SCHEME, strlen(CONTAINER_SCHEME)) != 0)
        return 0;
    int status = container_expand(version_configuration(&store->entry), location, url, error);
    reference->bytes = buffer_view(url);
    return status;
}

static void serve_chunk(const chunk_get *get, icechunk_manifest *manifest, flat_vector chunks)
{
    reference_store *references = &get->store->references;
    kv_request *request = get->request;
    size_t index = manifest_search(manifest, chunks, &get->position);
    chunk_reference reference;
    char text[MAX_LOCATION_SIZE];
    byte_buffer url = {0};
    if (index == chunks.count)
        reference_serve(references, request, NULL);
    else if (manifest_reference(manifest, chunks, index, &reference, text, &request->error) < 0 ||
             expand_location(get->store, &reference, &url, &request->error) < 0)
        kv_finish(&references->base, request, KV_FAILED);
    else
        reference_serve(references, request, &reference);
    buffer_free(&url);
}

static void resume(manifest_waiter *waiter, icechunk_manifest *manifest, const error_report *error)
{
    chunk_get *get = CONTAINER_OF(waiter, chunk_get, waiter);
    flat_vector chunks;
    if (!manifest)
        get->request->error = *error;
    if (manifest && manifest_chunks(manifest, get->array->id, &chunks, &get->request->error) == 0)
        serve_chunk(get, manifest, chunks);
    else
        kv_finish(&get->store->references.base, get->request, KV_FAILED);
    manifest_release(manifest);
    free(get);
}

void icechunk_get(icechunk_store *store, kv_request *request)
{
    reference_store *references = &store->references;
    snapshot_node *node = snapshot_owner(&store->snapshot, request->key);
    const char *name = node ? request->key + strlen(node->prefix) : "";
    if (node && strcmp(name, DOCUMENT_NAME) == 0) {
        reference_serve(references, request,
                        &(chunk_reference){REFERENCE_INLINE, .bytes = node->document});
        return;
    }
    chunk_position position;
    byte_view id = *name && parse_chunk_key(name, &position)
                       ? find_manifest(&store->snapshot, node, &position)
                       : (byte_view){0};
    chunk_get *get = id.data ? malloc(sizeof *get) : NULL;
    if (!id.data) {
        reference_serve(references, request, NULL);
    } else if (!get) {
        kv_finish(&references->base, request, error_no_memory(&request->error));
    } else {
        *get = (chunk_get){{.resume = resume}, store, request, node, position};
        manifest_cache_get(&store->manifests, references->home, id, &get->waiter);
    }
}
