/* What a lock that fails means, on a file system that may have none. */
#ifndef STORAGE_KV_LOCAL_LOCK_H
#define STORAGE_KV_LOCAL_LOCK_H

#include "storage/kv/kv.h"

/* Whether a lock's errno code means that the file system has none. */
bool local_lock_is_missing(int code);
/* Gives 0 where a writer may go on without the lock, because native HDF5 would. */
MUST_CHECK int local_lock_excuse(kv_locking locking, int code, error_report *error);

#endif
