#include "storage/zarr/node.h"

#include "common/map.h"
#include "storage/zarr/array.h"
#include "storage/zarr/consolidated_form.h"
#include "storage/zarr/head.h"

#include <stdlib.h>
#include <string.h>

/* Bounds the memory of requests, and is well above the number in flight. */
enum {
    BATCH_SIZE = 512,
};

const char *const zarr_metadata_names[] = {"zarr.json", ".zarray",    ".zgroup",
                                           ".zattrs",   ".zmetadata", NULL};

bool zarr_is_array(const json *document)
{
    const json *node_type = json_get(document, "node_type");
    return node_type ? json_is_text(node_type, "array") : json_get(document, "shape") != NULL;
}

json *zarr_group_document(int format)
{
    json *document = json_with(json_new_object(), "zarr_format", json_new_int64(format));
    if (format == 3)
        document = json_with(document, "node_type", json_new_text("group"));
    return json_with(document, "attributes", json_new_object());
}

int zarr_group_check(const json *document, int format, error_report *error)
{
    int64_t stated = 0;
    if (!json_to_int64(json_get(document, "zarr_format"), &stated) || stated != format)
        return error_set(error, ERROR_CORRUPT, "its metadata has no \"zarr_format\" of %d", format);
    if (format == 2)
        return 0;
    if (!json_is_text(json_get(document, "node_type"), "group"))
        return error_set(error, ERROR_CORRUPT, "its \"node_type\" is neither group nor array");
    const char *unknown = zarr_unknown_field(document);
    if (!unknown)
        return 0;
    return error_set(error, ERROR_UNSUPPORTED,
                     "its metadata has the unknown field \"%s\", which must be understood",
                     unknown);
}

bool zarr_is_node(const json *document, int format)
{
    error_report cause;
    return zarr_is_array(document) || zarr_group_check(document, format, &cause) == 0 ||
           cause.kind != ERROR_CORRUPT;
}

int zarr_document_parse(byte_view text, const char *key, json **document, error_report *error)
{
    byte_view holder;
    if (holder_split(text, key, document, &holder, error) < 0)
        return -1;
    if (holder.size > 0)
        *document = json_with(*document, "consolidated_metadata", json_new_verbatim(holder));
    return *document ? 0 : error_no_memory(error);
}

void zarr_node_clear(zarr_node *node)
{
    free(node->prefix);
    json_free(node->document);
    free(node->damage);
    buffer_free(&node->text);
    *node = (zarr_node){0};
}

/* Requests that own their keys. */
typedef struct request_batch {
    kv_request *requests;
    size_t count;
} request_batch;

static kv_request *batch_add(request_batch *batch, kv_operation operation, const char *prefix,
                             const char *name, void *context, error_report *error)
{
    char *key = text_format(error, "%s%s", prefix, name);
    if (!key)
        return NULL;
    kv_request *request = &batch->requests[batch->count++];
    *request = (kv_request){.operation = operation,
                            .key = key,
                            .limit = MAX_DOCUMENT_SIZE,
                            .wants_latest = batch->count == 1,
                            .context = context};
    return request;
}

static void batch_reset(request_batch *batch)
{
    kv_requests_free_with_keys(batch->requests, batch->count);
    batch->count = 0;
}

uint64_t zarr_version_hash(const kv_version *version)
{
    return *version->tag ? hash_bytes(version->tag, strlen(version->tag)) : 0;
}

uint64_t zarr_array_version(kv_store *store, int format, const char *prefix)
{
    kv_request stat;
    error_report ignored;
    request_batch batch = {&stat, 0};
    bool is_known =
        batch_add(&batch, KV_STAT, prefix, format == 3 ? "zarr.json" : ".zarray", NULL, &ignored) &&
        kv_run(store, &stat) == KV_OK;
    batch_reset(&batch);
    return is_known ? zarr_version_hash(&stat.version) : 0;
}

