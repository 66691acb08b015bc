/* What the files of this folder share. The numbered rules are in destination.h. */
#ifndef TOOLS_H5ZARR_DESTINATION_INTERNAL_H
#define TOOLS_H5ZARR_DESTINATION_INTERNAL_H

#include "destination/destination.h"

/* The record's key in a directory or prefix that is being built. Beside a file, it is the suffix of
 * a directory for the record, so that a kill leaves no temporary file among the user's. */
#define RECORD_NAME ".h5zarr-run"

/* The record's members. */
#define RECORD_FINGERPRINT "fingerprint"
#define RECORD_FORMAT "zarr_format"
#define RECORD_VERIFIES "verifies"
#define RECORD_PROGRESS "progress" /* of a native file */
#define RECORD_IS_WHOLE "is_whole" /* in place: all is stored, but perhaps for the root */
#define RECORD_OLD "old"           /* in a bucket: the nodes of the store that is being replaced */
#define RECORD_MARK "mark" /* a number that tells the result from the store that it replaces */

/* record.c */

/* Gives NULL where there is none, or it is damaged. */
MUST_CHECK int record_read(kv_store *store, const char *key, json **record, error_report *error);
/* These three are for the record of the site. */
MUST_CHECK int record_load(convert_destination *destination, json **record, error_report *error);
MUST_CHECK int record_save(convert_destination *destination, error_report *error);
MUST_CHECK int record_remove(convert_destination *destination, error_report *error);
/* Likewise, for one that stays beside a path while the result takes its name. */
MUST_CHECK int record_load_beside(convert_destination *destination, json **record,
                                  error_report *error);
MUST_CHECK int record_save_beside(convert_destination *destination, error_report *error);
bool record_has_mark(const json *record, uint64_t mark);
/* Fails, and names the first difference, unless the record has this fingerprint. `replaced` is
 * NULL, or a source that the run has replaced, and whose version therefore does not count. */
MUST_CHECK int record_check(const json *record, const json *fingerprint, const char *replaced,
                            error_report *error);

/* keys.c */

/* Whether a listing of a store's top has this key, or a root document. */
bool keys_include(const kv_listing *listing, const char *key);
bool keys_include_root(const kv_listing *listing);
MUST_CHECK int keys_delete_one(kv_store *store, const char *key, error_report *error);
/* Those of the listing that make the store open, in an order that leaves it whole until it does
 * not. */
MUST_CHECK int keys_delete_root(kv_store *store, const kv_listing *listing, error_report *error);
/* Removes what a run has stored, but for its record, and with `keeps_chunks` its whole chunks.
 * `format` is that run's, or 2, which takes more keys for chunks. */
MUST_CHECK int keys_clear(kv_store *store, int format, bool keeps_chunks, error_report *error);
enum {
    KEYS_CHUNKS = 1 << 0,
    KEYS_DOCUMENTS = 1 << 1
};

/* Copies these kinds, but for the record and the last key of the root, so that no document comes
 * before what lies below it. keys_copy_root then makes the store open. */
MUST_CHECK int keys_copy(kv_store *from, kv_store *to, unsigned kinds, error_report *error);
MUST_CHECK int keys_copy_root(kv_store *from, kv_store *to, int format, error_report *error);

/* site.c */

/* Whether the result is one local file. */
bool site_is_file(const convert_destination *destination);
/* Opens `keys`, unless they are open. */
MUST_CHECK int site_open(convert_destination *destination, kv_locking locking, error_report *error);
/* Removes what a run left there, or with `keeps_work` all but its chunks and its record. */
MUST_CHECK int site_clear(convert_destination *destination, int format, bool keeps_work,
                          error_report *error);

/* local.c and remote.c: the same steps, for a path and for a URL. */

typedef struct destination_kind {
    /* Refuses what may not be replaced, and sets `is_in_place`. */
    int (*check)(convert_destination *destination, error_report *error);
    /* Opens `home`, unless it is open, and names the claim. */
    int (*find_home)(convert_destination *destination, error_report *error);
    /* Rule 4, and then `check` again. Sets `is_finished`, and the record, where that leaves an
     * earlier run's result. */
    int (*recover)(convert_destination *destination, error_report *error);
    int (*commit)(convert_destination *destination, error_report *error);
} destination_kind;

extern const destination_kind local_destination, remote_destination;

/* existing.c */

/* Fails unless the directory or prefix is a store, and --force was given. */
MUST_CHECK int existing_check_store(const convert_destination *destination, kv_store *store,
                                    error_report *error);
/* Fails unless --force was given. */
MUST_CHECK int existing_check_force(const convert_destination *destination, bool is_store,
                                    error_report *error);

/* permissions.c */

/* Refuses an old destination that is read-only. */
MUST_CHECK int permissions_check(const convert_destination *destination, error_report *error);
/* Makes the partial name like the old destination, unless it is there. A directory gets a root
 * document too, since what is written to a store is made like that. */
MUST_CHECK int permissions_pass_on(const convert_destination *destination, error_report *error);

#endif
