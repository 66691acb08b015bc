#include "storage/zarr/consolidated_patch.h"

#include "common/limits.h"
#include "storage/zarr/consolidated_form.h"
#include "storage/zarr/tree.h"

#include <stdlib.h>
#include <string.h>

enum {
    MOST_WRITTEN = 32 << 20, /* bytes of entries; the nodes of any more are read again */
};

void patch_clear(consolidated_patch *patch)
{
    buffer_free(&patch->text);
    json_free(patch->written);
    json_free(patch->unknown);
    *patch = (consolidated_patch){0};
}

/* Owns `value`. */
static void remember(consolidated_patch *patch, json **paths, const char *path, json *value)
{
    if (!(*paths = json_with(*paths ? *paths : json_new_object(), path, value)))
        patch_clear(patch);
}

void patch_doubt(consolidated_patch *patch, const char *path)
{
    if (!*path)
        patch_clear(patch);
    if (patch->has_lines)
        remember(patch, &patch->unknown, path, json_new_null());
}

void patch_begin(consolidated_patch *patch, int format, byte_buffer *text, byte_view holder)
{
    patch_clear(patch);
    patch->has_lines = true;
    if (holder_find_lines(holder, format, &patch->lines)) {
        patch->text = *text;
        *text = (byte_buffer){0};
    } else if (holder_make_lines(holder, &patch->text, ERROR_IGNORED) == 0) {
        patch->lines = buffer_view(&patch->text);
    } else {
        patch_clear(patch);
    }
}

void patch_note(consolidated_patch *patch, int format, const char *path, const json *document)
{
    /* A v3 group does not list itself. */
    if (!patch->has_lines || (format == 3 && !*path))
        return;
    patch->written_size -= entry_size(json_get(patch->written, path));
    if (patch->written_size > MOST_WRITTEN) {
        json_free(json_detach(patch->written, path));
        patch_doubt(patch, path);
        return;
    }
    json *entry = entry_new(document, format);
    patch->written_size += entry_size(entry);
    remember(patch, &patch->written, path, entry);
}

/* Whether the node, or a group above it, is among the paths. `path` is changed for a moment. */
static bool is_within(const json *paths, char *path, bool counts_itself)
{
    bool found = counts_itself && json_get(paths, path);
    for (char *slash = path; paths && !found && (slash = strchr(slash + 1, '/')); *slash = '/') {
        *slash = '\0';
        found = json_get(paths, path) != NULL;
    }
    return found;
}

void patch_compare(consolidated_patch *patch, int format, const char *path, const json *document)
{
    error_report ignored;
    bool matches = true;
    if (!patch->has_lines || !*path || json_get(patch->written, path))
        return;
    char *copy = strdup(path);
    if (!copy ||
        (!is_within(patch->unknown, copy, true) &&
         lines_match(patch->lines, format, path, document, &matches, &ignored) < 0) ||
        !matches)
        patch_clear(patch);
    free(copy);
}

/* Other readers refuse an entry whose group has none, so the store must tell what that group is. */
static int doubt_missing_group(const consolidated_patch *patch, int format, const char *path,
                               json *unknown, error_report *error)
{
    char *above = strchr(path, '/') ? strdup(path) : NULL;
    int status = above || !strchr(path, '/') ? 0 : error_no_memory(error);
    bool found = true;
    for (char *slash = above; above && found && status == 0 && (slash = strchr(slash + 1, '/'));
         *slash = '/') {
        *slash = '\0';
        if (!json_get(patch->written, above))
            status = lines_have_group(patch->lines, format, above, &found, error);
        if (status == 0 && !found && !json_get(unknown, above))
            status = json_set(unknown, above, json_new_null(), error);
    }
    free(above);
    return status;
}

static int doubt_missing_groups(consolidated_patch *patch, int format, error_report *error)
{
    if (!patch->unknown && !(patch->unknown = json_new_object()))
        return error_no_memory(error);
    const json *lists[] = {patch->written, patch->unknown};
    for (size_t i = 0; i < COUNT_OF(lists); i++)
        JSON_EACH (member, lists[i])
            if (doubt_missing_group(patch, format, json_key(member), patch->unknown, error) < 0)
                return -1;
    return 0;
}

static int put_written(consolidated_patch *patch, json *edits, error_report *error)
{
    for (const json *entry; (entry = json_first(patch->written));) {
        char *path = strdup(json_key(entry));
        int status = path ? 0 : error_no_memory(error);
        json *taken = json_detach(patch->written, path);
        if (path && !(*path && is_within(patch->unknown, path, true)))
            status = edits_put(edits, path, taken, error);
        else
            json_free(taken);
        free(path);
        if (status < 0)
            return -1;
    }
    return 0;
}

/* Adds the top of each unknown tree to `tree`, and removes what the lines have of it. */
static int list_unknown(const consolidated_patch *patch, const char *prefix, zarr_tree *tree,
                        json *edits, error_report *error)
{
    JSON_EACH (member, patch->unknown) {
        char *path = strdup(json_key(member));
        int status = path ? 0 : error_no_memory(error);
        if (path && !is_within(patch->unknown, path, false))
            status = edits_remove_tree(edits, path, error) < 0
                         ? -1
                         : zarr_tree_add(tree, prefix, path, error);
        free(path);
        if (status < 0)
            return -1;
    }
    return 0;
}

typedef struct scan {
    int format;
    size_t prefix_size;
    json *edits;
    uint64_t size;
} scan;

static int put_node(void *context, zarr_node *node, error_report *error)
{
    scan *work = context;
    const char *below = node->prefix + work->prefix_size;
    if (!zarr_is_node(node->document, work->format) || (work->format == 3 && !*below))
        return 0;
    char *path = strndup(below, strlen(below) - (*below != '\0'));
    if (!path)
        return error_no_memory(error);
    json *entry = entry_new(node->document, work->format);
    work->size += entry_size(entry);
    int status = edits_put(work->edits, path, entry, error);
    free(path);
    return status == 0 && work->size > MAX_DOCUMENT_SIZE ? json_refuse_size(error) : status;
}

int patch_finish(consolidated_patch *patch, kv_store *store, int format, const char *prefix,
                 json **edits, error_report *error)
{
    int status = -1;
    zarr_tree tree = {0};
    scan work = {format, strlen(prefix), *edits = json_new_object(), patch->written_size};
    if (!*edits)
        return error_no_memory(error);
    if (patch->has_lines ? doubt_missing_groups(patch, format, error) < 0 ||
                               put_written(patch, *edits, error) < 0 ||
                               list_unknown(patch, prefix, &tree, *edits, error) < 0
                         : zarr_tree_add(&tree, prefix, "", error) < 0)
        goto done;
    status = zarr_tree_visit(store, format, &tree, put_node, &work, error);
done:
    zarr_tree_free(&tree);
    return status;
}
