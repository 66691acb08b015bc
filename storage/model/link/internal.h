/* A group's links and stored children, for the rest of the model. */
#ifndef STORAGE_MODEL_LINK_INTERNAL_H
#define STORAGE_MODEL_LINK_INTERNAL_H

#include "storage/model/hierarchy.h"

/* group.c */

/* Each gives NULL where there is none. The first looks only in memory, and the third only
 * there and among the stored nodes. */
group_link *group_get(const model_object *group, const char *name);
MUST_CHECK int group_find(model_object *group, const char *name, group_link **link,
                          error_report *error);
MUST_CHECK int group_find_node(model_object *group, const char *name, group_link **link,
                               error_report *error);
MUST_CHECK int group_load(model_object *group, error_report *error);
MUST_CHECK int group_load_tree(model_object *group, error_report *error);
MUST_CHECK group_link *group_add_link(model_object *group, const char *name, int link_class,
                                      error_report *error);
/* Frees the link, and leaves its resident an orphan in name only. */
void group_remove_link(group_link *link);
/* Made by another program, or stripped of its hints by one. */
bool group_is_foreign(const model_object *group);
void group_forget_order(group_state *state);
void group_state_free(group_state *state);

/* link.c */

/* The first gives NULL where there is no such link, and the second fails. */
MUST_CHECK int link_look_up(model_object *group, const char *name, group_link **link,
                            error_report *error);
MUST_CHECK int link_require(model_object *group, const char *name, group_link **link,
                            error_report *error);
/* Borrowed. NULL unless it is a hard link whose target is there. */
MUST_CHECK int link_target(group_link *link, model_object **object, error_report *error);

/* change.c */

/* As model_link_create_hard, but without waiting for a team. */
MUST_CHECK int link_create_hard(const model_place *place, model_object *target,
                                error_report *error);

/* alias.c */

/* The object behind a hard link, if it is in memory. It may be asleep. */
model_object *link_loaded_target(const group_link *link);
/* Lets link_loaded_target find the target of every hard link in a tree that is loaded. */
MUST_CHECK int aliases_resolve(model_object *group, error_report *error);
/* Loads and resolves the whole file, and counts the aliases that the root leads to. */
MUST_CHECK int aliases_count(model_file *file, error_report *error);
void aliases_note_removal(const group_link *link);

/* children.c */

MUST_CHECK group_child *children_add(model_object *group, const char *name, error_report *error);
void children_remove(model_object *group, const char *name);
group_child *children_get(const model_object *group, const char *name);
MUST_CHECK int children_list(model_object *group, error_report *error);
/* Each loads what the store has and memory does not. */
MUST_CHECK int children_load_one(model_object *group, const char *name, error_report *error);
MUST_CHECK int children_load_all(model_object *group, error_report *error);
/* The document of a child that is no object, or NULL. */
MUST_CHECK int children_read_extras(model_object *group, json **document, error_report *error);
/* Owns the entries of the root's consolidated metadata, and serves later loads from them. */
MUST_CHECK int children_index(model_file *file, json *entries, error_report *error);

/* extras.c */

MUST_CHECK int extras_load(model_object *group, error_report *error);
/* Has the next flush record a link that is no node, as it is now, or that it is gone. */
MUST_CHECK int extras_record(const group_link *link, error_report *error);
MUST_CHECK int extras_erase(const group_link *link, error_report *error);
/* A zarr_edit of the `_hdf5` node, whose context is the group. */
MUST_CHECK int extras_edit(void *context, json *document, bool existed, error_report *error);
bool extras_are_needed(const model_object *group);
bool extras_are_empty(const json *document);

/* orphan.c */

MUST_CHECK int orphan_add(model_object *object, error_report *error);
/* Makes `link` the home of the object, and moves its keys. The old home is the caller's matter. */
MUST_CHECK int orphan_adopt(model_object *object, group_link *link, error_report *error);
/* Removes a link and all that follows from that. */
MUST_CHECK int orphan_unlink(group_link *link, error_report *error);
/* Removes the object if nothing links to it or uses it. */
MUST_CHECK int orphan_collect(model_object *object, error_report *error);
/* Before a flush: finds homes for orphans that links or users keep alive. */
MUST_CHECK int orphans_settle(model_file *file, error_report *error);
/* Before the last flush: removes those that only keep each other alive. */
MUST_CHECK int orphans_end(model_file *file, error_report *error);

#endif
