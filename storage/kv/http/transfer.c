#include "common/arithmetic.h"
#include "common/interrupt.h"
#include "common/limits.h"
#include "storage/kv/http/internal.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    MAX_REPLY_SIZE = 64 << 20,
    /* Reading this much that is not wanted is cheaper than a new connection. */
    MAX_DRAINED_SIZE = 256 << 10,
    /* Beyond this, memory is taken as bytes arrive and not on the server's word. */
    MAX_RESERVED_SIZE = 256 << 20,
    SOCKET_BUFFER_SIZE = 256 << 10,
    CROWDED_PATIENCE = 4
};

_Static_assert(sizeof((http_attempt *)0)->cause >= CURL_ERROR_SIZE, "libcurl's message fits");

#define UNKNOWN_SIZE UINT64_MAX

int call_add_query(http_call *call, const char *name, const char *value)
{
    if (buffer_printf(&call->query, &call->error, "%s%s=", call->query.size ? "&" : "", name) < 0)
        return -1;
    return url_escape(&call->query, value, false, &call->error);
}

const char *call_header(const http_call *call, const char *name)
{
    struct curl_header *header;
    if (curl_easy_header(call->attempt->easy, name, 0, CURLH_HEADER, -1, &header))
        return NULL;
    return header->value;
}

static int seek_body(void *context, curl_off_t offset, int origin)
{
    http_call *call = context;
    http_attempt *attempt = call->attempt;
    attempt->sent = (uint64_t)offset;
    attempt->part = 0;
    attempt->part_offset = call->send_offset + attempt->sent;
    return origin == SEEK_SET ? CURL_SEEKFUNC_OK : CURL_SEEKFUNC_CANTSEEK;
}

static size_t send_body(char *into, size_t size, size_t count, void *context)
{
    http_call *call = context;
    http_attempt *attempt = call->attempt;
    size_t wanted = lesser(size * count, call->send_size - attempt->sent);
    for (size_t copied = 0; copied < wanted;) {
        const byte_view *part = &call->parts[attempt->part];
        if (attempt->part_offset >= part->size) {
            attempt->part_offset -= part->size;
            attempt->part++;
            continue;
        }
        size_t step = lesser(part->size - attempt->part_offset, wanted - copied);
        memcpy(into + copied, part->data + attempt->part_offset, step);
        attempt->part_offset += step;
        copied += step;
    }
    attempt->sent += wanted;
    return wanted;
}

/* Reads "bytes FIRST-LAST/TOTAL". */
static int read_content_range(http_call *call, uint64_t *first, uint64_t *last)
{
    const char *range = call_header(call, "Content-Range");
    const char *total = range ? strchr(range, '/') : NULL;
    char *end = NULL;
    if (total && strncmp(range, "bytes ", 6) == 0) {
        *first = strtoull(range + 6, &end, 10);
        *last = strtoull(end + (*end == '-'), NULL, 10);
        call->object_size = strtoull(total + 1, &end, 10);
    }
    if (!end || end == total + 1)
        return error_set(&call->error, ERROR_IO,
                         "the server sent a range without the object's size");
    return 0;
}

static int find_wanted_range(http_call *call, uint64_t size, uint64_t *offset, uint64_t *length)
{
    kv_request *get = call->get;
    get->object_size = size;
    if (kv_wanted_range(get, offset, length) < 0) {
        call->error = get->error;
        return -1;
    }
    if (get->operation == KV_STAT)
        *length = 0;
    return 0;
}

/* Servers also repeat whatever an uploader called the encoding, such as "aws-chunked". */
static bool is_compressed(const http_call *call)
{
    const char *coding =
        call->store->provider->is_any_server ? call_header(call, "Content-Encoding") : NULL;
    return coding && (strcasestr(coding, "gzip") || strcasestr(coding, "deflate") ||
                      strcasestr(coding, "zstd") || strcasecmp(coding, "br") == 0);
}

/* Decides which bytes of a 2xx body to keep, since a server may ignore Range or widen it. */
static int begin_body(http_call *call)
{
    http_attempt *attempt = call->attempt;
    curl_off_t length = -1;
    uint64_t first = 0, last = 0, offset;
    attempt->body_begun = true;
    call->get->body.size = 0;
    curl_easy_getinfo(attempt->easy, CURLINFO_CONTENT_LENGTH_DOWNLOAD_T, &length);
    bool is_decoded = is_compressed(call);
    if ((attempt->needs_decoding = is_decoded && call->progress.ignores_encoding))
        return error_set(&call->error, ERROR_IO, "libcurl cannot decode the Content-Encoding %s",
                         call_header(call, "Content-Encoding"));
    call->object_size = length < 0 || is_decoded ? UNKNOWN_SIZE : (uint64_t)length;
    if (call->status == 206 && read_content_range(call, &first, &last) < 0)
        return -1;
    if (call->object_size == UNKNOWN_SIZE) {
        attempt->keep = UNKNOWN_SIZE;
        return 0;
    }
    if (find_wanted_range(call, call->object_size, &offset, &attempt->keep) < 0)
        return -1;
    call->missed_suffix = call->get->operation == KV_GET_SUFFIX && attempt->keep > 0 &&
                          (call->status == 206 ? offset < first || last + 1 < call->object_size
                                               : offset > MAX_DRAINED_SIZE && !call->takes_whole);
    if (call->missed_suffix) {
        attempt->keep = 0;
        return 0;
    }
    if (offset < first)
        return error_set(&call->error, ERROR_IO, "the server sent a range that was not asked for");
    attempt->skip = offset - first;
    return buffer_reserve(&call->get->body, lesser(attempt->keep, MAX_RESERVED_SIZE), &call->error);
}

