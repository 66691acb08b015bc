#include "gather_helpers.h"

#include "kv_memory.h"
#include "storage/kv/resolver/resolver.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

error_report report;
const element_map AS_UINT32 = {.memory_size = sizeof(uint32_t)};

void check_success(int status, const error_report *error, const char *file, int line)
{
    if (status == 0)
        return;
    print_error("%s\n", error->message);
    _fail(file, line);
}

static kv_status watched_run(kv_store *base, kv_request *request)
{
    watched_store *store = (watched_store *)base;
    kv_operation operation = request->operation;
    bool reading = operation == KV_GET || operation == KV_GET_RANGE || operation == KV_GET_SUFFIX;
    store->gets += reading;
    store->puts += operation == KV_PUT;
    store->updates += operation == KV_UPDATE;
    store->others += !reading && operation != KV_PUT && operation != KV_UPDATE;
    if (reading ? store->failing_reads : store->failing_writes)
        return error_set(&request->error, ERROR_IO, "the test refuses");
    const char *forbidden = store->forbidden;
    if (!reading && forbidden && strncmp(request->key, forbidden, strlen(forbidden)) == 0)
        return error_system(&request->error, EACCES, "the test forbids %s", request->key);
    kv_status status = store->inner->backend->run(store->inner, request);
    store->bytes_read += reading && status == KV_OK ? request->body.size : 0;
    return status;
}

/* The queue is linked through a box, since a request's own link is its caller's. */
typedef struct queued_request {
    kv_request *request;
    struct queued_request *next;
} queued_request;

static void watched_start(kv_store *base, kv_request *request)
{
    watched_store *store = (watched_store *)base;
    queued_request *queued = malloc(sizeof *queued);
    if (!queued)
        abort();
    pthread_mutex_lock(&store->lock);
    *queued = (queued_request){request, store->queue};
    store->queue = queued;
    store->queued++;
    pthread_cond_signal(&store->arrived);
    pthread_mutex_unlock(&store->lock);
}

static void *serve(void *argument)
{
    watched_store *store = argument;
    pthread_mutex_lock(&store->lock);
    while (!store->closing) {
        queued_request *queued = store->queue;
        if (!queued || store->queued < store->awaited) {
            pthread_cond_wait(&store->arrived, &store->lock);
            continue;
        }
        store->awaited = 0;
        store->queue = queued->next;
        store->queued--;
        pthread_mutex_unlock(&store->lock);
        kv_finish(&store->base, queued->request, watched_run(&store->base, queued->request));
        free(queued);
        pthread_mutex_lock(&store->lock);
    }
    pthread_mutex_unlock(&store->lock);
    return NULL;
}

static void watched_destroy(kv_store *base)
{
    watched_store *store = (watched_store *)base;
    pthread_mutex_lock(&store->lock);
    store->closing = true;
    pthread_cond_signal(&store->arrived);
    pthread_mutex_unlock(&store->lock);
    if (base->backend->start)
        pthread_join(store->server, NULL);
    kv_close(store->inner, &report);
    free(store);
}

static kv_status watched_reader_open(kv_reader *reader, error_report *error)
{
    watched_store *store = (watched_store *)reader->store;
    store->gets++;
    if (store->failing_reads)
        return error_set(error, ERROR_IO, "the test refuses");
    reader->store = store->inner;
    kv_status status = store->inner->backend->reader_open(reader, error);
    reader->store = &store->base;
    return status;
}

static int watched_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into,
                               size_t count, error_report *error)
{
    watched_store *store = (watched_store *)reader->store;
    for (size_t i = 0; i < count; i++)
        store->bytes_read += into[i].size;
    reader->store = store->inner;
    int status = store->inner->backend->reader_read(reader, offset, into, count, error);
    reader->store = &store->base;
    return status;
}

static void watched_reader_close(kv_reader *reader)
{
    kv_store *base = reader->store;
    reader->store = ((watched_store *)base)->inner;
    reader->store->backend->reader_close(reader);
    reader->store = base;
}

static kv_capabilities watched_capabilities(const kv_store *base)
{
    bool remote = base->backend->start != NULL;
    return (kv_capabilities){.is_asynchronous = remote,
                             .has_latency = remote,
                             .can_list = true,
                             .moves_atomically = !remote,
                             .moves_cheaply = !remote,
                             .has_readers = !remote,
                             .longest_key = LONGEST_KEY};
}

static kv_store *open_nameless_zip(void)
{
    char name[] = "/tmp/vol-zarr-test-XXXXXX.zip";
    kv_store *store = NULL;
    assert_int_equal(close(mkstemps(name, 4)), 0);
    succeeds(resolver_open(name, KV_REPLACE, &(kv_settings){0}, &store, &report));
    assert_non_null(kv_descriptor(store));
    assert_int_equal(unlink(name), 0);
    return store;
}

watched_store *watched_open(bool remote)
{
    static const kv_backend local_backend = {.capabilities = watched_capabilities,
                                             .run = watched_run,
                                             .destroy = watched_destroy,
                                             .reader_open = watched_reader_open,
                                             .reader_read = watched_reader_read,
                                             .reader_close = watched_reader_close};
    static const kv_backend remote_backend = {
        .capabilities = watched_capabilities, .start = watched_start, .destroy = watched_destroy};
    watched_store *store = calloc(1, sizeof *store);
    if (!store)
        abort();
    if (on_zips())
        store->inner = open_nameless_zip();
    else
        succeeds(kv_open_memory(&store->inner, &report));
    runtime_store_opened();
    store->base = *store->inner;
    store->base.backend = remote ? &remote_backend : &local_backend;
    store->base.location = strdup("watched");
    pthread_mutex_init(&store->lock, NULL);
    pthread_cond_init(&store->arrived, NULL);
    if (remote)
        assert_int_equal(pthread_create(&store->server, NULL, serve, store), 0);
    return store;
}

