#include "result/preview.h"

#include "core/command.h"
#include "info/info.h"
#include "job/axes.h"
#include "storage/model/format/name.h"
#include "storage/model/object/object.h"
#include "vol/core/id.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

typedef struct object_count {
    double count;
    bool is_bound; /* there may be fewer */
} object_count;

/* A sparse dataset's copy has only the objects that its written chunks meet. */
static double count_met(hid_t original, const dataset_block *whole, hsize_t written,
                        const hsize_t *object)
{
    const dataset_block chunk = block_of_chunk(original, whole);
    double met = (double)written;
    for (unsigned axis = 0; axis < whole->rank; axis++) {
        hsize_t length = chunk.shape[axis], step = object[axis];
        bool is_aligned = step % length == 0 || length % step == 0 || step >= whole->shape[axis];
        met *= (double)(howmany(length, step) + !is_aligned);
    }
    return met;
}

static int count_objects(const convert_job *job, const source_dataset *dataset,
                         const zarr_array *array, object_count *objects, error_report *error)
{
    hsize_t object[MAX_RANK];
    memcpy(object, array->object_shape, sizeof object);
    *objects = (object_count){block_count(&dataset->whole, object), false};
    if (dataset->join_axis != NO_AXIS || objects->count == 0)
        return 0;
    block_coverage coverage;
    hid_t original = H5Dopen2(job->first.file, dataset->path, H5P_DEFAULT);
    hsize_t written;
    int status = source_choose_coverage(dataset, original, &coverage, &written, error);
    if (status == 0 && coverage == COVERAGE_NONE)
        objects->count = 0;
    if (status == 0 && coverage == COVERAGE_SOME_CHUNKS)
        *objects = (object_count){
            MIN(count_met(original, &dataset->whole, written, object), objects->count), true};
    id_close(original);
    return status;
}

/* The facts of a dataset's array. A dimension that has no variable is no array, and gives NULL. */
static int find_node(const hash_map *nodes, const model_object *dataset, json **node,
                     error_report *error)
{
    char *prefix = object_prefix(dataset, error);
    if (!prefix)
        return -1;
    *node = dataset->form == FORM_NODE ? map_get(nodes, prefix, strlen(prefix) - 1) : NULL;
    free(prefix);
    return 0;
}

static int add_objects(const convert_job *job, const source_dataset *dataset, hid_t result,
                       const hash_map *nodes, object_count *total, error_report *error)
{
    hid_t copy = H5Dopen2(result, dataset->path, H5P_DEFAULT);
    if (copy < 0)
        return error_from_hdf5(error, "cannot open its copy");
    const model_object *stored = handle_of_id(copy)->object;
    const zarr_array *array = model_dataset_metadata(stored);
    object_count objects = {0};
    json *node = NULL;
    int status = -1;
    if (find_node(nodes, stored, &node, error) < 0 ||
        (node && array && count_objects(job, dataset, array, &objects, error) < 0))
        goto done;
    *total = (object_count){total->count + objects.count, total->is_bound || objects.is_bound};
    status = node ? json_set(node, objects.is_bound ? "most_objects" : "objects",
                             json_new_uint64((uint64_t)MIN(objects.count, 0x1p63)), error)
                  : 0;
done:
    id_close(copy);
    return status;
}

static int add_all_objects(const convert_job *job, hid_t result, json *facts, object_count *total,
                           error_report *error)
{
    hash_map nodes = {0};
    int status = 0;
    for (json *node = json_first(json_get(facts, "nodes")); node && status == 0;
         node = json_next(node)) {
        const char *path = json_text(json_get(node, "path")) + 1;
        status = map_put(&nodes, path, strlen(path), node, error);
    }
    for (size_t i = 0; i < job->first.count && status == 0; i++)
        if (add_objects(job, &job->first.datasets[i], result, &nodes, total, error) < 0)
            status = error_wrap(error, "%s", job->first.datasets[i].path);
    map_free(&nodes);
    return status;
}

static int count_documents(kv_store *draft, size_t *count, error_report *error)
{
    kv_request request = {.operation = KV_LIST_ALL, .key = ""};
    int status = kv_run_all(draft, &request, 1, error);
    for (size_t i = 0; i < request.listing.count; i++)
        *count += name_is_metadata(kv_last_name(request.listing.entries[i].name));
    kv_request_free(&request);
    return status;
}

int preview_store(const convert_job *job, hid_t result, kv_store *draft, error_report *error)
{
    named_store store = {draft, .options = job->options};
    object_count chunks = {0};
    size_t documents = 0;
    json *facts = json_new_object();
    int status = -1;
    if (!facts)
        return error_no_memory(error);
    if (zarr_root_read(draft, ZARR_ROOT_ALONE, &store.root, error) < 0 ||
        info_describe(&store, facts, error) < 0 ||
        add_all_objects(job, result, facts, &chunks, error) < 0 ||
        count_documents(draft, &documents, error) < 0)
        goto done;
    info_print_nodes(facts);
    printf("%s%.0f objects in all, %zu of them metadata\n", chunks.is_bound ? "at most " : "",
           chunks.count + (double)documents, documents);
    status = 0;
done:
    zarr_tree_free(&store.tree);
    zarr_root_clear(&store.root);
    json_free(facts);
    return status;
}

static void print_lengths(const char *label, const hsize_t *lengths, int rank,
                          const axis_name *names)
{
    printf("  %s(", label);
    for (int axis = 0; axis < rank; axis++) {
        if (names && !names[axis].is_invented) {
            command_print(stdout, names[axis].text);
            putchar('=');
        }
        printf("%llu%s", (unsigned long long)lengths[axis], axis + 1 < rank ? ", " : "");
    }
    putchar(')');
}

static void print_filters(hid_t list)
{
    for (int i = 0; i < H5Pget_nfilters(list); i++) {
        char name[64] = "";
        unsigned level = 0;
        size_t count = 1;
        H5Z_filter_t filter =
            H5Pget_filter2(list, (unsigned)i, NULL, &count, &level, sizeof name, name, NULL);
        fputs(i == 0 ? "  " : " > ", stdout);
        if (*name)
            command_print(stdout, name);
        else
            printf("filter %d", filter);
        if (filter == H5Z_FILTER_DEFLATE)
            printf(":%u", level);
    }
}

static int print_native(const convert_job *job, const source_dataset *dataset, hid_t result,
                        error_report *error)
{
    hid_t original = H5Dopen2(job->first.file, dataset->path, H5P_DEFAULT);
    hid_t copy = H5Dopen2(result, dataset->path, H5P_DEFAULT), list = H5Dget_create_plist(copy);
    int status =
        list < 0 ? error_from_hdf5(error, "cannot describe the copy of %s", dataset->path) : 0;
    if (status == 0) {
        axis_name names[MAX_RANK];
        hsize_t chunk[MAX_RANK];
        int rank = (int)source_axis_names(&job->first, original, names);
        command_print(stdout, dataset->path);
        print_lengths("", dataset->whole.shape, rank, names);
        if (H5Pget_layout(list) == H5D_CHUNKED)
            print_lengths("chunks ", chunk, H5Pget_chunk(list, MAX_RANK, chunk), NULL);
        print_filters(list);
        putchar('\n');
    }
    id_close(list);
    id_close(copy);
    id_close(original);
    return status;
}

int preview_native(const convert_job *job, hid_t result, error_report *error)
{
    for (size_t i = 0; i < job->first.count; i++)
        if (print_native(job, &job->first.datasets[i], result, error) < 0)
            return -1;
    return 0;
}
