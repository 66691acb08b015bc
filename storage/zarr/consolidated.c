#include "common/limits.h"
#include "storage/zarr/consolidated_form.h"
#include "storage/zarr/tree.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Some writer wins every round, so only a very crowded store comes near this. */
enum {
    MAX_ATTEMPTS = 1000
};

static int new_version(consolidated_state state, consolidated_version *version, error_report *error)
{
    uint64_t nonce = 0;
    if (getentropy(&nonce, sizeof nonce))
        return error_system(error, errno, "cannot get random bytes");
    version->state = state;
    (void)snprintf(version->nonce, sizeof version->nonce, "%016" PRIx64, nonce);
    return 0;
}

static char *key_of(const consolidated_group *group, error_report *error)
{
    return text_format(error, "%s%s", group->prefix,
                       group->format == 3 ? "zarr.json" : ".zmetadata");
}

static json *holder_in(json *document, int format)
{
    json *holder = format == 3 ? json_get(document, "consolidated_metadata") : document;
    if (format == 2 || json_kind_of(holder) == JSON_OBJECT)
        return holder;
    return json_get(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE);
}

static consolidated_version version_in(const consolidated_group *group, json *document)
{
    consolidated_version version = holder_version(holder_in(document, group->format));
    if (group->is_kept && version.state == CONSOLIDATED_ABSENT)
        version.state = CONSOLIDATED_WITHDRAWN;
    return version;
}

bool consolidated_can_withdraw(const consolidated_group *group)
{
    return group->format == 3 || group->is_kept;
}

/* Gives NULL for text that is no JSON object. */
static int parse_leniently(byte_view text, json **document, error_report *error)
{
    if (zarr_document_parse(text, "consolidated metadata", document, error) == 0)
        return 0;
    return error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

static int take_reply(consolidated_group *group, const kv_request *reply, json **entries,
                      error_report *error)
{
    json *document = NULL;
    if (reply->status == KV_OK && parse_leniently(buffer_view(&reply->body), &document, error) < 0)
        return -1;
    json *holder = holder_in(document, group->format);
    group->version = version_in(group, document);
    group->version.age = reply->age;
    int status = 0;
    if (entries && group->version.state == CONSOLIDATED_PRESENT &&
        !(*entries = holder_take_entries(holder, group->format)))
        status = error_no_memory(error);
    json_free(document);
    return status;
}

static int read_all(consolidated_group *groups, size_t count, json **entries, error_report *error)
{
    int status = -1;
    kv_request *requests = calloc(count, sizeof *requests);
    if (!requests)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        requests[i] = (kv_request){
            .operation = KV_GET, .key = key_of(&groups[i], error), .limit = MAX_DOCUMENT_SIZE};
        if (!requests[i].key)
            goto done;
    }
    if (kv_run_all(groups->store, requests, count, error) < 0)
        goto done;
    for (size_t i = 0; i < count; i++)
        if (take_reply(&groups[i], &requests[i], entries, error) < 0)
            goto done;
    status = 0;
done:
    kv_requests_free_with_keys(requests, count);
    free(requests);
    return status;
}

int consolidated_read(consolidated_group *group, json **entries, error_report *error)
{
    if (entries)
        *entries = NULL;
    return read_all(group, 1, entries, error);
}

int consolidated_read_versions(consolidated_group *groups, size_t count, error_report *error)
{
    return count ? read_all(groups, count, NULL, error) : 0;
}

json *consolidated_take(zarr_node *node, consolidated_version *version)
{
    *version = holder_version(node->consolidated);
    version->age = node->age;
    return version->state == CONSOLIDATED_PRESENT ? holder_take_entries(node->consolidated, 3)
                                                  : NULL;
}

int consolidated_start(json *document, consolidated_version *version, error_report *error)
{
    if (new_version(CONSOLIDATED_PRESENT, version, error) < 0)
        return -1;
    json *holder = json_with(holder_new(3), "nonce", json_new_text(version->nonce));
    return json_set(document, "consolidated_metadata", holder, error);
}

int consolidated_print_first(const json *document, consolidated_version *version, byte_buffer *text,
                             error_report *error)
{
    if (new_version(CONSOLIDATED_PRESENT, version, error) < 0)
        return -1;
    int status = -1;
    bool lacks_group = false;
    json *holder = json_with(holder_new(2), "nonce", json_new_text(version->nonce));
    json *entries = json_with(json_new_object(), "", json_copy(document));
    if (!holder || !entries)
        (void)error_no_memory(error);
    else if (holder_put_entries(holder, 2, entries, &lacks_group, error) == 0)
        status = json_print(holder, text, error);
    json_free(entries);
    json_free(holder);
    return status;
}

