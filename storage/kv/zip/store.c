/* Opening and closing a file as a store. */
#include "common/runtime.h"
#include "storage/kv/descriptors.h"
#include "storage/kv/local_path.h"
#include "storage/kv/zip/internal.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdlib.h>
#include <unistd.h>

/* TensorStore takes exactly so many entries for the mark of a missing zip64 end. */
static const char PADDING_KEY[] = ".padding";
enum {
    REFUSED_COUNT = UINT16_MAX
};

static kv_status list(zip_store *store, kv_request *request)
{
    if (zip_look(store, &request->error) < 0)
        return KV_FAILED;
    kv_status status = zip_index_list(&store->archive.index, request);
    zip_end_look(store);
    return status;
}

static kv_status run(kv_store *store, kv_request *request)
{
    bool is_held = false;
    if (((zip_store *)store)->batch && zip_batch_offer((zip_store *)store, request, &is_held) < 0)
        return KV_FAILED;
    if (is_held)
        return KV_OK;
    switch (request->operation) {
    case KV_PUT:
    case KV_UPDATE:
    case KV_DELETE:
        return zip_change_key((zip_store *)store, request);
    case KV_LIST:
    case KV_LIST_ALL:
        return list((zip_store *)store, request);
    default:
        return zip_get((zip_store *)store, request, false);
    }
}

static kv_capabilities capabilities(const kv_store *store)
{
    return (kv_capabilities){.can_list = true,
                             .moves_atomically = true,
                             .has_readers = true,
                             .is_amended = ((const zip_store *)store)->is_amended,
                             .has_holes = true,
                             .puts_together = true,
                             .longest_key = ZIP_LONGEST_NAME,
                             .user_block = ((const zip_store *)store)->user_block};
}

static kv_identity identity(const kv_store *store)
{
    return ((const zip_store *)store)->identity;
}

static const int *descriptor(const kv_store *store)
{
    return &((const zip_store *)store)->file;
}

static uint64_t revision(kv_store *base)
{
    zip_store *store = (zip_store *)base;
    pthread_mutex_lock(&store->mutex);
    uint64_t sequence =
        store->archive.kind == ZIP_OURS && !store->is_stale ? store->archive.journal.sequence : 0;
    pthread_mutex_unlock(&store->mutex);
    return sequence;
}

static bool is_writable_here(const zip_store *store)
{
    return store->base.is_writable && store->generation == runtime_generation();
}

/* Only a writer that has asked others to stay away makes them wait for a whole burst. */
static void expect_burst(kv_store *store, bool is_expected)
{
    zip_keep_turns((zip_store *)store, is_expected && ((zip_store *)store)->is_alone);
}

/* Each change syncs itself. That leaves the file's name, and what was written before `sync`. */
static int flush(kv_store *base, error_report *error)
{
    zip_store *store = (zip_store *)base;
    zip_keep_turns(store, false);
    if (!base->syncs || !is_writable_here(store) || store->has_synced_name)
        return 0;
    char *path = strdup(base->location);
    int parent = path ? open(dirname(path), O_RDONLY | O_DIRECTORY | O_CLOEXEC) : -1;
    int status = parent < 0 || fsync(parent) < 0
                     ? error_system(error, errno, "cannot sync the directory above")
                     : zip_barrier(store, error);
    if (parent >= 0)
        close(parent);
    free(path);
    store->has_synced_name = status == 0;
    return status;
}

static int avoid_refused_count(zip_store *store, error_report *error)
{
    if (zip_look(store, error) < 0)
        return -1;
    bool is_refused = store->archive.index.count == REFUSED_COUNT;
    kv_request request = {zip_index_find(&store->archive.index, PADDING_KEY) ? KV_DELETE : KV_PUT,
                          .key = PADDING_KEY};
    zip_end_look(store);
    if (!is_refused || zip_change_key(store, &request) == KV_OK || kv_lacks_space(&request.error))
        return 0;
    *error = request.error;
    return -1;
}

