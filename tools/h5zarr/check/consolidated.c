#include "storage/zarr/consolidated.h"
#include "check/check.h"

#include <string.h>

static bool members_agree(const json *a, const json *b, const char *key)
{
    a = json_get(a, key);
    b = json_get(b, key);
    return json_count(a) + json_count(b) == 0 || json_equal(a, b);
}

static bool layouts_agree(const zarr_array *a, const zarr_array *b)
{
    if (a->unsupported || b->unsupported)
        return a->unsupported && b->unsupported;
    return a->type.kind == b->type.kind && a->type.size == b->type.size &&
           a->type.big_endian == b->type.big_endian && a->fill.size == b->fill.size &&
           memcmp(a->fill.data, b->fill.data, a->fill.size) == 0 &&
           memcmp(a->chunk_shape, b->chunk_shape, sizeof a->chunk_shape) == 0 &&
           memcmp(a->object_shape, b->object_shape, sizeof a->object_shape) == 0 &&
           a->key_separator == b->key_separator &&
           a->compression.compressor == b->compression.compressor &&
           a->compression.checksum == b->compression.checksum;
}

/* zarr-python spells its copies in its own way, so they are compared by what they mean. */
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
    error_report error;
    bool agree = zarr_array_parse(a, &first, &error) == 0 &&
                 zarr_array_parse(b, &second, &error) == 0 && layouts_agree(first, second);
    zarr_array_free(first);
    zarr_array_free(second);
    return agree;
}

static void report_stale(checker *check, const char *group, const char *path, const char *how)
{
    check_report(check, FINDING_STALE, "the consolidated metadata of /%s %s /%s%s", group, how,
                 group, path);
}

/* Uses up the entries. */
static int compare_copy(checker *check, const zarr_node *group, json *entries, error_report *error)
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
        int status = prefix ? json_set(check->promised, prefix, json_new_null(), error) : -1;
        free(prefix);
        if (status < 0)
            return -1;
    }
    return 0;
}

/* Readers of ours pass over a .zmetadata that they cannot use, but others stop at it. */
static int check_absent_copy(checker *check, const char *prefix, error_report *error)
{
    char *key = text_format(error, "%s.zmetadata", prefix);
    kv_request request = {.operation = KV_STAT, .key = key};
    int status = key ? kv_run_all(check->store->keys, &request, 1, error) : -1;
    if (status == 0 && request.status == KV_OK)
        check_report(check, FINDING_DAMAGED, "%s is not consolidated metadata", key);
    free(key);
    return status;
}

static int check_group(checker *check, const zarr_node *group, error_report *error)
{
    consolidated_copy copy = {
        .store = check->store->keys, .format = check->store->format, .prefix = group->prefix};
    json *entries = NULL;
    int status = consolidated_read(&copy, &entries, error);
    if (status == 0 && entries)
        status = compare_copy(check, group, entries, error);
    else if (status == 0 && copy.version.state == CONSOLIDATED_WITHDRAWN)
        check_report(
            check, FINDING_STALE,
            "the consolidated metadata of /%s was withdrawn by a writer that has not finished",
            group->prefix);
    else if (status == 0 && copy.format == 2)
        status = check_absent_copy(check, group->prefix, error);
    json_free(entries);
    return status;
}

int check_consolidated(checker *check, error_report *error)
{
    if (!(check->promised = json_new_object()))
        return error_no_memory(error);
    const zarr_tree *tree = &check->store->tree;
    for (const zarr_node *node = tree->nodes; node < tree->nodes + tree->count; node++)
        if (node->document && !zarr_is_array(node->document) && check_group(check, node, error) < 0)
            return -1;
    return 0;
}
