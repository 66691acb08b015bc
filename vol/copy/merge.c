/* Finds committed types in the destination that a copy can share.
 *
 * HDF5 gives a connector no way to read the paths that a program suggests for the search, so the
 * whole file is searched, and the callback that would ask whether to do so is not called. */
#include "vol/copy/job.h"

typedef struct search {
    copy_job *job;
    error_report *error;
    bool failed;
} search;

static herr_t note_type(hid_t root, const char *name, const H5O_info2_t *info, void *context)
{
    search *self = context;
    if (info->type == H5O_TYPE_GROUP)
        return H5_ITER_CONT;
    hid_t type = H5Oopen(root, name, H5P_DEFAULT);
    if (type >= 0 && info->type == H5O_TYPE_DATASET) {
        hid_t dataset = type;
        type = H5Dget_type(dataset);
        id_close(dataset);
    }
    if (type < 0)
        return H5_ITER_ERROR;
    if (H5Tcommitted(type) > 0)
        self->failed = copy_keep(&self->job->mergeable_types, type, self->error) < 0;
    id_close(type);
    return self->failed ? H5_ITER_ERROR : H5_ITER_CONT;
}

int copy_collect_types(copy_job *job, error_report *error)
{
    search self = {job, error, false};
    if (H5Ovisit_by_name3(job->destination, "/", H5_INDEX_NAME, H5_ITER_INC, note_type, &self,
                          H5O_INFO_BASIC, H5P_DEFAULT) >= 0)
        return 0;
    return self.failed ? -1 : error_from_hdf5(error, "cannot search for committed datatypes");
}
