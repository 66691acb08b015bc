/* Reads an array's document. */
#include "storage/zarr/array.h"
#include "codecs/shard.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void zarr_array_free(zarr_array *array)
{
    if (!array)
        return;
    if (array->shard)
        chain_free(array->shard->index_chain);
    free(array->shard);
    chain_free(array->chain);
    zarr_type_clear(&array->type);
    buffer_free(&array->fill);
    free(array->unsupported);
    free(array);
}

/* A bool becomes an integer, with the same chunks, when it gets another value. */
static bool same_kind(zarr_kind a, zarr_kind b)
{
    return a == b || (a == ZARR_BOOL && b <= ZARR_UINT) || (b == ZARR_BOOL && a <= ZARR_UINT);
}

bool zarr_array_same_layout(const zarr_array *a, const zarr_array *b)
{
    if (a->rank != b->rank || !same_kind(a->type.kind, b->type.kind) ||
        a->type.size != b->type.size || a->type.big_endian != b->type.big_endian)
        return false;
    if (a->unsupported || b->unsupported)
        return a->unsupported && b->unsupported;
    size_t size = a->rank * sizeof *a->chunk_shape;
    return memcmp(a->chunk_shape, b->chunk_shape, size) == 0 &&
           memcmp(a->object_shape, b->object_shape, size) == 0 &&
           a->key_has_prefix == b->key_has_prefix &&
           (a->key_separator == b->key_separator || (a->omits_separator && b->omits_separator)) &&
           a->compression.compressor == b->compression.compressor &&
           a->compression.checksum == b->compression.checksum;
}

const char *zarr_unknown_field(const json *document)
{
    static const char *const known[] = {
        "zarr_format", "node_type",       "attributes",           "shape",
        "data_type",   "chunk_grid",      "chunk_key_encoding",   "fill_value",
        "codecs",      "dimension_names", "storage_transformers", "consolidated_metadata"};
    if (json_kind_of(document) != JSON_OBJECT)
        return NULL;
    JSON_EACH (field, document) {
        const json *needed = json_get(field, "must_understand");
        bool is_known = json_kind_of(needed) == JSON_BOOLEAN && !json_is_true(needed);
        for (size_t i = 0; i < COUNT_OF(known) && !is_known; i++)
            is_known = *json_key(field) == *known[i] && strcmp(json_key(field), known[i]) == 0;
        if (!is_known)
            return json_key(field);
    }
    return NULL;
}

static int invalid(const char *key, error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "\"%s\" is missing or invalid", key);
}

bool zarr_read_lengths(const json *list, unsigned rank, uint64_t *lengths)
{
    if (json_kind_of(list) == JSON_NUMBER)
        return rank == 1 && json_to_uint64(list, lengths) && *lengths <= INT64_MAX;
    if (json_kind_of(list) != JSON_ARRAY || json_count(list) != rank)
        return false;
    for (const json *item = json_first(list); item; item = json_next(item), lengths++)
        if (!json_to_uint64(item, lengths) || *lengths > INT64_MAX)
            return false;
    return true;
}

static int read_shape(const json *document, zarr_array *array, error_report *error)
{
    uint64_t format = 0, elements = 1;
    if (!json_to_uint64(json_get(document, "zarr_format"), &format) || format < 2 || format > 3)
        return error_set(error, ERROR_CORRUPT, "\"zarr_format\" is neither 2 nor 3");
    array->format = (int)format;
    const json *shape = json_get(document, "shape");
    if (json_count(shape) > MAX_RANK)
        return error_set(error, ERROR_UNSUPPORTED, "the shape is over the limit of %d axes",
                         MAX_RANK);
    array->rank = json_kind_of(shape) == JSON_NUMBER ? 1 : (unsigned)json_count(shape);
    if (!zarr_read_lengths(shape, array->rank, array->shape))
        return invalid("shape", error);
    for (unsigned axis = 0; axis < array->rank; axis++) {
        array->chunk_shape[axis] = array->object_shape[axis] = 1;
        if (array->shape[axis] > 0 &&
            __builtin_mul_overflow(elements, array->shape[axis], &elements))
            return error_set(error, ERROR_UNSUPPORTED,
                             "the shape overflows: it is over the limit of 2^64 elements");
    }
    return 0;
}

