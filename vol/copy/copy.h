/* Copies objects between files, of which at least one is a store. */
#ifndef VOL_COPY_COPY_H
#define VOL_COPY_COPY_H

#include "vol/core/handle.h"

/* H5Ocopy. The names are paths from the handles. A failure removes the copies. */
MUST_CHECK int copy_object(const vol_handle *source, const char *source_name,
                           const vol_handle *destination, const char *destination_name,
                           hid_t copy_list, hid_t link_list, error_report *error);

typedef struct copy_callbacks {
    void *context;
    /* May change the dataspace and the creation list that a dataset's copy is about to get. */
    int (*adjust_layout)(void *context, hid_t original, hid_t space, hid_t list,
                         error_report *error);
    /* Copies a new dataset's elements. Not called for a type that holds references. */
    int (*copy_values)(void *context, const char *path, hid_t original, hid_t copy,
                       error_report *error);

    /* The rest are optional. Paths begin with a slash. */

    /* Whether a link is copied. A reference to what is left out is then an error, except in the
     * attributes of dimension scales, where it becomes null. */
    bool (*keeps_link)(void *context, const char *path);
    /* Told of each link that is copied as a link: a soft or external one, or a further hard link to
     * a group or dataset. */
    void (*note_link)(void *context, const char *path, hid_t group, const char *name);
    /* May close the type that a dataset's copy is about to get, and put another in its place. */
    int (*adjust_type)(void *context, hid_t original, hid_t *type, error_report *error);
    /* Each link gets a copy of its own of what it leads to, and no type is committed. The caller
     * has made sure that no link dangles or closes a cycle. */
    bool expands_links;
} copy_callbacks;

/* Copies all that one open file holds into another, which is empty. A failure leaves what was
 * copied. The caller has turned HDF5's printing of errors off. */
MUST_CHECK int copy_file(hid_t source, hid_t destination, const copy_callbacks *callbacks,
                         error_report *error);

#endif
