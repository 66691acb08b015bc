/* Writes a new array's document. */
#include "storage/zarr/array.h"

enum {
    BLOSC_LARGEST_CHUNK = INT32_MAX - 64 /* with room for Blosc's header */
};

/* Collects members, and remembers that one could not be added, so that a document needs one check.
 * Adding to NULL fails, and frees the value. */
typedef struct builder {
    error_report *error;
    int status;
} builder;

static json *put(builder *build, json *container, const char *key, json *value)
{
    if ((key ? json_set(container, key, value, build->error)
             : json_append(container, value, build->error)) < 0) {
        build->status = -1;
        return NULL;
    }
    return value;
}

static void put_text(builder *build, json *object, const char *key, const char *text)
{
    put(build, object, key, json_new_text(text));
}

static void put_integer(builder *build, json *object, const char *key, int64_t number)
{
    put(build, object, key, json_new_int64(number));
}

/* Gives the object that holds the extension's settings, or NULL if it has none. */
static json *put_extension(builder *build, json *container, const char *key, int format,
                           const char *name, bool has_settings)
{
    json *extension = put(build, container, key, json_new_object());
    put_text(build, extension, format == 2 ? "id" : "name", name);
    if (!has_settings)
        return NULL;
    return format == 2 ? extension : put(build, extension, "configuration", json_new_object());
}

static void put_blosc_settings(builder *build, json *settings, const zarr_array_plan *plan)
{
    static const char *const shuffles[] = {"noshuffle", "shuffle", "bitshuffle"};
    const zarr_compression *compression = &plan->compression;
    size_t size = plan->type->size;
    put_text(build, settings, "cname", *compression->blosc_name ? compression->blosc_name : "lz4");
    put_integer(build, settings, "clevel", compression->level);
    if (plan->format == 2) {
        put_integer(build, settings, "shuffle", compression->shuffle);
    } else {
        put_text(build, settings, "shuffle", shuffles[(unsigned)compression->shuffle % 3]);
        put_integer(build, settings, "typesize",
                    size > 0 && size <= BLOSC_LARGEST_ELEMENT ? (int64_t)size : 1);
    }
    put_integer(build, settings, "blocksize", 0);
}

static zarr_compressor usable_compressor(const zarr_array_plan *plan)
{
    double size = plan->type->size ? (double)plan->type->size : ZARR_VARIABLE_SIZE_GUESS;
    for (unsigned axis = 0; axis < plan->rank; axis++)
        size *= (double)plan->chunk_shape[axis];
    zarr_compressor asked = plan->compression.compressor;
    return asked == ZARR_COMPRESS_BLOSC && size > BLOSC_LARGEST_CHUNK ? ZARR_COMPRESS_GZIP : asked;
}

static void put_compressor(builder *build, json *container, const char *key,
                           const zarr_array_plan *plan)
{
    zarr_compressor compressor = usable_compressor(plan);
    /* In version 2 NCZarr reads zlib, but not gzip. */
    const char *deflate = plan->format == 2 ? "zlib" : "gzip";
    const char *name = compressor == ZARR_COMPRESS_GZIP    ? deflate
                       : compressor == ZARR_COMPRESS_BLOSC ? "blosc"
                                                           : "zstd";
    json *settings = put_extension(build, container, key, plan->format, name, true);
    if (compressor == ZARR_COMPRESS_BLOSC) {
        put_blosc_settings(build, settings, plan);
        return;
    }
    put_integer(build, settings, "level", plan->compression.level);
    if (compressor != ZARR_COMPRESS_GZIP && plan->format == 3)
        put(build, settings, "checksum", json_new_boolean(false));
}

static const char *vlen_codec(const zarr_type *type)
{
    return type->kind == ZARR_STRING ? "vlen-utf8" : "vlen-bytes";
}

enum {
    HAS_LITTLE = 1,
    HAS_BIG = 2
};

static unsigned byte_orders(const zarr_type *type)
{
    if (type->kind != ZARR_STRUCT)
        return !zarr_type_has_order(type) ? 0 : type->big_endian ? HAS_BIG : HAS_LITTLE;
    unsigned orders = 0;
    for (size_t i = 0; i < type->field_count; i++)
        orders |= type->fields[i].rank ? 0 : byte_orders(&type->fields[i].type);
    return orders;
}

