#include "fuzzing.h"
#include "codecs/shard.h"
#include "common/map.h"
#include "storage/kv/resolver/resolver.h"

#include <stdio.h>

enum {
    LARGEST_CHUNK = 1 << 16
};

error_report report;
static char directory[] = "fuzz-XXXXXX";
static kv_store *files;

void fuzz_fail(const char *condition, const char *file, int line)
{
    fprintf(stderr, "%s:%d: %s does not hold (%s)\n", file, line, condition, report.message);
    abort();
}

byte_view fuzz_line(byte_view *input)
{
    const uint8_t *end = memchr(input->data, '\n', input->size);
    byte_view line = {input->data, end ? (size_t)(end - input->data) : input->size};
    size_t taken = line.size + (end != NULL);
    *input = (byte_view){input->data + taken, input->size - taken};
    return line;
}

json *fuzz_json(byte_view text)
{
    json *value;
    return json_parse(text, &value, &report) == 0 ? value : NULL;
}

void fuzz_touch(byte_view bytes)
{
    (void)hash_bytes(bytes.data, bytes.size);
}

static void remove_files(void)
{
    if (kv_delete_prefix(files, "", &report) == 0)
        remove(directory);
    require(kv_close(files, &report) == 0);
}

const char *fuzz_put_file(const char *key, byte_view content)
{
    if (!files) {
        require(mkdtemp(directory));
        require(resolver_open(directory, KV_JOIN, &(kv_settings){0}, &files, &report) == 0);
        atexit(remove_files);
    }
    kv_request request = {.operation = content.size ? KV_PUT : KV_DELETE,
                          .key = key,
                          .parts = &content,
                          .part_count = 1};
    require(kv_run(files, &request) == KV_OK);
    return directory;
}

typedef struct trial {
    const zarr_array *array;
    size_t count, size; /* of a chunk's elements */
    codec_scratch scratch;
} trial;

static int decode_chunk(trial *run, byte_view encoded)
{
    void *elements = malloc(run->size);
    require(elements);
    int status = chain_decode(run->array->chain, encoded, elements, &run->scratch, &report);
    size_t view_count = status < 0 || run->array->type.size > 0 ? 0 : run->count;
    for (size_t i = 0; i < view_count; i++)
        fuzz_touch(((byte_view *)elements)[i]);
    free(elements);
    return status;
}

static int decode_object(trial *run, byte_view object)
{
    const shard_layout *shard = run->array->shard;
    /* A copy of the exact size, so that reading past the end shows. */
    uint8_t *copy = malloc(object.size + !object.size);
    byte_view *chunks = calloc(shard ? shard->chunk_count : 1, sizeof *chunks);
    require(copy && chunks);
    chunks[0] = (byte_view){memcpy(copy, object.data, object.size), object.size};
    int status = -1;
    if (shard && shard_split(shard, chunks[0], chunks, &report) < 0)
        goto done;
    for (size_t i = 0; i < (shard ? shard->chunk_count : 1); i++)
        if (chunks[i].data && decode_chunk(run, chunks[i]) < 0)
            goto done;
    status = 0;
done:
    free(chunks);
    free(copy);
    return status;
}

static int encode_sample(trial *run, byte_buffer *object)
{
    static const char text[] = "aaaaaaaabbbbbbbbcccccccc";
    const shard_layout *shard = run->array->shard;
    uint8_t *elements = calloc(run->size, 1);
    byte_view *chunks = calloc(shard ? shard->chunk_count : 1, sizeof *chunks);
    require(elements && chunks);
    const zarr_type *type = &run->array->type;
    size_t unit = type->size == 0 && type->fields ? type->fields->type.size : 1;
    for (size_t i = run->count / 3; i < run->count; i++) {
        if (type->size == 0)
            ((byte_view *)elements)[i] =
                (byte_view){(const uint8_t *)text, i % sizeof text / unit * unit};
        else
            elements[i * run->array->type.size] = i % 3;
    }
    int status = chain_encode(run->array->chain, elements, chunks, &run->scratch, &report);
    if (status < 0)
        goto done;
    if (shard) {
        chunks[shard->chunk_count - 1] = chunks[0];
        status = shard_join(shard, chunks, object, &report);
    } else {
        status = buffer_append(object, chunks->data, chunks->size, &report);
    }
done:
    free(chunks);
    free(elements);
    return status;
}

