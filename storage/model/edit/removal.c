/* Removing a node's keys (invariant 5). */
#include "storage/model/edit/edit.h"
#include "storage/model/format/contents.h"
#include "storage/model/object/failure.h"
#include "storage/model/save/consolidation.h"
#include "storage/model/save/identity.h"
#include "storage/zarr/node.h"

#include <assert.h>
#include <stdlib.h>

static int delete_document(const model_object *object, error_report *error)
{
    const model_file *file = object->file;
    if (!file_writes_metadata(file))
        return 0;
    char *prefix = object_prefix(object, error);
    int status = prefix ? zarr_node_delete(file->store, file->format, prefix, error) : -1;
    free(prefix);
    return status;
}

int removal_remove_document(model_object *object, error_report *error)
{
    if (!object_is_node(object))
        return 0;
    bool is_still_listed =
        consolidation_before_change(object->stored_in, object->stored_name, error) < 0;
    /* A full disk must not prevent a delete. The document goes first then, which makes a little
     * room. Consolidated metadata that still lists the node leads to whole chunks meanwhile. */
    if ((is_still_listed && !kv_lacks_space(error)) || delete_document(object, error) < 0)
        return -1;
    object_become(object, LIFE_UNLINKED);
    object->file->check_place = identity_check;
    if (is_still_listed)
        object->file->lacked_room =
            consolidation_before_change(object->stored_in, object->stored_name, ERROR_IGNORED) < 0;
    return 0;
}

/* Invariant 9: a user's own files stay. A new dataset may have no document to go by. */
static int delete_contents(const model_object *object, const char *prefix, error_report *error)
{
    store_contents contents = {.store = object->file->store, .format = object->file->format};
    const json *document = object->document;
    if (object->dataset && !zarr_is_array(document))
        document = NULL;
    bool failed = contents_add_node(&contents, prefix, document, error) < 0 ||
                  contents_read(&contents, prefix, error) < 0 ||
                  contents_delete(&contents, error) < 0;
    contents_free(&contents);
    return failed ? -1 : 0;
}

int removal_remove_keys(model_object *object, error_report *error)
{
    model_file *file = object->file;
    assert(object->life == LIFE_DELETED); /* invariant 5: its document has gone first */
    if (!object->stored_in || !file_writes_metadata(file)) {
        object_leave_place(object);
        return 0;
    }
    int status = -1;
    char *prefix = object_prefix(object, error);
    if (!prefix || delete_contents(object, prefix, error) < 0) {
        /* A child with no object is cleared when its name is next used. */
        group_get_child(object->stored_in, object->stored_name)->object = NULL;
        goto done;
    }
    /* There is room now. If this fails again, the close rebuilds the metadata. */
    if (file->lacked_room)
        (void)!consolidation_before_change(object->stored_in, object->stored_name, ERROR_IGNORED);
    file->lacked_room = false;
    object_leave_place(object);
    status = 0;
done:
    free(prefix);
    return status;
}
