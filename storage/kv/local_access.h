/* Who may use a file, and making other files like it.
 *
 * A new file is created with local_access_initial_mode, and then given the rest, so it is never
 * more open than it will be. Where its group cannot be kept, the group gets only what everyone has.
 */
#ifndef STORAGE_KV_LOCAL_ACCESS_H
#define STORAGE_KV_LOCAL_ACCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/stat.h>

typedef struct local_access {
    bool is_set; /* or else the umask decides */
    mode_t mode;
    uid_t owner; /* only root can give a file away */
    gid_t group;
    size_t acl_size; /* 0 where the mode says it all */
    uint8_t acl[508];
} local_access;

/* `path` is for the access control list, and may be NULL. */
local_access local_access_of(const char *path, const struct stat *inode);
bool local_access_equal(const local_access *a, const local_access *b);
/* For a directory of such files: those who may read them may search it. */
local_access local_access_for_directory(const local_access *file);
/* The group that a file gets when this process creates it in that directory. */
gid_t local_access_usual_group(const struct stat *directory);

/* The mode for open or mkdir, where new files get `usual_group`. */
mode_t local_access_initial_mode(const local_access *access, gid_t usual_group);
/* Makes only the calls that are needed. Not every file system has modes, so it cannot fail. */
void local_access_apply(const local_access *access, int file, const struct stat *inode);
/* The same, for a file that may have another access control list. */
void local_access_reset(const local_access *access, int file, const struct stat *inode);

/* Opens a new file for writing, or a new directory. Gives -1 with errno. */
int local_access_create(const local_access *access, const char *path, bool is_directory);

#endif
