/* A prefix has a byte in each of two ranges. Every claim locks the first, and an exclusive one the
 * second too. A directory takes only read locks, which exclude nothing. So a writer locks first and
 * then looks for others' locks, and of two that race at least one sees the other. */
#include "storage/kv/local_claims.h"

#include "storage/kv/local_file.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static const off_t RANGE_SIZE = INT64_C(1) << 60;
static const off_t CLAIMED = INT64_C(4) << 60;
static const off_t EXCLUSIVE = INT64_C(6) << 60;
static const off_t BOTH_SIZE = INT64_C(3) << 60; /* from CLAIMED on */

enum {
    MOST_LOCKS = 1024 /* the kernel walks all of a file's locks at each call */
};

/* FNV-1a, since every release must choose the same byte. */
static off_t byte_of(const char *prefix)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *at = prefix; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return (off_t)(hash % (uint64_t)RANGE_SIZE) - (is_presence(prefix) ? BOTH_SIZE : 0);
}

/* The bytes of presence lie below both ranges, since it would keep a cover on for long. */
static claim_kind cover_of(const local_claims *claims, const char *prefix)
{
    return is_presence(prefix) ? CLAIM_NONE : claims->covers_all;
}

static bool has_only_presence(const local_claims *claims)
{
    return claims->table.count == claims->presence_count;
}

static int set_lock(int file, short type, off_t start, off_t size)
{
    return fcntl(file, F_OFD_SETLK, &(struct flock){type, SEEK_SET, start, size, 0});
}

static bool others_lock(int file, off_t start, off_t size)
{
    struct flock range = {F_WRLCK, SEEK_SET, start, size, 0};
    return fcntl(file, F_OFD_GETLK, &range) == 0 && range.l_type != F_UNLCK;
}

/* For a time that differs between rivals. False once it has waited long enough. */
static bool pause_within(uint64_t *deadline)
{
    uint16_t chance = 0;
    if (*deadline == 0)
        *deadline = claim_clock() + CLAIM_PATIENCE_MS;
    if (claim_clock() > *deadline)
        return false;
    (void)!getentropy(&chance, sizeof chance);
    (void)nanosleep(&(struct timespec){.tv_nsec = 16L * chance}, NULL);
    return true;
}

/* These two give 1 when granted, 0 when refused, and -1 with errno. */
static int take_shared(int file, off_t byte, uint64_t *deadline)
{
    if (set_lock(file, F_RDLCK, CLAIMED + byte, 1) < 0)
        return -1;
    while (others_lock(file, EXCLUSIVE + byte, 1))
        if (!pause_within(deadline))
            return 0;
    return 1;
}

static int take_exclusive(int file, off_t byte, uint64_t *deadline)
{
    for (;;) {
        if (set_lock(file, F_RDLCK, EXCLUSIVE + byte, 1) < 0)
            return -1;
        bool is_wanted = others_lock(file, EXCLUSIVE + byte, 1);
        if (others_lock(file, CLAIMED + byte, 1))
            return 0;
        if (!is_wanted)
            return set_lock(file, F_RDLCK, CLAIMED + byte, 1) < 0 ? -1 : 1;
        (void)set_lock(file, F_UNLCK, EXCLUSIVE + byte, 1);
        if (!pause_within(deadline))
            return 0;
    }
}

static void forget(local_claims *claims, int file, claim_entry *entry)
{
    claims->presence_count -= is_presence(entry->prefix);
    if (cover_of(claims, entry->prefix) == CLAIM_NONE)
        (void)set_lock(file, F_UNLCK, CLAIMED + byte_of(entry->prefix), 1);
    claim_table_remove(&claims->table, entry);
    if (claims->covers_all != CLAIM_NONE && has_only_presence(claims) &&
        set_lock(file, F_UNLCK, CLAIMED, BOTH_SIZE) == 0)
        claims->covers_all = CLAIM_NONE;
}