static int take_object_bytes(http_call *call, const char *data, size_t size)
{
    http_attempt *attempt = call->attempt;
    byte_buffer *body = &call->get->body;
    uint64_t offset, length;
    if (!attempt->body_begun && begin_body(call) < 0)
        return -1;
    size_t skipped = lesser(attempt->skip, size);
    size_t kept = lesser(attempt->keep - body->size, size - skipped);
    attempt->skip -= skipped;
    if (buffer_append(body, data + skipped, kept, &call->error) < 0)
        return -1;
    if (attempt->keep != UNKNOWN_SIZE) {
        attempt->cut_short = call->status == 200 && body->size == attempt->keep &&
                             call->object_size - attempt->received > MAX_DRAINED_SIZE;
        return 0;
    }
    if (body->size > MAX_CHUNK_SIZE)
        return error_set(&call->error, ERROR_CORRUPT,
                         "the reply is larger than the limit of 4 GiB");
    return find_wanted_range(call, body->size, &offset, &length);
}

static size_t receive_body(char *data, size_t size, size_t count, void *context)
{
    http_call *call = context;
    http_attempt *attempt = call->attempt;
    size *= count;
    attempt->received += size;
    curl_easy_getinfo(attempt->easy, CURLINFO_RESPONSE_CODE, &call->status);
    int status;
    if (call->get && call->status / 100 == 2)
        status = take_object_bytes(call, data, size);
    else if (call->reply.size > MAX_REPLY_SIZE)
        status = error_set(&call->error, ERROR_IO, "the server's reply does not end");
    else
        status = buffer_append(&call->reply, data, size, &call->error);
    attempt->refused = status < 0;
    return attempt->refused || attempt->cut_short ? 0 : size;
}

/* libcurl takes the end of an HTTP/1 connection for the end of a reply that gave no length, even
 * in the middle of its headers. Simple web servers do end a body so, but no bucket does. */
static bool may_be_cut_off(const http_call *call)
{
    long version = 0;
    curl_easy_getinfo(call->attempt->easy, CURLINFO_HTTP_VERSION, &version);
    return version < CURL_HTTP_VERSION_2_0 && !call_header(call, "Content-Length") &&
           !call_header(call, "Transfer-Encoding") &&
           (!call->store->provider->is_any_server || !call->attempt->body_begun);
}

int transfer_complete(http_call *call)
{
    http_attempt *attempt = call->attempt;
    if (!call->get)
        return 0;
    if (call->status != 200 && call->status != 206)
        return error_set(&call->error, ERROR_IO, "HTTP %ld, with no object", call->status);
    if (may_be_cut_off(call))
        return error_set(&call->error, ERROR_IO, "the reply ended without giving its length");
    byte_buffer *body = &call->get->body;
    if ((!attempt->body_begun && begin_body(call) < 0) ||
        buffer_append(body, "", 0, &call->error) < 0) {
        attempt->refused = true;
        return -1;
    }
    if (attempt->keep != UNKNOWN_SIZE && body->size != attempt->keep)
        return error_set(&call->error, ERROR_IO, "the server sent %zu bytes of %" PRIu64,
                         body->size, attempt->keep);
    if (attempt->keep != UNKNOWN_SIZE)
        return 0;

    uint64_t offset, length;
    call->object_size = body->size;
    if (find_wanted_range(call, body->size, &offset, &length) < 0)
        return -1;
    memmove(body->data, body->data + offset, length);
    body->size = length;
    body->data[length] = '\0';
    return 0;
}

/* libcurl itself sends a request again when a connection that it reused turns out dead. */
static int count_send(void *context, char *server, char *client, int server_port, int client_port)
{
    (void)server;
    (void)client;
    (void)server_port;
    (void)client_port;
    http_call *call = context;
    call->sends++;
    call->attempt->is_connected = true;
    crowding_note_connected(call);
    return CURL_PREREQFUNC_OK;
}

static int note_socket(void *context, curl_socket_t socket, curlsocktype purpose)
{
    crowding_note_socket(context, socket);
    return easy_prepare_socket(NULL, socket, purpose);
}

