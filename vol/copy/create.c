/* Creates the empty copy of one object, or links the copy that it has. */
#include "vol/copy/job.h"
#include "vol/dataset/dataset.h"

#include <sys/param.h>

enum {
    CHUNK_SIZE = 4 << 20
};

static int create_group(copy_pair *pair, const copy_place *place, error_report *error)
{
    hid_t list = H5Gget_create_plist(pair->original);
    if (list >= 0)
        pair->copy = H5Gcreate2(place->group, place->name, place->link_list, list, H5P_DEFAULT);
    int status = pair->copy > 0 ? 0 : error_from_hdf5(error, "cannot create the group");
    id_close(list);
    return status;
}

/* HDF5 has no call for this, so the property is set by its name. A list that H5Pcopy_prop has
 * changed cannot be copied. */
static herr_t clear_external_files(hid_t list)
{
    max_align_t none[8];
    size_t size;
    if (H5Pget_size(list, "efl", &size) < 0 || size > sizeof none ||
        H5Pget(H5P_DATASET_CREATE_DEFAULT, "efl", none) < 0)
        return -1;
    return H5Pset(list, "efl", none);
}

/* It is contiguous, unless it can grow. */
static int make_ordinary(hid_t type, hid_t space, hid_t list, error_report *error)
{
    hsize_t extent[MAX_RANK], maximum[MAX_RANK];
    int rank = H5Sget_simple_extent_dims(space, extent, maximum);
    dataset_block chunk = {.rank = (unsigned)MAX(rank, 0)};
    bool can_grow = false;
    for (unsigned axis = 0; axis < chunk.rank; axis++) {
        can_grow |= maximum[axis] > extent[axis];
        extent[axis] = MAX(extent[axis], 1);
        chunk.shape[axis] = 1;
    }
    block_widen(&chunk, extent, CHUNK_SIZE / MAX(H5Tget_size(type), 1));
    if ((can_grow ? H5Pset_chunk(list, rank, chunk.shape) : H5Pset_layout(list, H5D_CONTIGUOUS)) <
            0 ||
        H5Pset_alloc_time(list, H5D_ALLOC_TIME_DEFAULT) < 0 || clear_external_files(list) < 0)
        return error_from_hdf5(error, "cannot lay out the copy");
    return 0;
}

static int create_dataset(copy_pair *pair, const copy_place *place, error_report *error)
{
    const copy_callbacks *callbacks = pair->job->callbacks;
    hid_t original = pair->original, type = 0, usable = 0, space = 0, list = 0;
    int status = -1;
    if ((type = H5Dget_type(original)) < 0 || (space = H5Dget_space(original)) < 0 ||
        (list = H5Dget_create_plist(original)) < 0) {
        report_take(error, "cannot describe the dataset");
        goto done;
    }
    bool has_sources = dataset_list_has_sources(list);
    pair->object->shares_sources = has_sources && !callbacks;
    if ((has_sources && callbacks && make_ordinary(type, space, list, error) < 0) ||
        copy_type_for_use(pair->job, type, &usable, error) < 0 ||
        (callbacks && callbacks->adjust_type &&
         callbacks->adjust_type(callbacks->context, original, &usable, error) < 0) ||
        (callbacks &&
         callbacks->adjust_layout(callbacks->context, original, space, list, error) < 0))
        goto done;
    if (H5Tequal(type, usable) <= 0 || dataset_keep_stored_type(list, original) >= 0)
        pair->copy = H5Dcreate2(place->group, place->name, usable, space, place->link_list, list,
                                H5P_DEFAULT);
    status = pair->copy > 0 ? 0 : error_from_hdf5(error, "cannot create the dataset");
done:
    id_close(list);
    id_close(space);
    id_close(usable);
    id_close(type);
    return status;
}

static herr_t commit_type(const copy_place *place, hid_t type, hid_t list)
{
    if (!place->name)
        return H5Tcommit_anon(place->group, type, list, H5P_DEFAULT);
    return H5Tcommit2(place->group, place->name, type, place->link_list, list, H5P_DEFAULT);
}

