#include "storage/kv/cloud/oauth.h"

#include "common/json.h"
#include "storage/kv/cloud/cloud.h"

#include <stdlib.h>
#include <string.h>

#define BEARER "Bearer "

enum {
    SLOW_SERVICE_SECONDS = 10,
    ASSUMED_LIFE_SECONDS = 600,
    LONGEST_LIFE_SECONDS = 86400
};

/* Azure's instances send numbers as strings. Gives 0 for anything else. */
static int64_t number_in(const json *value)
{
    int64_t number;
    if (json_to_int64(value, &number))
        return number;
    return json_text(value) ? strtoll(json_text(value), NULL, 10) : 0;
}

static int read_token(const json *reply, cloud_credentials *credentials, error_report *error)
{
    const char *token = json_text(json_get(reply, "access_token"));
    if (!token || !*token || strlen(token) >= sizeof credentials->token || strpbrk(token, "\r\n"))
        return error_set(error, ERROR_IO, "its reply has no access_token of one line");
    memcpy(credentials->token, token, strlen(token) + 1);
    *credentials->key_id = *credentials->secret = '\0';

    time_t now = time(NULL);
    int64_t life = number_in(json_get(reply, "expires_in"));
    int64_t end = number_in(json_get(reply, "expires_on"));
    if (life <= 0)
        life = end > now ? end - now : ASSUMED_LIFE_SECONDS;
    credentials->expiry = now + (life < LONGEST_LIFE_SECONDS ? life : LONGEST_LIFE_SECONDS);
    return 0;
}

static void add_reason(const json *reply, const char *name, const char *secret, error_report *error)
{
    const char *reason = json_text(json_get(reply, name));
    if (!reason || (secret && strstr(reason, secret)))
        return;
    int length = (int)strcspn(reason, "\r\n");
    error_format(error, ERROR_IO, "%s: %.*s", error->message, length < 200 ? length : 200, reason);
}

int oauth_ask(service_call *call, const char *secret, cloud_credentials *credentials,
              error_report *error)
{
    json *reply = NULL;
    int status = service_ask(call, error);
    /* A machine's service that is there may itself have to fetch its first token. */
    if (status < 0 && call->is_nearby && call->is_connected && call->status == 0) {
        call->patience = SLOW_SERVICE_SECONDS;
        status = service_ask(call, error);
    }
    /* The parser's own message could quote a token. */
    if (call->reply.size > 0 && json_parse(buffer_view(&call->reply), &reply, ERROR_IGNORED) < 0)
        reply = NULL;
    if (status == 0) {
        status = read_token(reply, credentials, error);
    } else {
        add_reason(reply, "error", secret, error);
        add_reason(reply, "error_description", secret, error);
    }
    json_free(reply);
    buffer_free(&call->reply);
    return status;
}

int oauth_exchange(const http_settings *settings, const char *url, const char *const (*fields)[2],
                   size_t count, cloud_credentials *credentials, error_report *error)
{
    char origin[ORIGIN_SIZE];
    if (!service_is_private(url))
        return error_set(error, ERROR_INVALID, "%s must be https, or on this host",
                         url_origin(url, origin));
    byte_buffer form = {0};
    int status = 0;
    for (size_t i = 0; i < count && status == 0; i++)
        status = form_add(&form, fields[i][0], fields[i][1], error);
    service_call call = {settings, "POST", url, .form = (const char *)form.data};
    if (status == 0)
        status = oauth_ask(&call, fields[count - 1][1], credentials, error);
    buffer_free(&form);
    return status;
}

http_readiness oauth_authorize(http_call *call, const credential_supply *supply)
{
    cloud_credentials credentials;
    http_readiness readiness =
        credentials_get(supply, call->has_renewed, &credentials, &call->error);
    if (readiness != HTTP_READY || !*credentials.token)
        return readiness;
    if (service_avoid_proxy(call->attempt->easy, (char *)call->attempt->url.data, &call->error) < 0)
        return HTTP_FAILED;
    return header_add(&call->attempt->headers, &call->error, "Authorization: " BEARER "%s",
                      credentials.token);
}

const char *oauth_token_sent(const http_call *call)
{
    const char *value = cloud_header_sent(call, "Authorization");
    return value && strncmp(value, BEARER, strlen(BEARER)) == 0 ? value + strlen(BEARER) : NULL;
}
