/* Not libcurl's own reading of .netrc: that sends a `default` entry to every host, and before 8.12
 * could send one host's password to the next. Nor its shared cookies, which threads may not share.
 */
#include "storage/kv/cloud/web/login.h"

#include "common/encoding.h"
#include "common/runtime.h"
#include "storage/kv/cloud/service.h"
#include "storage/kv/descriptors.h"

#include <stdlib.h>
#include <string.h>

typedef struct host_secret {
    const char *host; /* perhaps with a port */
    const char *token;
    bool allows_plain; /* a token may go without TLS */
    const char *user;
    const char *password;
} host_secret;

/* Guards every login's `cookies`. */
static pthread_mutex_t cookie_lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &cookie_lock)

static int add_secret(web_login *login, host_secret secret, error_report *error)
{
    if (array_reserve(&login->secrets, &login->capacity, login->count + 1, sizeof secret, error) <
        0)
        return -1;
    login->secrets[login->count++] = secret;
    return 0;
}

/* `word` is HOST=TOKEN, where the host may be pasted as a site's URL. */
static int add_token(web_login *login, char *word, error_report *error)
{
    bool allows_plain = ascii_ncasecmp(word, "http://", 7) == 0;
    char *host = word + (allows_plain ? 7 : ascii_ncasecmp(word, "https://", 8) == 0 ? 8 : 0);
    char *end = host + strcspn(host, "/="), *token = end + (*end == '/');
    if (end == host || *token++ != '=' || !token[strspn(token, "=")])
        return error_set(error, ERROR_INVALID,
                         TOKENS_VARIABLE " must be HOST=TOKEN, with commas between several");
    *end = '\0';
    return add_secret(login, (host_secret){host, token, .allows_plain = allows_plain}, error);
}

static int load_tokens(web_login *login, error_report *error)
{
    char *words = (char *)pool_variable(&login->pool, TOKENS_VARIABLE), *rest = NULL;
    for (char *word; (words || rest) && (word = strtok_r(words, "," BLANKS, &rest)); words = NULL)
        if (add_token(login, word, error) < 0)
            return -1;
    return 0;
}

/* Ends the word in place. In quotes it may have blanks, and a backslash takes the next letter. */
static char *next_word(char **text)
{
    char *word = *text + strspn(*text, BLANKS), *to = word;
    if (!*word)
        return NULL;
    bool is_quoted = *word == '"';
    char *from = word + is_quoted;
    while (*from && !strchr(is_quoted ? "\"" : BLANKS, *from)) {
        from += is_quoted && from[0] == '\\' && from[1];
        *to++ = *from++;
    }
    *text = from + (*from != '\0');
    *to = '\0';
    return word;
}

static char *after_line(char *text)
{
    text += strcspn(text, "\n");
    return text + (*text != '\0');
}

/* A macro ends at an empty line. */
static char *after_macro(char *text)
{
    do
        text = after_line(text);
    while (*text && text[*text == '\r'] != '\n');
    return text;
}

static int parse_netrc(web_login *login, char *text, error_report *error)
{
    host_secret unused, *entry = &unused;
    while (*(text += strspn(text, BLANKS))) {
        if (*text == '#' || strncmp(text, "macdef", strlen("macdef")) == 0) {
            text = *text == '#' ? after_line(text) : after_macro(text);
            continue;
        }
        const char *word = next_word(&text);
        if (is_word(word, "default")) {
            entry = &unused;
        } else if (is_word(word, "machine")) {
            if (add_secret(login, (host_secret){.host = either(next_word(&text), "")}, error) < 0)
                return -1;
            entry = &login->secrets[login->count - 1];
        } else if (is_word(word, "login") || is_word(word, "user")) {
            entry->user = next_word(&text);
        } else if (is_word(word, "password")) {
            entry->password = next_word(&text);
        } else if (is_word(word, "account")) {
            (void)next_word(&text);
        }
    }
    return 0;
}

