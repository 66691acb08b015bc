/* Deleting and moving many keys. The caller's thread waits, and keeps a window of calls going. */
#include "storage/kv/cloud/bucket/internal.h"

#include <stdlib.h>
#include <string.h>

enum {
    DELETES_IN_FLIGHT = 4,
    FIRST_POLL_MS = 50,
    LONGEST_POLL_MS = 2000,
    MAX_POLLS = 400 /* about ten minutes */
};

typedef struct bulk_job {
    bucket_store *store;
    executor_group steps;
    atomic_bool failed;
    error_report *error; /* the first failure */
} bulk_job;

/* One call, and what it borrows. */
typedef struct bulk_step {
    executor_job member;
    bulk_job *job;
    byte_buffer text;
    byte_view body;
    unsigned polls;
} bulk_step;

static void keep_failure(bulk_job *job, const error_report *error)
{
    if (!atomic_exchange(&job->failed, true))
        *job->error = *error;
}

static void free_step(executor_job *member)
{
    bulk_step *step = CONTAINER_OF(member, bulk_step, member);
    buffer_free(&step->text);
    free(step);
}

static void on_step(http_call *call);

static void ask_about_copy(bulk_step *step, const char *key)
{
    http_call call = {&step->job->store->cloud.http,
                      "HEAD",
                      key,
                      .delay = http_backoff(FIRST_POLL_MS, step->polls++, LONGEST_POLL_MS),
                      .done = on_step,
                      .context = step};
    call_send(&call,
              step->polls <= MAX_POLLS
                  ? 0
                  : error_set(&call.error, ERROR_IO, "the server's copy to %s does not end", key));
}

static void on_step(http_call *call)
{
    bulk_step *step = call->context;
    bool was_gone = strcmp(call->method, "DELETE") == 0 && call->refusal == REFUSED_ABSENT;
    if (call->refusal == REFUSED_UNSUPPORTED && !call->key)
        step->job->store->cloud.deletes_singly = true;
    if (call->failed && !was_gone)
        keep_failure(step->job, &call->error);
    if (!call->failed && call->is_pending && !step->job->failed) {
        ask_about_copy(step, call->key);
        return;
    }
    executor_end(&step->member);
}

/* Waits until at most `window` calls are unfinished. False once anything has failed. */
static bool begin_step(bulk_job *job, const char *method, size_t window, http_call *call)
{
    executor_wait(&job->steps, window);
    if (job->failed)
        return false;
    bulk_step *step = malloc(sizeof *step);
    *call = (http_call){&job->store->cloud.http, method, .done = on_step, .context = step};
    if (!step) {
        error_no_memory(&call->error);
        keep_failure(job, &call->error);
        return false;
    }
    *step = (bulk_step){.member.finish = free_step, .job = job};
    executor_add(&job->steps, &step->member);
    return true;
}

static int end_steps(bulk_job *job)
{
    executor_wait(&job->steps, 0);
    return job->failed ? -1 : 0;
}

/* Consoles and some clients make an empty object to stand for a folder. */
static bool marks_folder(const char *name)
{
    return !*name || (name[strlen(name) - 1] == '/' && !strstr(name, "./"));
}

static int set_key(http_call *call, const char *prefix, const char *name)
{
    bulk_step *step = call->context;
    /* The name came from a listing, and in a URL ".." would lead out of the store. */
    if (!kv_is_key(name) && !marks_folder(name))
        return error_set(&call->error, ERROR_INVALID, "the object %s%s is no key of a store",
                         prefix, name);
    if (buffer_printf(&step->text, &call->error, "%s%s", prefix, name) < 0)
        return -1;
    call->key = (const char *)step->text.data;
    return 0;
}

static int build_delete(http_call *call, bucket_names names)
{
    bulk_step *step = call->context;
    if (provider_of(step->job->store)->delete_together(call, names, &step->text) < 0)
        return -1;
    step->body = buffer_view(&step->text);
    call->parts = &step->body;
    call->send_size = step->body.size;
    return 0;
}

static int delete_names(bucket_store *store, const char *prefix, const char *const *names,
                        size_t count, error_report *error)
{
    const bucket_provider *provider = provider_of(store);
    bulk_job job = {.store = store, .error = error};
    bool batches = provider->count_deletable && !store->cloud.deletes_singly;
    for (size_t at = 0; at < count;) {
        bucket_names rest = {prefix, names + at, count - at};
        size_t run = batches ? provider->count_deletable(store, rest) : 0;
        http_call call;
        size_t window = run ? DELETES_IN_FLIGHT : http_connections(&store->cloud.http);
        if (!begin_step(&job, "DELETE", window, &call))
            break;
        call_send(&call, run ? build_delete(&call, (bucket_names){prefix, names + at, run})
                             : set_key(&call, prefix, names[at]));
        at += run ? run : 1;
    }
    int status = end_steps(&job);
    return status < 0 && batches && store->cloud.deletes_singly
               ? delete_names(store, prefix, names, count, error)
               : status;
}

