/* What the backends of all providers share. */
#include "storage/kv/cloud/cloud.h"

#include "storage/kv/cloud/xml.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

void cloud_start(kv_store *base, kv_request *request)
{
    cloud_store *store = (cloud_store *)base;
    kv_operation operation = request->operation;
    if (operation == KV_PUT || operation == KV_UPDATE || operation == KV_DELETE)
        cloud_write(store, request);
    else
        cloud_get(&store->http, request, 0);
}

bool cloud_honours(const http_store *store, const kv_request *request, kv_condition condition)
{
    return condition == KV_ALWAYS || request->is_step ||
           ((const cloud_store *)store)->support[condition] != SUPPORT_IGNORED;
}

void cloud_trust_conditions(cloud_store *store)
{
    for (kv_condition condition = KV_IF_VERSION; condition <= KV_IF_ABSENT; condition++)
        store->support[condition] = store->support_in_parts[condition] = SUPPORT_HONOURED;
    store->has_matched = true;
}

static int64_t date_in(const http_call *call, const char *header)
{
    const char *text = call_header(call, header);
    return text ? curl_getdate(text, NULL) : -1;
}

void cloud_note_reply(http_call *call)
{
    cloud_store *store = (cloud_store *)call->store;
    int64_t date = date_in(call, "Date"), none = 0;
    atomic_compare_exchange_strong(&store->first_date, &none, date);
    if (!call->get)
        return;
    int64_t first = store->first_date;
    int64_t changed = call->status / 100 == 2 ? date_in(call, "Last-Modified") : -1;
    call->get->age = changed > 0 && changed <= first ? first - changed : -1;
    call->get->reply.idle = changed > 0 && changed <= date ? date - changed : -1;
    call->get->reply.modified = changed;
    const char *etag = call_header(call, "ETag");
    call->get->reply.etag = etag ? kv_etag_hash(view_of_text(etag)) : 0;
}

const char *cloud_header_sent(const http_call *call, const char *name)
{
    size_t length = strlen(name);
    for (const struct curl_slist *line = call->attempt->headers; line; line = line->next)
        if (strncmp(line->data, name, length) == 0 && line->data[length] == ':')
            return line->data + length + strlen(": ");
    return NULL;
}

http_outcome cloud_check_reply(http_call *call)
{
    char text[256], origin[ORIGIN_SIZE];
    if (!call->expects || xml_find(buffer_view(&call->reply), call->expects, text, sizeof text))
        return HTTP_ACCEPTED;
    error_format(&call->error, ERROR_IO, "%s sent no %s", call_origin(call, origin), call->expects);
    return HTTP_RETRY;
}

void cloud_read_refusal(http_call *call, const char *secret, char code[REFUSAL_CODE_SIZE])
{
    char message[400], origin[ORIGIN_SIZE];
    xml_find(buffer_view(&call->reply), "Code", code, REFUSAL_CODE_SIZE);
    xml_find(buffer_view(&call->reply), "Message", message, sizeof message);
    /* A server may quote the request that it turns down. */
    if (secret && strstr(message, secret))
        message[0] = '\0';
    message[strcspn(message, "\r\n")] = '\0';
    error_format(&call->error, ERROR_IO, "%s answered HTTP %ld%s%s%s%s", call_origin(call, origin),
                 call->status, *code ? " " : "", code, *message ? ": " : "", message);
    if (call->status == 401 || call->status == 403)
        call->error.system_code = EACCES;
}

int cloud_add_etag_condition(http_call *call, const kv_request *request)
{
    if (request->condition == KV_ALWAYS)
        return 0;
    if (request->condition == KV_IF_ABSENT)
        return header_add(&call->headers, &call->error, "If-None-Match: *");
    if (!*request->version.tag)
        return error_set(&call->error, ERROR_UNSUPPORTED,
                         "the server gives no ETag, so an object cannot be changed safely");
    /* A proxy that compresses replies marks their tags as weak, and such a tag never matches. */
    const char *tag = request->version.tag + (strncmp(request->version.tag, "W/", 2) == 0 ? 2 : 0);
    if (*tag == '"' && ((const cloud_store *)call->store)->needs_bare_etags)
        return header_add(&call->headers, &call->error, "If-Match: %.*s",
                          (int)strcspn(tag + 1, "\""), tag + 1);
    return header_add(&call->headers, &call->error, "If-Match: %s", tag);
}

kv_identity cloud_identity(const kv_store *store)
{
    return ((const http_store *)store)->identity;
}

/* A program that started OpenSSL after HDF5 has it cleaned up before HDF5 closes its files. */
kv_capabilities cloud_capabilities(bool can_list, size_t longest_key)
{
    return (kv_capabilities){.is_asynchronous = true,
                             .has_latency = true,
                             .can_list = can_list,
                             .stops_early_at_exit = true,
                             .longest_key = longest_key};
}

int cloud_identify(http_store *store, char *text, error_report *error)
{
    _Static_assert(sizeof store->identity == DIGEST_SIZE, "an identity holds a digest");
    if (!text)
        return -1;
    byte_view whole = {(const uint8_t *)text, strlen(text)};
    int status = digest_parts(&whole, 0, whole.size, (uint8_t *)&store->identity, error);
    free(text);
    return status;
}
