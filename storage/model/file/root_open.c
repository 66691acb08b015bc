/* Reading the top of a store. */
#include "common/runtime.h"
#include "storage/kv/resolver/wrapper.h"
#include "storage/model/file/root.h"
#include "storage/model/format/hints.h"
#include "storage/model/load/load.h"
#include "storage/zarr/root.h"
#include "storage/zarr/tree.h"

#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

static const char LONE_ARRAY_NAME[] = "data";

/* Where requests are slow, nodes are loaded from consolidated metadata. The root rank of a parallel
 * writer reads every node instead. */
static zarr_root_mode mode_for(const model_file *file)
{
    if (!file->options.consolidated || !file->capabilities.has_latency ||
        (file->writable && file->communicator))
        return ZARR_ROOT_ALONE;
    if (file->options.is_source)
        return ZARR_ROOT_WITH_ENTRIES;
    return file->communicator ? ZARR_ROOT_TRUST_ENTRIES : ZARR_ROOT_OUTLINE;
}

/* Ranks change their stores only together. */
static int read_root(model_file *file, zarr_root *root, error_report *error)
{
    int status = file->communicator || file->lends_store
                     ? zarr_root_read(file->store, mode_for(file), root, error)
                     : zarr_root_find(&file->store, mode_for(file), root, error);
    file->capabilities = kv_capabilities_of(file->store);
    if (status < 0)
        return -1;
    if (root->format == 0)
        return zarr_root_missing("it", error);
    return root->node.damage ? error_set(error, ERROR_CORRUPT, "%s", root->node.damage) : 0;
}

/* A damaged node gets an empty document, so that every rank loads it as damaged. */
static int scan_for_ranks(const model_file *file, zarr_root *root, error_report *error)
{
    zarr_tree tree = {0};
    int status = zarr_tree_read(file->store, root->format, "", &tree, error);
    root->entries = json_new_object();
    for (size_t i = 1; i < tree.count && status == 0; i++) {
        zarr_node *node = &tree.nodes[i];
        node->prefix[strlen(node->prefix) - 1] = '\0';
        if (node->document || node->damage)
            root->entries = json_with(root->entries, node->prefix,
                                      node->document ? node->document : json_new_object());
        node->document = NULL;
    }
    zarr_tree_free(&tree);
    return status == 0 && !root->entries ? error_no_memory(error) : status;
}

/* With the documents of all nodes, unless the store cannot be listed. */
static int read_for_ranks(model_file *file, zarr_root *root, byte_buffer *text, error_report *error)
{
    if (read_root(file, root, error) < 0)
        return -1;
    if (!root->entries && file->capabilities.can_list && !zarr_is_array(root->node.document) &&
        scan_for_ranks(file, root, error) < 0)
        return -1;
    if (buffer_printf(text, error, "{\"format\":%d,\"root\":", root->format) < 0 ||
        json_print(root->node.document, text, error) < 0 ||
        (root->entries && (buffer_printf(text, error, ",\"entries\":") < 0 ||
                           json_print(root->entries, text, error) < 0)))
        return -1;
    return buffer_printf(text, error, "}");
}

static int parse_shared(const byte_buffer *text, zarr_root *root, error_report *error)
{
    json *shared = NULL;
    int64_t format = 0;
    if (json_parse(buffer_view(text), &shared, error) < 0)
        return -1;
    (void)json_to_int64(json_get(shared, "format"), &format);
    root->format = (int)format;
    root->node.document = json_detach(shared, "root");
    root->entries = json_detach(shared, "entries");
    json_free(shared);
    return 0;
}

/* The root rank reads the metadata, and sends it to the others. */
static int share_root(model_file *file, zarr_root *root, error_report *error)
{
    int status = -1;
    byte_buffer text = {0};
    bool reads = file_writes_metadata(file);
    if (communicator_share(file->communicator, reads ? read_for_ranks(file, root, &text, error) : 0,
                           &text, error) < 0)
        goto done;
    status = reads ? 0 : parse_shared(&text, root, error);
done:
    buffer_free(&text);
    return status;
}

/* HDF5 needs a root group, so the array is shown inside a synthetic one. */
static int load_lone_array(model_file *file, zarr_node *node, error_report *error)
{
    model_object *root = object_new(file, OBJECT_GROUP, token_from_name(NULL, ""), error);
    if (!(file->root = root))
        return -1;
    root->form = FORM_SYNTHETIC;
    root->link_count = 1;
    root->properties = properties_of_foreign_node();
    object_become(root, LIFE_STORED);
    group_set_loaded(root);
    model_object *array =
        object_load(file, root, LONE_ARRAY_NAME, FORM_NODE, LIFE_STORED, node, error);
    if (!(file->lone_array = array))
        return -1;
    return array->damage ? error_set(error, ERROR_CORRUPT, "%s", array->damage) : 0;
}

