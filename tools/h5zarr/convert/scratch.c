#include "convert/scratch.h"

#include "vol/report.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* Not /tmp, which is often memory. */
static const char *directory(void)
{
    const char *chosen = getenv("TMPDIR");
    return chosen && *chosen ? chosen : "/var/tmp";
}

/* The result may be going to the same disk, and chunks at a slab's edge take more than they hold.
 */
uint64_t scratch_room(void)
{
    struct statvfs disk;
    if (access(directory(), W_OK) < 0 || statvfs(directory(), &disk) < 0)
        return 0;
    return (uint64_t)disk.f_bavail * disk.f_frsize / 4;
}

int scratch_explain(error_report *error)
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

int scratch_create(const walk_plan *plan, unsigned rank, hid_t type, hid_t *dataset,
                   error_report *error)
{
    /* What a piece and a block share is written in one go, and read in one go. */
    hsize_t chunk[MAX_RANK];
    for (unsigned axis = 0; axis < rank; axis++)
        chunk[axis] = MIN(plan->piece[axis], plan->block[axis]);
    hid_t file = H5I_INVALID_HID, list = H5Pcreate(H5P_DATASET_CREATE), plain_type = H5Tcopy(type);
    hid_t space = H5Screate_simple((int)rank, plan->slab, NULL);
    int status = create_file(&file, error);
    if (status == 0 && (H5Pset_chunk(list, (int)rank, chunk) < 0 ||
                        H5Pset_fill_time(list, H5D_FILL_TIME_NEVER) < 0 ||
                        (*dataset = H5Dcreate2(file, "slab", plain_type, space, H5P_DEFAULT, list,
                                               H5P_DEFAULT)) < 0))
        status = error_from_hdf5(error, "cannot create it");
    convert_close(space);
    convert_close(plain_type);
    convert_close(list);
    convert_close(file);
    return status < 0 ? scratch_explain(error) : 0;
}
