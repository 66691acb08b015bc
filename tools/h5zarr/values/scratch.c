#include "values/scratch.h"

#include "common/buffer.h"
#include "vol/core/report.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Not /tmp, which is often memory. */
static const char *directory(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/var/tmp";
}

/* A quarter of the free space: the result may go to the same disk, and the chunks at a slab's edge
 * are padded. */
uint64_t scratch_file_room(void)
{
    struct statvfs disk;
    if (access(directory(), W_OK) < 0 || statvfs(directory(), &disk) < 0)
        return 0;
    return (uint64_t)disk.f_bavail * disk.f_frsize / 4;
}

int scratch_file_explain(error_report *error)
{
    return error_wrap(error, "the scratch file in %s (TMPDIR moves it)", directory());
}

static int create_file(hid_t *file, error_report *error)
{
    char *name = text_format(error, "%s/h5zarr-XXXXXX", directory());
    if (!name)
        return -1;
    int descriptor = mkstemp(name), status = 0;
    if (descriptor < 0) {
        status = error_system(error, errno, "cannot create it");
    } else {
        close(descriptor);
        if ((*file = H5Fcreate(name, H5F_ACC_TRUNC, H5P_DEFAULT, H5P_DEFAULT)) < 0)
            status = error_from_hdf5(error, "cannot create it");
        unlink(name);
    }
    free(name);
    return status;
}

int scratch_file_create(unsigned rank, const hsize_t *extent, const hsize_t *chunk, hid_t type,
                        hid_t *dataset, error_report *error)
{
    hid_t file = 0, list = H5Pcreate(H5P_DATASET_CREATE), uncommitted = H5Tcopy(type);
    hid_t space = H5Screate_simple((int)rank, extent, NULL);
    int status = -1;
    if (create_file(&file, error) < 0)
        goto done;
    if (H5Pset_chunk(list, (int)rank, chunk) < 0 ||
        H5Pset_fill_time(list, H5D_FILL_TIME_NEVER) < 0 ||
        (*dataset = H5Dcreate2(file, "slab", uncommitted, space, H5P_DEFAULT, list, H5P_DEFAULT)) <
            0)
        report_take(error, "cannot create it");
    else
        status = 0;
    if (status < 0)
        (void)native_discard_writes(file);
done:
    id_close(space);
    id_close(uncommitted);
    id_close(list);
    id_close(file);
    return status < 0 ? scratch_file_explain(error) : 0;
}

bool native_discard_writes(hid_t file)
{
    int *descriptor, nowhere = memfd_create("h5zarr", MFD_CLOEXEC);
    if (nowhere < 0)
        return false;
    bool is_done = H5Fget_vfd_handle(file, H5P_DEFAULT, (void **)&descriptor) >= 0 &&
                   dup2(nowhere, *descriptor) >= 0;
    close(nowhere);
    return is_done;
}

void scratch_file_close(hid_t dataset)
{
    if (dataset <= 0)
        return;
    hid_t file = H5Iget_file_id(dataset);
    (void)native_discard_writes(file);
    id_close(file);
    id_close(dataset);
}
