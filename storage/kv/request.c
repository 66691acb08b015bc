#include "storage/kv/request.h"

#include "common/executor.h"
#include "common/interrupt.h"
#include "common/stats.h"
#include "storage/kv/descriptors.h"
#include "storage/kv/log.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    FEW_READS = 4,
    FEW_IN_ONE_FILE = 16,
};

static const struct {
    const char *name;
    const char *verb;
    bool writes;
    bool lists;
} operations[] = {
    [KV_GET] = {"GET", "read", false, false},
    [KV_GET_RANGE] = {"GET", "read", false, false},
    [KV_GET_SUFFIX] = {"GET", "read", false, false},
    [KV_STAT] = {"STAT", "look up", false, false},
    [KV_PUT] = {"PUT", "write", true, false},
    [KV_UPDATE] = {"UPDATE", "update", true, false},
    [KV_DELETE] = {"DELETE", "delete", true, false},
    [KV_LIST] = {"LIST", "list", false, true},
    [KV_LIST_ALL] = {"LIST", "list", false, true},
};

static bool is_well_formed(const char *key, bool is_prefix)
{
    for (;;) {
        size_t length = strcspn(key, "/");
        if (length <= 2 && strspn(key, ".") == length)
            return is_prefix && !*key;
        if (!key[length])
            return !is_prefix;
        key += length + 1;
    }
}

bool kv_is_key(const char *text)
{
    return is_well_formed(text, false);
}

int request_check(const kv_store *store, const char *key, bool is_prefix, bool writes,
                  error_report *error)
{
    if (!is_well_formed(key, is_prefix))
        return error_set(error, ERROR_INVALID, "no %s inside a store is spelt so",
                         is_prefix ? "prefix" : "key");
    if (writes && !store->is_writable)
        return error_set(error, ERROR_READ_ONLY, "the store is open read-only");
    return 0;
}

kv_capabilities kv_capabilities_of(const kv_store *store)
{
    return store->backend->capabilities(store);
}

int kv_check_length(const kv_store *store, size_t length, error_report *error)
{
    size_t longest = kv_capabilities_of(store).longest_key;
    if (length <= longest)
        return 0;
    error_format_system(error, ENAMETOOLONG, "a key of %zu bytes is past this store's limit of %zu",
                        length, longest);
    error->kind = ERROR_INVALID;
    return -1;
}

void request_claim(const kv_store *store)
{
    if (!store->backend->start)
        descriptors_claim();
}

bool request_must_repeat(const kv_store *store, int status, const error_report *error)
{
    if (store->backend->start)
        return false;
    if (status < 0 && descriptors_retry(error))
        return true;
    descriptors_release();
    return false;
}

int request_explain(const kv_store *store, const char *verb, const char *key, error_report *error)
{
    return error_wrap(error, "cannot %s %s%s%s", verb, key, *key ? " of " : "", store->location);
}

void request_record(const kv_store *store, const char *name, const char *key, kv_status status,
                    uint64_t bytes_read, uint64_t bytes_written)
{
    static const char *const outcomes[] = {"failed", "ok", "absent", "conflict"};
    if (store->backend->start)
        return;
    stats_add(STATS_REQUESTS, 1);
    stats_add(STATS_BYTES_READ, bytes_read);
    stats_add(STATS_BYTES_WRITTEN, bytes_written);
    log_line("%s %s/%s %s received=%" PRIu64 " sent=%" PRIu64, name, store->location, key,
             outcomes[status - KV_FAILED], bytes_read, bytes_written);
}

void kv_finish(kv_store *store, kv_request *request, kv_status status)
{
    if (status == KV_FAILED && !request->is_step)
        request_explain(store, operations[request->operation].verb, request->key, &request->error);
    kv_listing_sort(&request->listing);
    request->status = status;
    if (request->done)
        request->done(request);
}

static void clear_results(kv_request *request)
{
    request->body.size = 0;
    request->object_size = 0;
    request->age = -1;
    kv_listing_free(&request->listing);
}

static void record(const kv_store *store, const kv_request *request, kv_status status)
{
    bool wrote = status == KV_OK && operations[request->operation].writes;
    uint64_t written = wrote ? request->object_size : 0;
    for (size_t i = 0; wrote && request->operation == KV_PUT && i < request->part_count; i++)
        written -= request->parts[i].data ? 0 : request->parts[i].size;
    request_record(store, operations[request->operation].name, request->key, status,
                   request->body.size, written);
}

