/* Where a reference leads.
 *
 * It is followed only to a location that allow= covers. A bucket is asked at the user's own
 * endpoint, whatever a repository's configuration says, and so with the user's credentials. A web
 * server gets none, unless it is the one that the user named for the references themselves. */
#include "common/runtime.h"
#include "storage/kv/allow.h"
#include "storage/kv/reference/internal.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

/* The store of one bucket or server, with its query. */
typedef struct open_source {
    kv_store *store;
    char name[];
} open_source;

typedef struct seen_version {
    uint64_t location; /* hashes, both */
    uint64_t version;
} seen_version;

/* Guards every store's `sources` and `versions`. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &lock)

static bool is_web(const char *location)
{
    return strncmp(location, "http://", 7) == 0 || strncmp(location, "https://", 8) == 0;
}

/* As fsspec has it, a relative path starts from the working directory. Failing that, or where the
 * references are on a server, it starts beside them. */
static char *make_absolute(const reference_store *store, const char *path, error_report *error)
{
    const char *home = store->base.location;
    if (*home == '/' && store->directory) {
        char *here = text_format(error, "%s/%s", store->directory, path);
        if (!here || access(here, F_OK) == 0)
            return here;
        free(here);
    }
    return text_format(error, "%.*s%s", (int)(kv_last_name(home) - home), home, path);
}

static int check_allowed(const reference_store *store, const char *location, error_report *error)
{
    if (store->owns_home && allow_is_within(store->base.location, location))
        return 0;
    return allow_check_reference(store->allowed, location, error);
}

/* A path that leads nowhere is checked too, so that the error says nothing of other places. */
static int locate(const reference_store *store, const char *name, char **location,
                  error_report *error)
{
    if (!(*location = allow_tidy(name, store->has_escapes, error)))
        return error_wrap(error, "its reference cannot be followed");
    if (**location != '/')
        return check_allowed(store, *location, error);
    char *real = realpath(*name == '/' ? name : *location, NULL);
    int code = errno;
    if (real) {
        free(*location);
        *location = real;
    }
    if (check_allowed(store, *location, error) < 0)
        return -1;
    return real ? 0 : error_system(error, code, "its source %s", *location);
}

static void close_source(open_source *source)
{
    (void)kv_close(source->store, ERROR_IGNORED); /* nothing was written */
    free(source);
}

static open_source *open_new(const reference_store *store, const char *name, error_report *error)
{
    const kv_settings *own = &store->base.settings;
    kv_settings settings = {.anonymous = own->anonymous, .connections = own->connections};
    kv_opener opener = *name ? store->find_opener(name) : reference_open_files;
    if (is_web(name) && !allow_is_within(name, store->base.location))
        settings.anonymous = true;
    if (!opener) {
        error_format(error, ERROR_UNSUPPORTED,
                     "its reference leads to %s, and %.*s is not supported", name,
                     (int)(allow_skip_scheme(name) - name), name);
        return NULL;
    }
    open_source *source = malloc(sizeof *source + strlen(name) + 1);
    if (!source) {
        error_no_memory(error);
        return NULL;
    }
    memcpy(source->name, name, strlen(name) + 1);
    if (kv_open(opener, name, KV_READ, &settings, &source->store, error) == 0)
        return source;
    free(source);
    return NULL;
}

/* Opening takes other locks, so two threads may both do it, and the first to finish wins. */
static kv_store *store_named(reference_store *store, const char *name, error_report *error)
{
    size_t length = strlen(name);
    pthread_mutex_lock(&lock);
    open_source *kept = map_get(&store->sources, name, length);
    pthread_mutex_unlock(&lock);
    open_source *opened = kept ? NULL : open_new(store, name, error);
    if (opened) {
        pthread_mutex_lock(&lock);
        kept = map_get(&store->sources, name, length);
        if (!kept && map_put(&store->sources, opened->name, length, opened, error) == 0)
            kept = opened;
        pthread_mutex_unlock(&lock);
        if (kept != opened)
            close_source(opened);
    }
    return kept ? kept->store : NULL;
}

