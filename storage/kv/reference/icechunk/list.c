/* Listings. Those that reach into arrays go through their manifests, a few at a time. */
#include "common/executor.h"
#include "storage/kv/reference/icechunk/internal.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MANIFESTS_AT_ONCE = 16,
    CHUNK_KEY_SIZE = 2 + MAX_RANK * sizeof "4294967295",
};

typedef struct list_job list_job;

typedef struct listed_share {
    manifest_waiter waiter;
    list_job *job;
    const snapshot_node *array;
    manifest_share share;
    icechunk_manifest *manifest;
    error_report error; /* where there is no manifest */
} listed_share;

/* How an array spells its chunks' keys. */
typedef struct key_spelling {
    const snapshot_node *array;
    bool is_scalar;
    bool has_prefix;
    char separator;
} key_spelling;

struct list_job {
    icechunk_store *store;
    kv_request *request;
    const snapshot_node *node; /* these two say what comes next */
    size_t manifest;
    const snapshot_node *end;
    key_spelling spelling;
    byte_buffer key;
    atomic_size_t awaited;
    size_t count;
    listed_share shares[MANIFESTS_AT_ONCE];
};

static int add_key(list_job *job, const snapshot_node *node, const char *name, uint64_t size)
{
    kv_request *request = job->request;
    job->key.size = 0;
    if (buffer_append(&job->key, node->prefix, strlen(node->prefix), &request->error) < 0 ||
        buffer_append(&job->key, name, strlen(name), &request->error) < 0)
        return -1;
    const char *key = (char *)job->key.data;
    if (strncmp(key, request->key, strlen(request->key)) != 0)
        return 0;
    return reference_list(&job->store->references, request, key, size);
}

static int read_spelling(const snapshot_node *array, key_spelling *spelling, error_report *error)
{
    json *document = NULL;
    if (json_parse(array->document, &document, error) < 0)
        return error_wrap(error, "%s" DOCUMENT_NAME, array->prefix);
    const json *encoding = json_get(document, "chunk_key_encoding");
    const json *separator = json_get(json_get(encoding, "configuration"), "separator");
    bool is_v2 = json_is_text(encoding, "v2") || json_is_text(json_get(encoding, "name"), "v2");
    bool is_dotted = separator ? json_is_text(separator, ".") : is_v2;
    *spelling = (key_spelling){array, json_count(json_get(document, "shape")) == 0, !is_v2,
                               is_dotted ? '.' : '/'};
    json_free(document);
    return 0;
}

static void spell_key(const key_spelling *spelling, const chunk_position *position,
                      char name[CHUNK_KEY_SIZE])
{
    int length = sprintf(name, "%s", spelling->has_prefix ? "c" : "");
    for (unsigned axis = 0; axis < position->rank && !spelling->is_scalar; axis++)
        length += sprintf(name + length, "%.*s%" PRIu32, length > 0, &spelling->separator,
                          position->at[axis]);
    if (length == 0)
        memcpy(name, "0", sizeof "0");
}

static int add_chunks(list_job *job, const listed_share *listed)
{
    error_report *error = &job->request->error;
    if (!listed->manifest) {
        *error = listed->error;
        return -1;
    }
    if (job->spelling.array != listed->array &&
        read_spelling(listed->array, &job->spelling, error) < 0)
        return -1;
    flat_vector chunks;
    if (manifest_chunks(listed->manifest, listed->array->id, &chunks, error) < 0)
        return -1;
    for (size_t i = 0; i < chunks.count; i++) {
        chunk_position position;
        char name[CHUNK_KEY_SIZE];
        uint64_t size = manifest_position(listed->manifest, chunks, i, &position);
        spell_key(&job->spelling, &position, name);
        if (snapshot_covers(&job->store->snapshot, listed->share, &position) &&
            add_key(job, listed->array, name, size) < 0)
            return -1;
    }
    return 0;
}

static void resume(manifest_waiter *waiter, icechunk_manifest *manifest, const error_report *error);

/* Adds documents until enough manifests are wanted. */
static int choose_shares(list_job *job)
{
    const kv_request *request = job->request;
    while (job->node < job->end && job->count < MANIFESTS_AT_ONCE) {
        const snapshot_node *node = job->node;
        bool shows_chunks =
            request->operation == KV_LIST_ALL || strlen(node->prefix) <= strlen(request->key);
        if (shows_chunks && job->manifest < node->manifests.count) {
            job->shares[job->count++] = (listed_share){
                {.resume = resume},
                job,
                node,
                .share = snapshot_share(&job->store->snapshot, node, job->manifest++)};
            continue;
        }
        if (add_key(job, node, DOCUMENT_NAME, node->document.size) < 0)
            return -1;
        job->node++;
        job->manifest = 0;
    }
    return 0;
}

static int take_shares(list_job *job)
{
    int status = 0;
    for (size_t i = 0; i < job->count; i++) {
        if (status == 0)
            status = add_chunks(job, &job->shares[i]);
        manifest_release(job->shares[i].manifest);
    }
    job->count = 0;
    return status;
}

/* Whoever brings the last manifest of a round goes on to the next. */
static void proceed(list_job *job)
{
    icechunk_store *store = job->store;
    kv_request *request = job->request;
    int status;
    while ((status = take_shares(job)) == 0 && (status = choose_shares(job)) == 0 &&
           job->count > 0) {
        job->awaited = job->count + 1;
        for (size_t i = 0; i < job->count; i++)
            manifest_cache_get(&store->manifests, store->references.home, job->shares[i].share.id,
                               &job->shares[i].waiter);
        if (--job->awaited > 0)
            return;
    }
    buffer_free(&job->key);
    free(job);
    kv_finish(&store->references.base, request, status);
}

static void resume(manifest_waiter *waiter, icechunk_manifest *manifest, const error_report *error)
{
    listed_share *listed = CONTAINER_OF(waiter, listed_share, waiter);
    list_job *job = listed->job;
    listed->manifest = manifest;
    if (!manifest)
        listed->error = *error;
    if (--job->awaited == 0)
        proceed(job);
}

void icechunk_list(icechunk_store *store, kv_request *request)
{
    const icechunk_snapshot *snapshot = &store->snapshot;
    list_job *job = calloc(1, sizeof *job);
    if (!job) {
        kv_finish(&store->references.base, request, error_no_memory(&request->error));
        return;
    }
    const snapshot_node *owner = snapshot_owner(snapshot, request->key);
    size_t length = strlen(request->key);
    bool is_in_array = owner && owner->is_array;
    job->store = store;
    job->request = request;
    job->node = is_in_array ? owner : snapshot_search(snapshot, request->key, length);
    job->end = job->node + is_in_array;
    while (!is_in_array && job->end < snapshot->nodes + snapshot->count &&
           strncmp(job->end->prefix, request->key, length) == 0)
        job->end++;
    proceed(job);
}
