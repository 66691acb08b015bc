/* The model's public calls. Other layers include this header alone. */
#ifndef STORAGE_MODEL_MODEL_H
#define STORAGE_MODEL_MODEL_H

#include "storage/model/attribute/attribute.h"
#include "storage/model/dataset/dataset.h"
#include "storage/model/link/name.h"
#include "storage/model/team/team.h"
#include "storage/model/value/value.h"

#endif
