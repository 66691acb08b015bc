/* What the parts of a copy share. They work through HDF5's API, so either file may be a store or an
 * ordinary file.
 *
 * An object is copied once, however many links and references lead to it. Its copy is created
 * empty and filled in passes, from a queue, so depth costs no stack. Values that hold references
 * are copied last, when it is known which of their targets have a copy. */
#ifndef VOL_COPY_JOB_H
#define VOL_COPY_JOB_H

#include "common/map.h"
#include "vol/copy/block.h"
#include "vol/copy/copy.h"
#include "vol/core/id.h"
#include "vol/core/report.h"

typedef enum copy_pass {
    PASS_CONTENTS,   /* the comment, attributes and elements */
    PASS_LINKS,      /* of a group */
    PASS_REFERENCES, /* the attributes and elements whose references must change */
    PASS_COUNT
} copy_pass;

typedef struct object_identity {
    unsigned long file_number;
    H5O_token_t token;
} object_identity;

typedef struct copied_object {
    object_identity original;
    object_identity copy;
    hid_t source_file; /* an open object in that file, to open the original by token; borrowed */
    hid_t kept_open;   /* a datatype's copy, which may be anonymous; else 0 */
    bool awaits[PASS_COUNT];
    bool is_alias;       /* a soft or external link led to it, or to a group above it */
    bool shares_sources; /* it is virtual or external, so no element is copied */
    char *path;          /* where there are callbacks, unless it is the root or has no link */
    char root_link[48];  /* the name that it was given as a reference's target, or "" */
} copied_object;

typedef struct id_list {
    hid_t *ids;
    size_t count;
    size_t capacity;
} id_list;

typedef struct copy_job {
    unsigned flags;
    const copy_callbacks *callbacks; /* or NULL */
    hid_t start;                     /* where the new name starts from */
    hid_t destination;               /* an open object in the file that gets the copies */
    unsigned long destination_number;
    copied_object **objects;
    size_t object_count;
    size_t object_capacity;
    hash_map by_original;
    hash_map by_copy;
    id_list source_files;
    id_list mergeable_types;
} copy_job;

/* A pair is an original and its copy, both open, for one pass over them. */
typedef struct copy_pair {
    copy_job *job;
    copied_object *object;
    hid_t original;
    hid_t copy;
    copy_pass pass;
} copy_pair;

/* job.c: the table of copied objects. */

/* Takes over `start`. The job needs copy_job_clear after a failure too. */
MUST_CHECK int copy_job_start(copy_job *job, hid_t start, error_report *error);
void copy_job_clear(copy_job *job);
MUST_CHECK int copy_identify(hid_t object, object_identity *identity, error_report *error);
/* NULL when the object has no copy. */
copied_object *copy_find(const copy_job *job, const object_identity *original);
/* Adds the pair's original to the table, and sets the pair's `object`. Of several copies,
 * references lead to the first that is no alias. */
MUST_CHECK int copy_add_original(copy_pair *pair, const object_identity *identity, bool is_alias,
                                 error_report *error);
/* Adds the pair's copy, which is empty, and queues its contents. */
MUST_CHECK int copy_add_copy(const copy_pair *pair, error_report *error);
/* Each gives an ID that the caller closes. */
MUST_CHECK int copy_open_original(const copied_object *object, hid_t *id, error_report *error);
MUST_CHECK int copy_open_copy(const copy_job *job, const copied_object *object, hid_t *id,
                              error_report *error);
/* Closes the pair's copy, if open, which may write its last chunks. Gives `status`, or -1. */
MUST_CHECK int copy_close_copy(const copy_pair *pair, int status, error_report *error);
/* Keeps a reference to the ID until the job is cleared. */
MUST_CHECK int copy_keep(id_list *list, hid_t id, error_report *error);
/* Whether the pair's pass copies values of this type. Queues the last pass if that one does. */
bool copy_is_due(const copy_pair *pair, const model_type *type);
/* After HDF5 failed to reach the target of a link or a reference. Gives 0 if that is because it is
 * gone, and fails if it may be there but could not be read. */
MUST_CHECK int copy_check_dangles(error_report *error);

static inline bool copy_expands_links(const copy_job *job)
{
    return job->callbacks && job->callbacks->expands_links;
}

/* merge.c */

/* Notes the committed types of the destination's file. */
MUST_CHECK int copy_collect_types(copy_job *job, error_report *error);

/* create.c */

/* A new link. With a NULL name the copy, which must be of a datatype, is anonymous. */
typedef struct copy_place {
    hid_t group;
    const char *name;
    hid_t link_list;
    const char *path; /* where there are callbacks */
    bool is_alias;
    bool is_member; /* `group` is a copy, so the name leads into no other file */
} copy_place;

/* Links the copy of the pair's original at `place`, and sets the pair's `object`. Where there was
 * no copy, it creates an empty one and leaves it open in the pair, after a failure too. */
MUST_CHECK int copy_to_place(copy_pair *pair, const copy_place *place, error_report *error);
/* The type to create a dataset or an attribute with, when the original has `type`. A committed type
 * is copied too. The caller closes the result. */
MUST_CHECK int copy_type_for_use(copy_job *job, hid_t type, hid_t *usable, error_report *error);

/* plain.c: each gives 1, and has done nothing, where the copy needs HDF5's calls. */

MUST_CHECK int copy_create_plain_dataset(copy_pair *pair, const copy_place *place,
                                         error_report *error);
MUST_CHECK int copy_plain_attribute(model_object *from, const char *name, model_object *to,
                                    error_report *error);

/* references.c */

/* Points each reference at its target's copy. One whose target has none becomes null, unless the
 * flags ask for the target to be copied. One into a third file stays. `attribute` is the name of
 * the one that holds them, or NULL. */
MUST_CHECK int copy_redirect_references(const copy_pair *pair, const char *attribute,
                                        const block_buffer *buffer, error_report *error);

/* values.c, attributes.c: each copies what is due in the pair's pass. */

MUST_CHECK int copy_dataset_values(const copy_pair *pair, error_report *error);
MUST_CHECK int copy_attributes(const copy_pair *pair, error_report *error);

#endif
