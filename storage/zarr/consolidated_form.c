#include "storage/zarr/consolidated_form.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

json *holder_new(int format)
{
    const char *text = format == 2
                           ? "{\"zarr_consolidated_format\":1,\"metadata\":{}}"
                           : "{\"kind\":\"inline\",\"must_understand\":false,\"metadata\":{}}";
    json *holder = NULL;
    return json_parse(view_of_text(text), &holder, ERROR_IGNORED) < 0 ? NULL : holder;
}

consolidated_version holder_version(const json *holder)
{
    consolidated_version version = {.state = CONSOLIDATED_ABSENT};
    const char *nonce = json_text(holder);
    if (nonce) {
        version.state = CONSOLIDATED_WITHDRAWN;
    } else if (json_kind_of(json_get(holder, "metadata")) == JSON_OBJECT) {
        version.state = CONSOLIDATED_PRESENT;
        nonce = json_text(json_get(holder, "nonce"));
    }
    if (nonce)
        (void)snprintf(version.nonce, sizeof version.nonce, "%s", nonce);
    return version;
}

/* Copies the members of `metadata` whose last name is `name` into the entries. */
static int take_v2(const json *metadata, const char *name, json *entries, error_report *error)
{
    JSON_EACH (member, metadata) {
        const char *key = json_key(member);
        const char *slash = strrchr(key, '/');
        if (strcmp(slash ? slash + 1 : key, name) != 0 || json_kind_of(member) != JSON_OBJECT)
            continue;
        char *path = strndup(key, slash ? (size_t)(slash - key) : 0);
        if (!path)
            return error_no_memory(error);
        int status = 0;
        if (strcmp(name, ".zattrs") != 0)
            status = json_set(entries, path, json_copy(member), error);
        else if (json_get(entries, path))
            status = json_set(json_get(entries, path), "attributes", json_copy(member), error);
        free(path);
        if (status < 0)
            return -1;
    }
    return 0;
}

json *holder_take_entries(json *holder, int format)
{
    json *entries = format == 3 ? json_detach(holder, "metadata") : json_new_object();
    const json *metadata = json_get(holder, "metadata");
    if (format == 2 && (take_v2(metadata, ".zgroup", entries, ERROR_IGNORED) < 0 ||
                        take_v2(metadata, ".zarray", entries, ERROR_IGNORED) < 0 ||
                        take_v2(metadata, ".zattrs", entries, ERROR_IGNORED) < 0)) {
        json_free(entries);
        return NULL;
    }
    JSON_EACH (entry, entries)
        json_free(json_detach(entry, "consolidated_metadata"));
    return entries;
}

static char *v2_key(const char *path, size_t length, const char *name, error_report *error)
{
    return text_format(error, "%.*s%s%s", (int)length, path, length ? "/" : "", name);
}

/* Owns `value`. NULL removes the member. */
static int put_v2_member(json *metadata, const char *path, const char *name, json *value,
                         error_report *error)
{
    char *key = v2_key(path, strlen(path), name, error);
    int status = key ? 0 : -1;
    if (key && value)
        status = json_set(metadata, key, value, error);
    else
        json_free(key ? json_detach(metadata, key) : value);
    free(key);
    return status;
}

static int put_v2(json *metadata, const char *path, const json *entry, error_report *error)
{
    json *fields = json_copy(entry);
    if (!fields)
        return error_no_memory(error);
    bool is_array = zarr_is_array(entry);
    if (put_v2_member(metadata, path, ".zattrs", json_detach(fields, "attributes"), error) < 0) {
        json_free(fields);
        return -1;
    }
    if (put_v2_member(metadata, path, is_array ? ".zarray" : ".zgroup", fields, error) < 0)
        return -1;
    return put_v2_member(metadata, path, is_array ? ".zgroup" : ".zarray", NULL, error);
}

json *consolidated_entry(const json *document, int format)
{
    return format == 3 && zarr_is_array(document) ? json_new_printed(document)
                                                  : json_copy(document);
}

