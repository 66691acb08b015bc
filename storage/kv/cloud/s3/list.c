/* Listings, a page at a time. */
#include "common/encoding.h"
#include "storage/kv/cloud/s3/internal.h"
#include "storage/kv/cloud/xml.h"

#include <stdlib.h>
#include <string.h>

typedef struct list_job {
    s3_store *store;
    kv_request *request;
    char *prefix; /* within the bucket */

    bool is_escaped; /* from here on, of the page being read */
    bool is_truncated;
    bool has_token;
    byte_buffer name;
    uint64_t size;
    uint64_t version;
    byte_buffer token;
} list_job;

static void end_list(list_job *job, kv_status status)
{
    kv_store *store = &job->store->cloud.http.base;
    kv_request *request = job->request;
    buffer_free(&job->name);
    buffer_free(&job->token);
    free(job->prefix);
    free(job);
    kv_finish(store, request, status);
}

static bool is_lease(const char *name)
{
    const char *found = strstr(name, LEASE_FOLDER);
    return found && (found == name || found[-1] == '/');
}

static int add_name(list_job *job, char *name, bool is_prefix, error_report *error)
{
    size_t skipped = strlen(job->prefix);
    if (strncmp(name, job->prefix, skipped) != 0)
        return error_set(error, ERROR_IO, "the server listed a key that was not asked for");
    name += skipped;
    size_t length = strlen(name);
    if (is_prefix && length > 0)
        name[--length] = '\0';
    /* A step of a move or delete wants the names that are no keys too, such as "folder/". */
    if (!job->request->is_step && (!kv_is_key(name) || is_lease(name)))
        return 0;
    kv_listing *listing = &job->request->listing;
    if (kv_listing_add(listing, name, length, is_prefix,
                       job->request->operation == KV_LIST_ALL ? job->size : 0, error) < 0)
        return -1;
    listing->entries[listing->count - 1].version = is_prefix ? 0 : job->version;
    return 0;
}

static int add_entry(list_job *job, bool is_prefix, error_report *error)
{
    char *name = (char *)job->name.data;
    if (job->name.size == 0)
        return error_set(error, ERROR_IO, "the server listed an entry with no name");
    job->name.size = 0;
    if (!job->is_escaped)
        return add_name(job, name, is_prefix, error);
    for (char *plus = name; (plus = strchr(plus, '+'));)
        *plus = ' ';
    char *plain = curl_easy_unescape(NULL, name, 0, NULL);
    int status = plain ? add_name(job, plain, is_prefix, error) : error_no_memory(error);
    curl_free(plain);
    return status;
}

static int set_text(byte_buffer *buffer, const char *text, error_report *error)
{
    buffer->size = 0;
    return buffer_append(buffer, text, strlen(text), error);
}

static int visit(void *context, const char *parent, const char *name, const char *text,
                 error_report *error)
{
    list_job *job = context;
    if (strcmp(name, "Key") == 0 ||
        (strcmp(name, "Prefix") == 0 && strcmp(parent, "CommonPrefixes") == 0))
        return set_text(&job->name, text, error);
    if (strcmp(name, "Contents") == 0 || strcmp(name, "CommonPrefixes") == 0)
        return add_entry(job, strcmp(name, "Contents") != 0, error);
    if (strcmp(name, "NextContinuationToken") == 0) {
        if (*text && job->token.size > 0 && strcmp(text, (char *)job->token.data) == 0)
            return error_set(error, ERROR_IO, "the server sends the same page again and again");
        job->has_token = *text != '\0';
        return set_text(&job->token, text, error);
    }
    if (strcmp(name, "Size") == 0)
        job->size = strtoull(text, NULL, 10);
    if (strcmp(name, "ETag") == 0)
        job->version = stored_hash(text, strlen(text));
    if (strcmp(name, "IsTruncated") == 0)
        job->is_truncated = strcmp(text, "true") == 0;
    return 0;
}

static int read_page(list_job *job, const http_call *call, error_report *error)
{
    char encoding[8];
    if (call->failed) {
        *error = call->error;
        return -1;
    }
    /* This element may come after the names that it applies to. */
    job->is_escaped =
        xml_find(buffer_view(&call->reply), "EncodingType", encoding, sizeof encoding) &&
        strcmp(encoding, "url") == 0;
    job->is_truncated = job->has_token = false;
    if (xml_visit(buffer_view(&call->reply), visit, job, error) < 0)
        return -1;
    if (job->is_truncated && !job->has_token)
        return error_set(error, ERROR_IO, "the server cut the listing short, with no way to go on");
    return 0;
}

static int build_query(const list_job *job, http_call *call)
{
    if ((job->has_token &&
         call_add_query(call, "continuation-token", (char *)job->token.data) < 0) ||
        (job->request->operation == KV_LIST && call_add_query(call, "delimiter", "/") < 0) ||
        call_add_query(call, "encoding-type", "url") < 0 ||
        call_add_query(call, "list-type", "2") < 0)
        return -1;
    return *job->prefix ? call_add_query(call, "prefix", job->prefix) : 0;
}

static void ask_for_page(list_job *job);

static void on_page(http_call *call)
{
    list_job *job = call->context;
    if (read_page(job, call, &job->request->error) < 0)
        end_list(job, KV_FAILED);
    else if (job->is_truncated)
        ask_for_page(job);
    else
        end_list(job, KV_OK);
}

static void ask_for_page(list_job *job)
{
    http_call call = {&job->store->cloud.http, "GET", .expects = "ListBucketResult",
                      .done = on_page, .context = job};
    call_send(&call, build_query(job, &call));
}

void s3_list(s3_store *store, kv_request *request)
{
    list_job *job = malloc(sizeof *job);
    char *prefix = text_format(&request->error, "%s%s", store->prefix, request->key);
    if (!job || !prefix) {
        free(job);
        free(prefix);
        kv_finish(&store->cloud.http.base, request, error_no_memory(&request->error));
        return;
    }
    *job = (list_job){store, request, .prefix = prefix};
    ask_for_page(job);
}
