/* What the files of the local zip store share, lowest first.
 *
 *     [user block] [header] [entries and holes] [gap] [directory, growing down] [end records]
 *
 * 1. An entry is written into free space, and only then named by a record. A record or the end
 *    records change by one write within one page, which a kill cannot cut.
 * 2. Only the holder of the turn changes the file, and it first notes the change in the journal. So
 *    what was read while the journal's sequence stood still is sound.
 * 3. The index and the free space are derived from the directory. After a failure that may have
 *    left them different from it, the store is stale, and they are derived again. */
#ifndef STORAGE_KV_ZIP_INTERNAL_H
#define STORAGE_KV_ZIP_INTERNAL_H

#include "storage/kv/local_claims.h"
#include "storage/kv/zip/entry.h"
#include "storage/kv/zip/header.h"
#include "storage/kv/zip/zip.h"

#include <pthread.h>

enum {
    ZIP_HOLES = 256,
    ZIP_ALIGNMENT = 64, /* of a large entry's data */
};

typedef struct zip_extent {
    uint64_t start;
    uint64_t end;
} zip_extent;

/* Only the largest holes are remembered. Compaction wins back the rest. */
typedef struct zip_space {
    bool is_known;
    uint64_t top;     /* no entry ends above it */
    uint64_t payload; /* the data of the entries that records name */
    uint64_t extents; /* with their headers */
    size_t count;
    zip_extent holes[ZIP_HOLES];
} zip_space;

/* What has been learnt of the file, which may outlast the store. */
typedef struct zip_archive {
    struct timespec changed; /* the inode's, at the open or after our own last change */
    zip_kind kind;
    uint64_t header;
    struct timespec modified; /* stands for the journal of an archive that has none */
    zip_journal journal;
    zip_directory directory;
    zip_index index;
    zip_space space;
    byte_buffer document; /* see zip_keep_document */
    kv_version document_version;
} zip_archive;

typedef struct zip_store {
    kv_store base;
    int file;
    zip_source source;
    kv_identity identity;
    kv_locking locking;
    bool has_file_lock;
    atomic_bool is_alone; /* that lock is exclusive */
    local_claims claims;
    uint64_t user_block;
    bool is_amended; /* when it was opened */
    unsigned generation;
    struct zip_store *next; /* in its bucket of the open stores */

    pthread_mutex_t mutex; /* guards the rest */
    zip_archive archive;
    uint64_t closed_at; /* the journal's sequence, when a close last did its work */
    bool is_stale;
    atomic_bool may_keep_turn;
    bool keeps_turn;           /* from one request to the next */
    bool has_announced;        /* in this turn */
    bool is_adding;            /* since that announcement, only new keys have been put */
    const zip_node *announced; /* the entry that it named, or NULL */
    bool has_changed;
    bool has_deleted;
    bool has_synced_name;
    kv_batch *_Atomic batch; /* while puts are held */
} zip_store;

/* file.c */

/* A zip_source's read, with a store as its context. */
MUST_CHECK int zip_read(void *store, uint64_t offset, void *bytes, size_t size,
                        error_report *error);
MUST_CHECK int zip_write(const zip_store *store, uint64_t offset, const void *bytes, size_t size,
                         error_report *error);
MUST_CHECK int zip_write_parts(const zip_store *store, uint64_t offset, byte_view first,
                               const byte_view *rest, size_t count, error_report *error);
/* With `sync`, nothing written later reaches the disk before what was written earlier. */
MUST_CHECK int zip_barrier(const zip_store *store, error_report *error);
/* Turns bytes to zeros and frees their blocks, where the file system can. After an I/O error, the
 * close erases all free space. */
void zip_erase(zip_store *store, zip_extent extent);
/* Wipes the signature of each local header in a short extent that holds nothing of use. */
MUST_CHECK int zip_wipe_headers_in(zip_store *store, zip_extent extent, error_report *error);

/* lock.c */

