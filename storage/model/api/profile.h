/* The report that profile=on asks for. */
#ifndef STORAGE_MODEL_API_PROFILE_H
#define STORAGE_MODEL_API_PROFILE_H

#include "common/buffer.h"
#include "storage/model/object/kinds.h"

/* Appends whole lines, if the option is on and the next release of the file will be its last. */
MUST_CHECK int model_file_profile(model_file *file, byte_buffer *text, error_report *error);

#endif
