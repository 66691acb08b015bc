/* A read, between the guard's steps. */
#include "storage/gather/read/read.h"
#include "common/interrupt.h"
#include "storage/gather/api/clear.h"
#include "storage/gather/guard/guard.h"
#include "storage/gather/profile/profile.h"

/* Until the document lists a dataset, nothing tells a child where its parent has put the chunks. */
static int confirm(gather_array *array, error_report *error)
{
    array_guard *guard = &array->guard;
    if (guard->met_absence && array->is_inherited && array->has_stored &&
        !array_has_document(array))
        return error_set(
            error, ERROR_INVALID,
            "it was not yet stored when this process was forked: flush before forking");
    if (guard->met_absence && !array_has_document(array) && guard->document.check_place)
        return guard->document.check_place(guard->document.owner, error);
    return (guard->met_absence ? guard_check_again : guard_check_fetched)(array, error);
}

/* What a failed check covers is dropped, so that no later read finds it in the cache. */
static int confirm_all(gather_transfer *transfers, size_t count, int status, error_report *error)
{
    for (gather_transfer *transfer = transfers; transfer < transfers + count; transfer++) {
        array_guard *guard = &transfer->array->guard;
        error_report cause;
        /* A store that is failing would fail the check too. The next read makes it. */
        if (!guard->has_fetched || (status < 0 && error->kind == ERROR_IO))
            continue;
        if (confirm(transfer->array, &cause) < 0) {
            gather_forget(transfer->array);
            /* A replaced array explains a chunk that could not be decoded. */
            if (status == 0 || (transfer->failed && cause.kind == ERROR_EXISTS))
                *error = cause;
            transfer->failed |= status == 0;
            status = -1;
        }
        guard->has_fetched = guard->met_absence = false;
    }
    return status;
}

int gather_read(gather_transfer *transfers, size_t count, error_report *error)
{
    cache_enter();
    for (gather_transfer *transfer = transfers; transfer < transfers + count; transfer++)
        if (growth_reveal(transfer->array, error) < 0) {
            transfer->failed = true;
            return -1;
        }
    uint64_t start = profile_start(transfers, count);
    bool may_be_long = count > 0 && transfers->array->capabilities.has_latency;
    if (may_be_long)
        interrupt_watch();
    int status = confirm_all(transfers, count, read_transfers(transfers, count, error), error);
    if (may_be_long)
        interrupt_unwatch();
    if (start)
        profile_end_transfers(transfers, count, false, start);
    return status;
}
