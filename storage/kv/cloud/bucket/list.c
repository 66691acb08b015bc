/* Listings, a page at a time. */
#include "common/map.h"
#include "storage/kv/cloud/bucket/internal.h"

#include <stdlib.h>
#include <string.h>

enum {
    PAGES_BETWEEN_COUNTS = 200
};

typedef struct list_job {
    bucket_store *store;
    bucket_page page;
    uint64_t pages;
    uint64_t landmark;  /* the hash of an earlier token */
    size_t known_names; /* at the last count */
} list_job;

static void end_list(list_job *job, kv_status status)
{
    kv_store *store = &job->store->cloud.http.base;
    kv_request *request = job->page.request;
    buffer_free(&job->page.name);
    buffer_free(&job->page.token);
    free(job->page.prefix);
    free(job);
    kv_finish(store, request, status);
}

static bool is_lease(const char *name)
{
    const char *found = strstr(name, LEASE_FOLDER);
    return found && (found == name || found[-1] == '/');
}

int bucket_add_entry(bucket_page *page, bool is_prefix, error_report *error)
{
    char *name = (char *)page->name.data;
    size_t skipped = strlen(page->prefix);
    if (page->name.size == 0)
        return error_set(error, ERROR_IO, "the server listed an entry with no name");
    page->name.size = 0;
    if (strncmp(name, page->prefix, skipped) != 0)
        return error_set(error, ERROR_IO, "the server listed a key that was not asked for");
    name += skipped;
    size_t length = strlen(name);
    if (is_prefix && length > 0)
        name[--length] = '\0';
    /* A step of a move or delete wants the names that are no keys too, such as "folder/". */
    if (!page->request->is_step && (!kv_is_key(name) || is_lease(name)))
        return 0;
    kv_listing *listing = &page->request->listing;
    if (kv_listing_add(listing, name, length, is_prefix,
                       page->request->operation == KV_LIST_ALL ? page->size : 0, error) < 0)
        return -1;
    listing->entries[listing->count - 1].version = is_prefix ? 0 : page->version;
    return 0;
}

int bucket_set_text(byte_buffer *buffer, const char *text, error_report *error)
{
    buffer->size = 0;
    return buffer_append(buffer, text, strlen(text), error);
}

/* Brent's method: the landmark moves on at each power of two, so a circle of any length meets it.
 */
static bool goes_round(list_job *job)
{
    uint64_t token = hash_bytes(job->page.token.data, job->page.token.size);
    if (job->pages > 0 && token == job->landmark)
        return true;
    if ((job->pages & (job->pages + 1)) == 0)
        job->landmark = token;
    job->pages++;
    return false;
}

/* A server may also go round with new tokens. Some pages are rightly empty, where keys were
 * deleted. */
static bool gains_nothing(list_job *job)
{
    kv_listing *listing = &job->page.request->listing;
    if (job->pages % PAGES_BETWEEN_COUNTS != 0)
        return false;
    size_t before = job->known_names;
    kv_listing_sort(listing);
    return (job->known_names = listing->count) == before;
}

static int read_page(list_job *job, const http_call *call, error_report *error)
{
    job->page.token.size = 0;
    if (provider_of(job->store)->read_page(&job->page, buffer_view(&call->reply), error) < 0)
        return -1;
    if (job->page.token.size > 0 && (goes_round(job) || gains_nothing(job)))
        return error_set(error, ERROR_IO, "the server sends the same page again and again");
    return 0;
}

static void ask_for_page(list_job *job);

static bool has_enough(const kv_request *request)
{
    return request->first_page && request->listing.count > 0;
}

static void on_page(http_call *call)
{
    list_job *job = call->context;
    error_report *error = &job->page.request->error;
    *error = call->error;
    if (call->failed)
        end_list(job, KV_FAILED);
    else if (read_page(job, call, error) < 0)
        end_list(job, http_blame(call->store,
                                 "its listings are faulty: tell whoever runs it, and meanwhile "
                                 "read a store that has consolidated metadata",
                                 error));
    else if (job->page.token.size > 0 && !has_enough(job->page.request))
        ask_for_page(job);
    else
        end_list(job, KV_OK);
}

static void ask_for_page(list_job *job)
{
    http_call call = {&job->store->cloud.http, "GET", .done = on_page, .context = job};
    call_send(&call, provider_of(job->store)->ask_for_page(&call, &job->page));
}

void bucket_list(bucket_store *store, kv_request *request)
{
    list_job *job = malloc(sizeof *job);
    char *prefix = text_format(&request->error, "%s%s", store->prefix, request->key);
    if (!job || !prefix) {
        free(job);
        free(prefix);
        kv_finish(&store->cloud.http.base, request, error_no_memory(&request->error));
        return;
    }
    *job = (list_job){store, .page = {request, .prefix = prefix}};
    ask_for_page(job);
}
