/* Storing the puts that all ranks hold, side by side. */
#ifndef STORAGE_MODEL_PARALLEL_BATCH_H
#define STORAGE_MODEL_PARALLEL_BATCH_H

#include "storage/kv/batch.h"
#include "storage/model/object/object.h"

/* All ranks call it. It fails on all or none, and stores nothing if any `status` is negative. */
MUST_CHECK int batch_store(model_file *file, int status, error_report *error);

#endif
