#include "storage/zarr/root.h"

#include "storage/kv/resolver/wrapper.h"
#include "storage/zarr/consolidated_form.h"
#include "storage/zarr/node_internal.h"

#include <string.h>

static const char *const ROOT_KEYS[] = {"zarr.json", ".zgroup", ".zarray", ".zmetadata"};

static bool is_found(const zarr_node *node)
{
    return node->document || node->damage;
}

/* A doubtful copy is still the only list of nodes that a web server has. */
static bool is_usable(kv_store *store, const consolidated_version *version)
{
    return version->state == CONSOLIDATED_PRESENT || !kv_capabilities_of(store).can_list;
}

/* Sets `other` if the keys are those of a store of another kind. A listing tells, and makes up for
 * its request where it shows a group, or nothing. */
static int read_v2_node(kv_store *store, bool may_list, kv_store **other, zarr_node *node,
                        error_report *error)
{
    kv_capabilities capabilities = kv_capabilities_of(store);
    if (!other || !capabilities.has_latency)
        return zarr_nodes_read(store, 2, node, 1, error);
    kv_request list = {.operation = KV_LIST, .key = "", .first_page = true};
    const kv_listing *top =
        may_list && capabilities.can_list && kv_run(store, &list) == KV_OK ? &list.listing : NULL;
    bool is_array = top && kv_listing_has(top, ".zarray", false);
    bool is_group = top && !is_array && kv_listing_has(top, ".zgroup", false);
    int status = is_array || is_group ? 0 : resolver_find_repository(other, top, error);
    bool is_empty = top && top->count == 0;
    kv_request_free(&list);
    if (status < 0 || *other != store || is_empty)
        return status;
    return is_group ? node_read_group(store, node, error)
                    : zarr_nodes_read(store, 2, node, 1, error);
}

static int read_v2(kv_store *store, zarr_root_mode mode, bool forbids_missing, kv_store **other,
                   zarr_root *root, error_report *error)
{
    if (mode != ZARR_ROOT_ALONE) {
        consolidated_group stored = {.store = store, .format = 2, .prefix = ""};
        if (consolidated_read(&stored, &root->entries, error) < 0 &&
            !(forbids_missing && node_may_be_missing(store, error)))
            return -1;
        if (root->entries)
            other = NULL;
        if (!is_usable(store, &stored.version)) {
            json_free(root->entries);
            root->entries = NULL;
        }
        root->version = stored.version;
        root->has_version = root->entries != NULL;
    }
    if (mode >= ZARR_ROOT_TRUST_ENTRIES)
        root->node.document = json_detach(root->entries, "");
    if (!root->node.document &&
        read_v2_node(store, !forbids_missing, other, &root->node, error) < 0)
        return -1;
    if (!root->entries)
        root->version = root->node.consolidated;
    root->format = is_found(&root->node) ? 2 : 0;
    return 0;
}

/* `error` holds the refusal of zarr.json, which stands unless there is a root of format 2. */
static int read_past_refusal(kv_store *store, zarr_root_mode mode, kv_store **other,
                             zarr_root *root, error_report *error)
{
    error_report cause;
    int status = read_v2(store, mode, true, other, root, &cause);
    if (status < 0 && !node_may_be_missing(store, &cause))
        *error = cause;
    return root->format == 0 ? -1 : status;
}

