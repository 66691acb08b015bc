#include "storage/kv/zip/entry.h"

#include "common/limits.h"
#include "storage/kv/local_file.h"

#include <isa-l/crc.h>
#include <libdeflate.h>

enum {
    BEST_DEFLATE_RATIO = 1032,
    CHECKED_PIECE = 256 << 10,
};

/* Of polynomials modulo that of CRC-32, whose highest bit is the constant term. */
static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (; a; a <<= 1, b = b >> 1 ^ (b & 1 ? 0xEDB88320 : 0))
        product ^= a >> 31 ? b : 0;
    return product;
}

/* Each zero byte multiplies the CRC's register by x^8. */
static uint32_t crc_after_zeros(uint32_t crc, uint64_t count)
{
    uint32_t state = ~crc;
    for (uint32_t power = 1U << (31 - 8); count > 0; count >>= 1, power = multiply(power, power))
        state = count & 1 ? multiply(power, state) : state;
    return ~state;
}

zip_place zip_entry_describe(const byte_view *parts, size_t count)
{
    zip_place place = {0};
    for (size_t i = 0; i < count; i++) {
        place.crc = parts[i].data ? crc32_gzip_refl(place.crc, parts[i].data, parts[i].size)
                                  : crc_after_zeros(place.crc, parts[i].size);
        place.stored_size = place.size += parts[i].size;
    }
    return place;
}

kv_version zip_entry_version(const zip_place *place)
{
    return local_file_version((const uint64_t[]){place->stamp, place->header, place->crc}, 3);
}

int zip_entry_parse_header(const uint8_t bytes[ZIP_LOCAL_SIZE], zip_place *place,
                           error_report *error)
{
    if (zip_number(bytes, 4) != ZIP_LOCAL)
        return error_set(error, ERROR_CORRUPT, "its header in the zip archive is damaged");
    place->header_size =
        (uint32_t)(ZIP_LOCAL_SIZE + zip_number(bytes + 26, 2) + zip_number(bytes + 28, 2));
    return 0;
}

int zip_entry_locate(const zip_source *source, zip_place *place, error_report *error)
{
    uint8_t bytes[ZIP_LOCAL_SIZE];
    if (place->header_size > 0)
        return 0;
    if (source->read(source->context, place->header, bytes, sizeof bytes, error) < 0)
        return -1;
    return zip_entry_parse_header(bytes, place, error);
}

int zip_entry_check(const zip_place *place, error_report *error)
{
    if (place->method == ZIP_SYMBOLIC_LINK)
        return error_set(error, ERROR_UNSUPPORTED, "the zip archive holds it as a symbolic link");
    if (place->method != ZIP_STORED && place->method != ZIP_DEFLATED)
        return error_set(
            error, ERROR_UNSUPPORTED,
            "the zip archive compresses it by method %u, and only deflate is supported",
            place->method);
    if (place->size / BEST_DEFLATE_RATIO > place->stored_size)
        return error_set(error, ERROR_CORRUPT, "its size in the zip archive is wrong");
    if (place->method == ZIP_DEFLATED && place->size > MAX_CHUNK_SIZE)
        return error_set(error, ERROR_CORRUPT, "it inflates to more than the limit of 4 GiB");
    return 0;
}

static int inflate(const zip_place *place, byte_buffer *bytes, error_report *error)
{
    int status = -1;
    byte_buffer data = {0}, stored = *bytes;
    struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
    if (!inflater)
        return error_no_memory(error);
    if (buffer_reserve(&data, place->size, error) < 0)
        goto done;
    if (libdeflate_deflate_decompress(inflater, stored.data, stored.size, data.data, place->size,
                                      NULL) != LIBDEFLATE_SUCCESS) {
        error_format(error, ERROR_CORRUPT, "its deflated data in the zip archive is damaged");
        goto done;
    }
    data.size = place->size;
    *bytes = data;
    data = stored;
    status = 0;
done:
    buffer_free(&data);
    libdeflate_free_decompressor(inflater);
    return status;
}

static int check_crc(const zip_place *place, uint32_t crc, error_report *error)
{
    if (crc != place->crc)
        return error_set(error, ERROR_CORRUPT, "it fails the zip archive's CRC check");
    return 0;
}

int zip_entry_decode(const zip_place *place, byte_buffer *bytes, error_report *error)
{
    if (place->method == ZIP_DEFLATED && inflate(place, bytes, error) < 0)
        return -1;
    return check_crc(place, crc32_gzip_refl(0, bytes->data, bytes->size), error);
}

/* Each piece's CRC is taken while it is in the processor's cache. */
int zip_entry_read_stored(const zip_source *source, const zip_place *place, uint8_t *data,
                          error_report *error)
{
    uint32_t crc = 0;
    for (uint64_t at = 0; at < place->size; at += CHECKED_PIECE) {
        size_t size = place->size - at < CHECKED_PIECE ? place->size - at : CHECKED_PIECE;
        if (source->read(source->context, zip_data_offset(place) + at, data + at, size, error) < 0)
            return -1;
        crc = crc32_gzip_refl(crc, data + at, size);
    }
    return check_crc(place, crc, error);
}

int zip_entry_plan(const zip_place *place, kv_request *request, zip_span *span)
{
    request->object_size = place->size;
    if (zip_entry_check(place, &request->error) < 0 ||
        kv_wanted_range(request, &span->offset, &span->size) < 0)
        return -1;
    if (place->method != ZIP_STORED)
        *span = (zip_span){0, place->stored_size};
    return 0;
}

int zip_entry_get(const zip_source *source, zip_place place, kv_request *request)
{
    error_report *error = &request->error;
    byte_buffer *body = &request->body;
    zip_span stored, wanted;
    body->size = 0;
    if (zip_entry_plan(&place, request, &stored) < 0 ||
        kv_wanted_range(request, &wanted.offset, &wanted.size) < 0 ||
        zip_entry_locate(source, &place, error) < 0 ||
        buffer_reserve(body, stored.size, error) < 0 ||
        source->read(source->context, zip_data_offset(&place) + stored.offset, body->data,
                     stored.size, error) < 0)
        return -1;
    body->size = stored.size;
    bool is_as_stored = request->skips_crc && place.method == ZIP_STORED;
    if (stored.size == place.stored_size && !is_as_stored &&
        zip_entry_decode(&place, body, error) < 0)
        return -1;
    if (wanted.offset > stored.offset)
        memmove(body->data, body->data + wanted.offset, wanted.size);
    body->size = wanted.size;
    body->data[wanted.size] = '\0';
    return 0;
}