/* One attempt to write. It applies `edit` to `path`, or with no `edit` removes `path`, or with no
 * `path` enters `entries`. */
typedef struct metadata_change {
    consolidated_group *group;
    bool conditional; /* on the version last seen */
    bool from_empty;  /* so withdrawn metadata will do */
    bool create;
    const json *entries;
    const char *path;
    zarr_edit edit;
    void *context;

    consolidated_version next;
    consolidated_version found;
    bool declined;
} metadata_change;

static bool same_version(const consolidated_version *a, const consolidated_version *b)
{
    return a->state == b->state && strcmp(a->nonce, b->nonce) == 0;
}

static bool can_apply(const metadata_change *change)
{
    if (change->conditional && !same_version(&change->found, &change->group->version))
        return false;
    if (change->found.state == CONSOLIDATED_ABSENT)
        return change->create;
    return change->found.state == CONSOLIDATED_PRESENT || change->from_empty;
}

static int withdraw_from(json *document, const char *nonce, error_report *error)
{
    json_free(json_detach(document, "consolidated_metadata"));
    if (json_kind_of(json_get(document, "attributes")) != JSON_OBJECT &&
        json_set(document, "attributes", json_new_object(), error) < 0)
        return -1;
    return json_set(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE,
                    json_new_text(nonce), error);
}

static int empty_holder(json **document, int format, error_report *error)
{
    if (format == 3) {
        json_free(json_detach(json_get(*document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE));
        return json_set(*document, "consolidated_metadata", holder_new(3), error);
    }
    json_free(*document);
    *document = holder_new(2);
    return *document ? 0 : error_no_memory(error);
}

static int apply_change(metadata_change *change, json *holder, error_report *error)
{
    int format = change->group->format;
    if (!change->path)
        return holder_put_entries(holder, format, change->entries, &change->declined, error);
    if (!change->edit) {
        holder_remove_tree(holder, change->path);
        return 0;
    }
    json *document = NULL;
    if (holder_find_array(holder, format, change->path, &document, error) < 0)
        return -1;
    return document ? change->edit(change->context, document, true, error) : 0;
}

static int change_document(metadata_change *change, json **document, error_report *error)
{
    int format = change->group->format;
    if (change->next.state == CONSOLIDATED_WITHDRAWN)
        return withdraw_from(*document, change->next.nonce, error);
    if (change->from_empty && empty_holder(document, format, error) < 0)
        return -1;
    json *holder = holder_in(*document, format);
    if (json_set(holder, "nonce", json_new_text(change->next.nonce), error) < 0)
        return -1;
    return apply_change(change, holder, error);
}

static kv_decision change_stored(void *context, const byte_view *current, byte_buffer *replacement,
                                 error_report *error)
{
    metadata_change *change = context;
    json *document = NULL;
    if (current && parse_leniently(*current, &document, error) < 0)
        return KV_CHANGE_FAILED;
    change->found = version_in(change->group, document);
    bool has_landed = same_version(&change->found, &change->next);
    change->declined =
        !has_landed && (!can_apply(change) || (change->group->format == 3 && !document));

    kv_decision decision = KV_CHANGE_KEEP;
    if (!has_landed && !change->declined) {
        if (change_document(change, &document, error) < 0)
            decision = KV_CHANGE_FAILED;
        else if (!change->declined)
            decision =
                json_print(document, replacement, error) < 0 ? KV_CHANGE_FAILED : KV_CHANGE_REPLACE;
    }
    json_free(document);
    return decision;
}

static int run_change(metadata_change *change, consolidated_state state, error_report *error)
{
    consolidated_group *group = change->group;
    if (new_version(state, &change->next, error) < 0)
        return -1;
    char *key = key_of(group, error);
    kv_request request = {.operation = KV_UPDATE,
                          .key = key,
                          .limit = MAX_DOCUMENT_SIZE,
                          .change = change_stored,
                          .context = change};
    int status = key ? kv_run_all(group->store, &request, 1, error) : -1;
    kv_request_free(&request);
    free(key);
    if (status < 0)
        return error_wrap(error, "cannot update consolidated metadata");
    group->version = change->declined ? change->found : change->next;
    return 0;
}

static int too_crowded(const consolidated_group *group, error_report *error)
{
    return error_set(error, ERROR_IO, "other writers keep changing the consolidated metadata of %s",
                     kv_location(group->store));
}

/* A user's file may have a document's name, and one such entry makes other readers refuse all. */
static bool is_node(const json *document, int format)
{
    error_report cause;
    return zarr_is_array(document) || zarr_group_check(document, format, &cause) == 0 ||
           cause.kind != ERROR_CORRUPT;
}

/* Moves the documents out of the tree. A node that has none is left out, or else entered as null.
 */
static int entries_of(zarr_tree *tree, int format, const char *prefix, bool with_nulls,
                      json **entries, error_report *error)
{
    *entries = json_new_object();
    for (size_t i = 0; i < tree->count; i++) {
        zarr_node *node = &tree->nodes[i];
        char *path = node->prefix + strlen(prefix);
        if (*path)
            path[strlen(path) - 1] = '\0';
        if (!with_nulls && !is_node(node->document, format))
            continue;
        *entries = json_with(*entries, path, node->document ? node->document : json_new_null());
        node->document = NULL;
    }
    return *entries ? 0 : error_no_memory(error);
}

int consolidated_scan(const consolidated_group *group, json **entries, error_report *error)
{
    zarr_tree tree = {0};
    *entries = NULL;
    int status = zarr_tree_read(group->store, group->format, group->prefix, &tree, error) < 0
                     ? -1
                     : entries_of(&tree, group->format, group->prefix, false, entries, error);
    zarr_tree_free(&tree);
    return status;
}

int consolidated_rebuild(consolidated_group *group, bool create, error_report *error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        json *entries = NULL;
        if (consolidated_scan(group, &entries, error) < 0)
            return -1;
        metadata_change change = {.group = group,
                                  .conditional = true,
                                  .from_empty = true,
                                  .create = create,
                                  .entries = entries};
        int status = run_change(&change, CONSOLIDATED_PRESENT, error);
        json_free(entries);
        if (status < 0 || !change.declined ||
            (!create && group->version.state == CONSOLIDATED_ABSENT))
            return status;
    }
    return too_crowded(group, error);
}

