/* Read-only stores that are found by what lies behind a URL, such as a zip archive, an Icechunk
 * repository or kerchunk's references.
 *
 * A URL is first taken for a prefix, since looking costs requests. A store that is found takes the
 * place of the prefix's and owns it, and has the same location. */
#ifndef STORAGE_KV_RESOLVER_WRAPPER_H
#define STORAGE_KV_RESOLVER_WRAPPER_H

#include "storage/kv/kv.h"

/* For a store that has just been opened. It looks where the name suggests such a store, and before
 * one is created, which it would hide. After a failure the store is closed, and NULL. */
MUST_CHECK int resolver_wrap(kv_mode mode, kv_store **store, error_report *error);
/* For a store that has shown no root so far, where a look now saves requests. `top` is optional,
 * and has the first names at the top of the store. */
MUST_CHECK int resolver_find_repository(kv_store **store, const kv_listing *top,
                                        error_report *error);
/* For a store whose root could not be read, for the reason in `error`. Gives 0 if it found another
 * store to try. Otherwise it leaves that reason, or reports a better one. */
MUST_CHECK int resolver_fall_back(kv_store **store, error_report *error);

#endif
