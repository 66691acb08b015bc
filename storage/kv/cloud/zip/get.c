/* Requests for entries.
 *
 * An entry's data follows its local header, whose size the directory does not always tell. The
 * header is then fetched with the data if that is near, and otherwise first. */
#include "common/executor.h"
#include "common/runtime.h"
#include "storage/kv/cloud/zip/internal.h"

#include <stdlib.h>
#include <sys/param.h>

enum {
    LIKELY_HEADER_SIZE = 512, /* at most, besides the key */
    NEAR = 64 << 10,          /* so many bytes cost less than a request */
};

typedef struct entry_get {
    executor_job job;
    remote_zip *zip;
    kv_request *request;
    zip_node *entry;
    zip_place place;
    zip_span wanted;
    kv_request step;
    zip_piece fetched;
} entry_get;

/* Guards each entry's `header_size`, which is all that changes in an index. */
static pthread_mutex_t place_lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &place_lock)

static void finish(entry_get *get, kv_status status)
{
    kv_store *store = &get->zip->base;
    kv_request *request = get->request;
    buffer_free(&get->fetched.bytes);
    free(get);
    kv_finish(store, request, status);
}

static void fetch(entry_get *get);

static void serve(entry_get *get, zip_piece *piece)
{
    zip_source source = {piece_read, piece};
    zip_place *place = &get->place;
    if (zip_entry_locate(&source, place, &get->request->error) < 0) {
        finish(get, KV_FAILED);
        return;
    }
    pthread_mutex_lock(&place_lock);
    get->entry->place.header_size = place->header_size;
    pthread_mutex_unlock(&place_lock);
    if (piece_holds(piece, zip_data_offset(place) + get->wanted.offset, get->wanted.size))
        finish(get, zip_entry_get(&source, *place, get->request));
    else
        fetch(get);
}

static void serve_reply(executor_job *job)
{
    entry_get *get = CONTAINER_OF(job, entry_get, job);
    if (range_take(get->zip, &get->step, &get->fetched, &get->request->error) < 0)
        finish(get, KV_FAILED);
    else
        serve(get, &get->fetched);
}

/* A network thread has no time to inflate an entry, or to check its CRC. */
static void on_reply(kv_request *step)
{
    entry_get *get = CONTAINER_OF(step, entry_get, step);
    get->job = (executor_job){.run = serve_reply};
    executor_detach(&get->job);
}

static zip_span next_range(const entry_get *get)
{
    const zip_place *place = &get->place;
    zip_span wanted = get->wanted;
    if (place->header_size > 0)
        return (zip_span){zip_data_offset(place) + wanted.offset, wanted.size};
    if (wanted.offset > NEAR)
        return (zip_span){place->header, ZIP_LOCAL_SIZE};
    uint64_t size = LIKELY_HEADER_SIZE + get->entry->name_size + wanted.offset + wanted.size;
    return (zip_span){place->header, MIN(size, get->zip->size - place->header)};
}

static void fetch(entry_get *get)
{
    zip_span range = next_range(get);
    zip_piece *kept = range_find(get->zip, range.offset, range.size);
    if (kept) {
        serve(get, kept);
        return;
    }
    get->step = range_request(get->zip, range.offset, range.size);
    get->step.done = on_reply;
    kv_start(get->zip->cloud, &get->step);
}

/* Answers what the index can. It gives an `entry_get` for the rest. */
static kv_status look_up(remote_zip *zip, kv_request *request, entry_get **get)
{
    const kv_version only_version = *zip->version.tag ? zip->version : (kv_version){"zip"};
    bool is_conditional = request->condition == KV_IF_VERSION;
    if (request->operation == KV_LIST || request->operation == KV_LIST_ALL)
        return zip_index_list(&zip->index, request);
    zip_node *entry = zip_index_find(&zip->index, request->key);
    if (!entry)
        return is_conditional ? KV_CONFLICT : KV_ABSENT;
    if (is_conditional && strcmp(request->version.tag, only_version.tag) != 0)
        return KV_CONFLICT;

    pthread_mutex_lock(&place_lock);
    zip_place place = entry->place;
    pthread_mutex_unlock(&place_lock);
    request->version = only_version;
    request->object_size = place.size;
    if (request->operation == KV_STAT)
        return KV_OK;
    zip_span wanted;
    if (zip_entry_plan(&place, request, &wanted) < 0)
        return KV_FAILED;
    if (!(*get = malloc(sizeof **get)))
        return error_no_memory(&request->error);
    **get = (entry_get){.zip = zip, .request = request, .entry = entry, place, wanted};
    return KV_OK;
}

void remote_zip_start(kv_store *store, kv_request *request)
{
    entry_get *get = NULL;
    kv_status status = look_up((remote_zip *)store, request, &get);
    if (get)
        fetch(get);
    else
        kv_finish(store, request, status);
}
