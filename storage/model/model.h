/* The model's public calls. Other layers include this header alone. */
#ifndef STORAGE_MODEL_MODEL_H
#define STORAGE_MODEL_MODEL_H

#include "storage/model/api/attribute.h"
#include "storage/model/api/dataset.h"
#include "storage/model/api/forecast.h"
#include "storage/model/api/link.h"
#include "storage/model/api/object.h"
#include "storage/model/api/profile.h"
#include "storage/model/file/file.h"
#include "storage/model/format/name.h"
#include "storage/model/parallel/transfer.h"

#endif