static int keep_open(copied_object *object, hid_t type, error_report *error)
{
    if (H5Iinc_ref(type) < 0)
        return error_from_hdf5(error, "cannot keep the datatype open");
    object->kept_open = type;
    return 0;
}

static int create_type(copy_pair *pair, const copy_place *place, error_report *error)
{
    int status = -1;
    hid_t list = H5Tget_create_plist(pair->original);
    if (list < 0 || (pair->copy = H5Tcopy(pair->original)) < 0 ||
        commit_type(place, pair->copy, list) < 0) {
        report_take(error, "cannot commit the datatype");
        goto done;
    }
    if (pair->job->flags & H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG &&
        copy_keep(&pair->job->mergeable_types, pair->copy, error) < 0)
        goto done;
    status = keep_open(pair->object, pair->copy, error);
done:
    id_close(list);
    return status;
}

static int create(copy_pair *pair, const copy_place *place, error_report *error)
{
    int status;
    switch (H5Iget_type(pair->original)) {
    case H5I_GROUP:
        return create_group(pair, place, error);
    case H5I_DATASET:
        status = copy_create_plain_dataset(pair, place, error);
        return status > 0 ? create_dataset(pair, place, error) : status;
    default:
        return create_type(pair, place, error);
    }
}

static int link_copy(const copy_pair *pair, const copy_place *place, error_report *error)
{
    hid_t copy;
    if (!place->name)
        return 0;
    if (copy_open_copy(pair->job, pair->object, &copy, error) < 0)
        return -1;
    int status = H5Olink(copy, place->group, place->name, place->link_list, H5P_DEFAULT) < 0
                     ? error_from_hdf5(error, "cannot link the copy")
                     : 0;
    id_close(copy);
    return status;
}

/* A committed type of the destination that can stand for the copy, or 0. Borrowed. As natively,
 * attributes do not count. */
static hid_t type_to_merge_with(const copy_pair *pair)
{
    const copy_job *job = pair->job;
    if (!(job->flags & H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG) ||
        H5Iget_type(pair->original) != H5I_DATATYPE)
        return 0;
    if (pair->object->original.file_number == job->destination_number)
        return pair->original;
    for (size_t i = 0; i < job->mergeable_types.count; i++)
        if (H5Tequal(pair->original, job->mergeable_types.ids[i]) > 0)
            return job->mergeable_types.ids[i];
    return 0;
}

int copy_to_place(copy_pair *pair, const copy_place *place, error_report *error)
{
    object_identity identity;
    if (copy_identify(pair->original, &identity, error) < 0)
        return -1;
    if (!copy_expands_links(pair->job) && (pair->object = copy_find(pair->job, &identity)))
        return link_copy(pair, place, error);
    if (copy_add_original(pair, &identity, place->is_alias, error) < 0)
        return -1;
    if (place->path && !(pair->object->path = text_format(error, "%s", place->path)))
        return -1;
    hid_t match = type_to_merge_with(pair);
    if (match)
        return keep_open(pair->object, match, error) < 0 ? -1 : link_copy(pair, place, error);
    return create(pair, place, error) < 0 ? -1 : copy_add_copy(pair, error);
}

int copy_type_for_use(copy_job *job, hid_t type, hid_t *usable, error_report *error)
{
    if (H5Tcommitted(type) <= 0 || copy_expands_links(job)) {
        *usable = H5Tcopy(type);
        return *usable < 0 ? error_from_hdf5(error, "cannot copy the datatype") : 0;
    }
    copy_pair pair = {job, .original = type};
    int status =
        copy_to_place(&pair, &(copy_place){job->destination, .link_list = H5P_DEFAULT}, error);
    if (copy_close_copy(&pair, status, error) < 0)
        return -1;
    return copy_open_copy(job, pair.object, usable, error);
}
