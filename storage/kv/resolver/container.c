/* What a new store is: a directory, one file, or a prefix behind a URL. */
#include "storage/kv/directory/directory.h"
#include "storage/kv/local_path.h"
#include "storage/kv/resolver/internal.h"
#include "storage/kv/zip/zip.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

bool is_empty_directory(const char *path)
{
    DIR *directory = opendir(path);
    if (!directory)
        return false;
    const struct dirent *entry;
    do
        entry = readdir(directory);
    while (entry && (strcmp(entry->d_name, ".") == 0 || strcmp(entry->d_name, "..") == 0));
    closedir(directory);
    return !entry;
}

/* A symbolic link whose own name says nothing goes by the name that it leads to. */
static int container_of_path(const resolved_name *name, kv_container *container,
                             error_report *error)
{
    if ((*container = resolver_container_named(name->target)) != KV_CONTAINER_AUTO)
        return 0;
    char *end = local_path_follow_links(name->target, error);
    if (!end)
        return -1;
    *container = resolver_container_named(end);
    free(end);
    if (*container != KV_CONTAINER_AUTO)
        return 0;
    /* Behind a pointer file, the program has its file already. */
    bool is_meant = name->is_directory && (name->is_pointer || is_empty_directory(name->target));
    *container = is_meant ? KV_CONTAINER_DIRECTORY : KV_CONTAINER_ZIP;
    return 0;
}

static int refuse_directory(const char *path, kv_mode mode, error_report *error)
{
    if (mode == KV_CREATE)
        return error_set(error, ERROR_EXISTS, "it exists already");
    return error_system(error, EISDIR,
                        "a store that is one file cannot replace %s (remove it, or keep it a "
                        "directory with the option container=directory)",
                        path);
}

/* A file gives way to a directory only where it would to another file: it may be written, and no
 * program holds its lock. */
static int check_gives_way(const char *path, const kv_settings *settings, error_report *error)
{
    kv_store *store;
    if (kv_open(zip_open, path, KV_REPLACE, settings, &store, error) < 0)
        return kv_lacks_space(error) ? 0 : -1;
    kv_close(store, ERROR_IGNORED); /* it is about to go */
    return 0;
}

static int check_user_block(const kv_settings *settings, error_report *error)
{
    if (settings->user_block <= LARGEST_KEPT_USER_BLOCK)
        return 0;
    return error_set(
        error, ERROR_UNSUPPORTED,
        "a user block over 16 MiB is supported only in a local store that is one file");
}

static int choose_for_url(const resolved_name *name, const kv_settings *settings, kv_opener *opener,
                          error_report *error)
{
    if (settings->container == KV_CONTAINER_ZIP)
        return error_set(error, ERROR_UNSUPPORTED,
                         "container=zip needs a local name: write the file, and then upload it");
    *opener = opener_of_url(name->target);
    return check_user_block(settings, error);
}

int container_choose(const resolved_name *name, kv_mode mode, const kv_settings *settings,
                     kv_opener *opener, error_report *error)
{
    kv_container container = settings->container;
    if (name->is_url)
        return choose_for_url(name, settings, opener, error);
    if (container == KV_CONTAINER_AUTO && container_of_path(name, &container, error) < 0)
        return -1;
    *opener = container == KV_CONTAINER_ZIP ? zip_open : directory_open;
    if (container == KV_CONTAINER_ZIP)
        return name->is_directory ? refuse_directory(name->target, mode, error) : 0;
    if (check_user_block(settings, error) < 0)
        return -1;
    return mode == KV_REPLACE && name->is_file ? check_gives_way(name->target, settings, error) : 0;
}