static int tidy(zip_store *store, error_report *error)
{
    if (avoid_refused_count(store, error) < 0 || zip_begin_change(store, error) < 0)
        return -1;
    int status = zip_tidy(store, error);
    zip_end_turn(store);
    return status;
}

static int close_store(kv_store *base, error_report *error)
{
    zip_store *store = (zip_store *)base;
    struct stat inode;
    if (!is_writable_here(store) ||
        (!store->is_stale && store->closed_at == store->archive.journal.sequence))
        return 0;
    bool is_due = store->is_stale || !zip_is_tidy(store) ||
                  (store->has_changed && store->archive.index.count == REFUSED_COUNT);
    int status = is_due ? tidy(store, error) : 0;
    if (store->has_changed && fstat(store->file, &inode) == 0)
        store->archive.changed = inode.st_ctim;
    if (status == 0)
        store->closed_at = store->archive.journal.sequence;
    return status;
}

static void destroy(kv_store *base)
{
    zip_store *store = (zip_store *)base;
    zip_forget_edited(store);
    zip_remember(store);
    zip_unlock_file(store);
    if (store->file >= 0)
        close(store->file);
    zip_archive_clear(&store->archive);
    pthread_mutex_destroy(&store->mutex);
    free(store);
}

static const kv_backend backend = {
    .capabilities = capabilities,
    .identity = identity,
    .run = run,
    .destroy = destroy,
    .delete_prefix = zip_delete_prefix,
    .move_prefix = zip_move_prefix,
    .claim = zip_claim_prefixes,
    .unclaim = zip_unclaim_prefix,
    .expect_burst = expect_burst,
    .flush = flush,
    .close = close_store,
    .relax_lock = zip_relax_lock,
    .revision = revision,
    .descriptor = descriptor,
    .put_some = zip_put_new,
    .batch_steps = &zip_batch_steps,
    .reader_open = zip_reader_open,
    .reader_read = zip_reader_read,
    .reader_confirm = zip_reader_confirm,
    .reader_close = zip_reader_close,
};

