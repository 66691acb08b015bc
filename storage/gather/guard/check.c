/* Whether an array's document is still the one that it was opened with. */
#include "storage/gather/guard/guard.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    AT_ONCE = 64
};

static int take_shape(gather_array *array, const zarr_array *now, error_report *error)
{
    if (!zarr_array_same_layout(now, array->metadata))
        return error_set(error, ERROR_EXISTS, "another program has replaced it");
    for (unsigned d = 0; d < array->rank; d++)
        if (now->shape[d] < array->axes[d].saved)
            return error_set(error, ERROR_EXISTS, "another program has shrunk it");
    for (unsigned d = 0; d < array->rank; d++)
        array->axes[d].stored = now->shape[d];
    return 0;
}

static int take_node(gather_array *array, const zarr_node *node, error_report *error)
{
    const gather_document *known = &array->guard.document;
    zarr_array *now = NULL;
    if (node->damage)
        return error_set(error, ERROR_CORRUPT, "%s", node->damage);
    if (!node->document)
        return error_set(error, ERROR_EXISTS, "another program has moved or removed it");
    if (known->check(known->owner, node->document, error) < 0 ||
        zarr_array_parse(node->document, &now, error) < 0)
        return -1;
    int status = take_shape(array, now, error);
    zarr_array_free(now);
    return status;
}

static void record(gather_array *array, int status, const error_report *error)
{
    array_guard *guard = &array->guard;
    guard->checked_in = cache_call_number();
    guard->has_failed = status < 0;
    if (status == 0)
        return;
    guard->document.version = 0;
    if (guard->failure || (guard->failure = malloc(sizeof *guard->failure)))
        *guard->failure = *error;
}

static void read_documents(gather_array *const *arrays, size_t count)
{
    zarr_node nodes[AT_ONCE];
    error_report cause, error;
    for (size_t i = 0; i < count; i++)
        nodes[i] = (zarr_node){.prefix = arrays[i]->prefix};
    (void)!zarr_nodes_read(arrays[0]->store, arrays[0]->guard.document.format, nodes, count,
                           &cause);
    for (size_t i = 0; i < count; i++) {
        array_guard *guard = &arrays[i]->guard;
        int status = nodes[i].is_read ? take_node(arrays[i], &nodes[i], &error) : -1;
        if (status == 0)
            guard->document.copy_age = 0;
        else if (nodes[i].is_read && error.kind == ERROR_EXISTS && guard->document.copy_age > 0)
            error_format(&error, error.kind,
                         "%s since the consolidated metadata was written; if opening it again does "
                         "not help, run h5zarr consolidate, or pass consolidated=off",
                         error.message);
        guard->document.version = zarr_version_hash(&nodes[i].version);
        record(arrays[i], status, nodes[i].is_read ? &error : &cause);
        nodes[i].prefix = NULL;
        zarr_node_clear(&guard->latest);
        if (status == 0 && arrays[i]->capabilities.has_latency)
            guard->latest = nodes[i];
        else
            zarr_node_clear(&nodes[i]);
    }
}

/* Where requests are slow, a get costs no more than this. */
static bool has_known_version(const gather_array *array)
{
    const gather_document *known = &array->guard.document;
    return known->version != 0 && !array->capabilities.has_latency &&
           zarr_array_version(array->store, known->format, array->prefix) == known->version;
}

void guard_check_all(gather_array *const *arrays, size_t count)
{
    gather_array *changed[AT_ONCE];
    size_t changed_count = 0;
    for (gather_array *const *array = arrays; array < arrays + count; array++) {
        if (!array_has_document(*array) || (*array)->guard.checked_in == cache_call_number())
            continue;
        if (has_known_version(*array)) {
            record(*array, 0, NULL);
            continue;
        }
        if (changed_count == AT_ONCE ||
            (changed_count > 0 && changed[0]->store != (*array)->store)) {
            read_documents(changed, changed_count);
            changed_count = 0;
        }
        changed[changed_count++] = *array;
    }
    if (changed_count > 0)
        read_documents(changed, changed_count);
}

int guard_check(gather_array *array, error_report *error)
{
    guard_check_all(&array, 1);
    if (!array_has_document(array) || !array->guard.has_failed)
        return 0;
    if (!array->guard.failure)
        return error_no_memory(error);
    *error = *array->guard.failure;
    return -1;
}

int guard_check_again(gather_array *array, error_report *error)
{
    array->guard.checked_in = 0;
    return guard_check(array, error);
}

int guard_check_fetched(gather_array *array, error_report *error)
{
    array_guard *guard = &array->guard;
    uint64_t revision = array_has_document(array) ? kv_revision(array->store) : 0;
    if (revision != 0 && revision == guard->revision && !guard->has_failed)
        return 0;
    int status = guard_check_again(array, error);
    guard->revision = status == 0 ? revision : 0;
    return status;
}
