/* The plain types that the model's public calls share with its inner folders. */
#ifndef STORAGE_MODEL_OBJECT_KINDS_H
#define STORAGE_MODEL_OBJECT_KINDS_H

#include "storage/model/format/properties.h"
#include "storage/model/value/value.h"

typedef struct model_file model_file;
typedef struct model_object model_object;
typedef struct model_attribute model_attribute;

typedef enum object_kind {
    OBJECT_GROUP,
    OBJECT_DATASET,
    OBJECT_TYPE
} object_kind;

/* HDF5's numbers. An external link is the first user-defined class. */
enum {
    LINK_HARD = 0,
    LINK_SOFT = 1,
    LINK_EXTERNAL = 64
};

typedef enum model_index {
    INDEX_BY_NAME,
    INDEX_BY_CREATION
} model_index;

/* Where a new link goes. */
typedef struct model_place {
    model_object *group;
    const char *name;
    bool utf8;
} model_place;

/* A datatype as a dataset or an attribute uses it. */
typedef struct model_type_use {
    model_type *type;
    model_object *committed; /* the committed type that it is, or NULL */
} model_type_use;

#endif
