/* The provider. An object's version is its generation. A large one goes up as a resumable upload,
 * since Google takes no condition on an upload in parts. */
#include "storage/kv/cloud/aws/settings.h"
#include "storage/kv/cloud/google/google.h"
#include "storage/kv/cloud/google/identity.h"
#include "storage/kv/cloud/s3/s3.h"

#include <errno.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define ENDPOINT_VARIABLE "STORAGE_EMULATOR_HOST"
#define CONDITION_HEADER "x-goog-if-generation-match"
#define UPLOAD_ID "upload_id="

typedef struct google_store {
    bucket_store bucket;
    text_pool texts; /* owns every string */
    http_settings http;
    const char *bucket_url; /* ending in '/' */
    const char *paying_project;
    google_identity identity;
    credential_supply supply;
} google_store;

/* Google may serve a public object from a cache for an hour after it has changed, whatever the
 * request's headers say. It ignores an unknown parameter, but its caches do not. */
static int avoid_caches(http_call *call)
{
    uint64_t chance;
    if (getentropy(&chance, sizeof chance) < 0)
        return error_system(&call->error, errno, "cannot make a request unique");
    return buffer_printf(&call->attempt->url, &call->error, "?vol-zarr=%016" PRIx64, chance);
}

static int address(http_call *call)
{
    byte_buffer *url = &call->attempt->url;
    if (buffer_printf(url, &call->error, "%s", ((google_store *)call->store)->bucket_url) < 0 ||
        bucket_address(call) < 0)
        return -1;
    if (call->get)
        return avoid_caches(call);
    return call->upload_id ? buffer_printf(url, &call->error, "?" UPLOAD_ID "%s", call->upload_id)
                           : 0;
}

static http_readiness prepare(http_call *call)
{
    const google_store *store = (const google_store *)call->store;
    struct curl_slist **headers = &call->attempt->headers;
    if (strcmp(call->method, "DELETE") == 0 &&
        header_add(headers, &call->error, "Content-Length: 0") < 0)
        return HTTP_FAILED;
    http_readiness readiness =
        store->supply.fetch ? oauth_authorize(call, &store->supply) : HTTP_READY;
    /* Only an account can have a project billed. */
    if (readiness != HTTP_READY || !store->paying_project || !oauth_token_sent(call))
        return readiness;
    return header_add(headers, &call->error, "x-goog-user-project: %s", store->paying_project);
}

static int renew(http_store *store, error_report *error)
{
    return credentials_renew(&((google_store *)store)->supply, error);
}

static const char *advice(const http_call *call, const char *code)
{
    if (is_word(code, "NoSuchBucket"))
        return "check the bucket's name, or make it with gcloud storage buckets create";
    if (is_word(code, "UserProjectMissing"))
        return "to pay for the requests, set GOOGLE_CLOUD_QUOTA_PROJECT";
    if (call->status != 401 && call->status != 403)
        return NULL;
    if (oauth_token_sent(call))
        return "the account needs the role Storage Object Viewer, or Storage Object User to write";
    if (call->store->base.settings.anonymous)
        return "the request was unsigned, as the option anonymous=on asks";
    return "the request was unsigned, for want of Google credentials: run gcloud auth "
           "application-default login, or set GOOGLE_APPLICATION_CREDENTIALS";
}

static http_outcome classify_refusal(http_call *call)
{
    const google_store *store = (const google_store *)call->store;
    const char *token = oauth_token_sent(call);
    char code[REFUSAL_CODE_SIZE];
    bool is_transient = s3_read_refusal(call, either(call->upload_id, token), code);
    error_advise(&call->error, advice(call, code));
    if (!token && (call->status == 401 || call->status == 403))
        credentials_explain(&store->supply, &call->error);
    if (token && call->status == 401 && credentials_distrust(&store->supply))
        return HTTP_CORRECTED;
    /* One object takes about a write a second, so this tells of rivals, and not of an outage. */
    if (call->status == 429 && strcmp(call->method, "PUT") == 0 &&
        cloud_header_sent(call, CONDITION_HEADER)) {
        call->refusal = REFUSED_COLLISION;
        return HTTP_FINAL;
    }
    if (call->upload_id && (call->status == 404 || call->status == 410))
        call->refusal = REFUSED_COLLISION; /* the upload is lost, and must begin again */
    return is_transient ? HTTP_RETRY : HTTP_FINAL;
}

/* Google may keep only the start of a part. When that is sent again, it skips what it has. */
static http_outcome classify_part(http_call *call)
{
    char origin[ORIGIN_SIZE];
    const char *kept = call_header(call, "Range"), *last = kept ? strchr(kept, '-') : NULL;
    const char *sent = cloud_header_sent(call, "Content-Range");
    if (last && sent && strchr(sent, '*') &&
        strtoull(last + 1, NULL, 10) + 1 == call->send_offset + call->send_size)
        return HTTP_ACCEPTED;
    error_format(&call->error, ERROR_IO, "%s kept only some of what was sent",
                 call_origin(call, origin));
    return HTTP_RETRY;
}

/* The headers are gone by the time that the ID is read, so it takes the place of the body. */
static http_outcome keep_upload_id(http_call *call)
{
    const char *id = strstr(either(call_header(call, "Location"), ""), UPLOAD_ID);
    id = id ? id + strlen(UPLOAD_ID) : "";
    call->reply.size = 0;
    return buffer_append(&call->reply, id, strcspn(id, "&#"), &call->error) < 0 ? HTTP_FINAL
                                                                                : HTTP_ACCEPTED;
}

