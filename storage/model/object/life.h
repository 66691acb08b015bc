/* An object's life: what the store holds of it. docs/architecture.md draws the transitions. */
#ifndef STORAGE_MODEL_OBJECT_LIFE_H
#define STORAGE_MODEL_OBJECT_LIFE_H

#include "storage/model/object/kinds.h"

typedef enum object_life {
    LIFE_NEW,        /* this process has stored nothing of it */
    LIFE_STAGED,     /* a new dataset has been written to, and has no document yet */
    LIFE_COMMITTING, /* a background job is storing the staged dataset's document */
    LIFE_RESERVED,   /* a first document is stored, which a flush must complete */
    LIFE_IMPLICIT,   /* another program's group has no document, but nodes below it */
    LIFE_STORED,
    LIFE_UNLOADED, /* stored, and only its token, links and place are loaded */
    LIFE_UNLINKED, /* its document has been removed, and its other keys remain */
    LIFE_FAILED,   /* a new dataset can never be stored, so it refuses reads and changes */
    LIFE_DELETED,
} object_life;

/* The only function that changes an object's life. */
void object_become(model_object *object, object_life life);

/* Whether readers of the store find it as a node of its own. */
bool object_is_node(const model_object *object);

#endif
