#include "storage/model/format/layout.h"

#include "common/arithmetic.h"
#include "storage/model/format/fill.h"

#include <stdio.h>
#include <string.h>

enum {
    TINY_CHUNK = 4 << 10,
    MERGED_CHUNK = 64 << 10,
    CONTIGUOUS_CHUNK = 4 << 20,
    SMALLEST_IN_ONE_FILE = 256 << 10, /* of a contiguous dataset's chunks */
    SMALLEST_IN_DIRECTORY = 1 << 20,
    SMALLEST_CHUNKS = 256, /* the most that a dataset has of that size */
    UNSEEN_STRINGS = 2048, /* in a chunk, since they may turn out to be large */
    UNSEEN_SEQUENCES = 32,
    UNSEEN_CHUNKS = 4096, /* that bound gives a dataset no more chunks than this */
    SHARD_SIZE = 32 << 20,
    LOWEST_ZSTD_LEVEL = -131072,
};

/* HDF5's numbers. */
enum {
    FILTER_DEFLATE = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER32 = 3,
    FILTER_BZIP2 = 307,
    FILTER_BLOSC = 32001,
    FILTER_LZ4 = 32004,
    FILTER_BITSHUFFLE = 32008,
    FILTER_ZSTD = 32015,
    FILTER_BLOSC2 = 32026, /* its settings lie where Blosc's do */
    FILL_TIME_NEVER = 1,
};

static uint64_t bytes_of(const uint64_t *shape, unsigned rank, uint64_t element_size)
{
    uint64_t bytes = element_size;
    for (unsigned axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(bytes, shape[axis], &bytes))
            return UINT64_MAX;
    return bytes;
}

/* Keeps the fastest axes whole, and cuts the next one into even parts. */
static void cut(unsigned rank, uint64_t most_elements, uint64_t *chunk)
{
    uint64_t room = most_elements ? most_elements : 1;
    for (unsigned axis = rank; axis-- > 0;) {
        uint64_t length = chunk[axis] ? chunk[axis] : 1;
        chunk[axis] = divide_up(length, divide_up(length, room));
        room = chunk[axis] == length ? room / length : 1;
    }
}

/* Doubles each axis in turn, up to its maximum, so the result is made of whole chunks. */
static void enlarge(const model_space *space, uint64_t element_size, uint64_t target,
                    uint64_t *shape)
{
    uint64_t unit[MAX_RANK];
    memcpy(unit, shape, space->rank * sizeof *unit);
    for (bool grew = true; grew;) {
        grew = false;
        for (unsigned axis = space->rank; axis-- > 0;) {
            if (shape[axis] >= space->maximum[axis] ||
                bytes_of(shape, space->rank, element_size) > target / 2)
                continue;
            shape[axis] *= 2;
            if (shape[axis] > space->maximum[axis])
                shape[axis] = divide_up(space->maximum[axis], unit[axis]) * unit[axis];
            grew = true;
        }
    }
}

/* A small change rewrites a whole chunk, and each chunk costs a file, or a record at every open. So
 * on a local disk the best size grows with the root of the dataset's. */
static uint64_t contiguous_chunk_size(const layout_request *request, uint64_t total)
{
    if (!request->is_local)
        return CONTIGUOUS_CHUNK;
    uint64_t size = request->is_one_file ? SMALLEST_IN_ONE_FILE : SMALLEST_IN_DIRECTORY;
    for (uint64_t most = size * SMALLEST_CHUNKS; size < CONTIGUOUS_CHUNK && total > most; most *= 4)
        size *= 2;
    return size;
}

static uint64_t size_of_element(const layout_request *request)
{
    size_t size = type_stored_size(request->type);
    /* A record with a string may have large fields of fixed size too. */
    uint64_t least = greater(request->type->size, ZARR_VARIABLE_SIZE_GUESS);
    return size ? size : greater(request->forecast.element_size, least);
}

