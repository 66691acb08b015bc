/* Reading the documents of nodes. */
#include "storage/zarr/consolidated_form.h"
#include "storage/zarr/head.h"
#include "storage/zarr/node_internal.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

uint64_t zarr_array_version(kv_store *store, int format, const char *prefix)
{
    kv_request stat;
    error_report ignored;
    node_batch batch = {&stat, 0};
    bool is_known = node_batch_add(&batch, KV_STAT, prefix, format == 3 ? "zarr.json" : ".zarray",
                                   NULL, &ignored) &&
                    kv_run(store, &stat) == KV_OK;
    node_batch_reset(&batch);
    return is_known ? zarr_version_hash(&stat.version) : 0;
}

/* Gives NULL for a missing key, and for a damaged or unread one, which it notes in the node. */
static int parse_reply(const kv_request *reply, json **parsed, byte_view *holder,
                       error_report *error)
{
    zarr_node *node = reply->context;
    *parsed = NULL;
    if (reply->status == KV_FAILED) {
        node->is_read = false;
        return 0;
    }
    byte_view text = buffer_view(&reply->body);
    if (node->expected.size > 0 && views_equal(text, node->expected)) {
        node->is_as_expected = true;
        text = view_of_text("{}");
    }
    if (reply->status != KV_OK || node->damage ||
        holder_split(text, reply->key, parsed, holder, error) == 0)
        return 0;
    if (error->kind == ERROR_NO_MEMORY)
        return -1;
    json_free(node->document);
    node->document = NULL;
    node->damage = strdup(error->message);
    return node->damage ? 0 : error_no_memory(error);
}

bool node_may_be_missing(const kv_store *store, const error_report *refusal)
{
    return refusal->system_code == EACCES && kv_capabilities_of(store).has_latency;
}

/* A node of format 2 has no zarr.json, so that shows what the server says of a missing key. */
static bool forbids_missing_keys(kv_store *store, const zarr_node *node)
{
    kv_request stat;
    node_batch batch = {&stat, 0};
    bool forbids =
        node_batch_add(&batch, KV_STAT, node->prefix, "zarr.json", NULL, ERROR_IGNORED) &&
        kv_run(store, &stat) == KV_FAILED && node_may_be_missing(store, &stat.error);
    node_batch_reset(&batch);
    return forbids;
}

/* Only for .zarray and .zattrs. A node that is really forbidden then fails by its .zgroup. */
static void take_forbidden_as_missing(kv_store *store, const node_batch *batch)
{
    bool is_known = false;
    for (kv_request *get = batch->requests; get < batch->requests + batch->count; get++) {
        if (get->status != KV_FAILED || !node_may_be_missing(store, &get->error))
            continue;
        if (!is_known && !(is_known = forbids_missing_keys(store, get->context)))
            return;
        get->status = KV_ABSENT;
    }
}

/* Runs the requests, and takes a node's document from every `step`th. The first request that fails
 * goes to `failure`, and does not stop the rest. */
static int get_documents(kv_store *store, const node_batch *batch, size_t step,
                         error_report *failure, error_report *error)
{
    /* From one file, a document is read sooner than it is handed to a worker. */
    size_t most = kv_descriptor(store) ? 1 : batch->count;
    for (size_t at = 0; at < batch->count; at += most)
        (void)!kv_run_all(store, batch->requests + at, most, error);
    if (step > 1)
        take_forbidden_as_missing(store, batch);
    for (size_t i = 0; i < batch->count && !*failure->message; i++)
        if (batch->requests[i].status == KV_FAILED)
            *failure = batch->requests[i].error;
    for (kv_request *get = batch->requests; get < batch->requests + batch->count; get += step) {
        zarr_node *node = get->context;
        zarr_head_complete(store, get);
        if (get->status == KV_FAILED && !*failure->message)
            *failure = get->error;
        node->version = get->version;
        node->age = get->age;
        node->is_unparsed &= step == 1 && get->status == KV_OK;
        if (!node->is_unparsed && parse_reply(get, &node->document, &node->holder, error) < 0)
            return -1;
    }
    return 0;
}

static void take_consolidated(zarr_node *node, kv_request *get)
{
    const json *attributes = json_get(node->document, "attributes");
    if (!node->document)
        node->holder = (byte_view){0};
    node->consolidated =
        holder_version(node->holder, 3, json_get(attributes, ZARR_WITHDRAWN_ATTRIBUTE));
    node->consolidated.age = node->age;
    node->consolidated.stored = zarr_version_hash(&node->version);
    node_remove_consolidated(node->document);
    if (node->keeps_text || node->is_unparsed) {
        node->text = get->body;
        get->body = (byte_buffer){0};
    } else {
        node->holder = (byte_view){0};
    }
}

