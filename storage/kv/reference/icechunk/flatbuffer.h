/* Reading a flatbuffer that may be damaged. Every offset is checked where it is followed.
 *
 * A table is known by its position, and 0 stands for none. What is absent reads as 0 or empty, and
 * so does what lies out of bounds, which also sets `is_damaged`. So a series of reads needs one
 * check, at its end. A field is its number in the schema, where a union counts twice. */
#ifndef STORAGE_KV_REFERENCE_ICECHUNK_FLATBUFFER_H
#define STORAGE_KV_REFERENCE_ICECHUNK_FLATBUFFER_H

#include "common/buffer.h"

typedef struct flat_reader {
    byte_view bytes;
    bool is_damaged;
} flat_reader;

typedef struct flat_vector {
    size_t start; /* 0 if it is absent */
    size_t count;
} flat_vector;

/* Gives the condition, and counts its failure as damage. */
bool flat_require(flat_reader *flat, bool condition);
/* An unsigned little-endian number of at most 8 bytes. */
uint64_t flat_read(flat_reader *flat, size_t position, size_t size);

size_t flat_root(flat_reader *flat);
uint64_t flat_number(flat_reader *flat, size_t table, unsigned field, size_t size);
/* These two have no data if the field is absent. */
byte_view flat_struct(flat_reader *flat, size_t table, unsigned field, size_t size);
byte_view flat_bytes(flat_reader *flat, size_t table, unsigned field);
size_t flat_table(flat_reader *flat, size_t table, unsigned field);
/* Of elements of that size, all within bounds. */
flat_vector flat_elements(flat_reader *flat, size_t table, unsigned field, size_t size);
/* A vector of tables that the schema requires. */
flat_vector flat_tables(flat_reader *flat, size_t table, unsigned field);
size_t flat_table_at(flat_reader *flat, flat_vector tables, size_t index);

#endif
