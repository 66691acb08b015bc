/* What a name that a program gives stands for, and the stores behind names. Safe from any thread.
 *
 * A name is a path or a URL. A pointer file is a small file that holds another name and its own,
 * and every function here that takes a name, as opposed to a location, follows one. Only
 * resolver_destroy and resolver_rename use the network. Returned text is from malloc. */
#ifndef STORAGE_KV_RESOLVER_RESOLVER_H
#define STORAGE_KV_RESOLVER_RESOLVER_H

#include "storage/kv/kv.h"

typedef enum resolved_kind {
    RESOLVED_NOTHING,
    RESOLVED_STORE, /* which may have no keys, or hold no Zarr */
    RESOLVED_FILE,  /* an ordinary file */
} resolved_kind;

typedef struct resolved_name {
    resolved_kind kind; /* of the target */
    char *target;       /* the name itself, or where its pointer file leads; the caller frees it */
    bool is_pointer;
    /* How the target looks to other programs. */
    bool is_directory;
    bool is_file;  /* a regular one */
    bool is_empty; /* such a file, of no bytes */
    bool is_url;
} resolved_name;

MUST_CHECK int resolver_inspect(const char *name, resolved_name *resolved, error_report *error);
bool is_empty_directory(const char *path);

/* The identity that the store would have, without the effects of opening it, such as a lock. A
 * name that stands for nothing gets one that no store has. */
MUST_CHECK int resolver_identify(const char *name, const kv_settings *settings,
                                 kv_identity *identity, error_report *error);

/* Emptying a store is the caller's work, unless KV_REPLACE puts another container in its place.
 * KV_READ and KV_WRITE go by what is there, and fail with ERROR_NOT_FOUND where that is no store.
 */
MUST_CHECK int resolver_open(const char *name, kv_mode mode, const kv_settings *settings,
                             kv_store **store, error_report *error);

/* Opens a URL to read, as a prefix whatever lies there. A step's key "" is then the object that has
 * the URL's own name. */
MUST_CHECK int resolver_open_object(const char *url, const kv_settings *settings, kv_store **store,
                                    error_report *error);

/* Opens, to read, a store that has every directory or prefix above `name` which holds one of the
 * NULL-terminated `keys`, and gives the name's path in it. The store is NULL where there can be
 * none, as for one file. The caller frees the path, after a failure too. */
MUST_CHECK int resolver_open_above(const char *name, bool creating, const kv_settings *settings,
                                   const char *const *keys, kv_store **outer, char **path,
                                   error_report *error);

/* Fails where the program that is running would lose data by creating this name. */
MUST_CHECK int resolver_guard_creation(const char *name, error_report *error);

/* Fails for a pointer file that does not carry its own name, such as a copy, or that leads to a
 * file that is no store, and for local references. resolver_open asks this for every mode but
 * KV_READ. */
MUST_CHECK int resolver_check_writable(const char *name, error_report *error);

/* Opens the store, lets `empty` delete its keys or refuse, closes it, and removes the pointer file.
 * The directory or archive goes too, unless it holds other files. As in native HDF5, of a symbolic
 * link only the link goes, and a store that is one file only loses its name: it is opened to read,
 * with no lock, and then to write only if it must stay. */
typedef int (*resolver_emptier)(kv_store *store, bool is_writable, void *context,
                                bool *holds_others, error_report *error);
MUST_CHECK int resolver_destroy(const char *name, const kv_settings *settings,
                                resolver_emptier empty, void *context, error_report *error);
/* Removes a regular file. */
MUST_CHECK int resolver_remove_file(const char *location, error_report *error);
/* Gives a store or an ordinary file another name. Both are from resolver_locate or
 * resolver_sibling, and differ only in their last parts. `to` may stand for nothing, a regular
 * file, which is replaced, or a directory or prefix that holds none of the same keys.
 * `metadata_names` is as for kv_move_prefix. */
MUST_CHECK int resolver_rename(const char *from, const char *to, const kv_settings *settings,
                               const char *const *metadata_names, error_report *error);

/* What kv_location would give. The name may also stand for an ordinary file, or nothing yet. */
MUST_CHECK char *resolver_locate(const char *name, const kv_settings *settings,
                                 error_report *error);

/* Writes a pointer file that leads to `store`, which need not exist yet. It replaces only a
 * pointer file, and refuses a URL with a password or a query. */
MUST_CHECK int resolver_write_pointer(const char *file, const char *store, error_report *error);

/* Sets the extended attribute that lets netCDF open a directory, where that is possible. */
void resolver_mark(const char *name);
bool resolver_is_marked(const char *name);

/* The rest look only at the text of names. */

bool resolver_is_url(const char *name);
/* Whether the name means the same from any directory. */
bool resolver_is_absolute(const char *name);
/* Whether one location lies inside the other, at any depth. */
bool resolver_contains(const char *outer, const char *inner);
/* The part of a path after its last '/'. NULL for a URL, which has no meaning elsewhere. */
const char *resolver_last_part(const char *name);
/* `name` inside the directory that the first `length` bytes of `directory` spell; as it is when
 * that is 0. */
MUST_CHECK char *resolver_join(const char *directory, size_t length, const char *name,
                               error_report *error);
/* `name` inside the directory that holds `neighbour`. */
MUST_CHECK char *resolver_beside(const char *neighbour, const char *name, error_report *error);
/* The location with a suffix, for a store to be renamed to it. Fails for a whole bucket. */
MUST_CHECK char *resolver_sibling(const char *location, const char *suffix, error_report *error);
/* The container that a path asks for, or KV_CONTAINER_AUTO if it does not say. Here and below, a
 * program's temporary name counts as the name that it stands for. */
kv_container resolver_container_named(const char *name);
/* Whether the name ends in ".zarr", ".zip" or ".ozx". */
bool resolver_has_store_suffix(const char *name);
/* Puts "cannot VERB NAME" before an error, without a URL's password or query. Gives -1. */
int resolver_explain(const char *verb, const char *name, error_report *error);

#endif