static int read_root(kv_store *store, zarr_root_mode mode, kv_store **other, zarr_root *root,
                     error_report *error)
{
    kv_capabilities capabilities = kv_capabilities_of(store);
    if (capabilities.holds_documents ||
        (mode >= ZARR_ROOT_TRUST_ENTRIES && capabilities.is_amended))
        mode = ZARR_ROOT_ALONE;
    *root =
        (zarr_root){.node = {text_format(error, "%s", ""), .keeps_text = mode != ZARR_ROOT_ALONE}};
    if (!root->node.prefix)
        return -1;
    if (zarr_nodes_read(store, 3, &root->node, 1, error) < 0)
        return node_may_be_missing(store, error)
                   ? read_past_refusal(store, mode, other, root, error)
                   : -1;
    if (!is_found(&root->node))
        return read_v2(store, mode, false, other, root, error);

    root->format = 3;
    root->has_version = true;
    root->version = root->node.consolidated;
    if (root->node.holder.size == 0 || !is_usable(store, &root->version))
        return 0;
    return holder_entries(root->node.holder, 3, mode == ZARR_ROOT_OUTLINE, &root->entries, error);
}

int zarr_root_read(kv_store *store, zarr_root_mode mode, zarr_root *root, error_report *error)
{
    return read_root(store, mode, NULL, root, error);
}

int zarr_root_find(kv_store **store, zarr_root_mode mode, zarr_root *root, error_report *error)
{
    const kv_store *given = *store;
    int status = read_root(*store, mode, store, root, error);
    if (*store == given)
        return status;
    zarr_root_clear(root);
    return zarr_root_read(*store, mode, root, error);
}

void zarr_root_clear(zarr_root *root)
{
    zarr_node_clear(&root->node);
    json_free(root->entries);
    *root = (zarr_root){0};
}

static int put_key(kv_store *store, const char *key, const byte_buffer *text,
                   kv_condition condition, kv_version *version, error_report *error)
{
    byte_view part = buffer_view(text);
    kv_request put = {
        .operation = KV_PUT, .key = key, .condition = condition, .parts = &part, .part_count = 1};
    int status = text->size > 0 ? kv_run_all(store, &put, 1, error) : 0;
    if (status == 0 && put.status == KV_CONFLICT)
        status = error_set(error, ERROR_EXISTS, "it exists already");
    *version = put.version;
    kv_request_free(&put);
    return status;
}

int zarr_root_write(kv_store *store, int format, const json *document, kv_condition condition,
                    bool lists_nothing, zarr_text *written, error_report *error)
{
    int status = -1;
    zarr_node_text text = {.name = "zarr.json"};
    kv_version version, unused;
    if ((lists_nothing ? holder_print(document, 3, "0000000000000000", (byte_view){0}, NULL,
                                      &text.fields, error)
                       : zarr_node_print(document, format, &text, error)) < 0)
        goto done;
    /* The first key makes it a store, and decides between two programs that create it. */
    if (put_key(store, text.name, &text.fields, condition, &version, error) < 0 ||
        put_key(store, ".zattrs", &text.attributes, KV_ALWAYS, &unused, error) < 0)
        goto done;
    status = 0;
    if (written) {
        buffer_free(&written->text);
        *written = (zarr_text){text.fields, version};
        text.fields = (byte_buffer){0};
    }
done:
    zarr_node_text_clear(&text);
    return status;
}

bool zarr_is_root_key(const char *key)
{
    for (size_t i = 0; i < COUNT_OF(ROOT_KEYS); i++)
        if (strcmp(key, ROOT_KEYS[i]) == 0)
            return true;
    return false;
}

int zarr_root_exists(kv_store *store, bool *exists, error_report *error)
{
    kv_request requests[COUNT_OF(ROOT_KEYS)];
    for (size_t i = 0; i < COUNT_OF(requests); i++)
        requests[i] = (kv_request){.operation = KV_STAT, .key = ROOT_KEYS[i]};
    int status = kv_run_all(store, requests, COUNT_OF(requests), error);
    *exists = false;
    for (size_t i = 0; i < COUNT_OF(requests); i++) {
        *exists |= requests[i].status == KV_OK;
        kv_request_free(&requests[i]);
    }
    return status;
}

int zarr_root_missing(const char *name, error_report *error)
{
    return error_set(error, ERROR_NOT_FOUND,
                     "%s is not a Zarr store: it has no zarr.json, .zgroup or .zarray", name);
}
