/* Where a classic file's variables lie, which netCDF-C does not tell. The grammar is that of "File
 * Format Specifications" in netCDF's user's guide. */
#include "source/classic.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    LARGEST_HEADER = 256 << 20,
    TAG_SIZE = 4
};

/* After a failure, every number reads as 0. */
typedef struct header_reader {
    classic_file *file;
    size_t attribute_capacity;
    uint64_t offset;
    size_t count_size; /* of a count or a length */
    size_t start_size;
    uint64_t record_count;
    uint64_t *lengths; /* of the dimensions, with 0 for that of the records */
    size_t dimension_count;
    bool failed;
    error_report *error;
} header_reader;

static uint64_t sum(uint64_t a, uint64_t b)
{
    return __builtin_add_overflow(a, b, &a) ? UINT64_MAX : a;
}

static uint64_t product(uint64_t a, uint64_t b)
{
    return __builtin_mul_overflow(a, b, &a) ? UINT64_MAX : a;
}

static uint64_t padded(uint64_t size)
{
    return sum(size, -size % 4);
}

static void require(header_reader *reader, bool holds, const char *otherwise)
{
    if (!holds && !reader->failed)
        error_format(reader->error, ERROR_CORRUPT, "%s", otherwise);
    reader->failed |= !holds;
}

static uint64_t take_number(header_reader *reader, size_t size)
{
    uint8_t bytes[sizeof(uint64_t)] = {0};
    uint64_t number = 0;
    reader->failed = reader->failed || bytes_read(reader->file->bytes, reader->offset, bytes, size,
                                                  false, reader->error) < 0;
    require(reader, reader->offset < LARGEST_HEADER, "its header is over the limit of 256 MiB");
    for (size_t i = 0; i < size && !reader->failed; i++)
        number = number << 8 | bytes[i];
    reader->offset += size;
    return number;
}

static uint64_t take_count(header_reader *reader)
{
    return take_number(reader, reader->count_size);
}

static uint64_t take_list_length(header_reader *reader)
{
    reader->offset += TAG_SIZE;
    return take_count(reader);
}

static size_t take_type_size(header_reader *reader)
{
    static const uint8_t sizes[] = {0, 1, 1, 2, 4, 4, 8, 1, 2, 4, 8, 8};
    uint64_t type = take_number(reader, TAG_SIZE);
    require(reader, type > 0 && type < COUNT_OF(sizes), "its header is damaged: a type is unknown");
    return reader->failed ? 0 : sizes[type];
}

/* Passes over a name, or an attribute's values. */
static header_span skip_items(header_reader *reader, size_t item_size)
{
    uint64_t size = product(take_count(reader), item_size), start = reader->offset;
    reader->offset += MIN(padded(size), LARGEST_HEADER);
    return (header_span){start, size};
}

/* They belong to the last variable so far. */
static void take_attributes(header_reader *reader)
{
    classic_file *file = reader->file;
    for (uint64_t left = take_list_length(reader); left > 0 && !reader->failed; left--) {
        classic_attribute attribute = {file->count, .name = skip_items(reader, 1)};
        attribute.value = skip_items(reader, take_type_size(reader));
        reader->failed =
            reader->failed ||
            array_reserve(&file->attributes, &reader->attribute_capacity, file->attribute_count + 1,
                          sizeof attribute, reader->error) < 0;
        if (!reader->failed)
            file->attributes[file->attribute_count++] = attribute;
    }
}

static void take_dimensions(header_reader *reader)
{
    size_t capacity = 0;
    for (uint64_t left = take_list_length(reader); left > 0 && !reader->failed; left--) {
        skip_items(reader, 1);
        uint64_t length = take_count(reader);
        reader->failed = reader->failed ||
                         array_reserve(&reader->lengths, &capacity, reader->dimension_count + 1,
                                       sizeof length, reader->error) < 0;
        if (!reader->failed)
            reader->lengths[reader->dimension_count++] = length;
    }
}

static void take_variable(header_reader *reader, classic_variable *variable)
{
    skip_items(reader, 1);
    uint64_t rank = take_count(reader);
    require(reader, rank <= MAX_RANK, "a variable has more than HDF5's 32 dimensions");
    *variable = (classic_variable){.rank = reader->failed ? 0 : (unsigned)rank};
    for (unsigned axis = 0; axis < variable->rank; axis++) {
        uint64_t dimension = take_count(reader);
        require(reader, dimension < reader->dimension_count,
                "its header is damaged: a dimension is unknown");
        variable->shape[axis] = reader->failed ? 0 : reader->lengths[dimension];
    }
    variable->has_records = variable->rank > 0 && variable->shape[0] == 0;
    if (variable->has_records)
        variable->shape[0] = reader->record_count;
    take_attributes(reader);
    variable->element_size = take_type_size(reader);
    reader->offset += reader->count_size; /* its size, which may have overflowed */
    variable->start = take_number(reader, reader->start_size);
}

static void take_variables(header_reader *reader, classic_file *file)
{
    size_t capacity = 0;
    for (uint64_t left = take_list_length(reader); left > 0 && !reader->failed; left--) {
        reader->failed = array_reserve(&file->variables, &capacity, file->count + 1,
                                       sizeof *file->variables, reader->error) < 0;
        if (!reader->failed)
            take_variable(reader, &file->variables[file->count++]);
    }
}

/* Of one record, if it has records. */
static uint64_t size_of(const classic_variable *variable)
{
    uint64_t size = variable->element_size;
    for (unsigned axis = variable->has_records; axis < variable->rank; axis++)
        size = product(size, variable->shape[axis]);
    return size;
}

/* A variable's part of a record is padded, unless it is the only one. */
static uint64_t record_size_of(const classic_file *file)
{
    uint64_t size = 0, last = 0;
    for (size_t i = 0; i < file->count; i++)
        if (file->variables[i].has_records) {
            last = size_of(&file->variables[i]);
            size = sum(size, padded(last));
        }
    return size == padded(last) ? last : size;
}

static int check_length(const classic_file *file, error_report *error)
{
    uint64_t needed = 0;
    for (size_t i = 0; i < file->count; i++) {
        const classic_variable *variable = &file->variables[i];
        uint64_t records = variable->has_records ? variable->shape[0] : 1;
        uint64_t last_start = sum(variable->start, product(records - 1, file->record_size));
        if (records > 0)
            needed = MAX(needed, sum(last_start, size_of(variable)));
    }
    if (needed <= bytes_size(file->bytes))
        return 0;
    return error_set(error, ERROR_CORRUPT,
                     "it is cut short: it has %" PRIu64 " bytes, and its variables need %" PRIu64,
                     bytes_size(file->bytes), needed);
}

bool classic_is_magic(const uint8_t magic[CLASSIC_MAGIC_SIZE])
{
    return memcmp(magic, "CDF", 3) == 0 && (magic[3] == 1 || magic[3] == 2 || magic[3] == 5);
}

int classic_locate(file_bytes *bytes, classic_file *file, error_report *error)
{
    header_reader reader = {file, .offset = strlen("CDF"), .error = error};
    *file = (classic_file){.bytes = bytes};
    uint64_t version = take_number(&reader, 1);
    reader.count_size = version == 5 ? 8 : 4;
    reader.start_size = version == 1 ? 4 : 8;
    reader.record_count = take_count(&reader);
    file->dimensions_start = reader.offset;
    take_dimensions(&reader);
    take_attributes(&reader);
    take_variables(&reader, file);
    free(reader.lengths);
    if (reader.failed)
        return -1;
    file->header_size = reader.offset;
    file->record_size = record_size_of(file);
    return check_length(file, error);
}
