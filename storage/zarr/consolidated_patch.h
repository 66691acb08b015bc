/* What a writer knows of consolidated metadata while that is withdrawn: the lines that it had, and
 * what has changed since. With these it can be put back without reading the nodes. */
#ifndef STORAGE_ZARR_CONSOLIDATED_PATCH_H
#define STORAGE_ZARR_CONSOLIDATED_PATCH_H

#include "storage/zarr/node.h"

/* All zeros knows nothing. Paths are relative to the group, whose own is "". */
typedef struct consolidated_patch {
    bool has_lines;
    byte_buffer text;
    byte_view lines; /* within the text */
    json *written;   /* entries by path */
    json *unknown;   /* paths at and below which the store must be read */
    uint64_t written_size;
} consolidated_patch;

void patch_clear(consolidated_patch *patch);
/* Starts anew, with the lines of a holder that lies within `text`, which it may take over. */
void patch_begin(consolidated_patch *patch, int format, byte_buffer *text, byte_view holder);

/* Where these run out of memory, the patch forgets all. `document` may be a printed array. */
void patch_note(consolidated_patch *patch, int format, const char *path, const json *document);
void patch_doubt(consolidated_patch *patch, const char *path);
/* Forgets all, if the patch has other than this document for a node that was not noted. */
void patch_compare(consolidated_patch *patch, int format, const char *path, const json *document);

/* The edits that make its lines current, for the group at `prefix`. This uses up the notes, and
 * reads what is unknown. Fails with ERROR_UNSUPPORTED once that is more than a document may hold.
 * The caller frees the edits, after a failure too. */
MUST_CHECK int patch_finish(consolidated_patch *patch, kv_store *store, int format,
                            const char *prefix, json **edits, error_report *error);

#endif
