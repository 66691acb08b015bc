#include "result/user_block.h"

#include "storage/kv/local_file.h"
#include "storage/model/model.h"
#include "vol/core/id.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/param.h>
#include <unistd.h>

static bool is_one_file(const convert_job *job)
{
    return job->to_native || job->options.container == KV_CONTAINER_ZIP;
}

static int measure(const convert_job *job, hsize_t *size, error_report *error)
{
    hid_t list = H5Fget_create_plist(job->first.file);
    int status =
        H5Pget_userblock(list, size) < 0 ? convert_cannot("read", job->first.name, error) : 0;
    id_close(list);
    return status;
}

int user_block_prepare(const convert_job *job, hid_t creation_list, error_report *error)
{
    hsize_t size = 0;
    if (measure(job, &size, error) < 0)
        return -1;
    if (size == 0 || is_one_file(job))
        return 0;
    if (size > LARGEST_KEPT_USER_BLOCK)
        return error_set(error, ERROR_UNSUPPORTED,
                         "%s has a user block over 16 MiB, which only a result that is one file "
                         "can hold: name it .zip",
                         job->first.name);
    return H5Pset_userblock(creation_list, 0) < 0
               ? error_from_hdf5(error, "cannot describe the result")
               : 0;
}

/* One that is kept in a hint is read whole, since a step is no smaller. */
static int read_step(const convert_job *job, uint64_t offset, void *bytes, size_t size,
                     error_report *error)
{
    const vol_handle *source = handle_of_id(job->first.file);
    if (source->tag == HANDLE_STORE && model_file_user_block(source->file->model) == 0)
        return model_file_read_kept_user_block(source->file->model, bytes, error);
    return source_read_bytes(job->first.name, job->source_access_list, offset, bytes, size, error);
}

static int write_step(const convert_job *job, hid_t result, const char *name, uint64_t offset,
                      byte_view bytes, error_report *error)
{
    if (!is_one_file(job))
        return model_file_keep_user_block(handle_of_id(result)->file->model, bytes, error);
    /* The creation list has made room for it, and HDF5 leaves its bytes to the program. */
    int file = open(name, O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return error_system(error, errno, "cannot open %s", name);
    int status = local_file_write(file, offset, &bytes, 1, error);
    return close(file) < 0 && status == 0 ? error_system(error, errno, "cannot write %s", name)
                                          : status;
}

int user_block_copy(const convert_job *job, hid_t result, const char *name, error_report *error)
{
    hsize_t size = 0;
    if (measure(job, &size, error) < 0)
        return -1;
    if (size == 0)
        return 0;
    size_t step = MIN(size, LARGEST_KEPT_USER_BLOCK);
    uint8_t *bytes = malloc(step);
    int status = bytes ? 0 : error_no_memory(error);
    for (uint64_t offset = 0; offset < size && status == 0; offset += step) {
        byte_view part = {bytes, MIN(step, size - offset)};
        if (read_step(job, offset, bytes, part.size, error) < 0 ||
            write_step(job, result, name, offset, part, error) < 0)
            status = error_wrap(error, "cannot copy the user block of %s", job->first.name);
    }
    free(bytes);
    return status;
}
