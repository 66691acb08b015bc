/* Compares consolidated metadata with the nodes that it lists. */
#include "check/check.h"

#include <string.h>

static bool members_agree(const json *a, const json *b, const char *key)
{
    a = json_get(a, key);
    b = json_get(b, key);
    return json_count(a) + json_count(b) == 0 || json_equal(a, b);
}

/* zarr-python respells the documents that it consolidates, so they are compared by meaning. */
static bool documents_agree(const json *a, const json *b)
{
    if (json_equal(a, b))
        return true;
    if (zarr_is_array(a) != zarr_is_array(b) || !members_agree(a, b, "attributes") ||
        !members_agree(a, b, "shape") || !members_agree(a, b, "dimension_names") ||
        !members_agree(a, b, "hdf5"))
        return false;
    if (!zarr_is_array(a))
        return true;
    zarr_array *first = NULL, *second = NULL;
    bool agree =
        zarr_array_parse(a, &first, ERROR_IGNORED) == 0 &&
        zarr_array_parse(b, &second, ERROR_IGNORED) == 0 && zarr_array_same_layout(first, second) &&
        (first->unsupported || views_equal(buffer_view(&first->fill), buffer_view(&second->fill)));
    zarr_array_free(first);
    zarr_array_free(second);
    return agree;
}

static void report_stale(checker *check, const char *group, const char *path, const char *how)
{
    check_report(check, FINDING_STALE, "the consolidated metadata of /%s %s /%s%s", group, how,
                 group, path);
}

/* Removes from `entries` each one that has a node. */
static int compare_entries(checker *check, const zarr_node *group, json *entries,
                           error_report *error)
{
    const zarr_node *end = check->store->tree.nodes + check->store->tree.count;
    size_t length = strlen(group->prefix);
    for (const zarr_node *node = group;
         node < end && strncmp(node->prefix, group->prefix, length) == 0; node++) {
        char *path = strndup(node->prefix + length, strlen(node->prefix + length) - (node > group));
        if (!path)
            return error_no_memory(error);
        json *entry = node->document || node->damage ? json_detach(entries, path) : NULL;
        if (node->document && !entry && node > group)
            report_stale(check, group->prefix, path, "lacks");
        else if (node->document && entry && !documents_agree(node->document, entry))
            report_stale(check, group->prefix, path, "differs from");
        json_free(entry);
        free(path);
    }
    for (const json *entry = json_first(entries); entry; entry = json_next(entry)) {
        report_stale(check, group->prefix, json_key(entry), "still lists");
        char *prefix = text_format(error, "%s%s/", group->prefix, json_key(entry));
        int status = prefix ? json_set(check->listed, prefix, json_new_null(), error) : -1;
        free(prefix);
        if (status < 0)
            return -1;
    }
    return 0;
}

/* The connector ignores a .zmetadata that it cannot parse, but other readers fail on it. */
static int check_unusable(checker *check, const char *prefix, error_report *error)
{
    char *key = text_format(error, "%s.zmetadata", prefix);
    kv_request request = {.operation = KV_STAT, .key = key};
    if (!key)
        return -1;
    int status = kv_run_all(check->store->keys, &request, 1, error);
    if (request.status == KV_OK)
        check_report(check, FINDING_DAMAGED, "%s is not consolidated metadata", key);
    free(key);
    return status;
}

static int check_group(checker *check, const zarr_node *group, error_report *error)
{
    consolidated_group copy = {
        .store = check->store->keys, .format = check->store->root.format, .prefix = group->prefix};
    json *entries = NULL;
    if (consolidated_read(&copy, &entries, error) < 0)
        return -1;
    int status = 0;
    if (entries)
        status = compare_entries(check, group, entries, error);
    else if (copy.version.state == CONSOLIDATED_WITHDRAWN)
        check_report(
            check, FINDING_STALE,
            "the consolidated metadata of /%s was withdrawn by a writer that has not finished",
            group->prefix);
    else if (copy.format == 2)
        status = check_unusable(check, group->prefix, error);
    else if (group->consolidated.state == CONSOLIDATED_PRESENT)
        check_report(check, FINDING_DAMAGED,
                     "the consolidated metadata in %szarr.json cannot be parsed", group->prefix);
    json_free(entries);
    return status;
}

int check_consolidated(checker *check, error_report *error)
{
    if (!(check->listed = json_new_object()))
        return error_no_memory(error);
    const zarr_tree *tree = &check->store->tree;
    for (const zarr_node *node = tree->nodes; node < tree->nodes + tree->count; node++)
        if (node->document && !zarr_is_array(node->document) && check_group(check, node, error) < 0)
            return -1;
    return 0;
}
