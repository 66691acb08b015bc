/* Makes the copy of one object, and remembers it. */
#include "vol/copy/job.h"
#include "vol/dataset/properties.h"
#include "vol/core/report.h"

#include <stdlib.h>

void copy_close(hid_t id)
{
    if (id > 0)
        H5Idec_ref(id);
}

int copy_check_dangles(error_report *error)
{
    report_take(error, "cannot reach the target");
    return error->kind == ERROR_IO || error->kind == ERROR_NO_MEMORY ? -1 : 0;
}

int id_list_add(id_list *list, hid_t id, error_report *error)
{
    if (array_reserve(&list->ids, &list->capacity, list->count + 1, sizeof id, error)) {
        copy_close(id);
        return -1;
    }
    list->ids[list->count++] = id;
    return 0;
}

int copy_identify(hid_t object, object_identity *identity, error_report *error)
{
    H5O_info2_t info;
    if (H5Oget_info3(object, &info, H5O_INFO_BASIC) < 0)
        return error_from_hdf5(error, "cannot identify an object");
    *identity = (object_identity){info.fileno, info.token};
    return 0;
}

copied_object *copy_find(const copy_job *job, const object_identity *original)
{
    return map_get(&job->by_original, original, sizeof *original);
}

int copy_open_original(const copied_object *object, hid_t *id, error_report *error)
{
    *id = H5Oopen_by_token(object->source_file, object->original.token);
    return *id < 0 ? error_from_hdf5(error, "cannot open the original again") : 0;
}

int copy_open_copy(const copy_job *job, const copied_object *object, hid_t *id, error_report *error)
{
    if (object->kept_open)
        *id = H5Iinc_ref(object->kept_open) < 0 ? H5I_INVALID_HID : object->kept_open;
    else
        *id = H5Oopen_by_token(job->destination, object->copy.token);
    return *id < 0 ? error_from_hdf5(error, "cannot open the copy again") : 0;
}

/* Holding one object of each source file open keeps the file's number and tokens valid. */
static int hold_source_file(copy_job *job, hid_t original, copied_object *object,
                            error_report *error)
{
    for (size_t i = job->object_count; i-- > 0;) {
        if (job->objects[i]->original.file_number == object->original.file_number) {
            object->source_file = job->objects[i]->source_file;
            return 0;
        }
    }
    if (H5Iinc_ref(original) < 0)
        return error_from_hdf5(error, "cannot keep the source open");
    object->source_file = original;
    return id_list_add(&job->source_files, original, error);
}

/* Adds an object that has no copy yet. */
static int remember(copy_job *job, hid_t original, const object_identity *identity,
                    copied_object **remembered, error_report *error)
{
    copied_object *object = calloc(1, sizeof *object);
    if (!object)
        return error_no_memory(error);
    object->original = *identity;
    if (hold_source_file(job, original, object, error) ||
        array_reserve(&job->objects, &job->object_capacity, job->object_count + 1,
                      sizeof(copied_object *), error)) {
        free(object);
        return -1;
    }
    *remembered = job->objects[job->object_count++] = object;
    return map_put(&job->by_original, &object->original, sizeof object->original, object, error);
}

static int create_group(hid_t original, const copy_place *place, hid_t *copy, error_report *error)
{
    hid_t list = H5Gget_create_plist(original);
    if (list >= 0)
        *copy = H5Gcreate2(place->group, place->name, place->link_list, list, H5P_DEFAULT);
    int status = *copy < 0 ? error_from_hdf5(error, "cannot create the group") : 0;
    copy_close(list);
    return status;
}

/* HDF5 shows UTF-32 text as UTF-8, but Zarr users should find in the copy what they had. */
static herr_t pass_stored_type(hid_t original, hid_t list)
{
    const vol_handle *handle = handle_of_id(original);
    model_type *type =
        handle && handle->tag == HANDLE_STORE ? model_object_type(handle->object) : NULL;
    if (!type || !type->has_utf32 || type->stored_as_is)
        return 0;
    return H5Pinsert2(list, STORED_TYPE_PROPERTY, sizeof(model_type *), &type, NULL, NULL, NULL,
                      NULL, NULL, NULL);
}