static int put_v3(json *metadata, const char *path, const json *entry, error_report *error)
{
    if (*path == '\0')
        return 0;
    if (json_set(metadata, path, json_copy(entry), error) < 0)
        return -1;
    /* Without a holder of its own, zarr-python would list an empty group in the store. */
    return json_kind_of(entry) == JSON_PRINTED || zarr_is_array(entry)
               ? 0
               : json_set(json_get(metadata, path), "consolidated_metadata", holder_new(3), error);
}

static int check_parent(const json *metadata, int format, const char *path, bool *lacks_group,
                        error_report *error)
{
    const char *slash = strrchr(path, '/');
    if (!slash)
        return 0;
    size_t length = (size_t)(slash - path);
    char *key = format == 2 ? v2_key(path, length, ".zgroup", error)
                            : text_format(error, "%.*s", (int)length, path);
    if (!key)
        return -1;
    if (!json_get(metadata, key))
        *lacks_group = true;
    free(key);
    return 0;
}

static size_t depth_of(const char *path)
{
    size_t depth = 0;
    for (; *path; path++)
        depth += *path == '/';
    return depth;
}

static int compare_paths(const void *a, const void *b)
{
    const char *first = *(const char *const *)a;
    const char *second = *(const char *const *)b;
    size_t first_depth = depth_of(first);
    size_t second_depth = depth_of(second);
    if (first_depth != second_depth)
        return first_depth < second_depth ? -1 : 1;
    return strcmp(first, second);
}

/* zarr-python loses nodes unless siblings lie together. */
static int sort_entries(json *metadata, error_report *error)
{
    int status = -1;
    const char **paths = (const char **)calloc(json_count(metadata) + 1, sizeof *paths);
    size_t count = 0;
    if (!paths)
        return error_no_memory(error);
    JSON_EACH (entry, metadata)
        paths[count++] = json_key(entry);
    qsort((void *)paths, count, sizeof *paths, compare_paths);
    for (size_t i = 0; i < count; i++)
        if (json_set(metadata, paths[i], json_detach(metadata, paths[i]), error) < 0)
            goto done;
    status = 0;
done:
    free((void *)paths);
    return status;
}

int holder_put_entries(json *holder, int format, const json *entries, bool *lacks_group,
                       error_report *error)
{
    json *metadata = json_get(holder, "metadata");
    bool added_below = false;
    JSON_EACH (entry, entries) {
        const char *path = json_key(entry);
        added_below |= strchr(path, '/') && !json_get(metadata, path);
        if (json_kind_of(entry) == JSON_NULL)
            holder_remove_tree(holder, path);
        else if ((format == 2 ? put_v2 : put_v3)(metadata, path, entry, error) < 0)
            return -1;
    }
    JSON_EACH (entry, entries) {
        if (json_kind_of(entry) != JSON_NULL &&
            check_parent(metadata, format, json_key(entry), lacks_group, error) < 0)
            return -1;
    }
    return added_below && format == 3 ? sort_entries(metadata, error) : 0;
}

void holder_remove_tree(json *holder, const char *path)
{
    json *metadata = json_get(holder, "metadata");
    size_t length = strlen(path);
    json *next = NULL;
    for (json *entry = json_first(metadata); entry; entry = next) {
        next = json_next(entry);
        const char *key = json_key(entry);
        if (strncmp(key, path, length) == 0 && (key[length] == '/' || key[length] == '\0'))
            json_free(json_detach(metadata, key));
    }
}

int holder_find_array(json *holder, int format, const char *path, json **document,
                      error_report *error)
{
    char *key = format == 2 ? v2_key(path, strlen(path), ".zarray", error) : NULL;
    if (format == 2 && !key)
        return -1;
    *document = json_get(json_get(holder, "metadata"), key ? key : path);
    if (!zarr_is_array(*document))
        *document = NULL;
    free(key);
    return 0;
}
