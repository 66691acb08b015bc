/* The keys and references of a JSON file, in little memory. */
#ifndef STORAGE_KV_REFERENCE_KERCHUNK_TABLE_H
#define STORAGE_KV_REFERENCE_KERCHUNK_TABLE_H

#include "common/json.h"

#define TABLE_INLINE UINT64_MAX

typedef struct table_entry {
    size_t key;      /* where it starts in the table's `text` */
    size_t target;   /* likewise, of the location or the value */
    uint64_t offset; /* or TABLE_INLINE */
    uint64_t size;   /* or REFERENCE_WHOLE */
} table_entry;

/* All zeros is an empty table. */
typedef struct reference_table {
    byte_buffer text;
    table_entry *entries; /* once it is complete, sorted by key */
    size_t count;
    json *templates;

    /* The parser's own. */
    size_t capacity;
    size_t *recent; /* locations in `text`, by their hash */
    bool has_begun; /* the object that it is in has had a member */
    bool is_in_refs;
    bool has_version;
    bool is_complete;
} reference_table;

/* Takes the whole members at the start of `text`, and leaves the rest, which the next call must
 * begin with. `is_last` says that the file has no more. */
MUST_CHECK int table_parse(reference_table *table, byte_view *text, bool is_last,
                           error_report *error);
const char *table_key(const reference_table *table, size_t index);
/* The first entry whose key is not less. */
size_t table_search(const reference_table *table, const char *key);
/* Appends a location, with each {{name}} replaced by its template. */
MUST_CHECK int table_expand(const reference_table *table, const char *location,
                            byte_buffer *expanded, error_report *error);
void table_free(reference_table *table);

/* Takes blanks off the front of `text`, and then the token if it is there. */
bool table_skip(byte_view *text, const char *token);

/* recognize.c */

/* Whether references may begin with these bytes. */
bool kerchunk_is_head(byte_view head);
/* With zstd, as kerchunk recommends. */
bool kerchunk_is_compressed(byte_view head);
/* Takes a byte order mark off the front. */
void kerchunk_skip_mark(byte_view *text);

#endif
