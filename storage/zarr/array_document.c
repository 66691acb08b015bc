/* Writes a new array's document. Each builder gives NULL when out of memory. */
#include "storage/zarr/array.h"

enum {
    BLOSC_LARGEST_CHUNK = INT32_MAX - 64 /* with room for Blosc's header */
};

static json *object_of(const char *key, const char *text)
{
    return json_with(json_new_object(), key, json_new_text(text));
}

static json *v3_extension(const char *name, json *configuration)
{
    return json_with(object_of("name", name), "configuration", configuration);
}

static json *with_blosc_settings(json *settings, const zarr_array_plan *plan)
{
    static const char *const shuffles[] = {"noshuffle", "shuffle", "bitshuffle"};
    const zarr_compression *compression = &plan->compression;
    const char *name = *compression->blosc_name ? compression->blosc_name : "lz4";
    settings = json_with(settings, "cname", json_new_text(name));
    settings = json_with(settings, "clevel", json_new_int64(compression->level));
    if (plan->format == 2) {
        settings = json_with(settings, "shuffle", json_new_int64(compression->shuffle));
    } else {
        const char *shuffle = shuffles[(unsigned)compression->shuffle % 3];
        size_t size = plan->type->size <= BLOSC_LARGEST_ELEMENT ? plan->type->size : 1;
        settings = json_with(settings, "shuffle", json_new_text(shuffle));
        settings = json_with(settings, "typesize", json_new_uint64(size ? size : 1));
    }
    return json_with(settings, "blocksize", json_new_int64(0));
}

static zarr_compressor usable_compressor(const zarr_array_plan *plan)
{
    double size = plan->type->size ? (double)plan->type->size : ZARR_VARIABLE_SIZE_GUESS;
    for (unsigned axis = 0; axis < plan->rank; axis++)
        size *= (double)plan->chunk_shape[axis];
    zarr_compressor asked = plan->compression.compressor;
    return asked == ZARR_COMPRESS_BLOSC && size > BLOSC_LARGEST_CHUNK ? ZARR_COMPRESS_GZIP : asked;
}

static json *compressor_codec(const zarr_array_plan *plan)
{
    zarr_compressor compressor = usable_compressor(plan);
    /* In version 2 NCZarr reads zlib, but not gzip. */
    const char *deflate = plan->format == 2 ? "zlib" : "gzip";
    const char *bzip2 = plan->format == 2 ? "bz2" : "numcodecs.bz2";
    const char *name = compressor == ZARR_COMPRESS_GZIP    ? deflate
                       : compressor == ZARR_COMPRESS_BZIP2 ? bzip2
                       : compressor == ZARR_COMPRESS_BLOSC ? "blosc"
                                                           : "zstd";
    json *settings = plan->format == 2 ? object_of("id", name) : json_new_object();
    if (compressor == ZARR_COMPRESS_BLOSC)
        settings = with_blosc_settings(settings, plan);
    else
        settings = json_with(settings, "level", json_new_int64(plan->compression.level));
    if (plan->format == 3 && strcmp(name, "zstd") == 0)
        settings = json_with(settings, "checksum", json_new_boolean(false));
    return plan->format == 2 ? settings : v3_extension(name, settings);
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

static json *bytes_codec(bool big_endian)
{
    return v3_extension("bytes", object_of("endian", big_endian ? "big" : "little"));
}

static json *v3_codecs(const zarr_array_plan *plan)
{
    json *first = plan->type->size == 0 ? v3_extension(vlen_codec(plan->type), json_new_object())
                                        : bytes_codec(byte_orders(plan->type) == HAS_BIG);
    json *codecs = json_with_item(json_new_array(), first);
    if (plan->compression.compressor != ZARR_COMPRESS_NONE)
        codecs = json_with_item(codecs, compressor_codec(plan));
    if (plan->compression.checksum)
        codecs = json_with_item(codecs, object_of("name", "crc32c"));
    return codecs;
}

static json *sharded_codecs(const zarr_array_plan *plan)
{
    json *index_codecs = json_with_item(json_new_array(), bytes_codec(false));
    index_codecs = json_with_item(index_codecs, object_of("name", "crc32c"));
    json *shape = json_new_uint64_array(plan->chunk_shape, plan->rank);
    json *settings = json_with(json_new_object(), "chunk_shape", shape);
    settings = json_with(settings, "codecs", v3_codecs(plan));
    settings = json_with(settings, "index_codecs", index_codecs);
    settings = json_with(settings, "index_location", json_new_text("end"));
    return json_with_item(json_new_array(), v3_extension("sharding_indexed", settings));
}

static json *with_v3_layout(json *document, const zarr_array_plan *plan)
{
    const uint64_t *shape = plan->shard_shape ? plan->shard_shape : plan->chunk_shape;
    json *grid =
        json_with(json_new_object(), "chunk_shape", json_new_uint64_array(shape, plan->rank));
    json *encoding = v3_extension("default", object_of("separator", "/"));
    json *codecs = plan->shard_shape ? sharded_codecs(plan) : v3_codecs(plan);
    document = json_with(document, "chunk_grid", v3_extension("regular", grid));
    document = json_with(document, "chunk_key_encoding", encoding);
    return json_with(document, "codecs", codecs);
}

static json *with_v2_layout(json *document, const zarr_array_plan *plan)
{
    bool has_filters = plan->type->size == 0 || plan->compression.checksum;
    json *filters = has_filters ? json_new_array() : json_new_null();
    if (plan->type->size == 0)
        filters = json_with_item(filters, object_of("id", vlen_codec(plan->type)));
    if (plan->compression.checksum)
        filters = json_with_item(filters, object_of("id", "fletcher32"));
    bool compresses = plan->compression.compressor != ZARR_COMPRESS_NONE;
    document = json_with(document, "chunks", json_new_uint64_array(plan->chunk_shape, plan->rank));
    document = json_with(document, "order", json_new_text("C"));
    document = json_with(document, "dimension_separator", json_new_text("."));
    document = json_with(document, "filters", filters);
    return json_with(document, "compressor", compresses ? compressor_codec(plan) : json_new_null());
}

int zarr_array_document(const zarr_array_plan *plan, json **document, error_report *error)
{
    json *type, *fill;
    *document = NULL;
    if (plan->format == 3 && byte_orders(plan->type) == (HAS_LITTLE | HAS_BIG))
        return error_set(error, ERROR_INVALID, "a Zarr 3 struct cannot mix byte orders");
    if (zarr_type_to_json(plan->type, plan->format, &type, error) < 0)
        return -1;
    if (plan->format == 2 && plan->fill_is_null) {
        fill = json_new_null();
    } else if (zarr_fill_to_json(plan->type, plan->format, plan->fill, &fill, error) < 0) {
        json_free(type);
        return -1;
    }
    json *made = json_with(json_new_object(), "zarr_format", json_new_int64(plan->format));
    if (plan->format == 3)
        made = json_with(made, "node_type", json_new_text("array"));
    made = json_with(made, "shape", json_new_uint64_array(plan->shape, plan->rank));
    made = json_with(made, plan->format == 2 ? "dtype" : "data_type", type);
    made = json_with(made, "fill_value", fill);
    *document = plan->format == 2 ? with_v2_layout(made, plan) : with_v3_layout(made, plan);
    return *document ? 0 : error_no_memory(error);
}
