/* Sorts a store's keys into chunks to decode, leftovers and the rest. */
#include "check/check.h"
#include "common/runtime.h"
#include "core/link_table.h"
#include "core/progress.h"
#include "storage/kv/claim.h"
#include "storage/model/format/contents.h"
#include "storage/model/model.h"

#include <inttypes.h>
#include <string.h>

/* What lies under an array, or under a directory that is no node. */
typedef struct contents {
    zarr_array *array;
    kv_listing keys;
} contents;

static int check_temporary_files(checker *check, error_report *error)
{
    kv_listing files = {0};
    int status = -1;
    if (kv_list_leftovers(check->store->keys, &files, error) < 0)
        goto done;
    for (size_t i = 0; i < files.count; i++) {
        const char *key = files.entries[i].name;
        if (check->clean && kv_delete_keys(check->store->keys, &key, 1, error) < 0)
            goto done;
        check_report(check, FINDING_LEFTOVER, "%s, %s", key,
                     strstr(key, LEASE_FOLDER "/") == key ? "a dead writer's lease"
                                                          : "a temporary file");
    }
    status = 0;
done:
    kv_listing_free(&files);
    return status;
}

/* Opening for writing finishes a truncation, and fails if its writer is alive. */
static int check_truncation(checker *check, error_report *error)
{
    const named_store *store = check->store;
    model_file *file;
    if (!store->is_truncated)
        return 0;
    if (check->clean &&
        (model_file_open(kv_location(store->keys), true, &store->options, &file, error) < 0 ||
         model_file_release(file, error) < 0))
        return -1;
    check_report(check, FINDING_LEFTOVER,
                 "all but zarr.json, from a truncation that was cut short");
    return 0;
}

/* Such a prefix is ours by its name, and its writer holds a claim on it for as long as it lives. */
static int check_unlinked(checker *check, const char *prefix, error_report *error)
{
    store_contents found = {.store = check->store->keys, .format = check->store->root.format};
    kv_claim claim = {prefix, .is_exclusive = true};
    int status = -1;
    if (check->clean && kv_claim_all(found.store, &claim, 1, error) < 0)
        return -1;
    if (claim.is_granted &&
        (contents_read(&found, prefix, error) < 0 || contents_delete(&found, error) < 0))
        goto done;
    if (check->clean && !claim.is_granted)
        check_report(check, FINDING_UNCHECKED, "/%s is in use by a writer", prefix);
    else if (found.other)
        check_report(check, FINDING_UNCHECKED, "%s is not part of the store", found.other);
    else
        check_report(check, FINDING_LEFTOVER, "%s, chunks of no array", prefix);
    status = 0;
done:
    kv_unclaim(found.store, prefix);
    contents_free(&found);
    return status;
}

/* Any other directory that is no node stays. Chunks in it may be those of an array whose document
 * is away, or is about to be written. */
static int check_directory(checker *check, const char *prefix, const kv_listing *keys,
                           error_report *error)
{
    if (keys->count == 0)
        return 0;
    if (strncmp(prefix, ORPHAN_PREFIX, strlen(ORPHAN_PREFIX)) == 0)
        return check_unlinked(check, prefix, error);
    if (json_get(check->listed, prefix))
        check_report(check, FINDING_DAMAGED,
                     "/%s has lost its metadata, of which the consolidated metadata has a copy",
                     prefix);
    else
        check_report(check, FINDING_UNCHECKED, "/%s is neither a group nor an array", prefix);
    return 0;
}

static bool is_inside(const zarr_array *array, const uint64_t *position)
{
    for (unsigned axis = 0; axis < array->rank; axis++)
        if (array->shape[axis] == 0 ||
            position[axis] > (array->shape[axis] - 1) / array->object_shape[axis])
            return false;
    return true;
}

/* Leaves in the listing only the chunks that a reader would use. The others stay in the store,
 * since a writer stores rows before the shape that shows them. */
static void keep_chunks(checker *check, const char *prefix, contents *found)
{
    struct kv_entry *entries = found->keys.entries;
    size_t kept = 0;
    for (size_t i = 0; i < found->keys.count; i++) {
        struct kv_entry entry = entries[i];
        uint64_t position[MAX_RANK];
        if (!zarr_chunk_key_parse(found->array, entry.name, position))
            continue;
        if (is_inside(found->array, position)) {
            entries[i] = entries[kept];
            entries[kept++] = entry;
        } else {
            check_report(check, FINDING_UNCHECKED, "%s%s lies outside its array's shape", prefix,
                         entry.name);
        }
    }
    while (found->keys.count > kept)
        free(entries[--found->keys.count].name);
}