static void remove_consolidated(json *document)
{
    json_free(json_detach(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE));
    json_free(json_detach(document, "consolidated_metadata"));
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
    if (reply->status != KV_OK || node->damage ||
        holder_split(buffer_view(&reply->body), reply->key, parsed, holder, error) == 0)
        return 0;
    if (error->kind == ERROR_NO_MEMORY)
        return -1;
    json_free(node->document);
    node->document = NULL;
    node->damage = strdup(error->message);
    return node->damage ? 0 : error_no_memory(error);
}

/* Runs the requests, and takes a node's document from every `step`th. The first request that fails
 * goes to `failure`, and does not stop the rest. */
static int get_documents(kv_store *store, const request_batch *batch, size_t step,
                         error_report *failure, error_report *error)
{
    /* From one file, a document is read sooner than it is handed to a worker. */
    size_t most = kv_descriptor(store) ? 1 : batch->count;
    for (size_t at = 0; at < batch->count; at += most)
        if (kv_run_all(store, batch->requests + at, most, error) < 0 && !*failure->message)
            *failure = *error;
    for (kv_request *get = batch->requests; get < batch->requests + batch->count; get += step) {
        zarr_node *node = get->context;
        zarr_head_complete(store, get);
        if (get->status == KV_FAILED && !*failure->message)
            *failure = get->error;
        node->version = get->version;
        node->age = get->age;
        if (parse_reply(get, &node->document, &node->holder, error) < 0)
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
    remove_consolidated(node->document);
    if (node->keeps_text) {
        node->text = get->body;
        get->body = (byte_buffer){0};
    } else {
        node->holder = (byte_view){0};
    }
}

static int read_v3(kv_store *store, zarr_node *nodes, size_t count, request_batch *batch,
                   error_report *failure, error_report *error)
{
    for (zarr_node *node = nodes; node < nodes + count; node++) {
        kv_request *get = batch_add(batch, KV_GET, node->prefix, "zarr.json", node, error);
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
static int read_v2(kv_store *store, zarr_node *nodes, size_t count, request_batch *batch,
                   error_report *failure, error_report *error)
{
    for (size_t i = 0; i < count; i++)
        if (!batch_add(batch, KV_GET, nodes[i].prefix, ".zarray", &nodes[i], error) ||
            !batch_add(batch, KV_GET, nodes[i].prefix, ".zattrs", &nodes[i], error))
            return -1;
    if (get_documents(store, batch, 2, failure, error) < 0)
        return -1;

    for (size_t i = 0; i < count; i++)
        if (nodes[i].is_read && !nodes[i].document && !nodes[i].damage &&
            !batch_add(batch, KV_GET, nodes[i].prefix, ".zgroup", &nodes[i], error))
            return -1;
    request_batch groups = {batch->requests + 2 * count, batch->count - 2 * count};
    if (get_documents(store, &groups, 1, failure, error) < 0)
        return -1;

    for (size_t i = 0; i < count; i++) {
        nodes[i].holder = (byte_view){0};
        if (take_attributes(&batch->requests[2 * i + 1], error) < 0)
            return -1;
    }
    return 0;
}

static size_t batch_length(size_t remaining)
{
    return remaining < BATCH_SIZE ? remaining : BATCH_SIZE;
}

static int read_batch(kv_store *store, int format, zarr_node *nodes, size_t count,
                      error_report *error)
{
    error_report failure;
    request_batch batch = {malloc(3 * count * sizeof(kv_request)), 0};
    if (!batch.requests)
        return error_no_memory(error);
    *failure.message = '\0';
    for (size_t i = 0; i < count; i++)
        nodes[i].is_read = true;
    int status = (format == 3 ? read_v3 : read_v2)(store, nodes, count, &batch, &failure, error);
    batch_reset(&batch);
    free(batch.requests);
    for (size_t i = 0; i < count && status < 0; i++)
        nodes[i].is_read = false;
    if (!*failure.message)
        return status;
    *error = failure;
    return -1;
}

int zarr_nodes_read(kv_store *store, int format, zarr_node *nodes, size_t count,
                    error_report *error)
{
    for (size_t done = 0; done < count; done += BATCH_SIZE)
        if (read_batch(store, format, nodes + done, batch_length(count - done), error) < 0)
            return -1;
    return 0;
}

/* Sets `written` to the stored document, or to the known one for a new node. */
static int start_from(zarr_write *write, const byte_view *current, error_report *error)
{
    json_free(write->written);
    write->written = NULL;
    if (current)
        return zarr_document_parse(*current, write->prefix, &write->written, error);
    if (!write->is_new)
        return error_set(error, ERROR_NOT_FOUND, "another program has removed it");
    write->written = json_copy(write->known);
    return write->written ? 0 : error_no_memory(error);
}

static kv_decision replace_with(const json *value, const byte_view *current,
                                byte_buffer *replacement, error_report *error)
{
    if (json_print(value, replacement, error) < 0)
        return KV_CHANGE_FAILED;
    bool same = current && views_equal(*current, buffer_view(replacement));
    return same ? KV_CHANGE_KEEP : KV_CHANGE_REPLACE;
}

static kv_decision change_v3(void *context, const byte_view *current, byte_buffer *replacement,
                             error_report *error)
{
    zarr_write *write = context;
    bool is_known = current && write->editable_hash != 0 &&
                    hash_bytes(current->data, current->size) == write->editable_hash;
    json_free(write->written);
    write->written = NULL;
    write->text.size = 0;
    if (!is_known && start_from(write, current, error) < 0)
        return KV_CHANGE_FAILED;
    json *document = is_known ? write->editable : write->written;
    if (write->edit(write->context, document, current != NULL, error) < 0)
        return KV_CHANGE_FAILED;
    kv_decision decision = replace_with(document, current, replacement, error);
    if (decision != KV_CHANGE_FAILED && zarr_is_array(document) &&
        !json_get(document, "consolidated_metadata") &&
        buffer_append(&write->text, replacement->data, replacement->size, error) < 0)
        return KV_CHANGE_FAILED;
    return decision;
}

static kv_decision change_v2_attributes(void *context, const byte_view *current,
                                        byte_buffer *replacement, error_report *error)
{
    zarr_write *write = context;
    json *attributes = NULL;
    json_free(write->written);
    write->written = json_copy(write->known);
    if (!write->written)
        return error_no_memory(error);
    if (current && (zarr_document_parse(*current, write->prefix, &attributes, error) < 0 ||
                    json_set(write->written, "attributes", attributes, error) < 0))
        return KV_CHANGE_FAILED;
    if (write->edit(write->context, write->written, current != NULL, error) < 0)
        return KV_CHANGE_FAILED;
    attributes = json_get(write->written, "attributes");
    if (!attributes || (!current && json_count(attributes) == 0))
        return KV_CHANGE_KEEP;
    return replace_with(attributes, current, replacement, error);
}

/* Follows change_v2_attributes, and keeps the attributes that it wrote. */
static kv_decision change_v2_fields(void *context, const byte_view *current,
                                    byte_buffer *replacement, error_report *error)
{
    zarr_write *write = context;
    json *attributes = json_detach(write->written, "attributes");
    if (!attributes && !(attributes = json_new_object()))
        return error_no_memory(error);
    if (start_from(write, current, error) < 0) {
        json_free(attributes);
        return KV_CHANGE_FAILED;
    }
    if (json_set(write->written, "attributes", attributes, error) < 0 ||
        write->edit(write->context, write->written, current != NULL, error) < 0)
        return KV_CHANGE_FAILED;
    attributes = json_detach(write->written, "attributes");
    kv_decision decision = replace_with(write->written, current, replacement, error);
    return json_set(write->written, "attributes", attributes, error) < 0 ? KV_CHANGE_FAILED
                                                                         : decision;
}

typedef struct key_change {
    kv_change change;
    zarr_write *write;
    byte_buffer likely;
    byte_view likely_view;
} key_change;

/* Turns a failure that is about the document into a refusal. */
static kv_decision change_key(void *context, const byte_view *current, byte_buffer *replacement,
                              error_report *error)
{
    const key_change *key = context;
    kv_decision decision = key->change(key->write, current, replacement, error);
    key->write->outcome = ZARR_WRITTEN;
    key->write->has_shrunk |= current && replacement->size < current->size;
    if (decision != KV_CHANGE_FAILED || error->kind == ERROR_NO_MEMORY)
        return decision;
    key->write->outcome = ZARR_REFUSED;
    key->write->error = *error;
    return KV_CHANGE_KEEP;
}

/* The last name of the key that `change` applies to, or NULL if the write does not need it. */
static const char *name_to_change(const zarr_write *write, kv_change change)
{
    if (change != change_v2_fields)
        return change == change_v3 ? "zarr.json" : ".zattrs";
    if (write->attributes_only && !write->is_new)
        return NULL;
    return zarr_is_array(write->known) ? ".zarray" : ".zgroup";
}

static void run_changes(kv_store *store, zarr_write *writes, size_t count, kv_change change)
{
    key_change keys[BATCH_SIZE];
    kv_request *requests = malloc(count * sizeof *requests);
    request_batch batch = {requests, 0};
    for (zarr_write *write = writes; write < writes + count; write++) {
        const char *name = name_to_change(write, change);
        key_change *key = &keys[batch.count];
        if (!name || write->outcome != ZARR_WRITTEN || write->text.size > 0)
            continue;
        kv_request *request =
            requests && write->prefix
                ? batch_add(&batch, KV_UPDATE, write->prefix, name, key, &write->error)
                : NULL;
        if (!request) {
            write->outcome = ZARR_FAILED;
            (void)error_no_memory(&write->error);
            continue;
        }
        *key = (key_change){.change = change, .write = write};
        request->change = change_key;
        request->likely_absent = write->is_new;
        if (change == change_v3 && write->likely &&
            json_print(write->likely->document, &key->likely, &write->error) == 0) {
            key->likely_view = buffer_view(&key->likely);
            request->likely_current = &key->likely_view;
            request->version = write->likely->version;
        }
    }
    if (requests)
        (void)!kv_run_all(store, requests, batch.count, ERROR_IGNORED); /* each has its status */
    for (size_t i = 0; i < batch.count; i++) {
        buffer_free(&keys[i].likely);
        if (change != change_v2_attributes)
            keys[i].write->version = zarr_version_hash(&requests[i].version);
        if (requests[i].status != KV_FAILED)
            continue;
        keys[i].write->outcome = ZARR_FAILED;
        keys[i].write->error = requests[i].error;
    }
    batch_reset(&batch);
    free(requests);
}

/* Stores new v3 nodes in one step, and leaves those that it stored their text. One whose
 * key is taken is left for an update. */
static void put_new(kv_store *store, zarr_write *writes, size_t count)
{
    error_report ignored;
    kv_request *pending[BATCH_SIZE];
    byte_view parts[BATCH_SIZE];
    request_batch batch = {count > 1 ? malloc(count * sizeof(kv_request)) : NULL, 0};
    for (zarr_write *write = writes; batch.requests && write < writes + count; write++) {
        kv_request *put = NULL;
        if (!write->is_new || !write->editable || !write->prefix ||
            write->edit(write->context, write->editable, false, &ignored) < 0 ||
            json_print(write->editable, &write->text, &ignored) < 0 ||
            !(put = batch_add(&batch, KV_PUT, write->prefix, "zarr.json", write, &ignored))) {
            buffer_free(&write->text);
            continue;
        }
        parts[batch.count - 1] = buffer_view(&write->text);
        put->parts = &parts[batch.count - 1];
        put->part_count = 1;
        put->condition = KV_IF_ABSENT;
        pending[batch.count - 1] = put;
    }
    kv_put_all(store, pending, batch.count);
    for (size_t i = 0; batch.requests && i < batch.count; i++) {
        const kv_request *put = &batch.requests[i];
        zarr_write *write = put->context;
        write->version = zarr_version_hash(&put->version);
        if (put->status != KV_OK)
            buffer_free(&write->text);
        if (put->status == KV_FAILED) {
            write->outcome = ZARR_FAILED;
            write->error = put->error;
        }
    }
    batch_reset(&batch);
    free(batch.requests);
}

void zarr_nodes_write(kv_store *store, int format, zarr_write *writes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        writes[i].outcome = ZARR_WRITTEN;
    for (size_t done = 0; done < count; done += BATCH_SIZE) {
        size_t length = batch_length(count - done);
        if (format == 3 && kv_capabilities_of(store).puts_together)
            put_new(store, writes + done, length);
        run_changes(store, writes + done, length, format == 3 ? change_v3 : change_v2_attributes);
        /* Second, since this key makes a v2 node exist. */
        if (format == 2)
            run_changes(store, writes + done, length, change_v2_fields);
    }
    for (zarr_write *write = writes; write < writes + count; write++) {
        const json *attributes = json_get(write->written, "attributes");
        write->consolidated =
            holder_version(json_printed_text(json_get(write->written, "consolidated_metadata")), 3,
                           json_get(attributes, ZARR_WITHDRAWN_ATTRIBUTE));
        write->consolidated.stored = write->version;
        remove_consolidated(write->written);
    }
}

void zarr_write_clear(zarr_write *write)
{
    free(write->prefix);
    json_free(write->written);
    buffer_free(&write->text);
}

int zarr_node_delete(kv_store *store, int format, const char *prefix, error_report *error)
{
    kv_request requests[2];
    request_batch batch = {requests, 0};
    int status = -1;
    if (batch_add(&batch, KV_DELETE, prefix, format == 3 ? "zarr.json" : ".zarray", NULL, error) &&
        (format == 3 || batch_add(&batch, KV_DELETE, prefix, ".zgroup", NULL, error)))
        status = kv_run_all(store, requests, batch.count, error);
    batch_reset(&batch);
    return status;
}

int zarr_node_print(const json *document, int format, zarr_node_text *text, error_report *error)
{
    text->name = format == 3 ? "zarr.json" : zarr_is_array(document) ? ".zarray" : ".zgroup";
    if (format == 3)
        return json_print(document, &text->fields, error);
    int status = -1;
    json *fields = json_copy(document);
    json *attributes = json_detach(fields, "attributes");
    if (!fields)
        return error_no_memory(error);
    if (json_count(attributes) == 0 || json_print(attributes, &text->attributes, error) == 0)
        status = json_print(fields, &text->fields, error);
    json_free(attributes);
    json_free(fields);
    return status;
}

void zarr_node_text_clear(zarr_node_text *text)
{
    buffer_free(&text->fields);
    buffer_free(&text->attributes);
}

static kv_status run_one(kv_store *store, kv_operation operation, const char *prefix,
                         const char *name, const byte_buffer *content, error_report *error)
{
    kv_request request;
    request_batch batch = {&request, 0};
    byte_view part = buffer_view(content);
    if (!batch_add(&batch, operation, prefix, name, NULL, error))
        return KV_FAILED;
    request.parts = &part;
    request.part_count = 1;
    kv_status status = kv_run_all(store, &request, 1, error) < 0 ? KV_FAILED : request.status;
    batch_reset(&batch);
    return status;
}

int zarr_node_put_and_move(kv_store *store, const zarr_node_text *text, const char *from,
                           const char *to, bool *has_moved, error_report *error)
{
    *has_moved = false;
    if ((text->attributes.size > 0 &&
         run_one(store, KV_PUT, from, ".zattrs", &text->attributes, error) < 0) ||
        run_one(store, KV_PUT, from, text->name, &text->fields, error) < 0)
        return -1;
    int status = kv_move_prefix(store, from, to, zarr_metadata_names, error);
    *has_moved = status == 0 || run_one(store, KV_STAT, from, text->name, &text->fields,
                                        ERROR_IGNORED) == KV_ABSENT;
    return status;
}
