/* Processes that open one store together, as the ranks of an MPI program do.
 *
 * Every member makes the same changes to the hierarchy, in the same order, so all have the same
 * objects and tokens. Only the leader, member 0, reads or writes metadata in the store. Creating,
 * opening, flushing and closing a file, creating or resizing a dataset, and making, moving or
 * deleting a hard link wait for all members, and fail on all if they fail on one. */
#ifndef STORAGE_MODEL_TEAM_H
#define STORAGE_MODEL_TEAM_H

#include "storage/model/dataset/dataset.h"

/* All members call each function together, from the program's thread. */
typedef struct team_operations {
    /* Replaces `value` with the least that any member gave. */
    int (*least)(model_team *team, int64_t *value, error_report *error);
    /* Copies the bytes of member `from` to the others. */
    int (*broadcast)(model_team *team, unsigned from, void *bytes, size_t size,
                     error_report *error);
    /* Tells each member one number, and hears one from each. */
    int (*swap_sizes)(model_team *team, const uint64_t *told, uint64_t *heard, error_report *error);
    /* Sends each member its bytes, and fills each buffer, whose size is set, from its member. */
    int (*swap_bytes)(model_team *team, const byte_buffer *sent, byte_buffer *received,
                      error_report *error);
    void (*free)(model_team *team);
} team_operations;

struct model_team {
    const team_operations *operations;
    unsigned member;
    unsigned size;
    unsigned neighbours; /* the members that share this one's cores, itself included */
};

typedef enum team_mode {
    TEAM_INDEPENDENT,
    TEAM_COLLECTIVE
} team_mode;

bool model_file_has_team(const model_file *file);
/* One read or write. The transfers are those of the datasets that have a selection, in order. */
typedef struct team_transfer {
    model_object *(*dataset_at)(const void *datasets, size_t position);
    const void *datasets;
    size_t dataset_count;
    gather_transfer *transfers;
    size_t count;
    bool writing;
    team_mode mode;
} team_transfer;

/* Runs it, unless `status` says that preparing it failed. A collective write stores each object
 * once, and is then visible to all. A failure shows on every member: at once in a collective
 * transfer, and for an independent write at the next call that waits for all. */
MUST_CHECK int model_team_transfer(const team_transfer *call, int status, error_report *error);
/* In atomic mode independent transfers bypass the cache, so a barrier is enough to order them. */
MUST_CHECK int model_file_set_atomic(model_file *file, bool atomic, error_report *error);
bool model_file_is_atomic(const model_file *file);

#endif
