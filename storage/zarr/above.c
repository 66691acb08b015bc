#include "storage/zarr/above.h"

#include "storage/zarr/consolidated.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

const char *const zarr_group_keys[] = {"zarr.json", ".zmetadata", ".zgroup", NULL};

/* The format of the consolidated metadata that each of those may hold, or have withdrawn. */
static const int FORMATS[] = {3, 2, 2};

/* Whether an entry is the node at `path`, lies below it, or is the node that holds it. */
static bool lists(const json *entries, const char *path)
{
    const char *slash = strrchr(path, '/');
    size_t length = strlen(path), parent = slash ? (size_t)(slash - path) : 0;
    JSON_EACH (entry, entries) {
        const char *key = json_key(entry);
        if ((strncmp(key, path, length) == 0 && (!key[length] || key[length] == '/')) ||
            (strlen(key) == parent && strncmp(key, path, parent) == 0))
            return true;
    }
    return !slash;
}

static bool is_forbidden(const error_report *error)
{
    return error->system_code == EACCES || error->system_code == EPERM;
}

/* Metadata that is withdrawn will be rebuilt, with whatever lies below it. */
static int read_cover(kv_store *store, int format, const char *path, size_t length,
                      zarr_above *above, error_report *error)
{
    json *entries = NULL;
    char *prefix = text_format(error, "%.*s", (int)length, path);
    consolidated_group group = {.store = store, .format = format, .prefix = prefix};
    int status = prefix ? consolidated_read(&group, &entries, error) : -1;
    if (status == 0 && format == 2 && !entries)
        status = consolidated_read(&group, NULL, error);
    above->cover_length = length;
    above->is_covered =
        entries ? lists(entries, path + length) : group.version.state == CONSOLIDATED_WITHDRAWN;
    json_free(entries);
    free(prefix);
    return status < 0 && !is_forbidden(error) ? -1 : 0;
}

static int take_reply(kv_store *store, const kv_request *reply, size_t key, const char *path,
                      zarr_above *above, error_report *error)
{
    if (reply->status == KV_FAILED && reply->error.kind != ERROR_CORRUPT &&
        !is_forbidden(&reply->error)) {
        *error = reply->error;
        return -1;
    }
    above->has_group |= reply->status == KV_OK;
    if (reply->status != KV_OK ||
        (key > 0 && FORMATS[key - 1] == FORMATS[key] && reply[-1].status == KV_OK))
        return 0;
    size_t length = strlen(reply->key) - strlen(zarr_group_keys[key]);
    return read_cover(store, FORMATS[key], path, length, above, error);
}

int zarr_look_above(kv_store *store, const char *path, zarr_above *above, error_report *error)
{
    int status = -1;
    size_t levels = 1, count = 0;
    *above = (zarr_above){0};
    for (const char *at = path; *at; at++)
        levels += *at == '/';
    kv_request *requests = calloc(levels * COUNT_OF(FORMATS), sizeof *requests);
    if (!requests)
        return error_no_memory(error);
    for (size_t level = 0, length = 0; level < levels; level++) {
        for (const char *const *name = zarr_group_keys; *name; name++) {
            char *key = text_format(error, "%.*s%s", (int)length, path, *name);
            if (!key)
                goto done;
            requests[count++] = (kv_request){.operation = KV_STAT, .key = key, .status = KV_ABSENT};
        }
        length += strcspn(path + length, "/") + 1;
    }
    if (kv_run_all(store, requests, count, error) < 0 && error->kind == ERROR_NO_MEMORY)
        goto done;
    status = 0;
    for (size_t i = 0; i < count && status == 0 && !above->is_covered; i++)
        status = take_reply(store, &requests[i], i % COUNT_OF(FORMATS), path, above, error);
done:
    kv_requests_free_with_keys(requests, count);
    free(requests);
    return status;
}
