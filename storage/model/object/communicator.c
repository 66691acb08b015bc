#include "storage/model/object/communicator.h"

bool communicator_is_root(const model_communicator *communicator)
{
    return !communicator || communicator->rank == 0;
}

int communicator_minimum(model_communicator *communicator, int64_t *value, error_report *error)
{
    return communicator ? communicator->operations->minimum(communicator, value, error) : 0;
}

int communicator_agree(model_communicator *communicator, int status, error_report *error)
{
    if (!communicator)
        return status;
    /* A rank that failed keeps its own report, and the others get that of the lowest. */
    error_report other;
    error_report *report = status < 0 ? &other : error;
    int64_t failed = status < 0 ? communicator->rank : communicator->size;
    if (status < 0)
        other = *error;
    if (communicator_minimum(communicator, &failed, report) < 0)
        return -1;
    if (failed == communicator->size)
        return status;
    if (communicator->operations->broadcast(communicator, (unsigned)failed, report, sizeof *report,
                                            report) < 0)
        return -1;
    return error_wrap(report, "rank %u failed", (unsigned)failed);
}

int communicator_share(model_communicator *communicator, int status, byte_buffer *bytes,
                       error_report *error)
{
    uint64_t size = bytes->size;
    if (!communicator)
        return status;
    if (communicator_agree(communicator, status, error) < 0 ||
        communicator->operations->broadcast(communicator, 0, &size, sizeof size, error) < 0 ||
        communicator_agree(communicator, buffer_reserve(bytes, size, error), error) < 0)
        return -1;
    bytes->size = size;
    return communicator->operations->broadcast(communicator, 0, bytes->data, size, error);
}

void communicator_free(model_communicator *communicator)
{
    if (communicator)
        communicator->operations->free(communicator);
}