int bucket_delete_keys(kv_store *store, const char *const *keys, size_t count, error_report *error)
{
    return delete_names((bucket_store *)store, "", keys, count, error);
}

/* A node's own documents make it appear whole, and vanish at once. So a move copies these ranks
 * from last to first, and deletes them from first to last. */
typedef enum name_rank {
    OWN_METADATA,
    INNER_METADATA,
    DATA,
    RANK_COUNT
} name_rank;

/* The names under a prefix, by rank. */
typedef struct name_list {
    kv_request request;
    const char **names;
    size_t starts[RANK_COUNT + 1];
} name_list;

static name_rank rank_of(const char *key, const char *const *metadata_names)
{
    const char *slash = strrchr(key, '/');
    for (; metadata_names && *metadata_names; metadata_names++)
        if (strcmp(slash ? slash + 1 : key, *metadata_names) == 0)
            return slash ? INNER_METADATA : OWN_METADATA;
    return DATA;
}

static int find_names(kv_store *store, const char *prefix, const char *const *metadata_names,
                      name_list *list, error_report *error)
{
    const kv_listing *listing = &list->request.listing;
    size_t count = 0;
    *list = (name_list){.request = {KV_LIST_ALL, prefix, .is_step = true}};
    if (kv_run_all(store, &list->request, 1, error) < 0)
        return -1;
    if (!(list->names = calloc(listing->count + 1, sizeof(char *))))
        return error_no_memory(error);
    for (name_rank rank = 0; rank < RANK_COUNT; rank++) {
        for (size_t i = 0; i < listing->count; i++)
            if (rank_of(listing->entries[i].name, metadata_names) == rank)
                list->names[count++] = listing->entries[i].name;
        list->starts[rank + 1] = count;
    }
    return 0;
}

static void free_names(name_list *list)
{
    kv_request_free(&list->request);
    free(list->names);
}

int bucket_delete_prefix(kv_store *store, const char *prefix, error_report *error)
{
    name_list list;
    int status = -1;
    if (find_names(store, prefix, NULL, &list, error) < 0)
        goto done;
    status =
        delete_names((bucket_store *)store, prefix, list.names, list.starts[RANK_COUNT], error);
done:
    free_names(&list);
    return status;
}

static int build_copy(http_call *call, const bucket_store *store, const char *from, const char *to,
                      const char *name)
{
    error_report *error = &call->error;
    byte_buffer source = {0};
    int status = -1;
    if (url_escape(&source, store->prefix, true, error) < 0 ||
        url_escape(&source, from, true, error) < 0 || url_escape(&source, name, true, error) < 0 ||
        provider_of(store)->name_source(call, (char *)source.data) < 0)
        goto done;
    status = set_key(call, to, name);
done:
    buffer_free(&source);
    return status;
}

static int copy_names(const bucket_store *source, const char *from, bucket_store *store,
                      const char *to, const char *const *names, size_t count, error_report *error)
{
    bulk_job job = {.store = store, .error = error};
    for (size_t i = 0; i < count; i++) {
        if (marks_folder(names[i]))
            continue;
        http_call call;
        if (!begin_step(&job, "PUT", http_connections(&store->cloud.http), &call))
            break;
        call_send(&call, build_copy(&call, source, from, to, names[i]));
    }
    return end_steps(&job);
}

int bucket_copy_keys(kv_store *from, kv_store *to, const char *const *keys, size_t count,
                     error_report *error)
{
    bucket_store *source = (bucket_store *)from, *store = (bucket_store *)to;
    if (provider_of(source) != provider_of(store) || strcmp(source->scheme, store->scheme) != 0 ||
        strcmp(source->name, store->name) != 0)
        return error_set(error, ERROR_UNSUPPORTED, "they lie in different buckets");
    return copy_names(source, "", store, "", keys, count, error);
}

int bucket_move_prefix(kv_store *base, const char *from, const char *to,
                       const char *const *metadata_names, error_report *error)
{
    bucket_store *store = (bucket_store *)base;
    name_list list;
    const size_t *starts = list.starts;
    int status = -1;
    if (find_names(base, from, metadata_names, &list, error) < 0)
        goto done;
    for (size_t i = 0; i < starts[RANK_COUNT]; i++)
        if (kv_check_length(base, strlen(to) + strlen(list.names[i]), error) < 0)
            goto done;
    for (size_t rank = RANK_COUNT; rank-- > 0;)
        if (copy_names(store, from, store, to, list.names + starts[rank],
                       starts[rank + 1] - starts[rank], error) < 0)
            goto done;
    for (size_t rank = 0; rank < RANK_COUNT; rank++)
        if (delete_names(store, from, list.names + starts[rank], starts[rank + 1] - starts[rank],
                         error) < 0)
            goto done;
    status = 0;
done:
    free_names(&list);
    return status;
}