/* Takes HDF5's lock, and lists the store as open in this process until zip_unlock_file. */
MUST_CHECK int zip_lock_file(zip_store *store, bool writes, error_report *error);
void zip_relax_lock(kv_store *store);
void zip_unlock_file(zip_store *store);
/* `type` is F_RDLCK, F_WRLCK or F_UNLCK. */
MUST_CHECK int zip_lock_turn(const zip_store *store, short type, error_report *error);
MUST_CHECK int zip_claim_prefixes(kv_store *store, kv_claim *claims, size_t count,
                                  error_report *error);
void zip_unclaim_prefix(kv_store *store, const char *prefix);

/* recent.c */

void zip_archive_clear(zip_archive *archive);
/* Takes the archive of a store that is closing. */
void zip_remember(zip_store *store);
/* Gives it back to a new store, if the file has not changed since. */
void zip_recall(zip_store *store, const struct stat *inode);
/* Takes the text that an update has stored, if it is a large one at the top. That is consolidated
 * metadata, which the next open for writing updates again. */
void zip_keep_document(zip_store *store, const kv_request *update, byte_buffer *text);
/* Gives an update that text in place of a read, if its key still holds it. */
bool zip_take_document(zip_store *store, kv_request *update);
/* The same for a large body that an update has edited in place, as a flush after each row does to
 * one chunk. The process keeps only the last, and the request gets a spare buffer in exchange. */
void zip_keep_edited(const zip_store *store, kv_request *update);
bool zip_take_edited(zip_store *store, kv_request *update);
void zip_forget_edited(const zip_store *store);

/* space.c */

zip_extent zip_extent_of(const zip_place *place);
/* Puts an entry of `place->stored_size` bytes at `start`, and gives where it ends. */
uint64_t zip_place_at(zip_place *place, size_t name_size, uint64_t start);
/* Puts it in the hole that fits best, or at the top. It does not take the space. */
uint64_t zip_place_anywhere(const zip_space *space, zip_place *place, size_t name_size);
void zip_space_take(zip_space *space, zip_extent extent);
void zip_space_release(zip_space *space, zip_extent extent);
/* Keeps the totals, when a record names `added` in place of `removed`. Either may be NULL. */
void zip_space_count(zip_space *space, const zip_place *added, const zip_place *removed);
/* Finds the free space anew, and erases it if asked. `sorted`, unless NULL, gets the entries in the
 * file's order, from malloc. */
MUST_CHECK int zip_survey(zip_store *store, bool erases, zip_node ***sorted, error_report *error);

/* turn.c. The index is current from a successful zip_look or zip_begin_turn to the matching end. */

/* Whether no other process has changed the file since the index was last current. */
bool zip_is_current(zip_store *store);
/* Makes the index current. The caller has locked the turn. */
MUST_CHECK int zip_catch_up(zip_store *store, error_report *error);
/* Takes the mutex. Other processes may go on writing. */
MUST_CHECK int zip_look(zip_store *store, error_report *error);
void zip_end_look(zip_store *store);
/* Takes the mutex, and keeps other processes from writing. */
MUST_CHECK int zip_begin_turn(zip_store *store, bool writes, error_report *error);
void zip_end_turn(zip_store *store);
/* Whether a look or a change begins a turn that lasts until this is called with false. Gives the
 * setting that it replaces. */
bool zip_keep_turns(zip_store *store, bool may_keep);
/* Notes a change, which is to patch the record of `entry` unless that is NULL. The journal's new
 * sequence may serve as a stamp. */
MUST_CHECK int zip_announce(zip_store *store, const zip_node *entry, error_report *error);

/* central.c */

typedef struct zip_change {
    const char *key;
    zip_place place;
} zip_change;

/* The bytes that the directory would take, written anew, with the end records. */
uint64_t zip_central_size(const zip_store *store);
/* Writes the directory anew from the index, in one step, with `gap` or more above `lowest`. It
 * lands higher than that where it would overwrite the old one. */
MUST_CHECK int zip_central_rewrite(zip_store *store, uint64_t lowest, uint64_t gap,
                                   error_report *error);
