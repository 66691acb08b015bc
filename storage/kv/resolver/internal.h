/* What the resolver's files share. */
#ifndef STORAGE_KV_RESOLVER_INTERNAL_H
#define STORAGE_KV_RESOLVER_INTERNAL_H

#include "storage/kv/backend.h"
#include "storage/kv/resolver/resolver.h"

#include <sys/stat.h>

/* kinds.c. Each gives NULL where no kind of store has such a name. */

kv_opener opener_of_url(const char *name);
kv_opener opener_of_path(const char *path, const struct stat *inode);

/* references.c */

/* Fails if the opener of what lies at a path is one of the next two, which only read. */
MUST_CHECK int references_check_writable(kv_opener opener, const char *path, error_report *error);
kv_store *open_icechunk(const char *path, kv_mode mode, const kv_settings *settings,
                        error_report *error);
kv_store *open_kerchunk(const char *path, kv_mode mode, const kv_settings *settings,
                        error_report *error);
/* For a store behind a URL. Each leaves it as it is where it finds nothing. */
MUST_CHECK int wrap_icechunk(kv_store **store, error_report *error);
MUST_CHECK int wrap_kerchunk(kv_store **store, error_report *error);

/* container.c */

/* For KV_CREATE and KV_REPLACE. Fails where the store may not take the place of what is there. */
MUST_CHECK int container_choose(const resolved_name *name, kv_mode mode,
                                const kv_settings *settings, kv_opener *opener,
                                error_report *error);

/* merge.c */

/* Moves what a directory holds into another, and removes it. Nothing there is replaced. */
MUST_CHECK int merge_directories(const char *from, const char *to,
                                 const char *const *metadata_names, error_report *error);

/* programs.c */

/* The length of OUT in NCO's temporary name OUT.pid<N>.<program>.tmp; else the whole length. */
size_t programs_final_length(const char *name);

/* text.c */

/* An HTTP URL with a password or a query, which may be a token. */
bool name_may_hold_secret(const char *name);

/* pointer.c */

/* Gives the name that a pointer file leads to, from malloc. For any other file it is NULL.
 * `is_original` tells whether the file carries its own name. */
MUST_CHECK int pointer_read(const char *file, const struct stat *inode, char **target,
                            bool *is_original, error_report *error);
/* The failure of a write through a pointer file that is no original. Gives -1. */
int pointer_refuse(const char *file, const char *target, error_report *error);
/* A relative `target` starts from the working directory. */
MUST_CHECK int pointer_write(const char *file, const char *target, error_report *error);

#endif