/* Public data must open whatever state the file is in. */
static int load_netrc(web_login *login, error_report *error)
{
    text_pool *pool = &login->pool;
    const char *path = pool_path(pool, "NETRC", "~/.netrc");
    if (!path)
        return 0;
    byte_buffer file = {0};
    char *text = read_text_file(path, &file, error);
    if (text)
        return pool_keep(pool, (char *)file.data) ? parse_netrc(login, text, error) : 0;
    buffer_free(&file);
    return descriptors_ran_out(error) || error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

int login_load(web_login *login, error_report *error)
{
    if (load_tokens(login, error) < 0 || load_netrc(login, error) < 0)
        return -1;
    return login->pool.exhausted ? error_no_memory(error) : 0;
}

void login_free(web_login *login)
{
    pool_free(&login->pool);
    free(login->secrets);
    curl_slist_free_all(login->cookies);
}

static bool fits(const host_secret *secret, const char *url, const char *host, const char *port)
{
    size_t length = strlen(host);
    if (ascii_ncasecmp(secret->host, host, length) != 0)
        return false;
    const char *rest = secret->host + length;
    if (*rest && (*rest != ':' || strcmp(rest + 1, port) != 0))
        return false;
    return secret->token ? secret->allows_plain || service_is_private(url)
                         : secret->password != NULL;
}

/* The host is found by the parser that the transfer uses. A URL's own password comes first. */
static const host_secret *find_secret(const web_login *login, const http_call *call)
{
    const char *url = (const char *)call->attempt->url.data;
    const host_secret *found = NULL;
    char *host = NULL, *port = NULL, *user = NULL;
    CURLU *parsed = login->count > 0 ? curl_url() : NULL;
    if (parsed && !curl_url_set(parsed, CURLUPART_URL, url, 0) &&
        !curl_url_get(parsed, CURLUPART_HOST, &host, 0) &&
        !curl_url_get(parsed, CURLUPART_PORT, &port, CURLU_DEFAULT_PORT) &&
        curl_url_get(parsed, CURLUPART_USER, &user, 0) == CURLUE_NO_USER)
        for (size_t i = 0; i < login->count && !found; i++)
            found = fits(&login->secrets[i], url, host, port) ? &login->secrets[i] : NULL;
    curl_free(host);
    curl_free(port);
    curl_free(user);
    curl_url_cleanup(parsed);
    return found;
}

static bool give_cookies(const web_login *login, const http_call *call)
{
    CURL *easy = call->attempt->easy;
    bool is_given = !curl_easy_setopt(easy, CURLOPT_COOKIEFILE, "");
    pthread_mutex_lock(&cookie_lock);
    const struct curl_slist *cookie = call->cookies ? call->cookies : login->cookies;
    for (; cookie && is_given; cookie = cookie->next)
        is_given = !curl_easy_setopt(easy, CURLOPT_COOKIELIST, cookie->data);
    pthread_mutex_unlock(&cookie_lock);
    return is_given;
}

int login_prepare(web_login *login, http_call *call)
{
    const host_secret *secret = find_secret(login, call);
    CURL *easy = call->attempt->easy;
    if (!give_cookies(login, call) ||
        (secret && !secret->token &&
         (curl_easy_setopt(easy, CURLOPT_USERNAME, either(secret->user, "")) ||
          curl_easy_setopt(easy, CURLOPT_PASSWORD, secret->password))))
        return error_set(&call->error, ERROR_IO, "libcurl refused an option");
    if (!secret || !secret->token)
        return 0;
    /* Without TLS it is meant for this machine alone, and a proxy would see it. */
    if (!secret->allows_plain && ascii_ncasecmp((char *)call->attempt->url.data, "http:", 5) == 0 &&
        curl_easy_setopt(easy, CURLOPT_NOPROXY, "*"))
        return error_no_memory(&call->error);
    return header_add(&call->attempt->headers, &call->error, "Authorization: Bearer %s",
                      secret->token);
}

int login_note_reply(web_login *login, http_call *call, bool is_last)
{
    if (call_header(call, "Set-Cookie")) {
        curl_slist_free_all(call->cookies);
        call->cookies = NULL;
        if (curl_easy_getinfo(call->attempt->easy, CURLINFO_COOKIELIST, &call->cookies))
            return error_no_memory(&call->error);
    }
    if (!is_last || !call->cookies)
        return 0;
    pthread_mutex_lock(&cookie_lock);
    struct curl_slist *old = login->cookies;
    login->cookies = call->cookies;
    pthread_mutex_unlock(&cookie_lock);
    call->cookies = NULL;
    curl_slist_free_all(old);
    return 0;
}

bool login_was_used(const web_login *login, const http_call *call)
{
    pthread_mutex_lock(&cookie_lock);
    bool has_cookies = login->cookies || call->cookies;
    pthread_mutex_unlock(&cookie_lock);
    return has_cookies || find_secret(login, call);
}

const char *login_advice(const web_login *login, const http_call *call)
{
    const host_secret *secret = find_secret(login, call);
    if (!secret)
        return "if it needs a login, give that host a password in ~/.netrc, or for https a token "
               "in " TOKENS_VARIABLE;
    return secret->token ? "check that host's token in " TOKENS_VARIABLE
                         : "check that host's password in ~/.netrc";
}
