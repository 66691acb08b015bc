#include "vol/mpi/communicator.h"

#include <sched.h>
#include <stdlib.h>
#include <time.h>

enum {
    LARGEST_MESSAGE = 1 << 30, /* MPI counts in ints */
    EAGER_TESTS = 200,
    PAUSE_NANOSECONDS = 20000,
};

typedef struct mpi_communicator {
    model_communicator base;
    MPI_Comm comm;
    MPI_Request requests[]; /* a send and a receive for each rank */
} mpi_communicator;

static int check(int code, error_report *error)
{
    char text[MPI_MAX_ERROR_STRING] = "";
    int length = 0;
    if (code == MPI_SUCCESS)
        return 0;
    MPI_Error_string(code, text, &length);
    return error_set(error, ERROR_IO, "an MPI call failed: %s", text);
}

/* MPI_Wait spins, and so takes a core from the worker threads of the rank that it waits for. */
static int wait_for(MPI_Request *requests, size_t count, error_report *error)
{
    for (size_t done = 0, tests = 0; done < count;) {
        int is_done = 0;
        if (check(MPI_Test(&requests[done], &is_done, MPI_STATUS_IGNORE), error) < 0)
            return -1;
        if (is_done)
            done++;
        else if (++tests > EAGER_TESTS)
            nanosleep(&(struct timespec){.tv_nsec = PAUSE_NANOSECONDS}, NULL);
    }
    return 0;
}

static int finish(mpi_communicator *self, int code, error_report *error)
{
    return check(code, error) < 0 ? -1 : wait_for(self->requests, 1, error);
}

static int minimum(model_communicator *communicator, int64_t *value, error_report *error)
{
    mpi_communicator *self = (mpi_communicator *)communicator;
    int64_t own = *value;
    return finish(self,
                  MPI_Iallreduce(&own, value, 1, MPI_INT64_T, MPI_MIN, self->comm, self->requests),
                  error);
}

static int piece_of(size_t size, size_t offset)
{
    size_t rest = size > offset ? size - offset : 0;
    return rest < LARGEST_MESSAGE ? (int)rest : LARGEST_MESSAGE;
}

static int broadcast(model_communicator *communicator, unsigned from, void *bytes, size_t size,
                     error_report *error)
{
    mpi_communicator *self = (mpi_communicator *)communicator;
    for (size_t offset = 0; offset < size; offset += LARGEST_MESSAGE)
        if (finish(self,
                   MPI_Ibcast((char *)bytes + offset, piece_of(size, offset), MPI_BYTE, (int)from,
                              self->comm, self->requests),
                   error) < 0)
            return -1;
    return 0;
}

static int exchange_sizes(model_communicator *communicator, const uint64_t *sent,
                          uint64_t *received, error_report *error)
{
    mpi_communicator *self = (mpi_communicator *)communicator;
    return finish(
        self,
        MPI_Ialltoall(sent, 1, MPI_UINT64_T, received, 1, MPI_UINT64_T, self->comm, self->requests),
        error);
}

static int exchange_bytes(model_communicator *communicator, const byte_buffer *sent,
                          byte_buffer *received, error_report *error)
{
    mpi_communicator *self = (mpi_communicator *)communicator;
    for (size_t offset = 0;; offset += LARGEST_MESSAGE) {
        size_t count = 0;
        for (int rank = 0; rank < (int)communicator->size; rank++) {
            int in = piece_of(received[rank].size, offset);
            int out = piece_of(sent[rank].size, offset);
            if ((in && check(MPI_Irecv(received[rank].data + offset, in, MPI_BYTE, rank, 0,
                                       self->comm, &self->requests[count++]),
                             error) < 0) ||
                (out && check(MPI_Isend(sent[rank].data + offset, out, MPI_BYTE, rank, 0,
                                        self->comm, &self->requests[count++]),
                              error) < 0))
                return -1;
        }
        if (count == 0)
            return 0;
        if (wait_for(self->requests, count, error) < 0)
            return -1;
    }
}

static void free_communicator(model_communicator *communicator)
{
    mpi_communicator *self = (mpi_communicator *)communicator;
    int has_ended = 0;
    if (MPI_Finalized(&has_ended) == MPI_SUCCESS && !has_ended)
        MPI_Comm_free(&self->comm);
    free(self);
}

static const communicator_operations OPERATIONS = {minimum, broadcast, exchange_sizes,
                                                   exchange_bytes, free_communicator};

/* The most ranks of this machine that may run on any one of this rank's cores. */
static int count_local_ranks(MPI_Comm comm, unsigned *local_ranks, error_report *error)
{
    cpu_set_t cores;
    int mine[CPU_SETSIZE];
    int all[CPU_SETSIZE];
    bool is_known = sched_getaffinity(0, sizeof cores, &cores) == 0;
    for (size_t core = 0; core < CPU_SETSIZE; core++)
        mine[core] = !is_known || CPU_ISSET(core, &cores);

    MPI_Comm machine = MPI_COMM_NULL;
    int code = MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
    if (check(code, error) < 0)
        return -1;
    code = MPI_Allreduce(mine, all, CPU_SETSIZE, MPI_INT, MPI_SUM, machine);
    MPI_Comm_free(&machine);
    *local_ranks = 1;
    for (size_t core = 0; core < CPU_SETSIZE && code == MPI_SUCCESS; core++)
        if (mine[core] && (unsigned)all[core] > *local_ranks)
            *local_ranks = (unsigned)all[core];
    return check(code, error);
}

static int start(MPI_Comm comm, int size, mpi_communicator **started, error_report *error)
{
    int rank = 0;
    unsigned local_ranks = 1;
    mpi_communicator *self = malloc(sizeof *self + 2 * (size_t)size * sizeof(MPI_Request));
    int all_ready = 0;
    int is_ready = self != NULL;
    int status = -1;
    if (check(MPI_Comm_rank(comm, &rank), error) < 0 ||
        count_local_ranks(comm, &local_ranks, error) < 0 ||
        check(MPI_Allreduce(&is_ready, &all_ready, 1, MPI_INT, MPI_MIN, comm), error) < 0)
        goto done;
    if (!self || !all_ready) {
        status = error_no_memory(error);
        goto done;
    }
    self->base = (model_communicator){&OPERATIONS, (unsigned)rank, (unsigned)size, local_ranks};
    self->comm = comm;
    *started = self;
    status = 0;
done:
    if (status < 0)
        free(self);
    return status;
}

int communicator_from_mpi(MPI_Comm comm, model_communicator **communicator, error_report *error)
{
    int size = 0;
    mpi_communicator *self = NULL;
    int status = -1;
    if (check(MPI_Comm_size(comm, &size), error) < 0)
        goto done;
    status = size > 1 ? start(comm, size, &self, error) : 0;
done:
    if (!self)
        MPI_Comm_free(&comm);
    *communicator = self ? &self->base : NULL;
    return status;
}
