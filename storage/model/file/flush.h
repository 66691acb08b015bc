/* Storing what waits in memory. */
#ifndef STORAGE_MODEL_FILE_FLUSH_H
#define STORAGE_MODEL_FILE_FLUSH_H

#include "storage/model/object/object.h"

typedef enum flush_kind {
    FLUSH_PLAIN,
    FLUSH_WHOLE,   /* also restores consolidated metadata */
    FLUSH_CLOSING, /* also deletes objects that have no link */
} flush_kind;

/* Stores all that it can. With `closing`, orphans are deleted too. */
MUST_CHECK int flush_file(model_file *file, flush_kind kind, error_report *error);
/* Before a dataset is created: starts to commit earlier ones, if enough are staged. */
void write_behind_step(model_file *file);
/* Before the flush that closes the file: see edit/fill.c. */
void flush_settle_fills(model_file *file);

#endif
