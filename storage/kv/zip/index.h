/* An archive's entries in memory, by name and by folder. Not locked. All zeros is an empty one. */
#ifndef STORAGE_KV_ZIP_INDEX_H
#define STORAGE_KV_ZIP_INDEX_H

#include "common/map.h"
#include "storage/kv/backend.h"
#include "storage/kv/zip/record.h"

/* An entry, or a folder that has some below it. A folder's name is a prefix, as in kv.h. */
typedef struct zip_node {
    struct zip_node *parent;
    struct zip_node *previous;
    struct zip_node *next;
    struct zip_node *first; /* of a folder's members, which are in no set order */
    zip_place place;
    uint64_t record; /* the offset of its record */
    uint32_t record_size;
    uint32_t name_size;
    char name[];
} zip_node;

typedef struct zip_index {
    hash_map nodes;
    size_t count;          /* of entries */
    zip_node *last_folder; /* the next entry is likely to be in the same one */
} zip_index;

static inline byte_view zip_node_name(const zip_node *node)
{
    return (byte_view){(const uint8_t *)node->name, node->name_size};
}

/* The entry of a key, or the folder of a prefix. NULL when there is none. */
zip_node *zip_index_find(const zip_index *index, const char *name);
/* The entry of a key. A new one has zeros for its place and record. NULL after a failure. */
MUST_CHECK zip_node *zip_index_add(zip_index *index, byte_view key, error_report *error);
void zip_index_remove(zip_index *index, zip_node *entry);
/* The entry after `previous` at any depth below a folder, which may be NULL. Start with NULL. */
zip_node *zip_index_next(const zip_node *folder, const zip_node *previous);
/* All entries below a prefix, in an array from malloc, which the caller frees after a failure too.
 */
MUST_CHECK int zip_index_collect(const zip_index *index, const char *prefix, zip_node ***entries,
                                 size_t *count, error_report *error);
/* Runs a KV_LIST or KV_LIST_ALL. */
MUST_CHECK int zip_index_list(const zip_index *index, kv_request *request);
void zip_index_free(zip_index *index);

#endif
