/* A directory that other hosts may share, as on NFS.
 *
 * NFS renames a file that is open to .nfsXXXX before it replaces it, so other hosts find the name
 * missing for a moment. They also remember what they have looked up. So a writer does not lock the
 * file that it replaces, but an empty one beside it, its turn. Whoever finds a name missing asks
 * the server again, and waits for that turn. */
#include "storage/kv/directory/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/vfs.h>
#include <unistd.h>

enum {
    MOST_LOOKS = 4
};

bool directory_may_be_shared(int directory)
{
    enum {
        ZFS = 0x2fc12fc1,
        XFS = 0x58465342
    };
    static const uint32_t kinds[] = {EXT4_SUPER_MAGIC, XFS,         BTRFS_SUPER_MAGIC,    ZFS,
                                     F2FS_SUPER_MAGIC, TMPFS_MAGIC, OVERLAYFS_SUPER_MAGIC};
    struct statfs system;
    for (size_t i = fstatfs(directory, &system) == 0 ? COUNT_OF(kinds) : 0; i-- > 0;)
        if ((uint32_t)system.f_type == kinds[i])
            return false;
    return true;
}

/* Names that are too long for it share a turn. */
static void name_turn(const char *name, char turn[NAME_MAX + 1])
{
    (void)snprintf(turn, NAME_MAX + 1, TURN_PREFIX "%s", name);
}

kv_status directory_turn_take(const directory_store *store, const local_access *access,
                              int directory, const char *name, directory_turn *turn,
                              error_report *error)
{
    turn->directory = directory;
    name_turn(name, turn->name);
    kv_status status =
        directory_lock_acquire(store, directory, turn->name, access, &turn->lock, error);
    turn->is_held = status == KV_OK;
    return status;
}

void directory_turn_end(directory_turn *turn)
{
    if (!turn->is_held)
        return;
    (void)unlinkat(turn->directory, turn->name, 0);
    directory_lock_release(&turn->lock);
    close(turn->lock.file);
}

static bool exists(int directory, const char *name)
{
    struct stat inode;
    return fstatat(directory, name, &inode, AT_SYMLINK_NOFOLLOW) == 0 || errno == ESTALE;
}

/* Another replacement may begin between the wait and the look. It would change the directory. */
int directory_look_again(int directory, const char *name, error_report *error)
{
    char turn[NAME_MAX + 1];
    name_turn(name, turn);
    uint64_t before = 0, now = directory_refresh(directory);
    for (int looks = 0; looks < MOST_LOOKS && now != before; looks++) {
        directory_lock lock;
        bool has_turn = directory_lock_open(directory, turn, O_RDONLY, &lock) == 0;
        if (!has_turn && (errno == EMFILE || errno == ENFILE))
            return error_system(error, errno, "open failed");
        while (has_turn && flock(lock.file, LOCK_SH) < 0 && errno == EINTR)
            continue;
        if (has_turn)
            (void)directory_refresh(directory);
        bool found = exists(directory, name);
        if (has_turn) {
            directory_lock_release(&lock);
            close(lock.file);
        }
        if (found)
            return 1;
        before = now;
        now = directory_refresh(directory);
    }
    return 0;
}

int directory_look_again_at_key(int root, const char *key, error_report *error)
{
    const int flags = O_PATH | O_DIRECTORY | O_CLOEXEC;
    const char *slash = strrchr(key, '/');
    if (!slash)
        return directory_look_again(root, key, error);
    char above[PATH_MAX];
    (void)snprintf(above, sizeof above, "%.*s", (int)(slash - key), key);
    int directory = openat(root, above, flags);
    if (directory < 0 && errno == ENOENT) {
        int found = directory_look_again_at_key(root, above, error);
        if (found <= 0)
            return found;
        directory = openat(root, above, flags);
    }
    if (directory < 0)
        return errno == ENOENT || errno == ENOTDIR ? 0 : error_system(error, errno, "open failed");
    int found = directory_look_again(directory, slash + 1, error);
    close(directory);
    return found;
}