static int open_location(reference_store *store, const char *text, source_object *source,
                         error_report *error)
{
    const char *location = source->location, *host = allow_skip_scheme(location);
    const char *path = strchr(host ? host : location, '/');
    if (!path || !path[1] || path == host)
        return error_set(error, ERROR_CORRUPT, "its reference leads to %s, which is no file",
                         location);
    const char *query = is_web(location) ? text + strcspn(text, "?#") : "";
    char *name =
        text_format(error, "%.*s%s", (int)(path - location), location, *query == '?' ? query : "");
    source->key = path + 1;
    source->store = name ? store_named(store, name, error) : NULL;
    free(name);
    return source->store ? 0 : -1;
}

int source_follow(reference_store *store, reference_kind kind, const char *text,
                  source_object *source, error_report *error)
{
    if (kind == REFERENCE_OWN) {
        *source = (source_object){store->home, text,
                                  text_format(error, "%s/%s", store->base.location, text)};
        return source->location ? 0 : -1;
    }
    *source = (source_object){0};
    bool is_absolute = *text == '/' || allow_skip_scheme(text);
    char *absolute = is_absolute ? NULL : make_absolute(store, text, error);
    int status = (!is_absolute && !absolute) ||
                         locate(store, absolute ? absolute : text, &source->location, error) < 0
                     ? -1
                     : open_location(store, text, source, error);
    free(absolute);
    return status;
}

static int note_version(reference_store *store, seen_version version, error_report *error)
{
    seen_version *kept = malloc(sizeof *kept);
    if (!kept)
        return error_no_memory(error);
    *kept = version;
    if (map_put(&store->versions, &kept->location, sizeof kept->location, kept, error) == 0)
        return 0;
    free(kept);
    return -1;
}

/* A query may choose the object, and each query has a store of its own. */
static int check_as_first_seen(reference_store *store, const source_object *source,
                               const kv_request *reply, error_report *error)
{
    const char *location = source->location;
    uint64_t facts[] = {reply->object_size,
                        reply->reply.etag ? reply->reply.etag : (uint64_t)reply->reply.modified};
    seen_version now = {hash_bytes(location, strlen(location)) ^ (uintptr_t)source->store,
                        hash_bytes(facts, sizeof facts)};
    int status = 0;
    pthread_mutex_lock(&lock);
    const seen_version *first = map_get(&store->versions, &now.location, sizeof now.location);
    if (!first)
        status = note_version(store, now, error);
    else if (first->version != now.version)
        status = error_set(error, ERROR_IO, "its source %s has changed since the file was opened",
                           location);
    pthread_mutex_unlock(&lock);
    return status;
}

int source_check_version(reference_store *store, const source_object *source,
                         const chunk_reference *reference, const kv_request *reply,
                         error_report *error)
{
    const char *location = source->location;
    bool by_etag = reference->etag != 0;
    if (!by_etag && reference->modified == 0)
        return check_as_first_seen(store, source, reply, error);
    if (by_etag ? reply->reply.etag == 0 : reply->reply.modified < 0)
        return error_set(error, ERROR_UNSUPPORTED,
                         "the server gives no %s for its source %s, which may have changed since "
                         "it was referenced",
                         by_etag ? "ETag" : "Last-Modified", location);
    if (by_etag ? reply->reply.etag == reference->etag
                : reply->reply.modified <= reference->modified)
        return 0;
    return error_set(error, ERROR_CORRUPT,
                     "its source %s has changed since it was referenced: it has %s", location,
                     by_etag ? "another ETag" : "a later time");
}

void source_close_all(reference_store *store)
{
    size_t cursor = 0;
    for (open_source *source; (source = map_next(&store->sources, &cursor));)
        close_source(source);
    cursor = 0;
    for (seen_version *seen; (seen = map_next(&store->versions, &cursor));)
        free(seen);
    map_free(&store->sources);
    map_free(&store->versions);
}
