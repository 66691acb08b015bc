/* What the parts of H5Ocopy share. They work through HDF5's API, so either file may be of either
 * kind.
 *
 * An object is copied once, however many links and references lead to it. Groups are filled from a
 * queue, so depth costs no stack. Values that hold references are copied last, when it is known
 * which of their targets have a copy. */
#ifndef VOL_COPY_JOB_H
#define VOL_COPY_JOB_H

#include "common/map.h"
#include "vol/copy/guide.h"
#include "vol/core/id.h"

typedef struct object_identity {
    unsigned long file_number;
    H5O_token_t token;
} object_identity;

typedef struct copied_object {
    object_identity original;
    object_identity copy;
    hid_t source_file; /* any object of the original's file; borrowed */
    hid_t kept_open;   /* a copy that no link may lead to, or 0 */
    bool awaits_links;
    bool awaits_references;
    char root_link[48]; /* the name that it was given as a reference's target, or "" */
} copied_object;

typedef struct id_list {
    hid_t *ids;
    size_t count;
    size_t capacity;
} id_list;

typedef struct copy_job {
    unsigned flags;
    const convert_guide *guide; /* or NULL */
    hid_t start;                /* where the new name starts from */
    hid_t destination;          /* any object of the file that gets the copies */
    unsigned long destination_number;
    copied_object **objects;
    size_t object_count;
    size_t object_capacity;
    hash_map by_original;
    hash_map by_copy;
    id_list source_files;
    id_list mergeable_types;
} copy_job;

/* A new link. With a NULL name the copy, which must be of a datatype, is anonymous. */
typedef struct copy_place {
    hid_t group;
    const char *name;
    hid_t link_list;
} copy_place;

/* objects.c */

MUST_CHECK int copy_identify(hid_t object, object_identity *identity, error_report *error);
/* NULL when the object has no copy. */
copied_object *copy_find(const copy_job *job, const object_identity *original);
/* Links the object's copy at `place`, making it first if there is none. A new group is empty. */
MUST_CHECK int copy_to_place(copy_job *job, hid_t original, const copy_place *place,
                             copied_object **copied, error_report *error);
/* The type to create a dataset or an attribute with: a committed one is copied too. The caller
 * closes it. */
MUST_CHECK int copy_type_for_use(copy_job *job, hid_t type, hid_t *usable, error_report *error);
/* Each gives an ID for H5Oclose. */
MUST_CHECK int copy_open_original(const copied_object *object, hid_t *id, error_report *error);
MUST_CHECK int copy_open_copy(const copy_job *job, const copied_object *object, hid_t *id,
                              error_report *error);
/* Takes over the ID, even when it fails. */
MUST_CHECK int id_list_add(id_list *list, hid_t id, error_report *error);
/* After HDF5 failed to reach the target of a link or a reference. Gives 0 if that is because it is
 * gone, and fails if it may be there but could not be read. */
MUST_CHECK int copy_check_dangles(error_report *error);
/* Of any kind. One that is not positive is left alone. */
void copy_close(hid_t id);

/* values.c, attributes.c. The first pass leaves out the values whose references must
 * change, and notes that in the object. The second copies only those. */

typedef enum copy_pass {
    PASS_FIRST,
    PASS_REFERENCES
} copy_pass;

typedef struct copy_pair {
    copy_job *job;
    copied_object *object;
    hid_t original;
    hid_t copy;
    copy_pass pass;
} copy_pair;

/* Elements of a dataset or an attribute on their way. */
typedef struct copy_buffer {
    hid_t type;
    size_t element_size;
    bool is_variable;
    bool is_due; /* in this pass */
} copy_buffer;

/* The caller closes the buffer's type. */
MUST_CHECK int copy_buffer_describe(const copy_pair *pair, hid_t type, copy_buffer *buffer,
                                    error_report *error);
MUST_CHECK int copy_dataset_values(const copy_pair *pair, error_report *error);
MUST_CHECK int copy_attributes(const copy_pair *pair, error_report *error);

/* references.c */

/* Points each reference at its target's copy. One whose target has none becomes null, unless the
 * flags ask for the target to be copied. One into a third file stays. */
MUST_CHECK int copy_redirect_references(const copy_pair *pair, hid_t type, void *elements,
                                        size_t count, error_report *error);

/* merge.c */

/* Notes the committed types of the destination's file. */
MUST_CHECK int copy_collect_types(copy_job *job, error_report *error);
/* The first of those that equals `type`, or 0. Borrowed. As natively, attributes do not count. */
hid_t copy_match_type(const copy_job *job, hid_t type);

#endif