/* Reports why a node cannot be read, if so. Gives the array when it is one that can be. */
static int check_document(checker *check, const zarr_node *node, zarr_array **array,
                          error_report *error)
{
    int status = zarr_is_array(node->document)
                     ? zarr_array_parse(node->document, array, error)
                     : zarr_group_check(node->document, check->store->root.format, error);
    if (status < 0 && error->kind == ERROR_NO_MEMORY)
        return -1;
    if (status < 0)
        check_report(check, error->kind == ERROR_CORRUPT ? FINDING_DAMAGED : FINDING_UNCHECKED,
                     "/%s: %s", node->prefix, error->message);
    if (*array && (*array)->unsupported) {
        check_report(check, (*array)->is_invalid ? FINDING_DAMAGED : FINDING_UNCHECKED, "/%s: %s",
                     node->prefix, (*array)->unsupported);
        zarr_array_free(*array);
        *array = NULL;
    }
    return 0;
}

static int report_datasets_with_sources(checker *check, const zarr_node *node, error_report *error)
{
    JSON_EACH (entry, link_table_entries(node)) {
        if (!zarr_is_array(entry))
            continue;
        char *path = link_table_path(node, entry, error);
        if (!path)
            return -1;
        check_report(check, FINDING_UNCHECKED, "%s has its elements in other datasets or files",
                     path);
        free(path);
    }
    return 0;
}

static int check_node(checker *check, const zarr_node *node, contents *found, error_report *error)
{
    if (node->damage) {
        check_report(check, FINDING_DAMAGED, "%s", node->damage);
        return 0;
    }
    if (node->document && (check_document(check, node, &found->array, error) < 0 ||
                           report_datasets_with_sources(check, node, error) < 0))
        return -1;
    if (node->document && !found->array)
        return 0;
    kv_request list = {.operation = KV_LIST_ALL, .key = node->prefix};
    int status = kv_run_all(check->store->keys, &list, 1, error);
    found->keys = list.listing;
    if (status < 0)
        return -1;
    if (!found->array)
        return check_directory(check, node->prefix, &found->keys, error);
    keep_chunks(check, node->prefix, found);
    return 0;
}

static int check_nodes(checker *check, error_report *error)
{
    const zarr_tree *tree = &check->store->tree;
    contents *found = calloc(tree->count, sizeof *found);
    if (!found)
        return error_no_memory(error);
    int status = -1;
    uint64_t total = 0;
    for (size_t i = 0; i < tree->count; i++) {
        if (check_node(check, &tree->nodes[i], &found[i], error) < 0)
            goto done;
        for (size_t j = 0; found[i].array && j < found[i].keys.count; j++)
            total += found[i].keys.entries[j].size;
    }
    progress_start("checking", total);
    for (size_t i = 0; i < tree->count; i++)
        if (found[i].array &&
            check_objects(check, found[i].array, tree->nodes[i].prefix, &found[i].keys, error) < 0)
            goto done;
    status = 0;
done:
    for (size_t i = 0; i < tree->count; i++) {
        zarr_array_free(found[i].array);
        kv_listing_free(&found[i].keys);
    }
    progress_clear();
    free(found);
    return status;
}

static int check_store(named_store *store, void *context, error_report *error)
{
    checker *check = context;
    check->store = store;
    runtime_configure(&(runtime_settings){.threads = store->options.threads});
    if (store_read_tree(store, false, error) < 0 || check_consolidated(check, error) < 0 ||
        check_truncation(check, error) < 0 || check_temporary_files(check, error) < 0)
        return -1;
    return check_nodes(check, error);
}

static int run(int count, char **words)
{
    checker check = {0};
    const char *name =
        command_parse_store(count, words, (command_flag[]){{"--clean", &check.clean, NULL}, {0}});
    if (!name)
        return EXIT_USAGE;
    error_report error;
    int status = store_apply(name, check.clean ? KV_WRITE : KV_READ, check_store, &check, &error);
    json_free(check.listed);
    if (status < 0)
        return command_fail(&error);
    const uint64_t *found = check.findings;
    printf("%" PRIu64 " chunk%s decoded; %" PRIu64 " damaged, %" PRIu64 " stale, %" PRIu64
           " %s, %" PRIu64 " unchecked\n",
           check.chunks, check.chunks == 1 ? "" : "s", found[FINDING_DAMAGED], found[FINDING_STALE],
           found[FINDING_LEFTOVER], check.clean ? "removed" : "leftover", found[FINDING_UNCHECKED]);
    return found[FINDING_DAMAGED] > 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

const command check_command = {
    "check", "decode every chunk of a store, and name what is damaged",
    "Usage: h5zarr check [--clean] STORE\n\n"
    "Reads all metadata and decodes every stored chunk. Prints a line for each damaged object,\n"
    "stale consolidated metadata, leftover of a crash, and part that it cannot check. The exit\n"
    "code is 1 when something is damaged.\n\n"
    "  --clean  remove the leftovers: only what this connector provably left, and no live writer\n"
    "           is using.\n\n"
    "Example:\n"
    "  h5zarr check run.zarr\n",
    run};