/* A file that cannot be read is left for native HDF5 to report. */
bool zip_recognizes(const char *path, const struct stat *inode)
{
    error_report error;
    zip_store store = {.source = {zip_read, &store}};
    if (!S_ISREG(inode->st_mode))
        return false;
    descriptors_claim();
    do
        if ((store.file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
            error_format_system(&error, errno, "open failed");
    while (store.file < 0 && descriptors_retry(&error));
    if (store.file >= 0) {
        (void)!zip_header_find(&store.source, (uint64_t)inode->st_size, &store.archive.kind,
                               &store.archive.header, &error);
        close(store.file);
    }
    descriptors_release();
    return store.archive.kind != ZIP_NONE;
}

/* The counters start at random, so that no process takes them for those of the file's last life. */
static int start_empty(zip_store *store, uint64_t old_size, error_report *error)
{
    uint8_t bytes[3 * ZIP_PAGE] = {0};
    uint64_t counters[2], header = store->user_block;
    uint64_t size = zip_round_up(header + ZIP_HEADER_SIZE, ZIP_PAGE) + ZIP_PAGE;
    if (getentropy(counters, sizeof counters) < 0)
        return error_system(error, errno, "cannot get random bytes");
    zip_journal journal = {.sequence = counters[0] / 2, .epoch = counters[1]};
    zip_header_print(bytes, &journal);
    uint64_t end = size - ZIP_ENDS_SIZE;
    zip_ends_print(bytes + (end - header), end, 0, 0, end);
    if (old_size > 0 && ftruncate(store->file, 0) < 0)
        return error_system(error, errno, "ftruncate failed");
    if (zip_write(store, header, bytes, size - header, error) < 0)
        return -1;
    zip_archive_clear(&store->archive);
    store->archive = (zip_archive){.kind = ZIP_OURS,
                                   .header = header,
                                   .journal = journal,
                                   .directory = {end, end, size, .is_patchable = true}};
    store->is_stale = false;
    return 0;
}

/* Whether the file is an archive of ours that the caller can empty key by key, which unlike a
 * truncation leaves a store that opens at every moment. */
static bool can_be_reused(zip_store *store)
{
    return zip_catch_up(store, ERROR_IGNORED) == 0 && store->archive.kind == ZIP_OURS &&
           store->archive.header == store->user_block &&
           zip_survey(store, false, NULL, ERROR_IGNORED) == 0;
}

static int create(zip_store *store, kv_mode mode, error_report *error)
{
    struct stat inode;
    int status = -1;
    if (zip_lock_turn(store, F_WRLCK, error) < 0)
        return -1;
    if (fstat(store->file, &inode) < 0) {
        error_format_system(error, errno, "fstat failed");
    } else if (inode.st_size > 0 && mode == KV_CREATE) {
        error_format(error, ERROR_EXISTS, "it exists already");
    } else if (inode.st_size > 0 && can_be_reused(store)) {
        zip_erase(store, (zip_extent){0, store->user_block});
        status = 0;
    } else {
        store->is_stale = true;
        status = start_empty(store, (uint64_t)inode.st_size, error);
    }
    return zip_lock_turn(store, F_UNLCK, status < 0 ? ERROR_IGNORED : error) < 0 ? -1 : status;
}

static int check_writable(const zip_store *store, error_report *error)
{
    if (store->archive.kind == ZIP_NEWER)
        return error_set(error, ERROR_READ_ONLY,
                         "a later version of vol-zarr wrote it, so it opens read-only");
    if (store->archive.kind == ZIP_FOREIGN)
        return error_set(error, ERROR_READ_ONLY,
                         "another program made this zip archive, so it opens read-only: "
                         "h5zarr convert makes a copy that can be written");
    return 0;
}

static int open_file(zip_store *store, const char *path, kv_mode mode, error_report *error)
{
    static const int flags[] = {[KV_READ] = O_RDONLY,
                                [KV_WRITE] = O_RDWR,
                                [KV_CREATE] = O_RDWR | O_CREAT | O_EXCL,
                                [KV_REPLACE] = O_RDWR | O_CREAT,
                                [KV_JOIN] = O_RDWR};
    struct stat inode;
    store->file = open(path, flags[mode] | O_CLOEXEC | O_NONBLOCK, 0666);
    if (store->file < 0 || fstat(store->file, &inode) < 0)
        return error_system(error, errno, "cannot %s %s", flags[mode] & O_CREAT ? "create" : "open",
                            path);
    if (!S_ISREG(inode.st_mode))
        return error_set(error, ERROR_INVALID, "%s is neither a regular file nor a store", path);
    store->identity = local_path_identity(&inode);
    zip_recall(store, &inode);
    if (!(store->base.location = local_path_locate(path, error)) ||
        zip_lock_file(store, mode != KV_READ, error) < 0 ||
        ((flags[mode] & O_CREAT) && create(store, mode, error) < 0) || zip_look(store, error) < 0)
        return -1;
    store->user_block = store->archive.header;
    store->is_amended =
        store->archive.kind != ZIP_FOREIGN && !store->archive.directory.is_patchable;
    zip_end_look(store);
    return mode == KV_READ ? 0 : check_writable(store, error);
}

kv_store *zip_open(const char *path, kv_mode mode, const kv_settings *settings, error_report *error)
{
    zip_store *store = calloc(1, sizeof *store);
    if (!store) {
        (void)error_no_memory(error);
        return NULL;
    }
    store->base.backend = &backend;
    store->source = (zip_source){zip_read, store};
    store->locking = settings->locking;
    store->user_block = settings->user_block;
    store->generation = runtime_generation();
    store->is_stale = true;
    pthread_mutex_init(&store->mutex, NULL);
    if (open_file(store, path, mode, error) == 0)
        return &store->base;
    free(store->base.location);
    destroy(&store->base);
    return NULL;
}
