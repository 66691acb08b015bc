/* Where an object's keys are. */
#include "storage/model/format/name.h"
#include "storage/model/object/object.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

bool object_is_top(const model_object *object)
{
    return object == object->file->root || object == object->file->lone_array;
}

static int append_prefix(const model_object *object, byte_buffer *prefix, error_report *error)
{
    const char *name = object->stored_name;
    if (object_is_top(object))
        return 0;
    if (!object->stored_in)
        return buffer_printf(prefix, error, ORPHAN_PREFIX "%016" PRIx64 "/", object->token);

    assert(*name && !strchr(name, '/') && strcmp(name, "..") != 0); /* invariant 9 */
    if (append_prefix(object->stored_in, prefix, error) < 0 ||
        buffer_append(prefix, name, strlen(name), error) < 0)
        return -1;
    return buffer_append(prefix, "/", 1, error);
}

char *object_prefix(const model_object *object, error_report *error)
{
    byte_buffer prefix = {0};
    if (buffer_reserve(&prefix, 64, error) < 0 || buffer_append(&prefix, "", 0, error) < 0 ||
        append_prefix(object, &prefix, error) < 0)
        buffer_free(&prefix);
    return (char *)prefix.data;
}

char *object_child_prefix(const model_object *group, const char *name, error_report *error)
{
    char *above = object_prefix(group, error);
    char *prefix = above ? text_format(error, "%s%s/", above, name) : NULL;
    free(above);
    return prefix;
}

char *dataset_chunk_prefix(const model_object *dataset, error_report *error)
{
    if (!dataset->dataset->has_staging_prefix)
        return object_prefix(dataset, error);
    /* Two levels, since a document one level below the root would make a node. */
    return text_format(error, STAGING_PREFIX "%016" PRIx64 "/%016" PRIx64 "/",
                       dataset->file->token_seed, dataset->token);
}

void object_leave_place(model_object *object)
{
    if (object->stored_in)
        group_remove_child(object->stored_in, object->stored_name);
    free(object->stored_name);
    object->stored_in = NULL;
    object->stored_name = NULL;
}
