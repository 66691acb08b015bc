/* Changes to an open file. Deletes, moves and shrinks reach the store at once, and all else is
 * marked for the next flush. A change that the store could not hold is refused here. */
#ifndef STORAGE_MODEL_EDIT_EDIT_H
#define STORAGE_MODEL_EDIT_EDIT_H

#include "storage/model/format/layout.h"
#include "storage/model/object/object.h"

/* limits.c */

/* Fails unless every key of the object, and of all in it, would fit with this primary link. */
MUST_CHECK int limits_check_path(model_object *object, const group_link *link, error_report *error);
/* Each counts a change against the limits of the document that will hold it, or fails. */
MUST_CHECK int limits_reserve_document(model_object *object, error_report *error);
MUST_CHECK int limits_reserve_text(model_object *object, const char *text, error_report *error);
/* For a link that is no node. */
MUST_CHECK int limits_reserve_link(const group_link *link, error_report *error);
/* `replaced` is the attribute as it was, or NULL. */
MUST_CHECK int limits_reserve_attribute(model_attribute *attribute, const model_attribute *replaced,
                                        error_report *error);
void limits_release_attribute(const model_attribute *attribute);

/* removal.c */

/* The first step of a delete, after which no reader finds the object. */
MUST_CHECK int removal_remove_document(model_object *object, error_report *error);
/* The last step, which gives up the object's place too. */
MUST_CHECK int removal_remove_keys(model_object *object, error_report *error);

/* placement.c */

/* Gives a node the prefix that its primary link calls for, and moves its keys there. */
MUST_CHECK int placement_update(model_object *object, error_report *error);
/* The same, after storing the groups above it, so that keys may be put under its prefix. */
MUST_CHECK int placement_prepare(model_object *object, error_report *error);

/* alias.c */

/* Lets link_loaded_target find the target of every hard link in a tree that is loaded. */
MUST_CHECK int aliases_resolve(model_object *group, error_report *error);
/* Loads and resolves the whole file, and counts the aliases that the root leads to. */
MUST_CHECK int aliases_count(model_file *file, error_report *error);
/* An alias under the root whose target has no path from the root, or NULL. */
group_link *aliases_find_surviving(const model_object *root);

/* orphan.c */

MUST_CHECK int orphan_add(model_object *object, error_report *error);
/* Makes `link` the object's primary link, and moves its keys. The old primary link is the caller's
 * matter. A failure changes nothing. */
MUST_CHECK int orphan_adopt(model_object *object, group_link *link, error_report *error);
/* Removes a link, and all that only it kept alive. */
MUST_CHECK int orphan_unlink(group_link *link, error_report *error);
/* Deletes the object if nothing links to it or uses it. */
MUST_CHECK int orphan_collect(model_object *object, error_report *error);
/* The same, after changing its link count. */
MUST_CHECK int object_adjust_link_count(model_object *object, int change, error_report *error);
/* Before a flush: finds primary links for orphans that aliases or users keep alive. */
MUST_CHECK int orphans_adopt_surviving(model_file *file, error_report *error);
/* Before the last flush: deletes those that only keep each other alive. */
MUST_CHECK int orphans_delete_all(model_file *file, error_report *error);

/* link.c: as the public calls of api/link.h. */

MUST_CHECK int edit_link_create(const model_place *place, int link_class, byte_view value,
                                error_report *error);
MUST_CHECK int edit_link_create_hard(const model_place *place, model_object *target,
                                     error_report *error);
MUST_CHECK int edit_link_move(model_object *group, const char *name, const model_place *to,
                              error_report *error);
MUST_CHECK int edit_link_delete(model_object *group, const char *name, error_report *error);

/* create.c: each gives an object with one user. With a NULL place it is anonymous. */

MUST_CHECK model_object *edit_group_create(model_file *file, const model_place *place,
                                           const model_properties *properties, error_report *error);
MUST_CHECK model_object *edit_type_commit(model_file *file, const model_place *place,
                                          model_type *type, const model_properties *properties,
                                          error_report *error);
typedef struct dataset_request {
    const model_options *options;
    const model_type_use *type;
    const model_space *space;
    const model_properties *properties;
} dataset_request;

layout_request dataset_layout_request(const model_file *file, const dataset_request *request);

MUST_CHECK model_object *edit_dataset_create(model_file *file, const model_place *place,
                                             const dataset_request *request, error_report *error);
/* These two give an object with no user and no link. A token of 0 asks for a new one. */
MUST_CHECK model_object *group_build(model_file *file, uint64_t token,
                                     const model_properties *properties, error_report *error);
MUST_CHECK model_object *dataset_build(model_file *file, uint64_t token,
                                       const dataset_request *request, error_report *error);

/* dataset.c */

/* Before each write to its elements. */
MUST_CHECK int dataset_begin_write(model_object *dataset, error_report *error);
/* Asks for the dataset to be embedded in its group's hints, with no key of its own, or to be an
 * array again. One that is stored or has been written to stays an array. */
MUST_CHECK int dataset_set_placeholder(model_object *dataset, bool placeholder,
                                       error_report *error);

/* fill.c: the first two take any object. */

/* After a change to its _FillValue. */
MUST_CHECK int fill_note_attribute(model_object *object, error_report *error);
/* Once the program has finished with it. May store its waiting writes, and list its chunks. */
MUST_CHECK int fill_settle(model_object *object, error_report *error);
/* Before its shape changes. */
MUST_CHECK int fill_restore(model_object *dataset, error_report *error);

/* resize.c */

bool dataset_would_shrink(const model_object *dataset, const uint64_t *extent);
MUST_CHECK int edit_dataset_resize(model_object *dataset, const uint64_t *extent,
                                   error_report *error);
/* Stores the dataset with a larger shape than its extent, which goes in its hints. The shape lasts
 * until the next call, and grows as the extent outgrows it. */
MUST_CHECK int dataset_pad_shape(model_object *dataset, const uint64_t *shape, error_report *error);

/* attribute.c: as the public calls of api/attribute.h. The object's attributes must be loaded. */

MUST_CHECK model_attribute *edit_attribute_create(model_object *object, const char *name, bool utf8,
                                                  const model_type_use *type,
                                                  const model_space *space, error_report *error);
MUST_CHECK int edit_attribute_rename(model_object *object, const char *name, const char *new_name,
                                     error_report *error);
MUST_CHECK int edit_attribute_delete(model_object *object, const char *name, error_report *error);
MUST_CHECK int edit_attribute_write(model_attribute *attribute, const void *elements,
                                    error_report *error);
/* NULL unless another program wrote the attribute. */
const json *attribute_foreign_json(const model_attribute *attribute);
MUST_CHECK int attribute_copy_json(const model_attribute *original, model_attribute *copy,
                                   error_report *error);

/* raw_attribute.c */

MUST_CHECK int edit_attribute_write_raw(model_attribute *attribute, const void *raw,
                                        error_report *error);
/* Brings `values` up to date with the raw buffer. Takes NULL. */
MUST_CHECK int attribute_materialize(model_attribute *attribute, error_report *error);
/* Appends a reference to the object, as a part of a variable element. */
MUST_CHECK int object_append_reference(const model_object *object, byte_buffer *stored,
                                       error_report *error);

#endif