/* The most elements that we put in a chunk by our own choice, whatever their size seems to be. */
static uint64_t trusted_count(const layout_request *request, const model_space *space)
{
    uint64_t total = bytes_of(space->maximum, space->rank, 1);
    if (type_stored_size(request->type) > 0)
        return UINT64_MAX;
    uint64_t unseen = request->type->kind == TYPE_SEQUENCE ? UNSEEN_SEQUENCES : UNSEEN_STRINGS;
    return greater(greater(unseen, request->forecast.element_count),
                   total == UINT64_MAX ? 0 : total / UNSEEN_CHUNKS);
}

/* HDF5 keeps variable-length data outside its chunks, so the program's may be far too large. */
static void choose_chunk(const layout_request *request, const model_space *space, bool is_chunked,
                         uint64_t *chunk)
{
    uint64_t size = size_of_element(request), count = trusted_count(request, space);
    memcpy(chunk, is_chunked ? request->properties->chunk : space->extent,
           MAX_RANK * sizeof *chunk);
    uint64_t bytes = bytes_of(chunk, space->rank, size);
    if (is_chunked && request->options->chunks == CHUNKS_EXACT)
        return;
    bool is_large = size > ZARR_VARIABLE_SIZE_GUESS && type_is_variable(request->type) &&
                    bytes > CONTIGUOUS_CHUNK;
    bool may_be_large = request->type->kind == TYPE_SEQUENCE && !request->options->is_draft &&
                        request->forecast.element_count == 0 && bytes / size > count;
    if (!is_chunked || is_large || may_be_large)
        cut(space->rank, lesser(contiguous_chunk_size(request, bytes) / size, count), chunk);
    else if (bytes < TINY_CHUNK)
        enlarge(space, size, count < MERGED_CHUNK / size ? count * size : MERGED_CHUNK, chunk);
}

/* Brought within what Zarr allows. Only Zstandard's level has a sign. */
static int value_or(const model_filter *filter, size_t index, int otherwise, int highest)
{
    int value = index < filter->value_count ? (int)filter->values[index] : otherwise;
    if (value < 0 && filter->id != FILTER_ZSTD)
        return otherwise;
    return value > highest ? highest : value < LOWEST_ZSTD_LEVEL ? LOWEST_ZSTD_LEVEL : value;
}

static zarr_compression blosc_of(const model_filter *filter)
{
    /* By Blosc's numbers. Its usual builds lack the fourth, snappy, so lz4 stands in. */
    static const char *const names[] = {"blosclz", "lz4", "lz4hc", "lz4", "zlib", "zstd"};
    int level = value_or(filter, 4, 5, 9);
    int shuffle = value_or(filter, 5, 1, 2);
    int name = value_or(filter, 6, 0, COUNT_OF(names) - 1);
    zarr_compression compression = {ZARR_COMPRESS_BLOSC, .level = level, .shuffle = shuffle};
    (void)snprintf(compression.blosc_name, sizeof compression.blosc_name, "%s", names[name]);
    return compression;
}

static zarr_compression compression_of(const model_filter *filter)
{
    if (filter->id == FILTER_DEFLATE)
        return (zarr_compression){ZARR_COMPRESS_GZIP, .level = value_or(filter, 0, 6, 9)};
    if (filter->id == FILTER_BLOSC || filter->id == FILTER_BLOSC2)
        return blosc_of(filter);
    int level = filter->id == FILTER_ZSTD ? value_or(filter, 0, 3, 22) : 3;
    return (zarr_compression){ZARR_COMPRESS_ZSTD, .level = level};
}

