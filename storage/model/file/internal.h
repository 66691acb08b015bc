/* The root of a store and the writing of its metadata, for the rest of the model. */
#ifndef STORAGE_MODEL_FILE_INTERNAL_H
#define STORAGE_MODEL_FILE_INTERNAL_H

#include "storage/model/hierarchy.h"

/* copies.c */

/* Invariant 7, for the copies that cover the node `name` in `group`. */
MUST_CHECK int copies_before_delete(model_object *group, const char *name, error_report *error);
MUST_CHECK int copies_before_move(model_object *group, const char *name, model_object *to,
                                  error_report *error);
MUST_CHECK int copies_before_shrink(model_object *dataset, error_report *error);
/* Owns the entries of a local root's copy, which copies_compare checks each loaded node against. */
void copies_expect(model_file *file, json *entries);
MUST_CHECK int copies_compare(model_file *file, const zarr_node *node, error_report *error);
/* Reads the versions of the copies above objects that are about to be written. */
MUST_CHECK int copies_before_writes(model_file *file, model_object *const *objects, size_t count,
                                    error_report *error);
/* Notes a written document. `name` is "" for the group's own. */
MUST_CHECK int copies_note(model_object *group, const char *name, const json *document,
                           error_report *error);
MUST_CHECK int copies_after_flush(model_file *file, error_report *error);

/* node.c */

/* The write of all an object's changes. Its prefix is NULL when out of memory. */
zarr_write node_plan(model_object *object);
/* Sends planned writes, and publishes the drafts among them. Safe on a worker. */
MUST_CHECK int nodes_send(const model_file *file, zarr_write *writes, size_t count,
                          error_report *error);
/* Follows nodes_send, whose result it takes, and clears the writes. */
MUST_CHECK int nodes_finish(zarr_write *writes, size_t count, int status, error_report *error);
/* Writes part of an object's changes now. They are written again by the next flush. */
MUST_CHECK int node_write_early(model_object *object, zarr_edit edit, error_report *error);
/* Hands the changes of a committed type or a placeholder to its group. */
MUST_CHECK int node_store_in_parent(model_object *object, error_report *error);
/* Writes the `_hdf5` node of each group. */
MUST_CHECK int nodes_write_extras(model_file *file, model_object *const *groups, size_t group_count,
                                  error_report *error);
/* Drops changes that can never be stored, so that they do not hold back the rest. The flush
 * reports the cause. */
void node_give_up(model_object *object, unsigned changes, const char *cause);

/* ahead.c */

void ahead_note_closed(model_object *object);
/* Starts a batch, if enough datasets have been closed. */
void ahead_step(model_file *file);
void ahead_wait(model_file *file);

/* file.c */

/* Whether this process is a forked child of the one that opened it (invariant 11). */
bool file_is_inherited(const model_file *file);

/* root_open.c and root_create.c */

/* Finds the store's format, and loads its top. */
MUST_CHECK int root_open(model_file *file, error_report *error);
/* Makes an empty store, in place of one that is there if `truncate` allows. */
MUST_CHECK int root_create(model_file *file, bool truncate, const model_properties *properties,
                           error_report *error);
/* Removes every key of the store. */
MUST_CHECK int root_delete(model_file *file, error_report *error);
/* A truncation that a crash cut short leaves an empty root, and a writer removes the rest. */
bool root_is_truncated(const model_file *file);
MUST_CHECK int root_finish_truncation(model_file *file, error_report *error);
/* Says that there is no store, and gives -1. */
int root_missing(error_report *error);
/* Whether the top of the store has metadata. */
MUST_CHECK int root_exists(kv_store *store, bool *exists, error_report *error);

/* flush.c */

MUST_CHECK int flush_elements(model_file *file, error_report *error);
/* With `closing`, orphans are removed too. */
MUST_CHECK int flush_file(model_file *file, bool closing, error_report *error);
/* For a failure that no call could report, or that other members have yet to hear of. */
void file_keep_late_error(model_file *file, const error_report *error);
MUST_CHECK int file_take_late_error(model_file *file, error_report *error);

#endif