/* The same with the gap that a file in use should have. */
MUST_CHECK int zip_central_renew(zip_store *store, uint64_t lowest, error_report *error);
/* Gives records, in one step, to entries that have new names in the index. Their old records lie
 * below `end`. It costs the directory up to there, or all of it if that is far. */
MUST_CHECK int zip_central_rename(zip_store *store, zip_node **renamed, size_t count, uint64_t end,
                                  error_report *error);
/* The most that a new key's record takes. */
size_t zip_record_room(const char *key);
/* Makes the records name entries that have been written, and frees the entries that they replace.
 * The gap must have room for new records. After a failure the new entries are free again. */
MUST_CHECK int zip_commit(zip_store *store, zip_change *changes, size_t count, error_report *error);
/* The nodes are freed. */
MUST_CHECK int zip_remove(zip_store *store, zip_node **entries, size_t count, error_report *error);
/* Wipes the local header of an entry that no record names, so that no scan of the file finds it. */
void zip_wipe_header(zip_store *store, const zip_place *place);
/* Frees an entry that was never committed. */
void zip_abandon(zip_store *store, const zip_place *place);

/* place.c */

/* Announces a change and takes free space for it. The gap grows to keep `record_room`. */
MUST_CHECK int zip_claim(zip_store *store, zip_extent extent, uint64_t record_room,
                         error_report *error);
/* Writes a local header and data into space that has been claimed. Needs no turn. */
MUST_CHECK int zip_write_data(const zip_store *store, const zip_change *change,
                              const byte_view *parts, size_t count, error_report *error);
/* These claim the change's place, stamp it, and write the entry there. */
MUST_CHECK int zip_write_entry(zip_store *store, zip_change *change, const byte_view *parts,
                               size_t count, error_report *error);
MUST_CHECK int zip_copy_entry(zip_store *store, const zip_place *from, zip_change *change,
                              error_report *error);

/* tidy.c */

/* Begins a turn to write, and first mends what a dead writer or another program has left. */
MUST_CHECK int zip_begin_change(zip_store *store, error_report *error);
/* As zip_place_anywhere, but it compacts a file with much free space rather than grow it. */
MUST_CHECK int zip_choose_place(zip_store *store, zip_place *place, size_t name_size,
                                error_report *error);
/* Writes the directory anew if half of it is tombstones. */
void zip_purge_if_due(zip_store *store);
/* Turns deleted entries to zeros, and gives their blocks back to the disk. */
MUST_CHECK int zip_erase_deleted(zip_store *store, error_report *error);
bool zip_is_tidy(zip_store *store);
/* Leaves no tombstone and little free space, as far as a full disk allows. */
MUST_CHECK int zip_tidy(zip_store *store, error_report *error);

/* read.c */

/* A get, a stat, or the read of an update. `in_turn` says that the caller has a turn. */
MUST_CHECK kv_status zip_get(zip_store *store, kv_request *request, bool in_turn);
MUST_CHECK kv_status zip_reader_open(kv_reader *reader, error_report *error);
MUST_CHECK int zip_reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into,
                               size_t count, error_report *error);
MUST_CHECK kv_status zip_reader_confirm(kv_reader *reader, error_report *error);
void zip_reader_close(kv_reader *reader);

/* write.c */

/* A put, an update or a delete. */
MUST_CHECK kv_status zip_change_key(zip_store *store, kv_request *request);
MUST_CHECK int zip_delete_prefix(kv_store *store, const char *prefix, error_report *error);

/* series.c */

/* A backend's put_some. */
size_t zip_put_new(kv_store *store, kv_request **requests, size_t count);

/* batch.c */

extern const kv_batch_steps zip_batch_steps;
/* While puts are held, takes such a request, or first stores a held put of the same key. */
MUST_CHECK int zip_batch_offer(zip_store *store, kv_request *request, bool *is_held);

/* move.c */

MUST_CHECK int zip_move_prefix(kv_store *store, const char *from, const char *to,
                               const char *const *metadata_names, error_report *error);

#endif