static void take_consolidation(model_file *file, zarr_root *root)
{
    group_consolidation *state = &file->root->group->consolidation;
    state->version = root->version;
    state->is_known = root->has_version;
    /* On object storage, a writer that lives cannot be told from one that has died. */
    state->is_abandoned =
        root->version.state == CONSOLIDATED_WITHDRAWN && !file->capabilities.has_latency;
    if (file->writable && root->node.text.size <= ZARR_SMALL_TEXT) {
        state->latest = (zarr_text){root->node.text, root->node.version};
        root->node.text = (byte_buffer){0};
    }
}

static int load_root(model_file *file, zarr_root *root, error_report *error)
{
    file->format = root->format;
    if (file->writable && hints_are_newer(root->node.document))
        return error_set(error, ERROR_READ_ONLY,
                         "a later version of vol-zarr wrote it, so it opens read-only");
    if (file->writable && root_check_open_place(file, root->node.document, error) < 0)
        return -1;
    if (zarr_is_array(root->node.document))
        return load_lone_array(file, &root->node, error);
    if (zarr_group_check(root->node.document, file->format, error) < 0 ||
        !(file->root = object_load(file, NULL, "", FORM_NODE, LIFE_STORED, &root->node, error)))
        return -1;
    take_consolidation(file, root);
    if (root_is_truncated(file))
        return root_finish_truncation(file, error);

    json *entries = root->entries;
    file->trusted_age = entries && !file->communicator ? root->version.age : 0;
    root->entries = NULL;
    return entries ? children_trust(file, entries, error) : 0;
}

/* Each rank has chosen the version of such a store by itself. */
static int check_same_version(const model_file *file, error_report *error)
{
    if (!file->communicator || !file->capabilities.holds_documents)
        return 0;
    int64_t own = (int64_t)(kv_revision(file->store) >> 1), least = own;
    if (communicator_minimum(file->communicator, &least, error) < 0)
        return -1;
    int status = own == least
                     ? 0
                     : error_set(error, ERROR_IO,
                                 "the ranks have found different versions of it; open it again");
    return communicator_agree(file->communicator, status, error);
}

static int find_root(model_file *file, zarr_root *root, error_report *error)
{
    while ((file->communicator ? share_root : read_root)(file, root, error) < 0) {
        zarr_root_clear(root);
        if (communicator_agree(file->communicator, resolver_fall_back(&file->store, error), error) <
            0)
            return -1;
        file->capabilities = kv_capabilities_of(file->store);
    }
    return check_same_version(file, error);
}

int root_open(model_file *file, error_report *error)
{
    zarr_root root = {0};
    int status = find_root(file, &root, error) < 0 ? -1 : load_root(file, &root, error);
    zarr_root_clear(&root);
    return status;
}

typedef struct root_queue {
    model_file *const *files;
    zarr_root *roots;
    bool *is_open;
    size_t count;
    atomic_size_t next;
} root_queue;

static void *find_roots(void *context)
{
    root_queue *queue = context;
    error_report error;
    for (size_t i; (i = queue->next++) < queue->count;) {
        queue->is_open[i] = find_root(queue->files[i], &queue->roots[i], &error) == 0;
        /* A server that is down would make each of the rest wait for its retries. */
        if (!queue->is_open[i] && error.kind != ERROR_NOT_FOUND)
            break;
    }
    return NULL;
}

/* Finding a root is a chain of requests, so each needs a thread. The workers are too few. */
void root_open_all(model_file *const *files, size_t count, bool *is_open)
{
    pthread_t threads[31];
    size_t started = 0;
    error_report unused;
    root_queue queue = {files, calloc(count + 1, sizeof *queue.roots), is_open, count, 0};
    if (!queue.roots)
        return;
    while (started < COUNT_OF(threads) && started + 1 < count &&
           runtime_start_thread(&threads[started], find_roots, &queue) == 0)
        started++;
    find_roots(&queue);
    while (started > 0)
        pthread_join(threads[--started], NULL);
    for (size_t i = 0; i < count; i++) {
        is_open[i] = is_open[i] && load_root(files[i], &queue.roots[i], &unused) == 0;
        zarr_root_clear(&queue.roots[i]);
    }
    free(queue.roots);
}
