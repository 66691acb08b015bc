/* Reading the central directory of any zip archive, wherever its bytes are.
 *
 * Of entries with one name, the last counts. Folders and what macOS adds are left out, and a top
 * folder that holds the store is taken off the names. An archive is refused if it is cut short or
 * encrypted, or has a name that leaves its root. */
#ifndef STORAGE_KV_ZIP_LOAD_H
#define STORAGE_KV_ZIP_LOAD_H

#include "storage/kv/zip/index.h"

typedef struct zip_source {
    /* Too few bytes is an error. */
    int (*read)(void *context, uint64_t offset, void *bytes, size_t size, error_report *error);
    void *context;
} zip_source;

typedef struct zip_directory {
    uint64_t start;
    uint64_t end;       /* of the records */
    uint64_t file_size; /* given to zip_load */
    uint64_t shift;     /* bytes put before the archive, which its own offsets do not count */
    uint64_t count;     /* of records, those that are not in the index too */
    bool is_patchable;  /* it is wholly in the form that we write */
} zip_directory;

/* Fills an empty index. After a failure the caller frees what it holds. An archive that has our
 * header (header.h) has no top folder. */
MUST_CHECK int zip_load(const zip_source *source, uint64_t file_size, bool has_header,
                        zip_directory *directory, zip_index *index, error_report *error);
/* Adds the records that lie from `start` to the directory's known start, which becomes `start`.
 * `added`, which may be NULL, is told of each entry, with the source's context. */
typedef void (*zip_added)(void *context, const zip_place *place);
MUST_CHECK int zip_load_more(const zip_source *source, uint64_t start, zip_added added,
                             zip_directory *directory, zip_index *index, error_report *error);

#endif