static void end_exclusive(const local_claims *claims, int file, const char *prefix)
{
    if (cover_of(claims, prefix) != CLAIM_EXCLUSIVE)
        (void)set_lock(file, F_UNLCK, EXCLUSIVE + byte_of(prefix), 1);
}

/* Saves the calls for each prefix, where no other writer has a claim. */
static void cover_all_if_due(local_claims *claims, int file, bool has_file_lock)
{
    if (claims->covers_all != CLAIM_NONE)
        return;
    if (has_file_lock && has_only_presence(claims) &&
        set_lock(file, F_RDLCK, CLAIMED, BOTH_SIZE) == 0) {
        if (others_lock(file, CLAIMED, BOTH_SIZE))
            (void)set_lock(file, F_UNLCK, CLAIMED, BOTH_SIZE);
        else
            claims->covers_all = CLAIM_EXCLUSIVE;
    } else if (claims->table.count >= MOST_LOCKS && !others_lock(file, CLAIMED, RANGE_SIZE) &&
               set_lock(file, F_RDLCK, CLAIMED, RANGE_SIZE) == 0) {
        claims->covers_all = CLAIM_SHARED;
    }
}

static int take(local_claims *claims, int file, kv_claim *claim, uint64_t *deadline,
                error_report *error)
{
    claim_entry *entry = claim_table_add(&claims->table, claim->prefix, error);
    if (!entry)
        return -1;
    claim_kind kind = claim_kind_of(claim), before = entry->held;
    off_t byte = byte_of(claim->prefix);
    claims->presence_count += before == CLAIM_NONE && is_presence(claim->prefix);
    int outcome = kind <= before || cover_of(claims, claim->prefix) == CLAIM_EXCLUSIVE
                      ? 1
                      : (claim->is_exclusive ? take_exclusive : take_shared)(file, byte, deadline);
    /* Where there are no locks, a writer is trusted to be alone, as in native HDF5. */
    if (outcome < 0)
        outcome = local_file_lacks_locks(errno) ? 1 : error_system(error, errno, "cannot lock");
    if ((claim->is_granted = outcome > 0))
        entry->held = kind;
    if (entry->held != CLAIM_EXCLUSIVE && (claim->is_exclusive || before == CLAIM_EXCLUSIVE))
        end_exclusive(claims, file, claim->prefix);
    if (entry->held == CLAIM_NONE)
        forget(claims, file, entry);
    return outcome < 0 ? -1 : 0;
}

void local_claims_init(local_claims *claims)
{
    *claims = (local_claims){.mutex = PTHREAD_MUTEX_INITIALIZER};
}

int local_claims_take(local_claims *claims, int file, bool has_file_lock, kv_claim *wanted,
                      size_t count, error_report *error)
{
    int status = 0;
    uint64_t deadline = 0;
    pthread_mutex_lock(&claims->mutex);
    for (size_t i = 0; i < count && status == 0; i++) {
        if (!is_presence(wanted[i].prefix))
            cover_all_if_due(claims, file, has_file_lock);
        status = take(claims, file, &wanted[i], &deadline, error);
    }
    pthread_mutex_unlock(&claims->mutex);
    return status;
}

void local_claims_release(local_claims *claims, int file, const char *prefix)
{
    pthread_mutex_lock(&claims->mutex);
    claim_entry *entry = claim_table_find(&claims->table, prefix);
    if (entry && entry->held == CLAIM_EXCLUSIVE)
        end_exclusive(claims, file, prefix);
    if (entry)
        forget(claims, file, entry);
    pthread_mutex_unlock(&claims->mutex);
}

void local_claims_end(local_claims *claims, int file)
{
    if (claims->table.count > 0 || claims->covers_all != CLAIM_NONE)
        (void)set_lock(file, F_UNLCK, CLAIMED - BOTH_SIZE, 2 * BOTH_SIZE);
    claim_table_free(&claims->table);
}