static bool describe_compressor(const model_filter *filter, filter_pipeline *pipeline)
{
    /* Bitshuffle's settings: two versions, the element's size, a block's, and the compressor. */
    unsigned packing = filter->id == FILTER_BITSHUFFLE && filter->value_count > 4 &&
                               filter->values[2] == pipeline->element_size
                           ? filter->values[4]
                           : 0;
    pipeline->level =
        filter->id == FILTER_BZIP2 ? value_or(filter, 0, 9, 9) : compression_of(filter).level;
    pipeline->compressor = filter->id == FILTER_DEFLATE ? FILTERS_ZLIB
                           : filter->id == FILTER_ZSTD  ? FILTERS_ZSTD
                           : filter->id == FILTER_BLOSC ? FILTERS_BLOSC
                           : filter->id == FILTER_BZIP2 ? FILTERS_BZIP2
                           : filter->id == FILTER_LZ4   ? FILTERS_LZ4
                           : packing == 2               ? FILTERS_BITSHUFFLE_LZ4
                           : packing == 3               ? FILTERS_BITSHUFFLE_ZSTD
                                                        : FILTERS_NONE;
    return pipeline->compressor != FILTERS_NONE;
}

bool layout_describe_filters(const model_properties *properties, uint32_t mask,
                             filter_pipeline *pipeline)
{
    for (size_t i = 0; i < properties->filter_count; i++, mask >>= 1) {
        const model_filter *filter = &properties->filters[i];
        if (mask & 1)
            continue;
        if (pipeline->has_fletcher32 ||
            (pipeline->compressor != FILTERS_NONE && filter->id != FILTER_FLETCHER32))
            return false;
        if (filter->id == FILTER_FLETCHER32)
            pipeline->has_fletcher32 = true;
        else if (filter->id == FILTER_SHUFFLE && !pipeline->shuffles && filter->value_count > 0 &&
                 filter->values[0] == pipeline->element_size)
            pipeline->shuffles = true;
        else if (!describe_compressor(filter, pipeline))
            return false;
    }
    return true;
}

/* Codecs that can take the program's compressed bytes as they are. Blosc is the one that all
 * readers have, and that holds a zlib stream or LZ4's blocks. */
static void suit_filtered(const layout_request *request, zarr_compression *chosen)
{
    filter_pipeline given = {.element_size = request->type->size};
    if (!layout_describe_filters(request->properties, 0, &given))
        return;
    /* Detectors write these, often after a flush, and no other codec is closer to them. */
    bool is_lz4 = given.compressor == FILTERS_LZ4 || given.compressor == FILTERS_BITSHUFFLE_LZ4;
    if (!is_lz4 && !request->forecast.comes_filtered)
        return;
    int level = given.level < 1 ? 1 : given.level > 9 ? 9 : given.level;
    bool shuffles = given.shuffles && given.element_size > 1;
    bool can_shuffle = given.element_size <= BLOSC_LARGEST_ELEMENT;
    if (given.compressor == FILTERS_BZIP2 && !shuffles)
        *chosen = (zarr_compression){ZARR_COMPRESS_BZIP2, .level = level};
    else if (given.compressor == FILTERS_ZLIB && !shuffles && request->format == 3)
        *chosen = (zarr_compression){ZARR_COMPRESS_BLOSC, chosen->level, "zlib", 0, false};
    else if (given.compressor == FILTERS_ZSTD && shuffles && can_shuffle)
        *chosen = (zarr_compression){ZARR_COMPRESS_BLOSC, level, "zstd", 1, false};
    else if (given.compressor == FILTERS_LZ4)
        *chosen = (zarr_compression){ZARR_COMPRESS_BLOSC, 5, "lz4", shuffles, false};
    else if (given.compressor == FILTERS_BITSHUFFLE_LZ4 && can_shuffle)
        *chosen = (zarr_compression){ZARR_COMPRESS_BLOSC, 5, "lz4", 2, false};
    else if (given.compressor == FILTERS_BITSHUFFLE_ZSTD && can_shuffle)
        *chosen = (zarr_compression){ZARR_COMPRESS_BLOSC, level, "zstd", 2, false};
}

