/* An open store, seen as an HDF5 file. Calls into the model come from one thread at a time.
 *
 * All opens of one store in a process share one model_file, which owns the objects and whatever
 * waits to be written. A function that takes options takes over their communicator. */
#ifndef STORAGE_MODEL_FILE_FILE_H
#define STORAGE_MODEL_FILE_FILE_H

#include "storage/model/object/kinds.h"
#include "storage/model/options/options.h"

/* Whether opening may succeed. Never uses the network, and takes no lock. Marks a store if the
 * options say so. */
bool model_is_store(const char *name, const model_options *options);

/* `truncate` replaces an ordinary file, or a store that this process does not have open. An empty
 * directory is used too, and anything else is refused. */
MUST_CHECK int model_file_create(const char *name, bool truncate, const model_options *options,
                                 const model_properties *properties, model_file **file,
                                 error_report *error);
/* Of a file that was created with the option `is_draft`: its keys, which are in memory. The caller
 * closes them, after the file. */
kv_store *model_file_take_draft(model_file *file);
/* Opens those keys again, to read, with the chunks that `chunks` has. Both stores outlive the file.
 * Meanwhile, an open of the draft's name shares it. */
MUST_CHECK int model_file_open_draft(kv_store *draft, kv_store *chunks,
                                     const model_options *options, model_file **file,
                                     error_report *error);
/* Where there is no store the error is ERROR_NOT_FOUND. As in HDF5, a file that is open read-only
 * cannot be opened for writing, and one that is open for writing is shared as it is. */
MUST_CHECK int model_file_open(const char *name, bool writable, const model_options *options,
                               model_file **file, error_report *error);
/* Opens stores at URLs side by side, so that later opens share them and wait for nothing. It leaves
 * out those that are open or that fail, and counts the rest. `files` has room for all. The options
 * have no communicator. */
size_t model_file_open_ahead(char *const *names, size_t count, bool writable,
                             const model_options *options, model_file **files);
/* The key of an option that could not apply, since an earlier open shares the file; else NULL. */
const char *model_file_ignored_option(const model_file *file, const model_options *options);
model_file *model_file_retain(model_file *file);
/* The last release flushes. The reference is gone even when that fails. Release objects first. */
MUST_CHECK int model_file_release(model_file *file, error_report *error);
/* Stores all that it can. The error names the rest, which waits for the next flush if that could
 * succeed. */
MUST_CHECK int model_file_flush(model_file *file, error_report *error);
/* Also restores consolidated metadata, as a close does, which costs as much as copying that. */
MUST_CHECK int model_file_flush_whole(model_file *file, error_report *error);
/* A flush that, for the last user, also does the work of the store's close. The file stays usable,
 * so a failure can be reported before the release. */
MUST_CHECK int model_file_prepare_close(model_file *file, error_report *error);
/* For SWMR: see kv_relax_lock. */
void model_file_relax_lock(model_file *file);
/* After a close has failed and said so. Unless the file has other users, what still cannot be
 * stored is dropped, and the next open of the store does not share this file. */
void model_file_give_up(model_file *file);
/* A user's other files stay, and with them the directory or archive that holds them. */
MUST_CHECK int model_file_delete(const char *name, const model_options *options,
                                 error_report *error);
/* Before resolver_rename puts `successor` in the place of `name`, which is deleted first unless it
 * is a file. A user's entries in an archive are copied to the successor. Fails where a user's file
 * would be lost, or is in the way. */
MUST_CHECK int model_file_spare_others(const char *name, const char *successor,
                                       const model_options *options, error_report *error);

/* Borrowed. */
model_object *model_file_root(const model_file *file);
const char *model_file_location(const model_file *file);
/* Whether it has been opened or retained more than once. */
bool model_file_is_shared(const model_file *file);
bool model_file_is_writable(const model_file *file);
/* Of a store that is one local file. Else NULL, and 0. */
const int *model_file_descriptor(const model_file *file);
uint64_t model_file_user_block(const model_file *file);
/* The size of that file. Else the bytes of every key, at the cost of listing them all. */
MUST_CHECK int model_file_size(const model_file *file, uint64_t *size, error_report *error);

/* Any other store has no start, and keeps its user block in the root's hints. Its size, or 0. */
uint64_t model_file_kept_user_block(const model_file *file);
/* Fills that many bytes. */
MUST_CHECK int model_file_read_kept_user_block(const model_file *file, void *bytes,
                                               error_report *error);
/* For a store that has just been created. A view with no data stands for that many zeros. */
MUST_CHECK int model_file_keep_user_block(model_file *file, byte_view bytes, error_report *error);

#endif
