/* Where the result of `h5zarr convert` is built, and how it takes the destination's place.
 *
 * 1. One run at a time has a destination. It holds a claim from before its first change to its end.
 * 2. An unfinished store has chunks and no root document, so nothing opens it. A new store in a
 *    bucket is built in its place. Any other result is built under the partial name.
 * 3. A record of the run is stored before the first chunk. So chunks are kept only for a run with
 *    the same fingerprint, and are removed before any other begins.
 * 4. From the first change to an old destination until the new one is whole, the result stays whole
 *    under the partial name. The next run completes a replacement that was cut short.
 *
 * The calls come in the order of this header. Of several ranks, the first makes them all, and the
 * others only destination_locate, destination_open, destination_close and destination_free. */
#ifndef TOOLS_H5ZARR_DESTINATION_DESTINATION_H
#define TOOLS_H5ZARR_DESTINATION_DESTINATION_H

#include "common/json.h"
#include "storage/model/options/options.h"

typedef struct convert_destination {
    /* The caller sets these, and leaves the rest zero. */
    const char *given;
    const model_options *options;
    bool is_native;
    bool force;
    bool resume;
    bool verifies;

    char *name;
    char *partial;
    kv_settings settings;
    bool is_url;
    /* What rank 0 has decided, and other ranks must be told. */
    struct {
        bool is_in_place;
        bool resumes;     /* earlier work has been kept */
        bool is_finished; /* an earlier run has stored the whole result under `name` */
    } plan;
    kv_store *home; /* has the claim: the directory above a path, or a URL's own prefix */
    char *claim;
    kv_store *keys; /* of the store that is being built, while it is open */
    json *record;
} convert_destination;

/* The next three change nothing. */
MUST_CHECK int destination_locate(convert_destination *destination, error_report *error);
MUST_CHECK int destination_check_apart(const convert_destination *destination, const char *source,
                                       error_report *error);
/* Refuses a destination that may not be written. */
MUST_CHECK int destination_check(convert_destination *destination, error_report *error);

/* For `h5zarr append`, in place of all that follows but destination_free: keeps runs away from a
 * path, and refuses one that a run has. At a URL, the open store's COMMAND_CLAIM does that. */
MUST_CHECK int destination_hold(convert_destination *destination, error_report *error);

/* Refuses one that another run has. Only then may a source that is the destination be read. */
MUST_CHECK int destination_claim(convert_destination *destination, error_report *error);
/* If that has set `is_finished`: leaves it set only for a run with this fingerprint, which then
 * only commits. A fingerprint is an object of texts, and a source's is its location, " (" and its
 * version. */
MUST_CHECK int destination_review(convert_destination *destination, const json *fingerprint,
                                  error_report *error);
/* Keeps or removes what an earlier run left. With --resume, work that has another fingerprint is
 * refused. */
MUST_CHECK int destination_begin(convert_destination *destination, const json *fingerprint,
                                 error_report *error);
/* The name under which the result is built. */
const char *destination_site(const convert_destination *destination);
/* Opens `keys`, once a store has been created at the site as a draft. */
MUST_CHECK int destination_open(convert_destination *destination, bool among_ranks,
                                error_report *error);
/* Once every rank has opened them, and before the first chunk. */
MUST_CHECK int destination_start_work(convert_destination *destination, error_report *error);
/* Stores how far a native file is whole, or with NULL that it may be damaged. Takes the value. */
MUST_CHECK int destination_note_progress(convert_destination *destination, json *progress,
                                         error_report *error);
/* What was noted last, in this run or in the one that it resumes. Borrowed, or NULL. */
const json *destination_progress(const convert_destination *destination);
/* Fails if another run has taken this one for dead. Cheap. */
MUST_CHECK int destination_confirm(const convert_destination *destination, error_report *error);
/* Stores the chunks that the draft has itself, which are those of references. */
MUST_CHECK int destination_add_chunks(convert_destination *destination, kv_store *draft,
                                      error_report *error);
/* Stores its documents, the root last. */
MUST_CHECK int destination_publish(convert_destination *destination, kv_store *draft,
                                   error_report *error);
MUST_CHECK int destination_close(convert_destination *destination, error_report *error);
/* A failure's message says under which name a whole store is. */
MUST_CHECK int destination_commit(convert_destination *destination, error_report *error);
/* In place of that: removes all that the run has stored, as far as it can. */
void destination_discard(convert_destination *destination);
void destination_free(convert_destination *destination);

#endif
