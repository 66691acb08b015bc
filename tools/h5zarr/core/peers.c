/* Ranks learn of each other's state in rounds, each of which finds the least of their votes. A rank
 * at work votes whenever it polls and the last round is over, so no rank is ever interrupted, and
 * all see the same rounds. A failure of MPI itself ends them all, as is its default. */
#include "core/peers.h"

#include <limits.h>
#include <stdlib.h>

/* Slurm's srun sets the first too, when it is asked to start MPI programs. */
static bool has_launcher(void)
{
    const char *size = getenv("PMI_SIZE") ? getenv("PMI_SIZE") : getenv("OMPI_COMM_WORLD_SIZE");
    return size ? strtol(size, NULL, 10) > 1 : getenv("PMIX_RANK") != NULL;
}

#ifdef VOL_ZARR_MPI

#include "vol/mpi/communicator.h"

#include <time.h>

/* A rank that has failed votes its number. */
enum {
    VOTE_WORKING = INT_MAX - 1,
    VOTE_DONE = INT_MAX
};

static struct {
    bool has_started;
    bool is_apart;
    MPI_Comm group;
    int own;
    int count;
    unsigned on_cores;
    MPI_Request round;
    int vote;
    int outcome; /* of the last round, once that is over */
} ranks;

void peers_start(void)
{
    int provided;
    model_communicator *all;
    if (!has_launcher())
        return;
    MPI_Init_thread(NULL, NULL, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_dup(MPI_COMM_WORLD, &ranks.group);
    if (communicator_from_mpi(ranks.group, &all, ERROR_IGNORED) == 0 && all) {
        ranks.on_cores = all->local_ranks;
        communicator_free(all);
    }
    MPI_Comm_dup(MPI_COMM_WORLD, &ranks.group);
    ranks.has_started = true;
    ranks.round = MPI_REQUEST_NULL;
    ranks.outcome = VOTE_WORKING;
    peers_group(0);
}

void peers_end(void)
{
    if (!ranks.has_started)
        return;
    MPI_Comm_free(&ranks.group);
    MPI_Finalize();
}

void peers_group(uint64_t key)
{
    MPI_Comm group;
    if (!ranks.has_started)
        return;
    MPI_Comm_split(MPI_COMM_WORLD, (int)(key % INT_MAX), 0, &group);
    MPI_Comm_free(&ranks.group);
    ranks.group = group;
    MPI_Comm_rank(group, &ranks.own);
    MPI_Comm_size(group, &ranks.count);
}

void peers_set_apart(bool is_apart)
{
    ranks.is_apart = is_apart;
}

unsigned peers_count(void)
{
    return ranks.has_started && !ranks.is_apart ? (unsigned)ranks.count : 1;
}

unsigned peers_rank(void)
{
    return peers_count() > 1 ? (unsigned)ranks.own : 0;
}

unsigned peers_on_cores(void)
{
    return ranks.on_cores && !ranks.is_apart ? ranks.on_cores : 1;
}

bool peers_are_unaware(void)
{
    return false;
}

/* Gives whether the rounds have ended, in a failure or with all done. */
static bool take_part(int vote)
{
    int is_over;
    MPI_Test(&ranks.round, &is_over, MPI_STATUS_IGNORE);
    if (is_over && ranks.outcome != VOTE_WORKING)
        return true;
    if (is_over) {
        ranks.vote = vote;
        MPI_Iallreduce(&ranks.vote, &ranks.outcome, 1, MPI_INT, MPI_MIN, ranks.group, &ranks.round);
    }
    return false;
}

int peers_poll(error_report *error)
{
    if (peers_count() > 1 && take_part(VOTE_WORKING))
        return error_set(error, ERROR_IO, "another rank has failed");
    return 0;
}

/* MPI's own waits spin, which would take cores from the ranks that still work. */
int peers_agree(int status, error_report *error)
{
    if (peers_count() == 1)
        return status;
    while (!take_part(status < 0 ? ranks.own : VOTE_DONE))
        (void)nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
    int failed = ranks.outcome;
    ranks.outcome = VOTE_WORKING;
    if (failed == VOTE_DONE)
        return 0;
    MPI_Bcast(error, sizeof *error, MPI_BYTE, failed, ranks.group);
    return failed == 0 ? -1 : error_wrap(error, "rank %d", failed);
}

bool peers_any(bool is_true)
{
    int any = is_true;
    if (peers_count() > 1)
        MPI_Allreduce(&(int){is_true}, &any, 1, MPI_INT, MPI_MAX, ranks.group);
    return any;
}

void peers_broadcast(void *bytes, size_t size)
{
    if (peers_count() > 1)
        MPI_Bcast(bytes, (int)size, MPI_BYTE, 0, ranks.group);
}

#else

void peers_start(void)
{
}

void peers_end(void)
{
}

void peers_group(uint64_t key)
{
    (void)key;
}

void peers_set_apart(bool is_apart)
{
    (void)is_apart;
}

unsigned peers_count(void)
{
    return 1;
}

unsigned peers_rank(void)
{
    return 0;
}

unsigned peers_on_cores(void)
{
    return 1;
}

bool peers_are_unaware(void)
{
    return has_launcher();
}

int peers_poll(error_report *error)
{
    (void)error;
    return 0;
}

int peers_agree(int status, error_report *error)
{
    (void)error;
    return status;
}

bool peers_any(bool is_true)
{
    return is_true;
}

void peers_broadcast(void *bytes, size_t size)
{
    (void)bytes, (void)size;
}

#endif