static int read_item_type(const json *filter, zarr_type *type, error_report *error)
{
    const json *spelling = json_get(filter, "dtype");
    if (!json_text(spelling))
        return invalid("dtype", error);
    if (!(type->fields = calloc(1, sizeof *type->fields)))
        return error_no_memory(error);
    type->field_count = 1;
    zarr_type *item = &type->fields->type;
    if (zarr_type_parse(spelling, 2, false, item, error) < 0)
        return -1;
    if (item->size == 0 || item->kind == ZARR_FIXED_UTF32)
        return error_set(error, ERROR_UNSUPPORTED,
                         "codec vlen-array is not supported for data type %s", json_text(spelling));
    type->kind = ZARR_BYTES;
    return 0;
}

/* Zarr 2's type |O is NumPy's object: the first codec says what it holds. */
static int resolve_objects(const json *filter, zarr_type *type, error_report *error)
{
    if (extension_is(filter, "vlen-array"))
        return read_item_type(filter, type, error);
    if (extension_is(filter, "vlen-bytes"))
        type->kind = ZARR_BYTES;
    else if (extension_is(filter, "vlen-utf8") || extension_is(filter, "json2") ||
             extension_is(filter, "categorize") || extension_is(filter, "fill_hdf_strings"))
        type->kind = ZARR_STRING;
    else
        return error_set(error, ERROR_UNSUPPORTED, "data type |O with codec %s is not supported",
                         *extension_name(filter) ? extension_name(filter) : "none");
    return 0;
}

static int read_type(const json *document, zarr_array *array, error_report *error)
{
    const json *spelling = json_get(document, array->format == 2 ? "dtype" : "data_type");
    const json *filter = json_first(json_get(document, "filters"));
    if (!filter)
        filter = json_get(document, "compressor");
    bool big_endian = codecs_are_big_endian(json_get(document, "codecs"));
    if (zarr_type_parse(spelling, array->format, big_endian, &array->type, error) < 0 ||
        (array->type.kind == ZARR_UNKNOWN && resolve_objects(filter, &array->type, error) < 0)) {
        zarr_type_clear(&array->type);
        if (!extension_is(filter, "pickle"))
            return -1;
        return error_set(
            error, ERROR_UNSUPPORTED,
            "codec pickle is not supported: only Python can decode it, by running its code");
    }
    const json *fill = json_get(document, "fill_value");
    array->fill_is_null = json_kind_of(fill) <= JSON_NULL;
    return zarr_fill_parse(&array->type, array->format, fill, &array->fill, error);
}

static int read_grid(const json *document, zarr_array *array, error_report *error)
{
    const json *grid = json_get(document, "chunk_grid");
    const char *key = array->format == 2 ? "chunks" : "chunk_shape";
    if (array->format == 3 && *extension_name(grid) && !extension_is(grid, "regular"))
        return error_set(error, ERROR_UNSUPPORTED, "chunk grid %s is not supported",
                         extension_name(grid));
    if (array->format == 3 && extension_check(grid, key, "chunk grid", error) < 0)
        return -1;
    uint64_t lengths[MAX_RANK] = {0};
    if (!zarr_read_lengths(
            json_get(array->format == 2 ? document : extension_configuration(grid), key),
            array->rank, lengths))
        return invalid(key, error);
    for (unsigned axis = 0; axis < array->rank; axis++) {
        /* Some writers give an empty axis chunks of length zero. */
        if (lengths[axis] == 0 && array->shape[axis] > 0)
            return invalid(key, error);
        array->object_shape[axis] = lengths[axis] ? lengths[axis] : 1;
    }
    return 0;
}

