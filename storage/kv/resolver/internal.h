/* What the resolver's files share. */
#ifndef STORAGE_KV_RESOLVER_INTERNAL_H
#define STORAGE_KV_RESOLVER_INTERNAL_H

#include "storage/kv/backend.h"
#include "storage/kv/resolver/resolver.h"

#include <sys/stat.h>

/* kinds.c. Each gives NULL where no kind of store has such a name. */

kv_opener opener_of_url(const char *name);
/* `inode` is NULL to ask what a new store at this path is to be. */
kv_opener opener_of_path(const char *path, const struct stat *inode);

/* text.c */

/* An HTTP URL with a password or a query, which may be a token. */
bool name_may_hold_secret(const char *name);

/* pointer.c */

/* Gives the name that a pointer file leads to, from malloc. For any other file it is NULL. */
MUST_CHECK int pointer_read(const char *file, const struct stat *inode, char **target,
                            error_report *error);
/* A relative `target` starts from the working directory. */
MUST_CHECK int pointer_write(const char *file, const char *target, error_report *error);

#endif