/* The same paths, with what their nodes hold now. */
static int read_again(const consolidated_group *group, const json *entries, json **current,
                      error_report *error)
{
    int status = -1;
    zarr_tree tree = {0};
    JSON_EACH (entry, entries)
        if (zarr_tree_add(&tree, group->prefix, json_key(entry), error) < 0)
            goto done;
    if (zarr_nodes_read(group->store, group->format, tree.nodes, tree.count, error) < 0)
        goto done;
    json_free(*current);
    status = entries_of(&tree, group->format, group->prefix, true, current, error);
done:
    zarr_tree_free(&tree);
    return status;
}

int consolidated_patch(consolidated_group *group, const json *entries, bool rebuild_on_conflict,
                       error_report *error)
{
    int status = -1;
    json *current = NULL;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        consolidated_version expected = group->version;
        metadata_change change = {
            .group = group, .conditional = true, .entries = current ? current : entries};
        if (run_change(&change, CONSOLIDATED_PRESENT, error) < 0)
            goto done;
        if (!change.declined || group->version.state == CONSOLIDATED_ABSENT) {
            status = 0;
            goto done;
        }
        /* With no conflict, it was declined because the metadata is withdrawn or lacks a group. */
        if (rebuild_on_conflict || same_version(&expected, &group->version)) {
            status = consolidated_rebuild(group, false, error);
            goto done;
        }
        if (read_again(group, entries, &current, error) < 0)
            goto done;
    }
    status = too_crowded(group, error);
done:
    json_free(current);
    return status;
}

int consolidated_remove(consolidated_group *group, const char *path, error_report *error)
{
    metadata_change change = {.group = group, .path = path};
    return run_change(&change, CONSOLIDATED_PRESENT, error);
}

int consolidated_edit(consolidated_group *group, const char *path, zarr_edit edit, void *context,
                      error_report *error)
{
    metadata_change change = {.group = group, .path = path, .edit = edit, .context = context};
    return run_change(&change, CONSOLIDATED_PRESENT, error);
}

static int withdraw_v2(consolidated_group *group, error_report *error)
{
    char *key = key_of(group, error);
    int status = key ? kv_delete_keys(group->store, (const char *[]){key}, 1, error) : -1;
    free(key);
    if (status < 0)
        return error_wrap(error, "cannot update consolidated metadata");
    group->version = (consolidated_version){.state = CONSOLIDATED_WITHDRAWN};
    return 0;
}

int consolidated_withdraw(consolidated_group *group, error_report *error)
{
    if (group->format == 2)
        return withdraw_v2(group, error);
    metadata_change change = {.group = group, .from_empty = true};
    return run_change(&change, CONSOLIDATED_WITHDRAWN, error);
}
