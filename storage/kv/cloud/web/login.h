/* The passwords, tokens and cookies of a store on a web server. Each goes only to its own host, so
 * each step of a chain of redirects is looked up anew. No error holds one. */
#ifndef STORAGE_KV_CLOUD_WEB_LOGIN_H
#define STORAGE_KV_CLOUD_WEB_LOGIN_H

#include "storage/kv/cloud/settings.h"
#include "storage/kv/http/easy.h"

#define TOKENS_VARIABLE "VOL_ZARR_BEARER_TOKENS"

/* All zeros has no secrets. */
typedef struct web_login {
    text_pool pool;
    struct host_secret *secrets; /* tokens first; the first that fits is used */
    size_t count;
    size_t capacity;
    struct curl_slist *cookies; /* as the last chain of redirects that changed them left them */
} web_login;

/* Reads the tokens and .netrc. Free the login after a failure too. */
MUST_CHECK int login_load(web_login *login, error_report *error);
void login_free(web_login *login);

/* Gives an attempt that has its URL what belongs to that host. */
MUST_CHECK int login_prepare(web_login *login, http_call *call);
/* Takes the cookies of a reply. They stay the call's own until its last redirect, so that logins
 * which run side by side do not mix. */
MUST_CHECK int login_note_reply(web_login *login, http_call *call, bool is_last);
/* Whether the attempt may have sent a secret, which the reply may then quote. */
bool login_was_used(const web_login *login, const http_call *call);
/* What to do when the attempt's host asks for a login. */
const char *login_advice(const web_login *login, const http_call *call);

#endif