void fuzz_chunks(const zarr_array *array, byte_view damage)
{
    trial run = {.array = array, .count = 1};
    for (unsigned axis = 0; axis < array->rank; axis++)
        run.count *= array->chunk_shape[axis];
    run.size = run.count * (array->type.size ? array->type.size : sizeof(byte_view));
    if (run.size > LARGEST_CHUNK || (array->shard && array->shard->index_size > LARGEST_CHUNK))
        return;

    byte_buffer object = {0};
    if (encode_sample(&run, &object) == 0) {
        /* Codecs that round may give a value that they cannot take back. */
        require(decode_object(&run, buffer_view(&object)) == 0 ||
                strstr(report.message, "outside the range"));
        for (size_t at = 0; at + 3 <= damage.size; at += 3)
            object.data[(damage.data[at] | damage.data[at + 1] << 8) % object.size] =
                damage.data[at + 2];
        decode_object(&run, buffer_view(&object));
    }
    decode_object(&run, damage);
    buffer_free(&object);
    codec_scratch_free(&run.scratch);
}

void fuzz_codecs(const char *type, const char *const *choices, size_t count, byte_view input)
{
    if (input.size == 0)
        return;
    char *text = text_format(
        &report,
        "{'zarr_format':3,'shape':[6,8],'data_type':'%s','chunk_key_encoding':'v2',"
        "'chunk_grid':{'name':'regular','configuration':{'chunk_shape':[6,8]}},'codecs':[%s]}",
        type, choices[input.data[0] % count]);
    require(text);
    for (char *quote = text; (quote = strchr(quote, '\''));)
        *quote = '"';
    json *document = fuzz_json(view_of_text(text));
    zarr_array *array;
    require(zarr_array_parse(document, &array, &report) == 0 && !array->unsupported);
    fuzz_chunks(array, (byte_view){input.data + 1, input.size - 1});
    zarr_array_free(array);
    json_free(document);
    free(text);
}

static byte_view (*server_object)(const char *key);

static kv_status run_get(kv_store *store, kv_request *request)
{
    (void)store;
    byte_view object = server_object(request->key);
    uint64_t offset, size;
    if (!object.data)
        return KV_ABSENT;
    request->object_size = object.size;
    if (kv_wanted_range(request, &offset, &size) < 0)
        return KV_FAILED;
    return buffer_append(&request->body, object.data + offset, size, &request->error);
}

static kv_capabilities capabilities(const kv_store *store)
{
    (void)store;
    return (kv_capabilities){0};
}

static kv_identity identity(const kv_store *store)
{
    (void)store;
    return (kv_identity){0};
}

static void destroy(kv_store *store)
{
    free(store);
}

static kv_store *open_server(const char *url, kv_mode mode, const kv_settings *settings,
                             error_report *error)
{
    static const kv_backend backend = {
        .capabilities = capabilities, .identity = identity, .run = run_get, .destroy = destroy};
    (void)mode, (void)settings;
    kv_store *store = malloc(sizeof *store);
    require(store);
    *store = (kv_store){.backend = &backend, .location = text_format(error, "%s", url)};
    return store;
}

kv_store *fuzz_open_server(byte_view (*serve)(const char *key))
{
    kv_store *store;
    server_object = serve;
    require(kv_open(open_server, "fuzz://server/a", KV_READ, &(kv_settings){0}, &store, &report) ==
            0);
    return store;
}

kv_opener fuzz_no_opener(const char *url)
{
    (void)url;
    return NULL;
}

void fuzz_read_references(kv_store *store)
{
    kv_request lists[] = {{KV_LIST_ALL, .key = ""}, {KV_LIST, .key = ""}};
    json *facts = json_new_object();
    (void)!kv_describe(store, facts, &report);
    (void)!kv_run_all(store, lists, COUNT_OF(lists), &report);
    const kv_listing *keys = &lists[0].listing;
    kv_request *gets = calloc(keys->count + 1, sizeof *gets);
    require(gets);
    for (size_t i = 0; i < keys->count; i++) {
        require(kv_is_key(keys->entries[i].name));
        gets[i] = (kv_request){KV_GET, keys->entries[i].name, .limit = 1 << 20};
    }
    (void)!kv_run_all(store, gets, keys->count, &report);
    for (size_t i = 0; i < keys->count; i++) {
        require(gets[i].status != KV_OK || gets[i].body.size == gets[i].object_size);
        fuzz_touch(buffer_view(&gets[i].body));
        kv_request_free(&gets[i]);
    }
    free(gets);
    json_free(facts);
    kv_request_free(&lists[0]);
    kv_request_free(&lists[1]);
}