static http_outcome classify(http_call *call)
{
    cloud_note_reply(call);
    if (call->upload_id && call->status == 308)
        return classify_part(call);
    /* This is how Google confirms that an upload is cancelled. */
    if (call->upload_id && call->status == 499 && strcmp(call->method, "DELETE") == 0)
        return HTTP_ACCEPTED;
    if (call->status / 100 != 2)
        return classify_refusal(call);
    return strcmp(call->method, "POST") == 0 ? keep_upload_id(call) : cloud_check_reply(call);
}

static int add_condition(http_call *call, const kv_request *request)
{
    const char *generation = request->condition == KV_IF_ABSENT ? "0" : request->version.tag;
    if (request->condition == KV_ALWAYS)
        return 0;
    if (!*generation)
        return error_set(&call->error, ERROR_UNSUPPORTED,
                         "the server gives no generation, so an object cannot be changed safely");
    return header_add(&call->headers, &call->error, CONDITION_HEADER ": %s", generation);
}

static int name_source(http_call *call, const char *path)
{
    call->expects = "CopyObjectResult";
    return header_add(&call->headers, &call->error, "x-goog-copy-source: %s/%s",
                      ((const bucket_store *)call->store)->name, path);
}

static int begin_upload(http_call *call, const bucket_upload *upload)
{
    call->method = "POST";
    if (header_add(&call->headers, &call->error, "x-goog-resumable: start") < 0)
        return -1;
    return add_condition(call, upload->request);
}

static bool read_upload_id(byte_view reply, char *id, size_t size)
{
    return reply.size > 0 && (size_t)snprintf(id, size, "%s", (const char *)reply.data) < size;
}

static int send_part(http_call *call, const bucket_upload *upload, size_t index)
{
    char total[24] = "*";
    if (index + 1 == upload->part_count)
        (void)snprintf(total, sizeof total, "%" PRIu64, upload->size);
    call->upload_id = upload->id;
    return header_add(&call->headers, &call->error,
                      "Content-Range: bytes %" PRIu64 "-%" PRIu64 "/%s", call->send_offset,
                      call->send_offset + call->send_size - 1, total);
}

static int abort_upload(http_call *call, const bucket_upload *upload)
{
    call->method = "DELETE";
    call->upload_id = upload->id;
    return 0;
}

static void release(bucket_store *store)
{
    pool_free(&((google_store *)store)->texts);
}

static int configure(bucket_store *bucket, const kv_settings *settings, error_report *error)
{
    google_store *store = (google_store *)bucket;
    text_pool *texts = &store->texts;
    const char *host =
        either(pool_unquoted(texts, ENDPOINT_VARIABLE), "https://storage.googleapis.com");
    bucket->cloud.http.settings = &store->http;
    cloud_trust_conditions(&bucket->cloud);
    if (transport_settings_load(&store->http, texts, (transport_profile){0}, error) < 0)
        return -1;
    store->bucket_url =
        pool_keep(texts, text_format(error, "%s%s%s%s/", strstr(host, "://") ? "" : "http://", host,
                                     host[strlen(host) - 1] == '/' ? "" : "/", bucket->name));
    /* Whoever sees a token can use it. */
    if (!settings->anonymous && store->bucket_url && service_is_private(store->bucket_url)) {
        store->supply = google_supply(&store->identity, &store->http, texts);
        store->paying_project = pool_unquoted(texts, "GOOGLE_CLOUD_QUOTA_PROJECT");
    }
    if (texts->exhausted)
        return error_no_memory(error);
    return cloud_identify(&bucket->cloud.http,
                          text_format(error, "%s%s", store->bucket_url, bucket->prefix), error);
}

/* Google's HMAC keys work only by S3's protocol, and it takes no others. AWS's endpoint leads to a
 * server of that protocol too, unless one of Google's own settings shows that it is not meant. */
static bool speaks_s3(void)
{
    aws_settings aws;
    bool is_read = aws_settings_load(&aws, SEARCH_KEYS, ERROR_IGNORED) == 0;
    text_pool *texts = &aws.profiles.texts;
    bool has_hmac_key = is_read && strncmp(either(aws.sources->key_id, ""), "GOOG", 4) == 0;
    bool has_endpoint = (is_read ? aws.endpoint : pool_variable(texts, "AWS_ENDPOINT_URL")) != NULL;
    bool is_meant = !pool_unquoted(texts, ENDPOINT_VARIABLE) &&
                    (has_hmac_key || (has_endpoint && !google_find_file(texts)));
    aws_settings_free(&aws);
    return is_meant;
}

kv_store *google_open(const char *url, kv_mode mode, const kv_settings *settings,
                      error_report *error)
{
    static const bucket_provider provider = {
        .http = {.address = address,
                 .prepare = prepare,
                 .classify = classify,
                 .renew = renew,
                 .version_header = "x-goog-generation",
                 .add_condition = add_condition,
                 .largest_single_put = 64 << 20,
                 .put_in_parts = bucket_put_in_parts},
        .name_marks = "._",
        .store_size = sizeof(google_store),
        .release = release,
        .ask_for_page = s3_ask_for_page,
        .read_page = s3_read_page,
        .name_source = name_source,
        .begin_upload = begin_upload,
        .read_upload_id = read_upload_id,
        .send_part = send_part,
        .abort_upload = abort_upload,
    };
    if (speaks_s3())
        return s3_open_google(url, mode, settings, error);
    return bucket_open(&provider, configure, "gs", url, settings, error);
}
