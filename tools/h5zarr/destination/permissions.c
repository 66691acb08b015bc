/* The result is as private, or as shared, as what it replaces. The partial name starts as an empty
 * file or store like the old one, and creating the result there keeps its permissions. */
#include "destination/internal.h"
#include "storage/kv/directory/directory.h"
#include "storage/kv/local_file.h"
#include "storage/kv/resolver/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int create_like(const local_access *access, const char *path, const char *content,
                       error_report *error)
{
    int file = local_access_create(access, path, !content);
    if (file < 0 && errno == EEXIST) /* a run that is resumed has made it */
        return 0;
    if (file < 0)
        return error_system(error, errno, "cannot create %s", path);
    byte_view part = {(const uint8_t *)content, content ? strlen(content) : 0};
    int status = local_file_write(file, 0, &part, 1, error);
    close(file);
    return status < 0 ? error_wrap(error, "cannot create %s", path) : 0;
}

static int create_store_like(const local_access *directory, const local_access *files,
                             const char *path, error_report *error)
{
    if (create_like(directory, path, NULL, error) < 0)
        return -1;
    if (!files->is_set)
        return 0;
    char *root = text_format(error, "%s/zarr.json", path);
    int status =
        root ? create_like(files, root, "{\"zarr_format\":3,\"node_type\":\"group\"}", error) : -1;
    free(root);
    return status;
}

/* One file has no directory to shut out those whom the store's files would let in. */
static local_access within(const local_access *directory, local_access files)
{
    if (!files.is_set) {
        files = *directory;
        files.mode &= 0664;
    }
    if (!(directory->mode & S_IXOTH))
        files.mode &= ~(mode_t)S_IRWXO;
    if (!(directory->mode & S_IXGRP))
        files.mode &= ~(mode_t)S_IRWXG;
    /* The directory may be all that names the group. */
    if (!(directory->mode & S_IXOTH) && (directory->group != files.group || directory->acl_size))
        files.mode &= files.acl_size && directory->group == files.group ? ACCESSPERMS : S_IRWXU;
    return files;
}

int permissions_check(const convert_destination *destination, error_report *error)
{
    struct stat inode;
    if (resolver_is_url(destination->name) || stat(destination->name, &inode) < 0)
        return 0;
    if (faccessat(AT_FDCWD, destination->name, W_OK, AT_EACCESS) < 0 ||
        (S_ISDIR(inode.st_mode) && directory_is_read_only(destination->name)))
        return error_system(error, EACCES, "cannot replace %s, which is read-only",
                            destination->name);
    return 0;
}

int permissions_pass_on(const convert_destination *destination, error_report *error)
{
    struct stat inode;
    const char *old = destination->name, *partial = destination->partial;
    if (resolver_is_url(old) || stat(old, &inode) < 0)
        return 0;
    local_access access = local_access_of(old, &inode);
    if (!S_ISDIR(inode.st_mode)) {
        local_access directory = local_access_for_directory(&access);
        return site_is_file(destination) ? create_like(&access, partial, "", error)
                                         : create_store_like(&directory, &access, partial, error);
    }
    local_access files = directory_access_of_files(old);
    if (!site_is_file(destination))
        return create_store_like(&access, &files, partial, error);
    files = within(&access, files);
    return create_like(&files, partial, "", error);
}