static int create_dataset(copy_job *job, hid_t original, const copy_place *place, hid_t *copy,
                          error_report *error)
{
    hid_t type = H5I_INVALID_HID, usable = H5I_INVALID_HID;
    hid_t space = H5I_INVALID_HID, list = H5I_INVALID_HID;
    int status;
    if ((type = H5Dget_type(original)) < 0 || (space = H5Dget_space(original)) < 0 ||
        (list = H5Dget_create_plist(original)) < 0 || pass_stored_type(original, list) < 0)
        status = error_from_hdf5(error, "cannot describe the dataset");
    else
        status = copy_type_for_use(job, type, &usable, error);
    if (status == 0 && job->guide)
        status = job->guide->adjust(job->guide->context, original, space, list, error);
    if (status == 0 && (*copy = H5Dcreate2(place->group, place->name, usable, space,
                                           place->link_list, list, H5P_DEFAULT)) < 0)
        status = error_from_hdf5(error, "cannot create the dataset");
    copy_close(list);
    copy_close(space);
    copy_close(usable);
    copy_close(type);
    return status;
}

static herr_t commit(const copy_place *place, hid_t type, hid_t list)
{
    if (!place->name)
        return H5Tcommit_anon(place->group, type, list, H5P_DEFAULT);
    return H5Tcommit2(place->group, place->name, type, place->link_list, list, H5P_DEFAULT);
}

static int create_type(hid_t original, const copy_place *place, hid_t *copy, error_report *error)
{
    hid_t list = H5Tget_create_plist(original);
    int status = 0;
    if (list < 0 || (*copy = H5Tcopy(original)) < 0 || commit(place, *copy, list) < 0)
        status = error_from_hdf5(error, "cannot commit the datatype");
    copy_close(list);
    return status;
}

static int create(copy_job *job, hid_t original, const copy_place *place, hid_t *copy,
                  error_report *error)
{
    if (job->guide && job->object_count == 1) {
        *copy = H5Oopen(place->group, place->name, H5P_DEFAULT);
        return *copy < 0 ? error_from_hdf5(error, "cannot open the destination") : 0;
    }
    switch (H5Iget_type(original)) {
    case H5I_GROUP:
        return create_group(original, place, copy, error);
    case H5I_DATASET:
        return create_dataset(job, original, place, copy, error);
    default:
        return create_type(original, place, copy, error);
    }
}

static int copy_comment(const copy_pair *pair, error_report *error)
{
    ssize_t length = H5Oget_comment(pair->original, NULL, 0);
    if (length <= 0)
        return length < 0 ? error_from_hdf5(error, "cannot get the comment") : 0;
    char *comment = malloc((size_t)length + 1);
    if (!comment)
        return error_no_memory(error);
    int status = 0;
    if (H5Oget_comment(pair->original, comment, (size_t)length + 1) < 0 ||
        H5Oset_comment(pair->copy, comment) < 0)
        status = error_from_hdf5(error, "cannot copy the comment");
    free(comment);
    return status;
}

static int keep_type(const copy_pair *pair, error_report *error)
{
    if (H5Iinc_ref(pair->copy) < 0)
        return error_from_hdf5(error, "cannot keep the datatype open");
    pair->object->kept_open = pair->copy;
    if (!(pair->job->flags & H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG))
        return 0;
    if (H5Iinc_ref(pair->copy) < 0)
        return error_from_hdf5(error, "cannot keep the datatype open");
    return id_list_add(&pair->job->mergeable_types, pair->copy, error);
}