static zarr_compression choose_compression(const layout_request *request, size_t element_size)
{
    const model_options *options = request->options;
    const model_properties *properties = request->properties;
    zarr_compression chosen = {0};
    bool shuffle = false;
    bool checksum = false;
    for (size_t i = 0; i < properties->filter_count; i++) {
        const model_filter *filter = &properties->filters[i];
        bool is_mapped = filter->id == FILTER_DEFLATE || filter->id == FILTER_BLOSC ||
                         filter->id == FILTER_BLOSC2 || filter->id == FILTER_ZSTD;
        if (filter->id == FILTER_SHUFFLE)
            shuffle = true;
        else if (filter->id == FILTER_FLETCHER32)
            checksum = true;
        else if (is_mapped || chosen.compressor == ZARR_COMPRESS_NONE)
            chosen = compression_of(filter);
    }
    if (options->has_compression)
        chosen = options->compression;
    else if (shuffle && chosen.compressor == ZARR_COMPRESS_GZIP && element_size > 0 &&
             element_size <= BLOSC_LARGEST_ELEMENT)
        chosen = (zarr_compression){ZARR_COMPRESS_BLOSC, chosen.level, "zlib", 1, false};
    if (!options->has_compression)
        suit_filtered(request, &chosen);
    chosen.checksum = checksum;
    return chosen;
}

/* A Zarr fill value is one element, so an array type's must repeat a single one. */
static int map_axes(const model_type *type, unsigned rank, bool has_bool, byte_view *fill,
                    type_in_zarr *mapped, error_report *error)
{
    if (type_to_zarr(type, MAX_RANK - rank, has_bool, mapped, error) < 0)
        return -1;
    size_t size = mapped->type.size;
    if (mapped->axis_count == 0 || fill->size <= size)
        return 0;
    if (size && memcmp(fill->data, fill->data + size, fill->size - size) == 0) {
        fill->size = size;
        return 0;
    }
    zarr_type_clear(&mapped->type);
    return type_to_zarr(type, 0, has_bool, mapped, error);
}

/* netCDF tracks the order of every variable's attributes, which few other programs do. In its
 * no-fill mode it gives HDF5 no fill value, though its variables still have one. */
bool layout_is_netcdf_without_fill(const model_properties *properties)
{
    return properties->attribute_order && layout_never_fills(properties);
}

/* An enum of FALSE and TRUE is an integer where its fill value is neither. */
static int map_type(const model_type *type, unsigned rank, const model_properties *properties,
                    byte_view *fill, type_in_zarr *mapped, error_report *error)
{
    if (map_axes(type, rank, !layout_is_netcdf_without_fill(properties), fill, mapped, error) < 0)
        return -1;
    if (zarr_bools_are_valid(&mapped->type, *fill))
        return 0;
    zarr_type_clear(&mapped->type);
    return type_to_zarr(type, mapped->axis_count, false, mapped, error);
}

static bool is_unlimited(const model_space *space)
{
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (space->maximum[axis] == MODEL_UNLIMITED)
            return true;
    return false;
}

/* zarr-python cannot open a store that has a sharded struct with a field of raw bytes. */
static bool has_raw_field(const zarr_type *type)
{
    for (size_t i = 0; i < type->field_count; i++)
        if (type->fields[i].type.kind == ZARR_RAW || has_raw_field(&type->fields[i].type))
            return true;
    return false;
}

/* With '.' between the parts of its key, the only chunk of an array needs no directories. */
static int flatten_if_single(const model_space *space, const uint64_t *object_shape, json *document,
                             error_report *error)
{
    for (unsigned axis = 0; axis < space->rank; axis++)
        if (space->maximum[axis] > object_shape[axis])
            return 0;
    json *configuration = json_get(json_get(document, "chunk_key_encoding"), "configuration");
    return configuration && space->rank > 0
               ? json_set(configuration, "separator", json_new_text("."), error)
               : 0;
}

/* No reader has this codec, so none can take chunks that are missing for the fill value. */
static int add_unknown_codec(const layout_request *request, json *document, error_report *error)
{
    bool is_virtual = request->properties->layout == LAYOUT_VIRTUAL;
    json *codec = json_with(json_new_object(), request->format == 2 ? "id" : "name",
                            json_new_text(is_virtual ? "hdf5.virtual" : "hdf5.external"));
    return request->format == 2 ? json_set(document, "compressor", codec, error)
                                : json_append(json_get(document, "codecs"), codec, error);
}

