/* The file in which a name of another file was found: where such a name is looked for, and where it
 * may lead.
 *
 * As in native HDF5, a name in a local file may lead to any local path. In a store at a URL, and in
 * a source of h5zarr convert, names are confined: to the file's folder and below, and to what
 * allow= says. A name that is a URL always is, so no request leaves unasked. */
#ifndef VOL_DATASET_ORIGIN_H
#define VOL_DATASET_ORIGIN_H

#include "vol/core/handle.h"

typedef struct file_origin {
    char *name;        /* as it was opened */
    char *location;    /* NULL where a driver has the file, and no path leads to it */
    hid_t access_list; /* for the files that it names */
    unsigned intent;
    bool is_parallel;
    model_options options;
    /* The first file of a chain of names, whose folder and options hold for all. It may be this. */
    const struct file_origin *first;
    bool has_met_store; /* a name has led to what may be one, or to a virtual dataset */
    bool has_moved;     /* a name has led past a forbidden place, to a file that opened */
    json *opened;       /* borrowed, or NULL. In the first: gets each file's name as a key. */
} file_origin;

/* For a handle of either kind. `first` may be NULL. It needs origin_clear after a failure too. */
MUST_CHECK int origin_of(const vol_handle *handle, const file_origin *first, file_origin *origin,
                         error_report *error);
void origin_clear(file_origin *origin);

/* What an environment variable says, or else a dataset access list, with "${ORIGIN}" replaced. It
 * is from malloc, and empty where there is none. */
MUST_CHECK char *origin_prefix(const file_origin *origin, const char *variable, hid_t access_list,
                               ssize_t (*get)(hid_t list, char *prefix, size_t size),
                               error_report *error);
/* Looks for an HDF5 file or a store as HDF5 would, and gives its root group. That is NULL if there
 * is none. One that is there and cannot be opened is an error. */
MUST_CHECK int origin_open(file_origin *origin, const char *name, const char *variable,
                           const char *prefix, vol_handle **root, error_report *error);
bool origin_may_lead_to_urls(const file_origin *origin);
/* The URL that origin_open would ask for first, from malloc. NULL if it would ask for none. */
char *origin_first_url(const file_origin *origin, const char *name, const char *variable,
                       const char *prefix);
/* The absolute path of a file of external storage, from malloc. */
MUST_CHECK char *origin_find_raw(const file_origin *origin, const char *name, const char *prefix,
                                 error_report *error);

#endif
