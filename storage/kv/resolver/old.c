/* OLD names, until their callers have moved. */
#include "common/runtime.h"
#include "storage/kv/directory.h"
#include "storage/kv/local_path.h"
#include "storage/kv/location.h"
#include "storage/kv/resolver/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

int kv_open_old(const char *location, const kv_settings *settings, kv_store **store,
                error_report *error)
{
    return resolver_open(location, settings->writable ? KV_JOIN : KV_READ, settings, store, error);
}

void kv_shutdown(void)
{
    runtime_shutdown();
}

int location_inspect(const char *name, location_info *info, error_report *error)
{
    resolved_name found;
    int status = resolver_inspect(name, &found, error);
    *info = (location_info){found.is_url                  ? LOCATION_URL
                            : found.is_directory          ? LOCATION_DIRECTORY
                            : found.kind == RESOLVED_FILE ? LOCATION_FILE
                                                          : LOCATION_MISSING,
                            found.target, found.is_pointer};
    return status;
}

int location_make_directory(const char *path, bool exclusive, error_report *error)
{
    kv_store *store;
    if (resolver_open(path, exclusive ? KV_CREATE : KV_REPLACE, &(kv_settings){0}, &store, error) <
        0)
        return -1;
    return kv_close(store, error);
}

int location_check_writable(const char *directory, error_report *error)
{
    if (faccessat(AT_FDCWD, directory, W_OK | X_OK, AT_EACCESS) < 0)
        return error_system(error, errno, "cannot write to %s", directory);
    return 0;
}

bool directory_is_link(const char *path)
{
    struct stat status;
    return lstat(path, &status) == 0 && S_ISLNK(status.st_mode);
}