static void put_bytes_codec(builder *build, json *codecs, bool big_endian)
{
    put_text(build, put_extension(build, codecs, NULL, 3, "bytes", true), "endian",
             big_endian ? "big" : "little");
}

static void put_v3_codecs(builder *build, json *parent, const zarr_array_plan *plan)
{
    json *codecs = put(build, parent, "codecs", json_new_array());
    if (plan->type->size == 0)
        put_extension(build, codecs, NULL, 3, vlen_codec(plan->type), true);
    else
        put_bytes_codec(build, codecs, byte_orders(plan->type) == HAS_BIG);
    if (plan->compression.compressor != ZARR_COMPRESS_NONE)
        put_compressor(build, codecs, NULL, plan);
    if (plan->compression.checksum)
        put_extension(build, codecs, NULL, 3, "crc32c", false);
}

static void put_v3_layout(builder *build, json *document, const zarr_array_plan *plan)
{
    const uint64_t *object_shape = plan->shard_shape ? plan->shard_shape : plan->chunk_shape;
    json *grid = put_extension(build, document, "chunk_grid", 3, "regular", true);
    put(build, grid, "chunk_shape", json_new_uint64_array(object_shape, plan->rank));
    put_text(build, put_extension(build, document, "chunk_key_encoding", 3, "default", true),
             "separator", "/");
    if (!plan->shard_shape) {
        put_v3_codecs(build, document, plan);
        return;
    }
    json *codecs = put(build, document, "codecs", json_new_array());
    json *sharding = put_extension(build, codecs, NULL, 3, "sharding_indexed", true);
    put(build, sharding, "chunk_shape", json_new_uint64_array(plan->chunk_shape, plan->rank));
    put_v3_codecs(build, sharding, plan);
    json *index_codecs = put(build, sharding, "index_codecs", json_new_array());
    put_bytes_codec(build, index_codecs, false);
    put_extension(build, index_codecs, NULL, 3, "crc32c", false);
    put_text(build, sharding, "index_location", "end");
}

static void put_v2_layout(builder *build, json *document, const zarr_array_plan *plan)
{
    put(build, document, "chunks", json_new_uint64_array(plan->chunk_shape, plan->rank));
    put_text(build, document, "order", "C");
    put_text(build, document, "dimension_separator", ".");
    bool has_filters = plan->type->size == 0 || plan->compression.checksum;
    json *filters =
        put(build, document, "filters", has_filters ? json_new_array() : json_new_null());
    if (plan->type->size == 0)
        put_extension(build, filters, NULL, 2, vlen_codec(plan->type), false);
    if (plan->compression.checksum)
        put_extension(build, filters, NULL, 2, "fletcher32", false);
    if (plan->compression.compressor == ZARR_COMPRESS_NONE)
        put(build, document, "compressor", json_new_null());
    else
        put_compressor(build, document, "compressor", plan);
}

static int put_type_and_fill(builder *build, json *document, const zarr_array_plan *plan)
{
    json *type, *fill;
    if (zarr_type_to_json(plan->type, plan->format, &type, build->error) < 0)
        return -1;
    put(build, document, plan->format == 2 ? "dtype" : "data_type", type);
    if (plan->format == 2 && plan->fill_is_null)
        fill = json_new_null();
    else if (zarr_fill_to_json(plan->type, plan->format, plan->fill, &fill, build->error) < 0)
        return -1;
    put(build, document, "fill_value", fill);
    return 0;
}

int zarr_array_document(const zarr_array_plan *plan, json **document, error_report *error)
{
    *document = NULL;
    if (plan->format == 3 && byte_orders(plan->type) == (HAS_LITTLE | HAS_BIG))
        return error_set(error, ERROR_INVALID, "a Zarr 3 struct cannot mix byte orders");
    builder build = {error, 0};
    json *made = json_new_object();
    put_integer(&build, made, "zarr_format", plan->format);
    if (plan->format == 3)
        put_text(&build, made, "node_type", "array");
    put(&build, made, "shape", json_new_uint64_array(plan->shape, plan->rank));
    if (put_type_and_fill(&build, made, plan) < 0)
        build.status = -1;
    else
        (plan->format == 2 ? put_v2_layout : put_v3_layout)(&build, made, plan);
    if (build.status < 0)
        json_free(made);
    else
        *document = made;
    return build.status;
}
