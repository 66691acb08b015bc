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

static char *key_of(const consolidated_copy *copy, error_report *error)
{
    return text_format(error, "%s%s", copy->prefix, copy->format == 3 ? "zarr.json" : ".zmetadata");
}

static json *holder_in(json *document, int format)
{
    json *holder = format == 3 ? json_get(document, "consolidated_metadata") : document;
    if (format == 2 || json_kind_of(holder) == JSON_OBJECT)
        return holder;
    return json_get(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE);
}

/* Gives NULL for text that is no JSON object. */
static int parse_leniently(byte_view text, json **document, error_report *error)
{
    if (zarr_document_parse(text, "consolidated metadata", document, error) == 0)
        return 0;
    return error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

static int take_reply(consolidated_copy *copy, const kv_request *reply, json **entries,
                      error_report *error)
{
    json *document = NULL;
    if (reply->status == KV_OK && parse_leniently(buffer_view(&reply->body), &document, error) < 0)
        return -1;
    json *holder = holder_in(document, copy->format);
    copy->version = holder_version(holder);
    int status = entries && copy->version.state == CONSOLIDATED_PRESENT
                     ? holder_take_entries(holder, copy->format, entries, error)
                     : 0;
    json_free(document);
    return status;
}

static int read_copies(consolidated_copy *copies, size_t count, json **entries, error_report *error)
{
    int status = -1;
    kv_request *requests = calloc(count, sizeof *requests);
    if (!requests)
        return error_no_memory(error);
    for (size_t i = 0; i < count; i++) {
        requests[i] = (kv_request){
            .operation = KV_GET, .key = key_of(&copies[i], error), .limit = MAX_DOCUMENT_SIZE};
        if (!requests[i].key)
            goto done;
    }
    if (kv_run_all(copies->store, requests, count, error) < 0)
        goto done;
    for (size_t i = 0; i < count; i++)
        if (take_reply(&copies[i], &requests[i], entries, error) < 0)
            goto done;
    status = 0;
done:
    for (size_t i = 0; i < count; i++) {
        free((char *)requests[i].key);
        kv_request_free(&requests[i]);
    }
    free(requests);
    return status;
}

int consolidated_read(consolidated_copy *copy, json **entries, error_report *error)
{
    if (entries)
        *entries = NULL;
    return read_copies(copy, 1, entries, error);
}

int consolidated_read_versions(consolidated_copy *copies, size_t count, error_report *error)
{
    return count ? read_copies(copies, count, NULL, error) : 0;
}

json *consolidated_take(zarr_node *group, consolidated_version *version)
{
    json *entries = NULL;
    *version = holder_version(group->consolidated);
    if (version->state == CONSOLIDATED_PRESENT &&
        holder_take_entries(group->consolidated, 3, &entries, ERROR_IGNORED) < 0)
        return NULL;
    return entries;
}

int consolidated_start(json *document, consolidated_version *version, error_report *error)
{
    if (new_version(CONSOLIDATED_PRESENT, version, error) < 0 ||
        json_set(document, "consolidated_metadata", holder_new(3), error) < 0)
        return -1;
    return json_set(holder_in(document, 3), "nonce", json_new_text(version->nonce), error);
}

/* One attempt to write a copy. `apply` changes the holder, or sets `declined`. */
typedef struct copy_change {
    consolidated_copy *copy;
    int (*apply)(struct copy_change *change, json *holder, error_report *error);
    bool conditional; /* on the copy's version */
    bool from_empty;  /* so a withdrawn copy will do */
    bool create;
    const json *entries;
    const char *path;
    zarr_edit edit;
    void *context;

    consolidated_version next;
    consolidated_version found;
    bool declined;
} copy_change;

static bool same_version(const consolidated_version *a, const consolidated_version *b)
{
    return a->state == b->state && strcmp(a->nonce, b->nonce) == 0;
}

static bool can_apply(const copy_change *change)
{
    if (change->conditional && !same_version(&change->found, &change->copy->version))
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

static int change_document(copy_change *change, json **document, error_report *error)
{
    int format = change->copy->format;
    if (change->next.state == CONSOLIDATED_WITHDRAWN)
        return withdraw_from(*document, change->next.nonce, error);
    if (change->from_empty && empty_holder(document, format, error) < 0)
        return -1;
    json *holder = holder_in(*document, format);
    if (json_set(holder, "nonce", json_new_text(change->next.nonce), error) < 0)
        return -1;
    return change->apply(change, holder, error);
}

static kv_verdict change_copy(void *context, const byte_view *current, byte_buffer *replacement,
                              error_report *error)
{
    copy_change *change = context;
    json *document = NULL;
    if (current && parse_leniently(*current, &document, error) < 0)
        return KV_CHANGE_FAILED;
    change->found = holder_version(holder_in(document, change->copy->format));
    bool has_landed = same_version(&change->found, &change->next);
    change->declined =
        !has_landed && (!can_apply(change) || (change->copy->format == 3 && !document));

    kv_verdict verdict = KV_CHANGE_KEEP;
    if (!has_landed && !change->declined) {
        if (change_document(change, &document, error) < 0)
            verdict = KV_CHANGE_FAILED;
        else if (!change->declined)
            verdict =
                json_print(document, replacement, error) < 0 ? KV_CHANGE_FAILED : KV_CHANGE_REPLACE;
    }
    json_free(document);
    return verdict;
}

static int run_change(copy_change *change, consolidated_state state, error_report *error)
{
    consolidated_copy *copy = change->copy;
    if (new_version(state, &change->next, error) < 0)
        return -1;
    char *key = key_of(copy, error);
    kv_request request = {.operation = KV_UPDATE,
                          .key = key,
                          .limit = MAX_DOCUMENT_SIZE,
                          .change = change_copy,
                          .context = change};
    int status = key ? kv_run_all(copy->store, &request, 1, error) : -1;
    kv_request_free(&request);
    free(key);
    if (status < 0)
        return error_wrap(error, "cannot update consolidated metadata");
    copy->version = change->declined ? change->found : change->next;
    return 0;
}

static int apply_entries(copy_change *change, json *holder, error_report *error)
{
    bool complete = true;
    int status =
        holder_put_entries(holder, change->copy->format, change->entries, &complete, error);
    change->declined = !complete;
    return status;
}

static int too_crowded(const consolidated_copy *copy, error_report *error)
{
    return error_set(error, ERROR_IO, "other writers keep changing the consolidated metadata of %s",
                     kv_location(copy->store));
}

int consolidated_scan(const consolidated_copy *copy, json **entries, error_report *error)
{
    int status = -1;
    zarr_tree tree = {0};
    if (!(*entries = json_new_object()))
        return error_no_memory(error);
    if (zarr_tree_read(copy->store, copy->format, copy->prefix, &tree, error) < 0)
        goto done;
    for (size_t i = 0; i < tree.count; i++) {
        json *document = tree.nodes[i].document;
        char *path = tree.nodes[i].prefix + strlen(copy->prefix);
        tree.nodes[i].document = NULL;
        if (*path)
            path[strlen(path) - 1] = '\0';
        if (document && json_set(*entries, path, document, error) < 0)
            goto done;
    }
    status = 0;
done:
    zarr_tree_free(&tree);
    if (status < 0) {
        json_free(*entries);
        *entries = NULL;
    }
    return status;
}

int consolidated_rebuild(consolidated_copy *copy, bool create, error_report *error)
{
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        json *entries = NULL;
        if (consolidated_scan(copy, &entries, error) < 0)
            return -1;
        copy_change change = {.copy = copy,
                              .apply = apply_entries,
                              .conditional = true,
                              .from_empty = true,
                              .create = create,
                              .entries = entries};
        int status = run_change(&change, CONSOLIDATED_PRESENT, error);
        json_free(entries);
        if (status < 0 || !change.declined ||
            (!create && copy->version.state == CONSOLIDATED_ABSENT))
            return status;
    }
    return too_crowded(copy, error);
}

/* The same paths, with what their nodes hold now. */
static int read_again(const consolidated_copy *copy, const json *entries, json **current,
                      error_report *error)
{
    int status = -1;
    zarr_tree tree = {0};
    json_free(*current);
    if (!(*current = json_new_object()))
        return error_no_memory(error);
    JSON_EACH (entry, entries) {
        if (zarr_tree_add(&tree, copy->prefix, json_key(entry), error) < 0)
            goto done;
    }
    if (zarr_nodes_read(copy->store, copy->format, tree.nodes, tree.count, error) < 0)
        goto done;
    const json *entry = json_first(entries);
    for (size_t i = 0; i < tree.count; i++, entry = json_next(entry)) {
        json *document = tree.nodes[i].document ? tree.nodes[i].document : json_new_null();
        tree.nodes[i].document = NULL;
        if (json_set(*current, json_key(entry), document, error) < 0)
            goto done;
    }
    status = 0;
done:
    zarr_tree_free(&tree);
    return status;
}

int consolidated_patch(consolidated_copy *copy, const json *entries, bool rebuild_on_conflict,
                       error_report *error)
{
    int status = -1;
    json *current = NULL;
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        consolidated_version expected = copy->version;
        copy_change change = {.copy = copy,
                              .apply = apply_entries,
                              .conditional = true,
                              .entries = current ? current : entries};
        if (run_change(&change, CONSOLIDATED_PRESENT, error) < 0)
            goto done;
        if (!change.declined || copy->version.state == CONSOLIDATED_ABSENT) {
            status = 0;
            goto done;
        }
        /* With no conflict, it was declined because the copy is withdrawn or lacks a group. */
        if (rebuild_on_conflict || same_version(&expected, &copy->version)) {
            status = consolidated_rebuild(copy, false, error);
            goto done;
        }
        if (read_again(copy, entries, &current, error) < 0)
            goto done;
    }
    status = too_crowded(copy, error);
done:
    json_free(current);
    return status;
}

static int apply_removal(copy_change *change, json *holder, error_report *error)
{
    return holder_remove_tree(holder, change->path, error);
}

int consolidated_remove(consolidated_copy *copy, const char *path, error_report *error)
{
    copy_change change = {.copy = copy, .apply = apply_removal, .path = path};
    return run_change(&change, CONSOLIDATED_PRESENT, error);
}

static int apply_edit(copy_change *change, json *holder, error_report *error)
{
    json *document = NULL;
    if (holder_find_array(holder, change->copy->format, change->path, &document, error) < 0)
        return -1;
    return document ? change->edit(change->context, document, true, error) : 0;
}

int consolidated_edit(consolidated_copy *copy, const char *path, zarr_edit edit, void *context,
                      error_report *error)
{
    copy_change change = {
        .copy = copy, .apply = apply_edit, .path = path, .edit = edit, .context = context};
    return run_change(&change, CONSOLIDATED_PRESENT, error);
}

int consolidated_withdraw(consolidated_copy *copy, error_report *error)
{
    copy_change change = {.copy = copy, .from_empty = true};
    return run_change(&change, CONSOLIDATED_WITHDRAWN, error);
}
