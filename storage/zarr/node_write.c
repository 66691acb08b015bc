/* Storing, changing and deleting the documents of nodes. */
#include "common/map.h"
#include "storage/zarr/consolidated_form.h"
#include "storage/zarr/node_internal.h"

#include <stdlib.h>
#include <string.h>

uint64_t zarr_text_hash(byte_view text, const char *mark)
{
    return hash_bytes(text.data, text.size) ^ hash_bytes(mark, strlen(mark));
}

static json *start_from_editable(zarr_write *write, byte_view current, error_report *error)
{
    json *attributes = json_get(write->editable, "attributes");
    write->unedited.size = 0;
    if (buffer_append(&write->unedited, current.data, current.size, error) < 0 ||
        (*write->mark &&
         json_set(attributes, ZARR_WITHDRAWN_ATTRIBUTE, json_new_text(write->mark), error) < 0))
        return NULL;
    return write->editable;
}

/* Gives the document to edit, or NULL: the stored one, or the known one for a new node. That is
 * `written`, unless the stored text is that of `editable`. */
static json *start_from(zarr_write *write, const byte_view *current, error_report *error)
{
    json_free(write->written);
    write->written = NULL;
    if (current && write->editable_hash != 0 &&
        zarr_text_hash(*current, write->mark) == write->editable_hash)
        return start_from_editable(write, *current, error);
    if (current)
        (void)!zarr_document_parse(*current, write->prefix, &write->written, error);
    else if (!write->is_new)
        error_format(error, ERROR_NOT_FOUND, "another program has removed it");
    else if (!(write->written = json_copy(write->known)))
        (void)error_no_memory(error);
    return write->written;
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
    json *document = start_from(write, current, error);
    write->text.size = 0;
    if (!document || write->edit(write->context, document, current != NULL, error) < 0)
        return KV_CHANGE_FAILED;
    kv_decision decision = replace_with(document, current, replacement, error);
    if (decision != KV_CHANGE_FAILED && !json_get(document, "consolidated_metadata") &&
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
    if (!start_from(write, current, error)) {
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

static kv_decision decide(const key_change *key, const byte_view *current, byte_buffer *replacement,
                          error_report *error)
{
    zarr_write *write = key->write;
    write->was_as_expected =
        current && write->expected.size > 0 && views_equal(*current, write->expected);
    if (!write->was_as_expected)
        return key->change(write, current, replacement, error);
    json_free(write->written);
    write->written = NULL;
    return buffer_append(replacement, write->edited.data, write->edited.size, error) < 0
               ? KV_CHANGE_FAILED
               : KV_CHANGE_REPLACE;
}

/* Turns a failure that is about the document into a refusal. */
static kv_decision change_key(void *context, const byte_view *current, byte_buffer *replacement,
                              error_report *error)
{
    const key_change *key = context;
    kv_decision decision = decide(key, current, replacement, error);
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
    if (write->was_as_expected || (write->attributes_only && !write->is_new))
        return NULL;
    return zarr_is_array(write->known) ? ".zarray" : ".zgroup";
}

static void run_changes(kv_store *store, zarr_write *writes, size_t count, kv_change change)
{
    key_change keys[BATCH_SIZE];
    kv_request *requests = malloc(count * sizeof *requests);
    node_batch batch = {requests, 0};
    for (zarr_write *write = writes; write < writes + count; write++) {
        const char *name = name_to_change(write, change);
        key_change *key = &keys[batch.count];
        if (!name || write->outcome != ZARR_WRITTEN || write->text.size > 0)
            continue;
        kv_request *request =
            requests && write->prefix
                ? node_batch_add(&batch, KV_UPDATE, write->prefix, name, key, &write->error)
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
    node_batch_reset(&batch);
    free(requests);
}

/* Stores new v3 nodes in one step, and leaves those that it stored their text. One whose
 * key is taken is left for an update. */
static void put_new(kv_store *store, zarr_write *writes, size_t count)
{
    error_report ignored;
    kv_request *pending[BATCH_SIZE];
    byte_view parts[BATCH_SIZE];
    node_batch batch = {count > 1 ? malloc(count * sizeof(kv_request)) : NULL, 0};
    for (zarr_write *write = writes; batch.requests && write < writes + count; write++) {
        kv_request *put = NULL;
        if (!write->is_new || !write->editable || !write->prefix ||
            write->edit(write->context, write->editable, false, &ignored) < 0 ||
            json_print(write->editable, &write->text, &ignored) < 0 ||
            !(put = node_batch_add(&batch, KV_PUT, write->prefix, "zarr.json", write, &ignored))) {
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
    node_batch_reset(&batch);
    free(batch.requests);
}

void zarr_nodes_write(kv_store *store, int format, zarr_write *writes, size_t count)
{
    for (size_t i = 0; i < count; i++)
        writes[i].outcome = ZARR_WRITTEN;
    for (size_t done = 0; done < count; done += BATCH_SIZE) {
        size_t length = node_batch_length(count - done);
        if (format == 3 && kv_capabilities_of(store).puts_together)
            put_new(store, writes + done, length);
        run_changes(store, writes + done, length, format == 3 ? change_v3 : change_v2_attributes);
        /* Second, since this key makes a v2 node exist. */
        if (format == 2)
            run_changes(store, writes + done, length, change_v2_fields);
    }
    for (zarr_write *write = writes; write < writes + count; write++) {
        json *document = write->written ? write->written : write->editable;
        write->consolidated =
            holder_version(json_printed_text(json_get(document, "consolidated_metadata")), 3,
                           json_get(json_get(document, "attributes"), ZARR_WITHDRAWN_ATTRIBUTE));
        write->consolidated.stored = write->version;
        node_remove_consolidated(document);
    }
}

json *zarr_write_undo(const zarr_write *write)
{
    json *document = NULL;
    if (write->unedited.size > 0 &&
        zarr_document_parse(buffer_view(&write->unedited), "", &document, ERROR_IGNORED) == 0)
        node_remove_consolidated(document);
    return document;
}

void zarr_write_clear(zarr_write *write)
{
    buffer_free(&write->unedited);
    free(write->prefix);
    json_free(write->written);
    buffer_free(&write->text);
}

int zarr_node_delete(kv_store *store, int format, const char *prefix, error_report *error)
{
    kv_request requests[2];
    node_batch batch = {requests, 0};
    int status = -1;
    if (node_batch_add(&batch, KV_DELETE, prefix, format == 3 ? "zarr.json" : ".zarray", NULL,
                       error) &&
        (format == 3 || node_batch_add(&batch, KV_DELETE, prefix, ".zgroup", NULL, error)))
        status = kv_run_all(store, requests, batch.count, error);
    node_batch_reset(&batch);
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
    node_batch batch = {&request, 0};
    byte_view part = buffer_view(content);
    if (!node_batch_add(&batch, operation, prefix, name, NULL, error))
        return KV_FAILED;
    request.parts = &part;
    request.part_count = 1;
    kv_status status = kv_run_all(store, &request, 1, error) < 0 ? KV_FAILED : request.status;
    node_batch_reset(&batch);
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