/* A writer's own steps go on, since they may store what the cache has given up. */
bool transfer_is_interrupted(http_call *call)
{
    if (!interrupt_is_pending() ||
        (call->store->base.is_writable && (!call->get || call->get->is_step)))
        return false;
    error_format(&call->error, ERROR_IO, "interrupted");
    return true;
}

bool transfer_is_given_up(http_call *call)
{
    http_attempt *attempt = call->attempt;
    return (attempt->refused = transfer_is_interrupted(call)) ||
           (attempt->was_dropped = crowding_finds_drop(call));
}

/* libcurl's own low-speed limit can take twice the time that it is given. A transfer gets longer
 * while others move, since it may only be losing the contest for a slow link. */
static int watch_silence(void *context, curl_off_t to_receive, curl_off_t received,
                         curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive;
    (void)to_send;
    http_call *call = context;
    http_attempt *attempt = call->attempt;
    uint64_t now = http_now(), timeout = (uint64_t)call->store->settings->timeout * 1000;
    if (received + sent != attempt->moved) {
        attempt->moved = received + sent;
        attempt->last_moved = now;
        atomic_store_explicit(&call->store->last_moved, now, memory_order_relaxed);
    }
    return now > attempt->last_moved + timeout * CROWDED_PATIENCE ||
           (now > attempt->last_moved + timeout && now > call->store->last_moved + timeout);
}

static bool set_method(http_call *call, CURL *easy)
{
    if (curl_easy_setopt(easy, CURLOPT_CUSTOMREQUEST, call->method))
        return false;
    if (strcmp(call->method, "PUT") != 0 && strcmp(call->method, "POST") != 0)
        return !curl_easy_setopt(easy, CURLOPT_BUFFERSIZE, (long)SOCKET_BUFFER_SIZE);
    seek_body(call, 0, SEEK_SET);
    return !curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L) &&
           !curl_easy_setopt(easy, CURLOPT_INFILESIZE_LARGE, (curl_off_t)call->send_size) &&
           !curl_easy_setopt(easy, CURLOPT_READFUNCTION, send_body) &&
           !curl_easy_setopt(easy, CURLOPT_READDATA, call) &&
           !curl_easy_setopt(easy, CURLOPT_SEEKFUNCTION, seek_body) &&
           !curl_easy_setopt(easy, CURLOPT_SEEKDATA, call) &&
           /* Waiting for "100 Continue" would cost a round trip. */
           !curl_easy_setopt(easy, CURLOPT_EXPECT_100_TIMEOUT_MS, 1L);
}

http_readiness transfer_configure(http_call *call)
{
    http_attempt *attempt = call->attempt;
    const http_store *store = call->store;
    CURL *easy = attempt->easy = curl_easy_init();
    if (!easy)
        return error_no_memory(&call->error);
    for (const struct curl_slist *header = call->headers; header; header = header->next)
        if (header_add(&attempt->headers, &call->error, "%s", header->data) < 0)
            return -1;
    if (store->provider->address(call) < 0)
        return HTTP_FAILED;
    http_readiness readiness = store->provider->prepare(call);
    if (readiness == HTTP_FAILED)
        return http_blame(call->store, NULL, &call->error);
    if (readiness != HTTP_READY)
        return readiness;
    if (easy_configure(easy, (const char *)attempt->url.data, store->settings->ca_bundle,
                       &call->error) < 0)
        return -1;
    if (!set_method(call, easy) || curl_easy_setopt(easy, CURLOPT_HTTPHEADER, attempt->headers) ||
        curl_easy_setopt(easy, CURLOPT_PRIVATE, call) ||
        curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, attempt->cause) ||
        curl_easy_setopt(easy, CURLOPT_WRITEFUNCTION, receive_body) ||
        curl_easy_setopt(easy, CURLOPT_WRITEDATA, call) ||
        curl_easy_setopt(easy, CURLOPT_HTTP_CONTENT_DECODING,
                         (long)!call->progress.ignores_encoding) ||
        curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, note_socket) ||
        curl_easy_setopt(easy, CURLOPT_SOCKOPTDATA, call) ||
        curl_easy_setopt(easy, CURLOPT_PREREQFUNCTION, count_send) ||
        curl_easy_setopt(easy, CURLOPT_PREREQDATA, call) ||
        curl_easy_setopt(easy, CURLOPT_CONNECTTIMEOUT, (long)store->settings->timeout) ||
        curl_easy_setopt(easy, CURLOPT_XFERINFOFUNCTION, watch_silence) ||
        curl_easy_setopt(easy, CURLOPT_XFERINFODATA, call) ||
        curl_easy_setopt(easy, CURLOPT_NOPROGRESS, 0L))
        return error_set(&call->error, ERROR_IO, "libcurl refused an option");
    return HTTP_READY;
}
