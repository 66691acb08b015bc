/* An entry's data, from its stored bytes. Safe from any thread. */
#ifndef STORAGE_KV_ZIP_ENTRY_H
#define STORAGE_KV_ZIP_ENTRY_H

#include "storage/kv/zip/load.h"

static inline uint64_t zip_data_offset(const zip_place *place)
{
    return place->header + place->header_size;
}

/* The size and CRC of a new entry that holds these parts. */
zip_place zip_entry_describe(const byte_view *parts, size_t count);
/* Equal for two places exactly when they are one placement of an entry. */
kv_version zip_entry_version(const zip_place *place);
/* Sets `header_size` from the start of the local header. */
MUST_CHECK int zip_entry_parse_header(const uint8_t bytes[ZIP_LOCAL_SIZE], zip_place *place,
                                      error_report *error);
/* Reads the local header, unless its size is known. */
MUST_CHECK int zip_entry_locate(const zip_source *source, zip_place *place, error_report *error);
/* Refuses a method that we do not know, and a size that the stored bytes cannot inflate to. */
MUST_CHECK int zip_entry_check(const zip_place *place, error_report *error);
/* Turns all of an entry's stored bytes into its data, and checks the CRC. */
MUST_CHECK int zip_entry_decode(const zip_place *place, byte_buffer *bytes, error_report *error);
/* Reads all of a located entry that is not deflated, and checks the CRC. */
MUST_CHECK int zip_entry_read_stored(const zip_source *source, const zip_place *place,
                                     uint8_t *data, error_report *error);

/* A part of an entry's stored bytes. */
typedef struct zip_span {
    uint64_t offset;
    uint64_t size;
} zip_span;

/* The stored bytes that a request needs. It fails where zip_entry_get would without reading. */
MUST_CHECK int zip_entry_plan(const zip_place *place, kv_request *request, zip_span *span);
/* Fills the body of a get or an update. Only a range of an entry that is not deflated goes without
 * a check of the CRC. */
MUST_CHECK int zip_entry_get(const zip_source *source, zip_place place, kv_request *request);

#endif