static kv_status run_here(kv_store *store, kv_request *request)
{
    kv_status status;
    descriptors_claim();
    while ((status = store->backend->run(store, request)) == KV_FAILED &&
           descriptors_retry(&request->error))
        clear_results(request);
    descriptors_release();
    record(store, request, status);
    return status;
}

static int check_request(const kv_store *store, kv_request *request)
{
    kv_operation operation = request->operation;
    /* A store that wraps another may ask for the object with that store's own name, and may read
     * one whose name no key has. */
    if (request->is_step &&
        (!*request->key || !(operations[operation].writes || operations[operation].lists)))
        return 0;
    if (request_check(store, request->key, operations[operation].lists,
                      operations[operation].writes, &request->error) < 0)
        return -1;
    if (operation == KV_PUT || operation == KV_UPDATE)
        return kv_check_length(store, strlen(request->key), &request->error);
    return 0;
}

void kv_start(kv_store *store, kv_request *request)
{
    clear_results(request);
    if (check_request(store, request) < 0)
        kv_finish(store, request, KV_FAILED);
    else if (store->backend->start)
        store->backend->start(store, request);
    else
        kv_finish(store, request, run_here(store, request));
}

void kv_put_all(kv_store *store, kv_request **requests, size_t count)
{
    bool go_together = store->backend->put_some && count > 1;
    for (size_t i = 0; i < count && go_together; i++) {
        clear_results(requests[i]);
        go_together = check_request(store, requests[i]) == 0;
    }
    size_t done = go_together ? store->backend->put_some(store, requests, count) : 0;
    for (size_t i = 0; i < done; i++) {
        record(store, requests[i], requests[i]->status);
        kv_finish(store, requests[i], requests[i]->status);
    }
    for (size_t i = done; i < count; i++)
        kv_start(store, requests[i]);
}

void kv_request_free(kv_request *request)
{
    buffer_free(&request->body);
    kv_listing_free(&request->listing);
}

void kv_requests_free_with_keys(kv_request *requests, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        free((char *)requests[i].key);
        kv_request_free(&requests[i]);
    }
}

const char *kv_last_name(const char *key)
{
    const char *slash = strrchr(key, '/');
    return slash ? slash + 1 : key;
}

typedef struct request_batch {
    executor_job job;
    atomic_size_t unfinished;
    kv_store *store;
    kv_request *requests;
} request_batch;

static void count_down(kv_request *request)
{
    request_batch *batch = request->batch;
    request->done = NULL;
    request->batch = NULL;
    if (--batch->unfinished == 0)
        executor_end(&batch->job);
}

static void start_all_and_wait(request_batch *batch, size_t count)
{
    executor_group group = {0};
    batch->unfinished = count;
    executor_add(&group, &batch->job);
    for (size_t i = 0; i < count; i++) {
        batch->requests[i].done = count_down;
        batch->requests[i].batch = batch;
        kv_start(batch->store, &batch->requests[i]);
    }
    if (!batch->store->is_writable)
        interrupt_watch();
    executor_wait(&group, 0);
    if (!batch->store->is_writable)
        interrupt_unwatch();
}

kv_status kv_run(kv_store *store, kv_request *request)
{
    request->done = NULL;
    if (store->backend->start)
        start_all_and_wait(&(request_batch){.store = store, .requests = request}, 1);
    else
        kv_start(store, request);
    return request->status;
}

static int run_in_batch(void *context, size_t index, error_report *error)
{
    (void)error;
    request_batch *batch = context;
    batch->requests[index].done = NULL;
    kv_start(batch->store, &batch->requests[index]);
    return 0;
}

/* Such as the reads of an open, which are done sooner than a worker starts. In one file a request
 * costs less, and writes take turns anyway. */
static bool are_few(const kv_store *store, const kv_request *requests, size_t count)
{
    if (store->backend->descriptor)
        return count <= FEW_IN_ONE_FILE;
    for (size_t i = 0; i < count; i++)
        if (i == FEW_READS || operations[requests[i].operation].writes)
            return false;
    return true;
}

int kv_run_all(kv_store *store, kv_request *requests, size_t count, error_report *error)
{
    request_batch batch = {.store = store, .requests = requests};
    if (store->backend->start && count > 0)
        start_all_and_wait(&batch, count);
    else if (are_few(store, requests, count))
        for (size_t i = 0; i < count; i++)
            run_in_batch(&batch, i, error);
    else if (executor_for_each(count, run_in_batch, &batch, error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++) {
        if (requests[i].status == KV_FAILED) {
            *error = requests[i].error;
            return -1;
        }
    }
    return 0;
}