static int read_key_encoding(const json *document, zarr_array *array, error_report *error)
{
    const json *separator = json_get(document, "dimension_separator");
    if (array->format == 3) {
        const json *encoding = json_get(document, "chunk_key_encoding");
        if (!*extension_name(encoding))
            return invalid("chunk_key_encoding", error);
        array->key_has_prefix = extension_is(encoding, "default");
        if (!array->key_has_prefix && !extension_is(encoding, "v2"))
            return error_set(error, ERROR_UNSUPPORTED, "chunk key encoding %s is not supported",
                             extension_name(encoding));
        if (extension_check(encoding, "separator", "chunk key encoding", error) < 0)
            return -1;
        separator = json_get(extension_configuration(encoding), "separator");
    }
    array->omits_separator = array->format == 2 && json_kind_of(separator) <= JSON_NULL;
    array->may_be_nested = array->omits_separator && array->rank > 1;
    if (json_kind_of(separator) <= JSON_NULL)
        array->key_separator = array->key_has_prefix ? '/' : '.';
    else if (json_is_text(separator, "/") || json_is_text(separator, "."))
        array->key_separator = json_text(separator)[0];
    else
        return invalid("separator", error);
    return 0;
}

bool zarr_first_chunk_key(const json *document, int format, char key[ZARR_CHUNK_KEY_SIZE])
{
    error_report error;
    const json *shape = json_get(document, "shape");
    zarr_array array = {.format = format, .rank = (unsigned)json_count(shape)};
    if (json_kind_of(shape) != JSON_ARRAY || json_count(shape) > MAX_RANK ||
        read_key_encoding(document, &array, &error) < 0)
        return false;
    zarr_chunk_key(&array, (const uint64_t[MAX_RANK]){0}, key);
    return true;
}

static void summarize_blosc(const json *configuration, zarr_compression *summary)
{
    int shuffle = blosc_stated_shuffle(configuration);
    summary->shuffle = shuffle < 0 ? 1 : shuffle;
    snprintf(summary->blosc_name, sizeof summary->blosc_name, "%s",
             blosc_stated_compressor(configuration));
}

static void summarize(const json *codec, zarr_compression *summary)
{
    const json *configuration = extension_configuration(codec);
    const char *name = extension_name(codec);
    zarr_compressor compressor = ZARR_COMPRESS_NONE;
    if (strcmp(name, "gzip") == 0 || strcmp(name, "zlib") == 0)
        compressor = ZARR_COMPRESS_GZIP;
    else if (strcmp(name, "zstd") == 0)
        compressor = ZARR_COMPRESS_ZSTD;
    else if (strcmp(name, "blosc") == 0)
        compressor = ZARR_COMPRESS_BLOSC;
    else if (strcmp(name, "bz2") == 0)
        compressor = ZARR_COMPRESS_BZIP2;
    else if (strcmp(name, "lz4") == 0 || strcmp(name, "lzma") == 0)
        compressor = ZARR_COMPRESS_OTHER;
    summary->shuffle |= strcmp(name, "shuffle") == 0;
    summary->checksum |= strcmp(name, "crc32c") == 0 || strcmp(name, "fletcher32") == 0 ||
                         strcmp(name, "crc32") == 0 || strcmp(name, "adler32") == 0 ||
                         strcmp(name, "jenkins_lookup3") == 0;
    JSON_EACH (inner, json_get(configuration, "codecs"))
        summarize(inner, summary);
    if (compressor == ZARR_COMPRESS_NONE)
        return;
    int64_t level = 0;
    json_to_int64(json_get(configuration, compressor == ZARR_COMPRESS_BLOSC ? "clevel" : "level"),
                  &level);
    summary->compressor = compressor;
    summary->level = compressor == ZARR_COMPRESS_GZIP && (level < 0 || level > 9) ? 6 : (int)level;
    if (compressor == ZARR_COMPRESS_BLOSC)
        summarize_blosc(configuration, summary);
}

