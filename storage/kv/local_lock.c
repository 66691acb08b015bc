#include "storage/kv/local_lock.h"

#include <errno.h>

bool local_lock_is_missing(int code)
{
    const int kernel_not_supported = 524; /* which Cray's DVS lets through */
    return code == ENOSYS || code == ENOLCK || code == EOPNOTSUPP || code == kernel_not_supported;
}

int local_lock_excuse(kv_locking locking, int code, error_report *error)
{
    if (!local_lock_is_missing(code))
        return error_system(error, code, "unable to lock file");
    if (locking == KV_LOCK_NEVER || (locking == KV_LOCK_IF_SUPPORTED && code == ENOSYS))
        return 0;
    return error_system(error, code, "unable to lock file: %s",
                        locking == KV_LOCK_AMONG_RANKS
                            ? "MPI ranks take turns by locks, so use a file system that has them"
                            : "if the file system has no locks, and no other program writes "
                              "this store, set HDF5_USE_FILE_LOCKING=FALSE");
}