bool layout_never_fills(const model_properties *properties)
{
    for (size_t i = 0; i < properties->setting_count; i++)
        if (strcmp(properties->settings[i].name, "fill_time") == 0)
            return properties->settings[i].value == FILL_TIME_NEVER;
    return false;
}

bool layout_applies_fill(const model_properties *properties)
{
    return properties->fill_state == FILL_GIVEN && !layout_never_fills(properties);
}

bool layout_fill_is_null(int format, const zarr_type *type, const model_properties *properties,
                         byte_view fill)
{
    bool is_text = type->kind == ZARR_STRING || type->kind == ZARR_FIXED_STRING;
    return format == 2 && (is_text || !layout_applies_fill(properties)) && view_is_zero(fill);
}

int layout_document(const layout_request *request, json **document, error_report *error)
{
    const model_options *options = request->options;
    const model_type *type = request->type;
    const model_space *space = request->space;
    const model_properties *properties = request->properties;
    const model_space empty = {.rank = 1};
    bool has_fill = layout_applies_fill(properties);
    bool is_chunked = properties->layout == LAYOUT_CHUNKED && !space->is_null;
    byte_view fill = has_fill ? buffer_view(&properties->fill) : (byte_view){0};
    type_in_zarr mapped = {0};
    if (space->is_null)
        space = &empty;
    if (map_type(type, space->rank, properties, &fill, &mapped, error) < 0)
        return -1;
    /* Such a variable may be padded to the length of its dimension. */
    uint8_t netcdf_fill[sizeof(uint64_t)];
    if (layout_is_netcdf_without_fill(properties) && is_unlimited(space))
        fill = fill_of_netcdf(&mapped.type, netcdf_fill);

    uint64_t shape[MAX_RANK];
    uint64_t chunk[MAX_RANK];
    uint64_t shard[MAX_RANK];
    memcpy(shape, space->extent, sizeof shape);
    if (options->shapes)
        memcpy(chunk, options->shapes->chunk, sizeof chunk);
    else
        choose_chunk(request, space, is_chunked, chunk);
    for (unsigned axis = 0; axis < mapped.axis_count; axis++)
        shape[space->rank + axis] = chunk[space->rank + axis] = mapped.axes[axis];
    memcpy(shard, chunk, sizeof shard);
    bool can_shard = request->format == 3 && !has_raw_field(&mapped.type);
    bool is_shard_given = can_shard && options->shapes && options->shapes->shard[0] > 0;
    if (is_shard_given)
        memcpy(shard, options->shapes->shard, space->rank * sizeof *shard);
    else if (can_shard && options->chunks == CHUNKS_SHARD)
        enlarge(space, size_of_element(request), SHARD_SIZE, shard);

    zarr_array_plan plan = {
        .format = request->format,
        .rank = space->rank + mapped.axis_count,
        .shape = shape,
        .chunk_shape = chunk,
        .shard_shape = is_shard_given || memcmp(shard, chunk, sizeof shard) != 0 ? shard : NULL,
        .type = &mapped.type,
        .fill = fill,
        .fill_is_null = layout_fill_is_null(request->format, &mapped.type, properties, fill),
        .compression = choose_compression(request, mapped.type.size),
    };
    int status = -1;
    if (zarr_array_document(&plan, document, error) < 0 ||
        fill_describe_bits(*document, &mapped.type, plan.format, fill, error) < 0 ||
        (properties->sources && add_unknown_codec(request, *document, error) < 0))
        goto done;
    status = request->spares_directories ? flatten_if_single(space, shard, *document, error) : 0;
done:
    if (status < 0)
        json_free(*document);
    zarr_type_clear(&mapped.type);
    return status;
}