static int fill_dataset(const copy_pair *pair, error_report *error)
{
    const convert_guide *guide = pair->job->guide;
    bool copied = false;
    if (guide && guide->copy_values(guide->context, pair->original, pair->copy, &copied, error))
        return -1;
    return copied ? 0 : copy_dataset_values(pair, error);
}

/* The new name may have led through an external link. */
static int follow_to_file(const copy_pair *pair, error_report *error)
{
    copy_job *job = pair->job;
    if (pair->object != job->objects[0] ||
        pair->object->copy.file_number == job->destination_number)
        return 0;
    job->destination_number = pair->object->copy.file_number;
    job->destination = H5Gopen2(pair->copy, "/", H5P_DEFAULT);
    return job->destination < 0 ? error_from_hdf5(error, "cannot open the copy's file") : 0;
}

static int fill(const copy_pair *pair, error_report *error)
{
    copied_object *object = pair->object;
    H5I_type_t kind = H5Iget_type(pair->copy);
    if (copy_identify(pair->copy, &object->copy, error) ||
        map_put(&pair->job->by_copy, &object->copy, sizeof object->copy, object, error) ||
        follow_to_file(pair, error) || (kind == H5I_DATATYPE && keep_type(pair, error)))
        return -1;
    if (copy_comment(pair, error) || copy_attributes(pair, error))
        return -1;
    object->awaits_links = kind == H5I_GROUP;
    return kind == H5I_DATASET ? fill_dataset(pair, error) : 0;
}

static int link_copy(const copy_job *job, const copied_object *object, const copy_place *place,
                     error_report *error)
{
    hid_t copy;
    if (!place->name)
        return 0;
    if (copy_open_copy(job, object, &copy, error))
        return -1;
    int status = 0;
    if (H5Olink(copy, place->group, place->name, place->link_list, H5P_DEFAULT) < 0)
        status = error_from_hdf5(error, "cannot link the copy");
    copy_close(copy);
    return status;
}

/* Sets `kept_open` when a type that is already in the destination can stand for the copy. */
static int try_merging(const copy_job *job, hid_t original, copied_object *object,
                       error_report *error)
{
    if (!(job->flags & H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG) ||
        H5Iget_type(original) != H5I_DATATYPE)
        return 0;
    bool in_same_file = object->original.file_number == job->destination_number;
    hid_t match = in_same_file ? original : copy_match_type(job, original);
    if (match && H5Iinc_ref(match) < 0)
        return error_from_hdf5(error, "cannot keep the datatype open");
    object->kept_open = match;
    return 0;
}

int copy_to_place(copy_job *job, hid_t original, const copy_place *place, copied_object **copied,
                  error_report *error)
{
    object_identity identity;
    if (copy_identify(original, &identity, error))
        return -1;
    *copied = copy_find(job, &identity);
    if (*copied)
        return link_copy(job, *copied, place, error);

    if (remember(job, original, &identity, copied, error) ||
        try_merging(job, original, *copied, error))
        return -1;
    if ((*copied)->kept_open)
        return link_copy(job, *copied, place, error);

    copy_pair pair = {job, *copied, original, H5I_INVALID_HID, PASS_FIRST};
    int status = create(job, original, place, &pair.copy, error) || fill(&pair, error) ? -1 : 0;
    /* Closing a native dataset writes its last chunks. */
    if (pair.copy > 0 && H5Idec_ref(pair.copy) < 0 && status == 0)
        status = error_from_hdf5(error, "cannot close the copy");
    return status;
}

int copy_type_for_use(copy_job *job, hid_t type, hid_t *usable, error_report *error)
{
    if (H5Tcommitted(type) <= 0) {
        *usable = H5Tcopy(type);
        return *usable < 0 ? error_from_hdf5(error, "cannot copy the datatype") : 0;
    }
    copied_object *copied;
    if (copy_to_place(job, type, &(copy_place){job->destination, NULL, H5P_DEFAULT}, &copied,
                      error))
        return -1;
    return copy_open_copy(job, copied, usable, error);
}
