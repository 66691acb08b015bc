/* Fetches each manifest once for all the requests that wait for it, and keeps the latest. */
#include "common/executor.h"
#include "common/runtime.h"
#include "storage/kv/reference/icechunk/internal.h"

#include <stdlib.h>

enum {
    CACHE_SIZE = 256 << 20,
    MOST_LOADING = 16, /* each takes memory that the cache does not count yet */
};

typedef struct cache_entry {
    uint8_t id[ID_SIZE];
    icechunk_manifest *manifest; /* NULL until it has been loaded */
    uint64_t last_used;
    manifest_waiter *waiters;
    unsigned generation; /* of the process that they wait in */
} cache_entry;

typedef struct manifest_load {
    executor_job job;
    manifest_cache *cache;
    cache_entry *entry;
    kv_store *home;
    kv_request get;
    char key[FILE_KEY_SIZE];
    icechunk_manifest *manifest; /* or NULL, and the request's error says why */
    struct manifest_load *next;
} manifest_load;

/* Guards every cache and its entries. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &lock)

static void remove_entry(manifest_cache *cache, cache_entry *entry)
{
    map_remove(&cache->entries, entry->id, ID_SIZE);
    cache->bytes -= entry->manifest ? manifest_size(entry->manifest) : 0;
    manifest_release(entry->manifest);
    free(entry);
}

static void make_room(manifest_cache *cache, size_t size)
{
    while (cache->bytes > 0 && cache->bytes + size > CACHE_SIZE) {
        cache_entry *oldest = NULL;
        size_t cursor = 0;
        for (cache_entry *entry; (entry = map_next(&cache->entries, &cursor));)
            if (entry->manifest && (!oldest || entry->last_used < oldest->last_used))
                oldest = entry;
        if (!oldest)
            return;
        remove_entry(cache, oldest);
    }
}

/* The next load, if there is room for one. The caller starts it. */
static manifest_load *take_queued(manifest_cache *cache)
{
    manifest_load *load = cache->loading < MOST_LOADING ? cache->first_queued : NULL;
    if (load) {
        cache->first_queued = load->next;
        cache->loading++;
    }
    return load;
}

/* Gives the waiters. A failure is not kept, so the next request tries again. */
static manifest_waiter *settle(const manifest_load *load)
{
    manifest_cache *cache = load->cache;
    cache_entry *entry = load->entry;
    pthread_mutex_lock(&lock);
    manifest_waiter *waiters = entry->waiters;
    entry->waiters = NULL;
    if (load->manifest) {
        make_room(cache, manifest_size(load->manifest));
        cache->bytes += manifest_size(load->manifest);
        entry->manifest = manifest_retain(load->manifest);
    } else {
        remove_entry(cache, entry);
    }
    cache->loading--;
    manifest_load *next = take_queued(cache);
    pthread_mutex_unlock(&lock);
    if (next)
        executor_detach(&next->job);
    return waiters;
}

/* The store may be closed as soon as the last waiter has been resumed. */
static void hand_out(executor_job *job)
{
    manifest_load *load = CONTAINER_OF(job, manifest_load, job);
    for (manifest_waiter *next, *waiter = settle(load); waiter; waiter = next) {
        next = waiter->next;
        waiter->resume(waiter, load->manifest ? manifest_retain(load->manifest) : NULL,
                       &load->get.error);
    }
    manifest_release(load->manifest);
    free(load);
}

/* The waiters go on together, on the thread that would send their ranges, so that those merge. */
static void parse(executor_job *job)
{
    manifest_load *load = CONTAINER_OF(job, manifest_load, job);
    error_report *error = &load->get.error;
    byte_buffer payload = {0};
    if (file_unpack(load->home, &load->get, FILE_MANIFEST, &payload, error) < 0 ||
        manifest_parse(load->home, load->key, &payload, &load->manifest, error) < 0)
        error->system_code = 0; /* a forbidden manifest is no chunk that was never written */
    buffer_free(&payload);
    load->job = (executor_job){.run = hand_out};
    executor_defer(&load->job);
}

static void on_reply(kv_request *get)
{
    manifest_load *load = CONTAINER_OF(get, manifest_load, get);
    load->job = (executor_job){.run = parse};
    executor_detach(&load->job);
}

static void fetch(executor_job *job)
{
    manifest_load *load = CONTAINER_OF(job, manifest_load, job);
    load->get = file_request(FILE_MANIFEST, load->key);
    load->get.done = on_reply;
    kv_start(load->home, &load->get);
}

static cache_entry *find_or_add(manifest_cache *cache, byte_view id, error_report *error)
{
    cache_entry *entry = map_get(&cache->entries, id.data, ID_SIZE);
    if (entry)
        return entry;
    if (!(entry = calloc(1, sizeof *entry))) {
        error_no_memory(error);
        return NULL;
    }
    memcpy(entry->id, id.data, ID_SIZE);
    if (map_put(&cache->entries, entry->id, ID_SIZE, entry, error) == 0)
        return entry;
    free(entry);
    return NULL;
}

/* Queues a load, unless one is under way. A parent's never end in a forked child. */
static int await_load(manifest_cache *cache, kv_store *home, cache_entry *entry,
                      manifest_waiter *waiter, error_report *error)
{
    unsigned generation = runtime_generation();
    if (cache->generation != generation) {
        cache->generation = generation;
        cache->loading = 0;
        cache->first_queued = NULL;
    }
    if (!entry->waiters || entry->generation != generation) {
        manifest_load *load = malloc(sizeof *load);
        if (!load)
            return error_no_memory(error);
        *load = (manifest_load){.job.run = fetch, .cache = cache, .entry = entry, .home = home};
        id_spell((byte_view){entry->id, ID_SIZE}, stpcpy(load->key, "manifests/"));
        *(cache->first_queued ? &cache->last_queued->next : &cache->first_queued) = load;
        cache->last_queued = load;
        entry->waiters = NULL;
        entry->generation = generation;
    }
    waiter->next = entry->waiters;
    entry->waiters = waiter;
    return 0;
}

void manifest_cache_get(manifest_cache *cache, kv_store *home, byte_view id,
                        manifest_waiter *waiter)
{
    error_report error;
    pthread_mutex_lock(&lock);
    cache_entry *entry = find_or_add(cache, id, &error);
    icechunk_manifest *manifest =
        entry && entry->manifest ? manifest_retain(entry->manifest) : NULL;
    bool waits = entry && !manifest && await_load(cache, home, entry, waiter, &error) == 0;
    manifest_load *next = waits ? take_queued(cache) : NULL;
    if (entry)
        entry->last_used = ++cache->clock;
    pthread_mutex_unlock(&lock);
    if (next)
        executor_detach(&next->job);
    if (!waits)
        waiter->resume(waiter, manifest, &error);
}

void manifest_cache_free(manifest_cache *cache)
{
    size_t cursor = 0;
    for (cache_entry *entry; (entry = map_next(&cache->entries, &cursor));) {
        manifest_release(entry->manifest);
        free(entry);
    }
    map_free(&cache->entries);
}