void watched_reset(watched_store *store)
{
    store->gets = store->puts = store->updates = store->others = store->bytes_read = 0;
}

void watched_await(watched_store *store, size_t count)
{
    pthread_mutex_lock(&store->lock);
    store->awaited = count;
    pthread_cond_signal(&store->arrived);
    pthread_mutex_unlock(&store->lock);
}

test_array array_open(watched_store *store, const array_recipe *recipe)
{
    const uint32_t fill = TEST_FILL;
    zarr_type type = {.kind = recipe->text ? ZARR_STRING : ZARR_UINT, .size = recipe->text ? 0 : 4};
    zarr_array_plan plan = {.format = 3,
                            .rank = recipe->rank,
                            .shape = recipe->shape,
                            .chunk_shape = recipe->chunk,
                            .shard_shape = recipe->shard[0] ? recipe->shard : NULL,
                            .type = &type,
                            .fill = {(const uint8_t *)&fill, sizeof fill},
                            .compression = {.compressor = recipe->compressor, .level = 1}};
    json *document = NULL;
    test_array array = {0};
    succeeds(zarr_array_document(&plan, &document, &report));
    succeeds(zarr_array_parse(document, &array.metadata, &report));
    json_free(document);
    gather_source source = {.store = &store->base,
                            .prefix = recipe->prefix ? recipe->prefix : "a/",
                            .metadata = array.metadata};
    succeeds(gather_array_open(&source, &array.chunks, &report));
    memcpy(array.shape, recipe->shape, sizeof array.shape);
    return array;
}

void array_close(test_array *array)
{
    gather_array_close(array->chunks);
    zarr_array_free(array->metadata);
}

int array_resize(const test_array *array, const uint64_t *shape)
{
    uint64_t end[MAX_RANK];
    if (gather_prepare_shrink(array->chunks, end, &report) < 0)
        return -1;
    gather_adopt_shape(array->chunks, shape);
    return gather_clear_between(array->chunks, shape, end, &report);
}

int array_flush(test_array *array)
{
    return gather_flush(&array->chunks, 1, &report);
}

bool has_waiting_writes(test_array *array)
{
    return gather_has_writes_outside(array->chunks, (uint64_t[MAX_RANK]){0});
}

selection select_everything(const test_array *array)
{
    selection all;
    selection_set_all(&all, array->metadata->rank, array->shape);
    return all;
}

selection select_box(const test_array *array, const uint64_t *start, const uint64_t *count)
{
    selection box = select_everything(array);
    box.element_count = 1;
    for (unsigned d = 0; d < box.rank; d++) {
        box.axes[d] = (selection_axis){start[d], 1, count[d], 1, NULL};
        box.element_count *= count[d];
    }
    return box;
}

int read_dense(test_array *array, selection file, uint32_t *values)
{
    gather_transfer transfer = {.array = array->chunks, .file = &file, .map = &AS_UINT32};
    transfer.buffer = values;
    return gather_read(&transfer, 1, &report);
}

int write_dense(test_array *array, selection file, const uint32_t *values)
{
    gather_transfer transfer = {
        .array = array->chunks, .file = &file, .map = &AS_UINT32, .buffer = (void *)values};
    return gather_write(&transfer, 1, &report);
}

uint32_t *counting_values(size_t count, uint32_t first)
{
    uint32_t *values = malloc((count + 1) * sizeof *values);
    if (!values)
        abort();
    for (size_t i = 0; i < count; i++)
        values[i] = first + (uint32_t)i;
    return values;
}

int write_range(test_array *array, uint64_t start, uint64_t count)
{
    uint32_t *values = counting_values(count, (uint32_t)start);
    int status = write_dense(array, select_box(array, &start, &count), values);
    free(values);
    return status;
}

void assert_range(test_array *array, uint64_t start, uint64_t count, bool written)
{
    uint32_t *values = counting_values(count, 1U << 31);
    succeeds(read_dense(array, select_box(array, &start, &count), values));
    for (uint64_t i = 0; i < count; i++)
        assert_int_equal(values[i], written ? (uint32_t)(start + i) : TEST_FILL);
    free(values);
}

void configure(unsigned threads, uint64_t cache_size)
{
    runtime_configure(&(runtime_settings){.threads = threads, .cache_size = cache_size});
}

void set_cache_size(uint64_t cache_size)
{
    configure(runtime_threads(), cache_size);
}

void assert_stored(watched_store *store, const array_recipe *recipe, uint64_t start, uint64_t count,
                   bool written)
{
    test_array reader = array_open(store, recipe);
    assert_range(&reader, start, count, written);
    array_close(&reader);
}

static int store_enter(void **state, bool remote)
{
    configure(3, 256 << 20);
    *state = watched_open(remote);
    return 0;
}

int local_store_enter(void **state)
{
    return store_enter(state, false);
}

int remote_store_enter(void **state)
{
    return store_enter(state, true);
}

int store_leave(void **state)
{
    kv_close(*state, &report);
    runtime_shutdown();
    return 0;
}
