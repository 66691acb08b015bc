/* The record of an unfinished run: one JSON object. */
#include "destination/internal.h"
#include "storage/kv/resolver/resolver.h"

#include <stdlib.h>

int record_read(kv_store *store, const char *key, json **record, error_report *error)
{
    kv_request get = {.operation = KV_GET, .key = key};
    int status = kv_run_all(store, &get, 1, error);
    *record = NULL;
    if (get.status == KV_OK && json_parse(buffer_view(&get.body), record, error) < 0 &&
        error->kind == ERROR_NO_MEMORY)
        status = -1;
    kv_request_free(&get);
    return status;
}

static int record_write(kv_store *store, const char *key, const json *record, error_report *error)
{
    byte_buffer text = {0};
    int status = json_print(record, &text, error);
    byte_view content = buffer_view(&text);
    kv_request put = {KV_PUT, key, .parts = &content, .part_count = 1};
    if (status == 0)
        status = kv_run_all(store, &put, 1, error);
    buffer_free(&text);
    return status;
}

/* Gives the key, from malloc. A local record is reached from above, where there is a store even
 * if the site is a native file or nothing. */
static char *find_record(convert_destination *destination, bool is_beside, kv_store **store,
                         error_report *error)
{
    if (destination->is_url && site_open(destination, KV_LOCK_NEVER, error) < 0)
        return NULL;
    *store = destination->is_url ? destination->keys : destination->home;
    if (destination->is_url)
        return text_format(error, RECORD_NAME);
    return is_beside
               ? text_format(error, "%s" RECORD_NAME "/record",
                             resolver_last_part(destination->name))
               : text_format(error, "%s/" RECORD_NAME, resolver_last_part(destination->partial));
}

static int load(convert_destination *destination, bool is_beside, json **record,
                error_report *error)
{
    kv_store *store;
    char *key = find_record(destination, is_beside, &store, error);
    int status = key ? record_read(store, key, record, error) : -1;
    free(key);
    return status;
}

static int save(convert_destination *destination, bool is_beside, error_report *error)
{
    kv_store *store;
    char *key = find_record(destination, is_beside, &store, error);
    int status = key ? record_write(store, key, destination->record, error) : -1;
    free(key);
    return status;
}

int record_load(convert_destination *destination, json **record, error_report *error)
{
    return load(destination, site_is_file(destination), record, error);
}

int record_save(convert_destination *destination, error_report *error)
{
    return save(destination, site_is_file(destination), error);
}

int record_load_beside(convert_destination *destination, json **record, error_report *error)
{
    return load(destination, true, record, error);
}

int record_save_beside(convert_destination *destination, error_report *error)
{
    return save(destination, true, error);
}

bool record_has_mark(const json *record, uint64_t mark)
{
    uint64_t found;
    return json_to_uint64(json_get(record, RECORD_MARK), &found) && found == mark;
}

/* From both places, since an earlier run may have built another container. */
int record_remove(convert_destination *destination, error_report *error)
{
    kv_store *store;
    char *key = find_record(destination, false, &store, error);
    int status = key ? keys_delete_one(store, key, error) : -1;
    free(key);
    if (status < 0 || destination->is_url)
        return status;
    char *folder = text_format(error, "%s" RECORD_NAME "/", resolver_last_part(destination->name));
    status = folder ? kv_delete_prefix(store, folder, error) : -1;
    free(folder);
    return status;
}

static int differ(const char *subject, const json *then, const json *now, error_report *error)
{
    if (!then || !now)
        return error_set(error, ERROR_INVALID, "%s run has %s", then ? "only that" : "only this",
                         subject);
    return error_set(error, ERROR_INVALID, "%s was %s, and is now %s", subject,
                     json_text(then) ? json_text(then) : "?", json_text(now));
}

static bool describes(const json *value, const char *source)
{
    const char *text = json_text(value);
    return source && text && strncmp(text, source, strlen(source)) == 0 &&
           strncmp(text + strlen(source), " (", 2) == 0;
}

int record_check(const json *record, const json *fingerprint, const char *replaced,
                 error_report *error)
{
    const json *earlier = json_get(record, RECORD_FINGERPRINT);
    JSON_EACH (now, fingerprint) {
        const json *then = json_get(earlier, json_key(now));
        if (!json_equal(then, now) && !(describes(then, replaced) && describes(now, replaced)))
            return differ(json_key(now), then, now, error);
    }
    JSON_EACH (then, earlier)
        if (!json_get(fingerprint, json_key(then)))
            return differ(json_key(then), then, NULL, error);
    return 0;
}