static chunk_form form_of_object(const zarr_array *array, const json *codecs)
{
    const zarr_type *type = &array->type;
    chunk_form form = {.rank = array->rank,
                       .element_size = type->size ? type->size : sizeof(byte_view),
                       .is_variable = type->size == 0,
                       .fill = buffer_view(&array->fill)};
    memcpy(form.shape, array->object_shape, sizeof array->object_shape);
    if (type->kind == ZARR_INT || type->kind == ZARR_UINT || type->kind == ZARR_FLOAT) {
        form.number.size = (uint8_t)type->size;
        form.number.kind = "iuf"[type->kind - ZARR_INT];
    }
    if (type->kind <= ZARR_TIMEDELTA || type->narrow) {
        form.part = zarr_type_unit(type);
        form.part_bits = type->narrow              ? type->narrow->bits
                         : type->kind == ZARR_BOOL ? 1
                                                   : 8 * form.part.size;
    }
    if (type->kind == ZARR_BYTES && type->fields)
        form.item_size = type->fields->type.size;
    form.number.big_endian = array->format == 2 ? type->big_endian : codecs_are_big_endian(codecs);
    return form;
}

static int read_codecs(const json *document, zarr_array *array, error_report *error)
{
    const json *codecs = json_get(document, array->format == 2 ? "filters" : "codecs");
    chunk_form form = form_of_object(array, codecs), inner = form;
    int status;
    if (array->format == 2) {
        status = chain_parse_v2(document, &form, &array->chain, error);
    } else if (json_count(codecs) == 1 && extension_is(json_first(codecs), "sharding_indexed")) {
        if (extension_check(json_first(codecs), SHARD_KEYS, "codec", error) < 0)
            return -1;
        if (!(array->shard = calloc(1, sizeof *array->shard)))
            return error_no_memory(error);
        status = shard_parse(extension_configuration(json_first(codecs)), &form, array->shard,
                             &inner, &array->chain, error);
    } else {
        status = chain_parse(codecs, &form, &array->chain, error);
    }
    if (status < 0)
        return -1;
    memcpy(array->chunk_shape, inner.shape, sizeof array->chunk_shape);
    JSON_EACH (codec, codecs)
        summarize(codec, &array->compression);
    if (array->format == 2)
        summarize(json_get(document, "compressor"), &array->compression);
    return 0;
}

static int check_extensions(const json *document, error_report *error)
{
    const char *field = zarr_unknown_field(document);
    const json *transformer = json_first(json_get(document, "storage_transformers"));
    if (field)
        return error_set(error, ERROR_UNSUPPORTED,
                         "field \"%s\" must be understood, and is not supported", field);
    if (transformer)
        return error_set(error, ERROR_UNSUPPORTED, "storage transformer %s is not supported",
                         extension_name(transformer));
    return 0;
}

static int read_layout(const json *document, zarr_array *array, error_report *error)
{
    if (read_type(document, array, error) < 0 ||
        (array->format == 3 && check_extensions(document, error) < 0) ||
        read_grid(document, array, error) < 0 || read_key_encoding(document, array, error) < 0)
        return -1;
    return read_codecs(document, array, error);
}

/* An array whose shape is known can be listed, so any later fault only keeps it from being read. */
static int mark_unsupported(zarr_array *array, error_report *error)
{
    if (error->kind == ERROR_NO_MEMORY)
        return -1;
    array->is_invalid = error->kind == ERROR_CORRUPT;
    array->unsupported = strdup(error->message);
    return array->unsupported ? 0 : error_no_memory(error);
}

int zarr_array_parse(const json *document, zarr_array **array, error_report *error)
{
    *array = calloc(1, sizeof **array);
    if (!*array)
        return error_no_memory(error);
    if (read_shape(document, *array, error) < 0 ||
        (read_layout(document, *array, error) < 0 && mark_unsupported(*array, error) < 0)) {
        zarr_array_free(*array);
        *array = NULL;
        return -1;
    }
    return 0;
}
