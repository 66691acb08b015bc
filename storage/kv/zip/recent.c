/* The directories of archives that were closed lately, so that opening one again need not read all
 * of it. Programs that open a file for each sample, or follow links into one, do that often. */
#include "common/runtime.h"
#include "storage/kv/zip/internal.h"

#include <stdlib.h>
#include <time.h>

enum {
    FEWEST_ENTRIES = 32, /* fewer are read as quickly */
    MOST_ARCHIVES = 256,
    COARSEST_TIME = 2,    /* seconds */
    MOST_NODES = 1 << 18, /* some 50 MB, in all but the last one */
};

typedef struct closed_archive {
    kv_identity identity;
    zip_archive archive;
} closed_archive;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static closed_archive *recent[MOST_ARCHIVES]; /* oldest first */
static size_t count, node_count;

static closed_archive *take(size_t at)
{
    closed_archive *closed = recent[at];
    memmove((void *)(recent + at), (void *)(recent + at + 1),
            (--count - at) * sizeof(closed_archive *));
    node_count -= closed->archive.index.nodes.count;
    return closed;
}

static void discard(closed_archive *closed)
{
    if (closed)
        zip_index_free(&closed->archive.index);
    free(closed);
}

static void forget_all(void)
{
    pthread_mutex_lock(&lock);
    while (count > 0)
        discard(take(count - 1));
    pthread_mutex_unlock(&lock);
}

RUNTIME_PART(.level = RUNTIME_LEAF, .lock = &lock, .shutdown = forget_all)

static closed_archive *take_own(const zip_store *store)
{
    for (size_t at = count; at-- > 0;)
        if (kv_identity_equal(recent[at]->identity, store->identity))
            return take(at);
    return NULL;
}

/* With no journal only the times tell of a change, and some file systems keep whole seconds. */
static bool may_change_unseen(const zip_store *store)
{
    return store->archive.kind != ZIP_OURS &&
           time(NULL) - store->archive.changed.tv_sec <= COARSEST_TIME;
}

void zip_remember(zip_store *store)
{
    struct stat inode;
    if (store->is_stale || store->archive.index.count < FEWEST_ENTRIES ||
        fstat(store->file, &inode) < 0 || inode.st_nlink == 0 || may_change_unseen(store))
        return;
    closed_archive *closed = malloc(sizeof *closed);
    if (!closed)
        return;
    closed->identity = store->identity;
    closed->archive = store->archive;
    store->archive.index = (zip_index){0};
    pthread_mutex_lock(&lock);
    discard(take_own(store));
    while (count == MOST_ARCHIVES || node_count > MOST_NODES)
        discard(take(0));
    recent[count++] = closed;
    node_count += closed->archive.index.nodes.count;
    pthread_mutex_unlock(&lock);
}

/* The journal alone would not do: a copy that was changed elsewhere may be put over the file. */
void zip_recall(zip_store *store, const struct stat *inode)
{
    pthread_mutex_lock(&lock);
    closed_archive *closed = take_own(store);
    pthread_mutex_unlock(&lock);
    store->archive.changed = inode->st_ctim;
    zip_archive *known = closed ? &closed->archive : NULL;
    if (known && known->changed.tv_sec == inode->st_ctim.tv_sec &&
        known->changed.tv_nsec == inode->st_ctim.tv_nsec &&
        known->directory.file_size == (uint64_t)inode->st_size) {
        store->archive = *known;
        store->is_stale = false;
        known->index = (zip_index){0};
    }
    discard(closed);
}
