/* The directories of archives that were closed lately, so that opening one again need not read all
 * of it. Programs that open a file for each sample, or follow links into one, do that often.
 * Also the bytes that updates stored last, which the next need not read and check again. */
#include "common/runtime.h"
#include "storage/kv/zip/internal.h"

#include <stdlib.h>
#include <time.h>

enum {
    FEWEST_ENTRIES = 32, /* fewer are read as quickly */
    MOST_ARCHIVES = 256,
    COARSEST_TIME = 2, /* seconds */
    NODE_BYTES = 200,
    MOST_BYTES = 50 << 20, /* in all but the last one */
    SMALLEST_DOCUMENT = 16 << 10,
    LARGEST_DOCUMENT = 8 << 20,
};

typedef struct closed_archive {
    kv_identity identity;
    zip_archive archive;
} closed_archive;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static closed_archive *recent[MOST_ARCHIVES]; /* oldest first */
static size_t count, total_bytes;

static struct {
    const zip_store *_Atomic store;
    kv_version version; /* which tells the entry too */
    byte_buffer body;
} edited;

static size_t bytes_of(const zip_archive *archive)
{
    return archive->index.nodes.count * NODE_BYTES + archive->document.size;
}

void zip_archive_clear(zip_archive *archive)
{
    zip_index_free(&archive->index);
    buffer_free(&archive->document);
}

static closed_archive *take(size_t at)
{
    closed_archive *closed = recent[at];
    memmove((void *)(recent + at), (void *)(recent + at + 1),
            (--count - at) * sizeof(closed_archive *));
    total_bytes -= bytes_of(&closed->archive);
    return closed;
}

static void discard(closed_archive *closed)
{
    if (closed)
        zip_archive_clear(&closed->archive);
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
    store->archive = (zip_archive){0};
    pthread_mutex_lock(&lock);
    discard(take_own(store));
    while (count == MOST_ARCHIVES || total_bytes > MOST_BYTES)
        discard(take(0));
    recent[count++] = closed;
    total_bytes += bytes_of(&closed->archive);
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
        *known = (zip_archive){0};
    }
    discard(closed);
}

void zip_keep_document(zip_store *store, const kv_request *update, byte_buffer *text)
{
    if (text->size < SMALLEST_DOCUMENT || text->size > LARGEST_DOCUMENT || strchr(update->key, '/'))
        return;
    pthread_mutex_lock(&store->mutex);
    buffer_free(&store->archive.document);
    store->archive.document = *text;
    store->archive.document_version = update->version;
    pthread_mutex_unlock(&store->mutex);
    *text = (byte_buffer){0};
}

static bool has_document(zip_store *store)
{
    pthread_mutex_lock(&store->mutex);
    bool is_there = store->archive.document.size > 0;
    pthread_mutex_unlock(&store->mutex);
    return is_there;
}

bool zip_take_document(zip_store *store, kv_request *update)
{
    zip_archive *archive = &store->archive;
    if (strchr(update->key, '/') || !has_document(store) || zip_look(store, ERROR_IGNORED) < 0)
        return false;
    const zip_node *entry = zip_index_find(&archive->index, update->key);
    bool is_kept = entry && archive->document.size > 0 &&
                   (update->limit == 0 || archive->document.size <= update->limit) &&
                   strcmp(zip_entry_version(&entry->place).tag, archive->document_version.tag) == 0;
    if (is_kept) {
        buffer_free(&update->body);
        update->body = archive->document;
        update->object_size = update->body.size;
        update->version = archive->document_version;
        archive->document = (byte_buffer){0};
    }
    zip_end_look(store);
    return is_kept;
}

static void exchange_edited(const zip_store *store, kv_request *update)
{
    byte_buffer body = edited.body;
    edited.store = store;
    edited.version = update->version;
    edited.body = update->body;
    update->body = body;
}

void zip_keep_edited(const zip_store *store, kv_request *update)
{
    if (update->body.size < SMALLEST_DOCUMENT || update->body.capacity > LARGEST_DOCUMENT)
        return;
    pthread_mutex_lock(&lock);
    exchange_edited(store, update);
    pthread_mutex_unlock(&lock);
    update->body.size = 0;
}

bool zip_take_edited(zip_store *store, kv_request *update)
{
    if (edited.store != store || update->body.capacity > LARGEST_DOCUMENT ||
        zip_look(store, ERROR_IGNORED) < 0)
        return false;
    const zip_node *entry = zip_index_find(&store->archive.index, update->key);
    kv_version version = entry ? zip_entry_version(&entry->place) : (kv_version){0};
    zip_end_look(store);
    pthread_mutex_lock(&lock);
    bool is_kept = edited.store == store && edited.body.size > 0 &&
                   (update->limit == 0 || edited.body.size <= update->limit) &&
                   strcmp(version.tag, edited.version.tag) == 0;
    if (is_kept) {
        exchange_edited(store, update);
        edited.body.size = 0;
        update->object_size = update->body.size;
        update->version = version;
    }
    pthread_mutex_unlock(&lock);
    return is_kept;
}

void zip_forget_edited(const zip_store *store)
{
    pthread_mutex_lock(&lock);
    if (edited.store == store) {
        edited.store = NULL;
        buffer_free(&edited.body);
    }
    pthread_mutex_unlock(&lock);
}
