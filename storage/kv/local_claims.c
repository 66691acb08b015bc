/* A prefix has a byte in each of a region's two ranges. Every claim locks the first, and an
 * exclusive one the second too. A directory takes only read locks, which exclude nothing. So a
 * writer locks first and then looks for others' locks, and of two that race at least one sees the
 * other. */
#include "storage/kv/local_claims.h"

#include "storage/kv/local_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>
#include <unistd.h>

static const off_t RANGE_SIZE = INT64_C(1) << 60;
static const off_t EXCLUSIVE = INT64_C(2) << 60; /* from the first range to the second */
static const off_t REGION_SIZE = INT64_C(3) << 60;
static const off_t FIRST_REGION = INT64_C(1) << 60;

enum {
    MOST_LOCKS = 1024 /* the kernel walks all of a file's locks at each call */
};

/* FNV-1a, since every release must choose the same byte. */
static off_t byte_of(const claim_region *region, const char *prefix)
{
    uint64_t hash = UINT64_C(0xcbf29ce484222325);
    for (const char *at = prefix; *at; at++)
        hash = (hash ^ (unsigned char)*at) * UINT64_C(0x100000001b3);
    return region->start + (off_t)(hash % (uint64_t)RANGE_SIZE);
}

static claim_region *region_of(local_claims *claims, const char *prefix)
{
    return is_presence(prefix) ? &claims->presence : &claims->prefixes;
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
    if (set_lock(file, F_RDLCK, byte, 1) < 0)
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
        if (others_lock(file, byte, 1))
            return 0;
        if (!is_wanted)
            return set_lock(file, F_RDLCK, byte, 1) < 0 ? -1 : 1;
        (void)set_lock(file, F_UNLCK, EXCLUSIVE + byte, 1);
        if (!pause_within(deadline))
            return 0;
    }
}

static void forget(claim_region *region, int file, claim_entry *entry)
{
    if (region->covers_all == CLAIM_NONE)
        (void)set_lock(file, F_UNLCK, byte_of(region, entry->prefix), 1);
    claim_table_remove(&region->table, entry);
    if (region->covers_all != CLAIM_NONE && region->table.count == 0 &&
        set_lock(file, F_UNLCK, region->start, REGION_SIZE) == 0)
        region->covers_all = CLAIM_NONE;
}

static void end_exclusive(const claim_region *region, int file, const char *prefix)
{
    if (region->covers_all != CLAIM_EXCLUSIVE)
        (void)set_lock(file, F_UNLCK, EXCLUSIVE + byte_of(region, prefix), 1);
}

/* Saves the calls for each prefix, where no other writer has a claim. */
static void cover_all_if_due(claim_region *region, int file, bool has_file_lock)
{
    if (region->covers_all != CLAIM_NONE)
        return;
    if (has_file_lock && region->table.count == 0 &&
        set_lock(file, F_RDLCK, region->start, REGION_SIZE) == 0) {
        if (others_lock(file, region->start, REGION_SIZE))
            (void)set_lock(file, F_UNLCK, region->start, REGION_SIZE);
        else
            region->covers_all = CLAIM_EXCLUSIVE;
    } else if (region->table.count >= MOST_LOCKS && !others_lock(file, region->start, RANGE_SIZE) &&
               set_lock(file, F_RDLCK, region->start, RANGE_SIZE) == 0) {
        region->covers_all = CLAIM_SHARED;
    }
}

static int take(claim_region *region, int file, kv_claim *claim, uint64_t *deadline,
                error_report *error)
{
    claim_entry *entry = claim_table_add(&region->table, claim->prefix, error);
    if (!entry)
        return -1;
    claim_kind kind = claim_kind_of(claim), before = entry->held;
    off_t byte = byte_of(region, claim->prefix);
    int outcome = kind <= before || region->covers_all == CLAIM_EXCLUSIVE
                      ? 1
                      : (claim->is_exclusive ? take_exclusive : take_shared)(file, byte, deadline);
    /* Where there are no locks, a writer is trusted to be alone, as in native HDF5. */
    if (outcome < 0)
        outcome = local_lock_is_missing(errno) ? 1 : error_system(error, errno, "cannot lock");
    if ((claim->is_granted = outcome > 0))
        entry->held = kind;
    if (entry->held != CLAIM_EXCLUSIVE && (claim->is_exclusive || before == CLAIM_EXCLUSIVE))
        end_exclusive(region, file, claim->prefix);
    if (entry->held == CLAIM_NONE)
        forget(region, file, entry);
    return outcome < 0 ? -1 : 0;
}

void local_claims_init(local_claims *claims)
{
    *claims = (local_claims){.mutex = PTHREAD_MUTEX_INITIALIZER,
                             .presence.start = FIRST_REGION,
                             .prefixes.start = FIRST_REGION + REGION_SIZE};
}

int local_claims_take(local_claims *claims, int file, bool has_file_lock, kv_claim *wanted,
                      size_t count, error_report *error)
{
    int status = 0;
    uint64_t deadline = 0;
    pthread_mutex_lock(&claims->mutex);
    for (size_t i = 0; i < count && status == 0; i++) {
        claim_region *region = region_of(claims, wanted[i].prefix);
        if (region == &claims->prefixes)
            cover_all_if_due(region, file, has_file_lock);
        status = take(region, file, &wanted[i], &deadline, error);
    }
    pthread_mutex_unlock(&claims->mutex);
    return status;
}

void local_claims_release(local_claims *claims, int file, const char *prefix)
{
    claim_region *region = region_of(claims, prefix);
    pthread_mutex_lock(&claims->mutex);
    claim_entry *entry = claim_table_find(&region->table, prefix);
    if (entry && entry->held == CLAIM_EXCLUSIVE)
        end_exclusive(region, file, prefix);
    if (entry)
        forget(region, file, entry);
    pthread_mutex_unlock(&claims->mutex);
}

void local_claims_end(local_claims *claims, int file)
{
    if (claims->presence.table.count + claims->prefixes.table.count > 0 ||
        claims->prefixes.covers_all != CLAIM_NONE)
        (void)set_lock(file, F_UNLCK, FIRST_REGION, 2 * REGION_SIZE);
    claim_table_free(&claims->presence.table);
    claim_table_free(&claims->prefixes.table);
}
