/* What the files of this folder share. */
#ifndef STORAGE_KV_CLOUD_ZIP_INTERNAL_H
#define STORAGE_KV_CLOUD_ZIP_INTERNAL_H

#include "storage/kv/zip/entry.h"

/* Bytes of the archive. */
typedef struct zip_piece {
    uint64_t offset;
    byte_buffer bytes;
} zip_piece;

typedef struct remote_zip {
    kv_store base;
    kv_store *cloud;
    kv_capabilities capabilities;
    kv_version version;
    uint64_t size;
    /* Kept from the open. Metadata often lies in them, and a small archive is all in the first. */
    zip_piece head;
    zip_piece tail;
    zip_index index;
} remote_zip;

/* range.c */

bool piece_holds(const zip_piece *piece, uint64_t offset, uint64_t size);
/* A zip_source's `read`, for a zip_piece. */
MUST_CHECK int piece_read(void *piece, uint64_t offset, void *bytes, size_t size,
                          error_report *error);
/* The head or the tail, if it holds these bytes. */
zip_piece *range_find(remote_zip *zip, uint64_t offset, uint64_t size);
/* A request to the cloud store, for the version of the archive that was opened. */
kv_request range_request(const remote_zip *zip, uint64_t offset, uint64_t size);
/* Moves the body of such a request, once it has ended, into `piece`. */
MUST_CHECK int range_take(const remote_zip *zip, kv_request *request, zip_piece *piece,
                          error_report *error);

/* get.c */

/* The backend's `start`. */
void remote_zip_start(kv_store *store, kv_request *request);

#endif