int zarr_node_parse(zarr_node *node, error_report *error)
{
    if (!node->is_unparsed)
        return 0;
    char *key = text_format(error, "%szarr.json", node->prefix);
    kv_request get = {.key = key, .context = node, .status = KV_OK, .body = node->text};
    node->text = (byte_buffer){0};
    node->is_unparsed = false;
    int status = key ? parse_reply(&get, &node->document, &node->holder, error) : -1;
    take_consolidated(node, &get);
    buffer_free(&get.body);
    free(key);
    return status;
}

static int read_v3(kv_store *store, zarr_node *nodes, size_t count, node_batch *batch,
                   error_report *failure, error_report *error)
{
    for (zarr_node *node = nodes; node < nodes + count; node++) {
        kv_request *get = node_batch_add(batch, KV_GET, node->prefix, "zarr.json", node, error);
        if (!get)
            return -1;
        if (!*node->prefix && !node->keeps_text && !kv_capabilities_of(store).has_latency)
            zarr_head_plan(get);
    }
    if (get_documents(store, batch, 1, failure, error) < 0)
        return -1;
    for (size_t i = 0; i < count; i++)
        take_consolidated(&nodes[i], &batch->requests[i]);
    return 0;
}

static int take_attributes(const kv_request *reply, error_report *error)
{
    zarr_node *node = reply->context;
    json *attributes = NULL;
    if (!node->document)
        return 0;
    json_free(json_detach(node->document, "attributes"));
    if (parse_reply(reply, &attributes, &(byte_view){0}, error) < 0)
        return -1;
    node->consolidated =
        holder_version((byte_view){0}, 2, json_get(attributes, ZARR_WITHDRAWN_ATTRIBUTE));
    json_free(json_detach(attributes, ZARR_WITHDRAWN_ATTRIBUTE));
    return attributes ? json_set(node->document, "attributes", attributes, error) : 0;
}

/* Most nodes are arrays, so .zgroup is asked for only where there is no .zarray. */
static int read_v2(kv_store *store, zarr_node *nodes, size_t count, bool are_groups,
                   node_batch *batch, error_report *failure, error_report *error)
{
    const char *likely = are_groups ? ".zgroup" : ".zarray";
    for (size_t i = 0; i < count; i++)
        if (!node_batch_add(batch, KV_GET, nodes[i].prefix, likely, &nodes[i], error) ||
            !node_batch_add(batch, KV_GET, nodes[i].prefix, ".zattrs", &nodes[i], error))
            return -1;
    if (get_documents(store, batch, 2, failure, error) < 0)
        return -1;

    for (size_t i = 0; i < count && !are_groups; i++)
        if (nodes[i].is_read && !nodes[i].document && !nodes[i].damage &&
            !node_batch_add(batch, KV_GET, nodes[i].prefix, ".zgroup", &nodes[i], error))
            return -1;
    node_batch groups = {batch->requests + 2 * count, batch->count - 2 * count};
    if (get_documents(store, &groups, 1, failure, error) < 0)
        return -1;

    for (size_t i = 0; i < count; i++) {
        nodes[i].holder = (byte_view){0};
        if (take_attributes(&batch->requests[2 * i + 1], error) < 0)
            return -1;
    }
    return 0;
}

static int read_batch(kv_store *store, int format, zarr_node *nodes, size_t count, bool are_groups,
                      error_report *error)
{
    error_report failure;
    node_batch batch = {malloc(3 * count * sizeof(kv_request)), 0};
    if (!batch.requests)
        return error_no_memory(error);
    *failure.message = '\0';
    for (size_t i = 0; i < count; i++)
        nodes[i].is_read = true;
    int status = format == 3 ? read_v3(store, nodes, count, &batch, &failure, error)
                             : read_v2(store, nodes, count, are_groups, &batch, &failure, error);
    node_batch_reset(&batch);
    free(batch.requests);
    for (size_t i = 0; i < count && status < 0; i++)
        nodes[i].is_read = false;
    if (!*failure.message)
        return status;
    *error = failure;
    return -1;
}

int node_read_group(kv_store *store, zarr_node *node, error_report *error)
{
    return read_batch(store, 2, node, 1, true, error);
}

int zarr_nodes_read(kv_store *store, int format, zarr_node *nodes, size_t count,
                    error_report *error)
{
    for (size_t done = 0; done < count; done += BATCH_SIZE)
        if (read_batch(store, format, nodes + done, node_batch_length(count - done), false, error) <
            0)
            return -1;
    return 0;
}
