#include "storage/kv/local_access.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

/* Its value is a version, and then entries of a tag, permissions and an ID, all little-endian. */
static const char ACL_NAME[] = "system.posix_acl_access";
enum {
    FIRST_PERMISSIONS = 6,
    ACL_ENTRY_SIZE = 8
};

static const gid_t NO_GROUP = (gid_t)-1;
static const uid_t NO_OWNER = (uid_t)-1;

static mode_t without_group_rights(mode_t mode)
{
    return mode & (~(mode_t)S_IRWXG | (mode & S_IRWXO) << 3);
}

local_access local_access_of(const char *path, const struct stat *inode)
{
    mode_t kept = ACCESSPERMS | (S_ISDIR(inode->st_mode) ? S_ISGID | S_ISVTX : 0);
    local_access access = {true, inode->st_mode & kept, inode->st_uid, inode->st_gid, 0, {0}};
    ssize_t size = path ? getxattr(path, ACL_NAME, access.acl, sizeof access.acl) : 0;
    /* With a list, the group's bits are the most that anyone on it has. */
    if (size < 0 && errno == ERANGE)
        access.mode = without_group_rights(access.mode);
    access.acl_size = size > 0 ? (size_t)size : 0;
    return access;
}

bool local_access_equal(const local_access *a, const local_access *b)
{
    return a->mode == b->mode && a->group == b->group && a->acl_size == b->acl_size &&
           memcmp(a->acl, b->acl, a->acl_size) == 0;
}

local_access local_access_for_directory(const local_access *file)
{
    local_access access = *file;
    access.mode |= (access.mode & 0444) >> 2;
    for (size_t at = FIRST_PERMISSIONS; at < access.acl_size; at += ACL_ENTRY_SIZE)
        access.acl[at] |= (access.acl[at] & S_IROTH) >> 2;
    return access;
}

gid_t local_access_usual_group(const struct stat *directory)
{
    return directory->st_mode & S_ISGID ? directory->st_gid : getegid();
}

mode_t local_access_initial_mode(const local_access *access, gid_t usual_group)
{
    if (access->acl_size > 0)
        return access->mode & S_IRWXU;
    return access->group == usual_group ? access->mode : without_group_rights(access->mode);
}

/* Gives whether the file has the group now. */
static bool set_owners(const local_access *access, int file, const struct stat *inode)
{
    if (inode->st_uid == 0 && access->owner != 0 && fchown(file, access->owner, access->group) == 0)
        return true;
    return inode->st_gid == access->group || fchown(file, NO_OWNER, access->group) == 0;
}

void local_access_apply(const local_access *access, int file, const struct stat *inode)
{
    if (!access->is_set)
        return;
    bool is_whole =
        set_owners(access, file, inode) &&
        (access->acl_size == 0 || fsetxattr(file, ACL_NAME, access->acl, access->acl_size, 0) == 0);
    mode_t mode = is_whole ? access->mode : without_group_rights(access->mode);
    mode |= inode->st_mode & S_ISGID;
    if (access->acl_size > 0 || mode != (inode->st_mode & ALLPERMS))
        (void)fchmod(file, mode);
}

void local_access_reset(const local_access *access, int file, const struct stat *inode)
{
    (void)fremovexattr(file, ACL_NAME);
    local_access_apply(access, file, inode);
}

int local_access_create(const local_access *access, const char *path, bool is_directory)
{
    struct stat inode;
    mode_t mode = local_access_initial_mode(access, NO_GROUP);
    if (is_directory && mkdir(path, mode) < 0)
        return -1;
    int flags = is_directory ? O_RDONLY | O_DIRECTORY | O_NOFOLLOW : O_WRONLY | O_CREAT | O_EXCL;
    int file = open(path, flags | O_CLOEXEC, mode);
    if (file >= 0 && fstat(file, &inode) == 0)
        local_access_apply(access, file, &inode);
    return file;
}
