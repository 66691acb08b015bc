/* The model's public calls. Other layers include this header alone. */
#ifndef STORAGE_MODEL_MODEL_H
#define STORAGE_MODEL_MODEL_H

#include "storage/model/api/attribute.h"
#include "storage/model/api/dataset.h"
#include "storage/model/api/link.h"
#include "storage/model/api/object.h"
#include "storage/model/file/file.h"
#include "storage/model/format/name.h"
#include "storage/model/parallel/transfer.h"

/* OLD names, until their callers have moved. */
#include "common/runtime.h"
#define model_shutdown runtime_shutdown
#define model_attribute_takes_image model_attribute_takes_raw
#define model_attribute_image model_attribute_raw
#define model_attribute_write_image model_attribute_write_raw
#define model_object_flush(object, error) model_file_flush(model_object_file(object), error)
#define model_dataset_create(...) model_dataset_create_with(NULL, __VA_ARGS__)
#define model_team_transfer model_parallel_transfer
#define model_file_has_team model_file_is_parallel
#define team_transfer parallel_transfer
#define team_operations communicator_operations
#define TEAM_COLLECTIVE true
#define TEAM_INDEPENDENT false

#endif
