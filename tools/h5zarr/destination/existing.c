/* What is said of a destination that exists. */
#include "destination/internal.h"
#include "storage/model/format/contents.h"

int existing_check_force(const convert_destination *destination, bool is_store, error_report *error)
{
    if (destination->force)
        return 0;
    return error_set(error, ERROR_EXISTS, "%s exists; %s", destination->given,
                     is_store && !destination->is_native ? "h5zarr append adds to a store"
                                                         : "--force replaces it");
}

int existing_check_store(const convert_destination *destination, kv_store *store,
                         error_report *error)
{
    store_contents contents = {.store = store};
    int status = contents_read_root(&contents, error);
    contents_free(&contents);
    if (status == 0)
        return existing_check_force(destination, true, error);
    if (error->kind != ERROR_NOT_FOUND && error->kind != ERROR_EXISTS)
        return -1;
    return error_wrap(error, "%s exists, and --force replaces only a file or a store",
                      destination->given);
}
