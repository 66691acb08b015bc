/* The records of the zip format, as bytes. docs/format-zip.md describes the form that we write. */
#ifndef STORAGE_KV_ZIP_RECORD_H
#define STORAGE_KV_ZIP_RECORD_H

#include "common/buffer.h"

#include <endian.h>

enum {
    ZIP_PAGE = 4096,     /* a kill can cut a write only between pages */
    ZIP_LOCAL_SIZE = 30, /* of a local header, and next of a record, up to the name */
    ZIP_RECORD_SIZE = 46,
    ZIP_END64_SIZE = 56,
    ZIP_LOCATOR_SIZE = 20,
    ZIP_END_SIZE = 22,
    ZIP_ENDS_SIZE = ZIP_END64_SIZE + ZIP_LOCATOR_SIZE + ZIP_END_SIZE,
    ZIP_LONGEST_NAME = 3800, /* so that a record fits in a page */
};

enum {
    ZIP_LOCAL = 0x04034b50,
    ZIP_RECORD = 0x02014b50,
    ZIP_END64 = 0x06064b50,
    ZIP_LOCATOR = 0x07064b50,
    ZIP_END = 0x06054b50,
};

enum {
    ZIP_STORED = 0,
    ZIP_DEFLATED = 8,
    ZIP_SYMBOLIC_LINK = 0xffff, /* not a method of the format: the data is a path */
};

/* Where an entry lies, and what it holds. */
typedef struct zip_place {
    uint64_t header; /* the offset of its local header */
    uint64_t stored_size;
    uint64_t size;
    uint64_t stamp; /* new each time that we place an entry; 0 for another program's */
    uint32_t crc;
    uint32_t header_size; /* from `header` to the data; 0 until the local header has been read */
    uint16_t spare;       /* bytes before `header` that belong to the entry too */
    uint16_t method;
} zip_place;

/* An entry of the central directory. */
typedef struct zip_record {
    zip_place place;
    byte_view name;
    size_t size;
    bool is_encrypted;
    bool is_from_windows;
    bool is_ours;      /* its name is a key, letter for letter */
    bool is_patchable; /* and no other program has rewritten it */
} zip_record;

static inline uint64_t zip_number(const uint8_t *bytes, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, bytes, size);
    return le64toh(value);
}

/* Gives the byte after the number. */
static inline uint8_t *zip_put_number(uint8_t *bytes, size_t size, uint64_t value)
{
    value = htole64(value);
    memcpy(bytes, &value, size);
    return bytes + size;
}

static inline uint64_t zip_round_up(uint64_t offset, uint64_t unit)
{
    return (offset + unit - 1) / unit * unit;
}

/* The size of the record whose first ZIP_RECORD_SIZE bytes these are. */
size_t zip_record_size(const uint8_t *bytes);
/* Reads the record at the start of `bytes`, into which its name then points. */
MUST_CHECK int zip_record_parse(byte_view bytes, zip_record *record, error_report *error);
/* The size that a new record needs to end at `end`, with all but its padding in one page. */
size_t zip_record_fit(size_t name_size, uint64_t end);
/* These print a record of `size` bytes, and give how many there are before its padding. */
size_t zip_record_print(uint8_t *bytes, size_t size, byte_view name, const zip_place *place);
/* An empty folder beside the key, which readers pass over. `number` makes its name unique. */
size_t zip_tombstone_print(uint8_t *bytes, size_t size, byte_view key, uint32_t number);

/* A local header takes exactly so many bytes, or at least ZIP_PADDING_SIZE more. */
size_t zip_local_size(size_t name_size, const zip_place *place);
enum {
    ZIP_PADDING_SIZE = 4
};
/* Gives how many bytes it printed. The rest of `place->header_size` is padding. */
size_t zip_local_print(uint8_t *bytes, byte_view name, const zip_place *place);

/* The three end records, for a directory at `start`. The locator leads to `end64`. */
void zip_ends_print(uint8_t bytes[ZIP_ENDS_SIZE], uint64_t start, uint64_t size, uint64_t count,
                    uint64_t end64);

#endif
