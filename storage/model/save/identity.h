/* Whether the store still holds the nodes that this process knows, before it changes them or puts
 * something into them. Another program may have moved, deleted or replaced one, or truncated the
 * store.
 *
 * A stored node's token vouches for its whole path. Any other object is as good as all the groups
 * above it. Only the root rank of a parallel file looks. */
#ifndef STORAGE_MODEL_SAVE_IDENTITY_H
#define STORAGE_MODEL_SAVE_IDENTITY_H

#include "storage/model/object/object.h"
#include "storage/zarr/tree.h"

/* One batch. All zeros is empty. Nodes that the caller adds to `tree` are read with the others. */
typedef struct identity_batch {
    zarr_tree tree;
    hash_map positions; /* by token: where in the tree */
    error_report cause; /* why some could not be read */
} identity_batch;

MUST_CHECK int identity_add(identity_batch *batch, const model_object *object, error_report *error);
void identity_read(identity_batch *batch, const model_file *file);
/* For an object that was added. ERROR_EXISTS is final. */
MUST_CHECK int identity_outcome(const identity_batch *batch, const model_object *object,
                                error_report *error);
void identity_free(identity_batch *batch);

/* All those steps, for one object. */
MUST_CHECK int identity_check(const model_object *object, error_report *error);
/* Also fails if another program has given it a further hard link, which must keep it alive. */
MUST_CHECK int identity_check_for_delete(const model_object *object, error_report *error);

#endif
