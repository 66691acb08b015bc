/* The header that stands before the entries of an archive of ours, after any user block. Its HDF5
 * signature makes the archive an HDF5 file to other programs, and its journal tells processes of
 * each other's changes. */
#ifndef STORAGE_KV_ZIP_HEADER_H
#define STORAGE_KV_ZIP_HEADER_H

#include "storage/kv/zip/load.h"

enum {
    ZIP_HEADER_SIZE = 1024,
    ZIP_JOURNAL_OFFSET = 208,
    ZIP_JOURNAL_SIZE = ZIP_HEADER_SIZE - ZIP_JOURNAL_OFFSET,
    ZIP_JOURNAL_PATCHES = 197,
};

/* A change is noted here before it is made. */
typedef struct zip_journal {
    uint64_t sequence; /* counts changes. It comes first, and is all that a reader usually needs */
    uint64_t epoch;    /* counts the times that the directory was written anew */
    uint64_t patch_count;
    bool is_busy;   /* a writer is at work, or died at it */
    bool is_moving; /* and entries may have second local headers */
    /* The latest records that were changed in place, by their distance from the directory's end. */
    uint32_t patches[ZIP_JOURNAL_PATCHES];
} zip_journal;

typedef enum zip_kind {
    ZIP_NONE,    /* no archive, or a native HDF5 file */
    ZIP_FOREIGN, /* an archive with no header */
    ZIP_OURS,
    ZIP_NEWER, /* with the header of a later release */
} zip_kind;

/* Looks where HDF5 looks for its signature. `offset` is the header's, or else 0. */
MUST_CHECK int zip_header_find(const zip_source *source, uint64_t file_size, zip_kind *kind,
                               uint64_t *offset, error_report *error);
void zip_header_print(uint8_t bytes[ZIP_HEADER_SIZE], const zip_journal *journal);
void zip_journal_parse(const uint8_t bytes[ZIP_JOURNAL_SIZE], zip_journal *journal);
void zip_journal_print(uint8_t bytes[ZIP_JOURNAL_SIZE], const zip_journal *journal);

#endif
