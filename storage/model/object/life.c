#include "storage/model/object/object.h"

#include <assert.h>

#define TO(life) (1u << LIFE_##life)

__attribute__((unused)) static const unsigned TRANSITIONS[] = {
    [LIFE_NEW] = TO(STAGED) | TO(RESERVED) | TO(IMPLICIT) | TO(STORED) | TO(FAILED) | TO(DELETED),
    [LIFE_STAGED] = TO(COMMITTING) | TO(STORED) | TO(FAILED) | TO(DELETED),
    [LIFE_COMMITTING] = TO(STAGED) | TO(RESERVED) | TO(STORED),
    [LIFE_RESERVED] = TO(STORED) | TO(UNLINKED) | TO(DELETED),
    [LIFE_IMPLICIT] = TO(STORED) | TO(UNLINKED) | TO(DELETED),
    [LIFE_STORED] = TO(NEW) | TO(UNLOADED) | TO(UNLINKED) | TO(DELETED),
    [LIFE_UNLOADED] = TO(STORED),
    [LIFE_UNLINKED] = TO(RESERVED) | TO(STORED) | TO(FAILED) | TO(DELETED),
    [LIFE_FAILED] = TO(DELETED),
    [LIFE_DELETED] = 0,
};

void object_become(model_object *object, object_life life)
{
    assert(life == object->life || (TRANSITIONS[object->life] >> life & 1));
    /* Only a placeholder that becomes an array starts again. */
    assert(life != LIFE_NEW || object->life == LIFE_NEW || object->form == FORM_EMBEDDED);
    /* Invariant 4: nothing that waits to be written is dropped from memory. */
    assert(life != LIFE_UNLOADED || (object->changes == 0 && object->users == 0));
    bool was_node = object_is_node(object);
    object->life = life;

    if (life == LIFE_FAILED || life == LIFE_DELETED)
        object_unmark(object, object->changes);
    if (life == LIFE_UNLOADED)
        object_clear(object);
    if (object->dataset && life != LIFE_NEW && life != LIFE_STAGED && life != LIFE_COMMITTING)
        dataset_leave_staging_prefix(object);
    if (object->dataset && was_node != object_is_node(object))
        dataset_guard_chunks(object);
}

bool object_is_node(const model_object *object)
{
    return object->life == LIFE_RESERVED ||
           (object->form != FORM_EMBEDDED &&
            (object->life == LIFE_STORED || object->life == LIFE_UNLOADED ||
             object->life == LIFE_IMPLICIT));
}
