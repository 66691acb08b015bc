#include "storage/model/format/layout.h"

#include "storage/model/format/fill.h"

#include <stdio.h>
#include <string.h>

enum {
    TINY_CHUNK = 4 << 10,
    MERGED_CHUNK = 64 << 10,
    CONTIGUOUS_CHUNK = 4 << 20,
    SHARD_SIZE = 32 << 20,
    LOWEST_ZSTD_LEVEL = -131072,
};

/* HDF5's numbers. */
enum {
    FILTER_DEFLATE = 1,
    FILTER_SHUFFLE = 2,
    FILTER_FLETCHER32 = 3,
    FILTER_BLOSC = 32001,
    FILTER_ZSTD = 32015,
    FILL_TIME_NEVER = 1,
};

static uint64_t divide_up(uint64_t number, uint64_t divisor)
{
    return number / divisor + (number % divisor != 0);
}

static uint64_t bytes_of(const uint64_t *shape, unsigned rank, uint64_t element_size)
{
    uint64_t bytes = element_size;
    for (unsigned axis = 0; axis < rank; axis++)
        if (__builtin_mul_overflow(bytes, shape[axis], &bytes))
            return UINT64_MAX;
    return bytes;
}

/* Keeps the fastest axes whole, and cuts the next one into even parts. */
static void cut_contiguous(const model_space *space, uint64_t element_size, uint64_t *chunk)
{
    uint64_t room = CONTIGUOUS_CHUNK / element_size ? CONTIGUOUS_CHUNK / element_size : 1;
    for (unsigned axis = space->rank; axis-- > 0;) {
        uint64_t length = space->extent[axis] ? space->extent[axis] : 1;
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
    if (filter->id == FILTER_BLOSC)
        return blosc_of(filter);
    int level = filter->id == FILTER_ZSTD ? value_or(filter, 0, 3, 22) : 3;
    return (zarr_compression){ZARR_COMPRESS_ZSTD, .level = level};
}

static zarr_compression choose_compression(const model_options *options,
                                           const model_properties *properties, size_t element_size)
{
    zarr_compression chosen = {0};
    bool shuffle = false;
    bool checksum = false;
    for (size_t i = 0; i < properties->filter_count; i++) {
        const model_filter *filter = &properties->filters[i];
        bool is_mapped =
            filter->id == FILTER_DEFLATE || filter->id == FILTER_BLOSC || filter->id == FILTER_ZSTD;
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

    uint64_t element_size =
        type_stored_size(type) ? type_stored_size(type) : ZARR_VARIABLE_SIZE_GUESS;
    uint64_t shape[MAX_RANK];
    uint64_t chunk[MAX_RANK];
    uint64_t shard[MAX_RANK];
    memcpy(shape, space->extent, sizeof shape);
    memcpy(chunk, properties->chunk, sizeof chunk);
    if (options->shapes)
        memcpy(chunk, options->shapes->chunk, sizeof chunk);
    else if (!is_chunked)
        cut_contiguous(space, element_size, chunk);
    else if (options->chunks != CHUNKS_EXACT &&
             bytes_of(chunk, space->rank, element_size) < TINY_CHUNK)
        enlarge(space, element_size, MERGED_CHUNK, chunk);
    for (unsigned axis = 0; axis < mapped.axis_count; axis++)
        shape[space->rank + axis] = chunk[space->rank + axis] = mapped.axes[axis];
    memcpy(shard, chunk, sizeof shard);
    bool can_shard = request->format == 3 && !has_raw_field(&mapped.type);
    bool is_shard_given = can_shard && options->shapes && options->shapes->shard[0] > 0;
    if (is_shard_given)
        memcpy(shard, options->shapes->shard, space->rank * sizeof *shard);
    else if (can_shard && options->chunks == CHUNKS_SHARD)
        enlarge(space, element_size, SHARD_SIZE, shard);

    zarr_array_plan plan = {
        .format = request->format,
        .rank = space->rank + mapped.axis_count,
        .shape = shape,
        .chunk_shape = chunk,
        .shard_shape = is_shard_given || memcmp(shard, chunk, sizeof shard) != 0 ? shard : NULL,
        .type = &mapped.type,
        .fill = fill,
        .fill_is_null = layout_fill_is_null(request->format, &mapped.type, properties, fill),
        .compression = choose_compression(options, properties, mapped.type.size),
    };
    int status = -1;
    if (zarr_array_document(&plan, document, error) < 0 ||
        fill_describe_bits(*document, &mapped.type, plan.format, fill, error) < 0)
        goto done;
    status = request->spares_directories ? flatten_if_single(space, shard, *document, error) : 0;
done:
    if (status < 0)
        json_free(*document);
    zarr_type_clear(&mapped.type);
    return status;
}
