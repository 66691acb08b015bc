/* Filling the tables of an open file from the store, as far as each call needs (invariant 8).
 *
 * A load adds what the store holds. It changes no object, marks nothing for a flush, and never
 * replaces a link that is in memory. Where a function finds nothing, it gives NULL. */
#ifndef STORAGE_MODEL_LOAD_LOAD_H
#define STORAGE_MODEL_LOAD_LOAD_H

#include "storage/model/object/object.h"

/* dataset.c */

/* Sets a dataset's type, space and properties from its document. */
MUST_CHECK int dataset_load(model_object *dataset, error_report *error);
MUST_CHECK int dataset_load_damaged(model_object *dataset, error_report *error);
/* Sets the extent, and the maximum that the hints give for it. */
void dataset_load_space(model_object *dataset, const uint64_t *extent);

/* object.c */

/* Makes an object of a node, whose document it takes, and links it into its group, if any. A
 * document that cannot be understood gives a dataset whose reads fail. ERROR_EXISTS says that the
 * group has a link of that name. An unparsed node may give an unloaded dataset. */
MUST_CHECK model_object *object_load(model_file *file, model_object *group, const char *name,
                                     object_form form, object_life life, zarr_node *node,
                                     error_report *error);
/* Makes a dataset that has no changes into the array of another document, which it takes. */
MUST_CHECK int object_load_again(model_object *dataset, json *document, error_report *error);
/* The reverse of document_describe_link. */
void link_load_hint(const json *hint, group_link *link);
/* As the store has it now. */
MUST_CHECK json *object_read_document(const model_object *object, error_report *error);
/* Makes a dataset usable that was unloaded or is being committed. Whoever takes one from a table
 * must call this. Takes NULL. */
MUST_CHECK int object_reload(model_object *object, error_report *error);

/* children.c */

/* Takes over the entries of the root's consolidated metadata, and loads nodes from them. */
MUST_CHECK int children_trust(model_file *file, json *entries, error_report *error);
/* By its name in the store. */
MUST_CHECK int children_load_one(model_object *group, const char *name, error_report *error);
MUST_CHECK int children_load_all(model_object *group, error_report *error);
/* For an object that the program opens by name. One that a writer took from consolidated metadata,
 * in listing its group, gets its own document. netCDF is spared, since it opens all unasked. */
MUST_CHECK int children_confirm(model_object *object, error_report *error);
/* The link of that name, if it is in memory or is a node. */
MUST_CHECK int children_find_link(model_object *group, const char *name, group_link **link,
                                  error_report *error);
MUST_CHECK int children_read_link_table(model_object *group, json **document, error_report *error);

/* link_table.c */

MUST_CHECK int link_table_load(model_object *group, error_report *error);

/* group.c */

/* Looks at no other name, so it costs the same in a group of any size. */
MUST_CHECK int group_find(model_object *group, const char *name, group_link **link,
                          error_report *error);
MUST_CHECK int group_load(model_object *group, error_report *error);
MUST_CHECK int group_load_tree(model_object *group, error_report *error);
MUST_CHECK int file_load_all(model_file *file, error_report *error);

/* target.c */

/* The object at the first `length` bytes of a path of primary links. It may be unloaded. */
MUST_CHECK int target_follow_path(model_file *file, const char *path, size_t length,
                                  model_object **object, error_report *error);
MUST_CHECK int target_find(model_file *file, const model_target *target, model_object **object,
                           error_report *error);
/* The target for a token alone. Its path is borrowed. */
model_target target_for_token(const model_file *file, uint64_t token);
/* Remembers where a reference says that its target is, for target_for_token. */
MUST_CHECK int target_remember(model_file *file, const model_target *target, error_report *error);
/* The committed type that a dataset or an attribute uses, if it is still that type. */
MUST_CHECK int dataset_find_type(const model_object *dataset, model_object **committed,
                                 error_report *error);
MUST_CHECK int attribute_find_type(const model_attribute *attribute, model_object **committed,
                                   error_report *error);
/* Turns a failure into 0 if it is about one damaged or missing node, so that work on the node's
 * neighbours goes on. Gives -1 for any other, such as an I/O error. */
int fail_unless_damaged(const error_report *error);

/* link.c */

/* As group_find, but an alias whose target is gone counts as no link. The second fails then, and
 * reloads the link's object. */
MUST_CHECK int link_look_up(model_object *group, const char *name, group_link **link,
                            error_report *error);
MUST_CHECK int link_require(model_object *group, const char *name, group_link **link,
                            error_report *error);
/* The object behind a hard link. */
MUST_CHECK int link_target(group_link *link, model_object **object, error_report *error);
/* Loads a group's links, leaves out such aliases, and numbers all in creation order. */
MUST_CHECK int links_verify(model_object *group, error_report *error);

/* refresh.c */

/* Shows what other writers have stored since the object was loaded. */
MUST_CHECK int object_refresh(model_object *object, error_report *error);

#endif
