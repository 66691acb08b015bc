/* H5Ocopy: the walk over links, and the order of the work. */
#include "vol/copy/copy.h"

#include "vol/copy/job.h"
#include "vol/core/report.h"

#include <stdlib.h>

typedef struct link_walk {
    copy_job *job;
    hid_t copy;
    hid_t link_list;
    error_report *error;
    bool failed;
} link_walk;

static int copy_link_value(const link_walk *walk, hid_t group, const char *name,
                           const H5L_info2_t *link, error_report *error)
{
    char *value = calloc(link->u.val_size + 1, 1);
    if (!value)
        return error_no_memory(error);
    herr_t status = H5Lget_val(group, name, value, link->u.val_size, H5P_DEFAULT);
    if (status >= 0 && link->type == H5L_TYPE_SOFT)
        status = H5Lcreate_soft(value, walk->copy, name, walk->link_list, H5P_DEFAULT);
    else if (status >= 0)
        status = H5Lcreate_ud(walk->copy, name, link->type, value, link->u.val_size,
                              walk->link_list, H5P_DEFAULT);
    free(value);
    return status < 0 ? error_from_hdf5(error, "cannot copy the link") : 0;
}

static int copy_link_target(const link_walk *walk, hid_t group, const char *name,
                            const H5L_info2_t *link, error_report *error)
{
    hid_t target = H5Oopen(group, name, H5P_DEFAULT);
    if (target < 0)
        return error_from_hdf5(error, "cannot open it");
    object_identity identity;
    copied_object *copied;
    int status = copy_identify(target, &identity, error);
    /* A group that is copied to a place below itself must not meet its own copy. */
    if (status == 0 && !map_get(&walk->job->by_copy, &identity, sizeof identity))
        status = copy_to_place(walk->job, target, &(copy_place){walk->copy, name, walk->link_list},
                               &copied, error);
    else if (status == 0 && link->type != H5L_TYPE_HARD)
        status = copy_link_value(walk, group, name, link, error);
    copy_close(target);
    return status;
}

/* As in native HDF5, a link that dangles is not expanded. */
static int choose_following(unsigned flags, hid_t group, const char *name, H5L_type_t type,
                            bool *follows, error_report *error)
{
    bool expands = (type == H5L_TYPE_SOFT && flags & H5O_COPY_EXPAND_SOFT_LINK_FLAG) ||
                   (type == H5L_TYPE_EXTERNAL && flags & H5O_COPY_EXPAND_EXT_LINK_FLAG);
    htri_t exists = expands ? H5Oexists_by_name(group, name, H5P_DEFAULT) : 0;
    *follows = type == H5L_TYPE_HARD || exists > 0;
    return exists < 0 ? copy_check_dangles(error) : 0;
}

static herr_t copy_link(hid_t group, const char *name, const H5L_info2_t *link, void *context)
{
    link_walk *walk = context;
    bool follows;
    int status = choose_following(walk->job->flags, group, name, link->type, &follows, walk->error);
    if (status == 0 && H5Pset_char_encoding(walk->link_list, link->cset) < 0)
        status = error_from_hdf5(walk->error, "cannot set the name's encoding");
    if (status == 0)
        status =
            (follows ? copy_link_target : copy_link_value)(walk, group, name, link, walk->error);
    walk->failed = status != 0;
    return walk->failed ? error_wrap(walk->error, "%s", name) : H5_ITER_CONT;
}

static int copy_links(const copy_pair *pair, error_report *error)
{
    link_walk walk = {pair->job, pair->copy, H5Pcreate(H5P_LINK_CREATE), error, false};
    hid_t list = H5Gget_create_plist(pair->original);
    unsigned order;
    int status = 0;
    if (list < 0 || H5Pget_link_creation_order(list, &order) < 0 ||
        H5Literate2(pair->original, order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, NULL,
                    copy_link, &walk) < 0)
        status = walk.failed ? -1 : error_from_hdf5(error, "cannot list a group");
    copy_close(list);
    copy_close(walk.link_list);
    return status;
}

static int copy_references(const copy_pair *pair, error_report *error)
{
    if (copy_attributes(pair, error))
        return -1;
    return H5Iget_type(pair->copy) == H5I_DATASET ? copy_dataset_values(pair, error) : 0;
}

static int revisit(copy_job *job, copied_object *object, copy_pass pass, error_report *error)
{
    copy_pair pair = {job, object, H5I_INVALID_HID, H5I_INVALID_HID, pass};
    int status = -1;
    if (!copy_open_original(object, &pair.original, error) &&
        !copy_open_copy(job, object, &pair.copy, error))
        status = pass == PASS_FIRST ? copy_links(&pair, error) : copy_references(&pair, error);
    copy_close(pair.original);
    if (pair.copy > 0 && H5Idec_ref(pair.copy) < 0 && status == 0)
        status = error_from_hdf5(error, "cannot close the copy");
    return status;
}

/* Either step may add objects to the list. */
static int finish_objects(copy_job *job, error_report *error)
{
    bool shallow = job->flags & H5O_COPY_SHALLOW_HIERARCHY_FLAG;
    size_t linked = 0;
    for (size_t referred = 0; referred < job->object_count; referred++) {
        for (; linked < job->object_count; linked++)
            if (job->objects[linked]->awaits_links && (linked == 0 || !shallow) &&
                revisit(job, job->objects[linked], PASS_FIRST, error))
                return -1;
        if (job->objects[referred]->awaits_references &&
            revisit(job, job->objects[referred], PASS_REFERENCES, error))
            return -1;
    }
    return 0;
}

/* Takes away what a failed copy had made, so that no part of it can pass for the whole. */
static void remove_copies(const copy_job *job, const char *name)
{
    for (size_t i = 0; i < job->object_count; i++) {
        const copied_object *object = job->objects[i];
        bool was_made = map_get(&job->by_copy, &object->copy, sizeof object->copy);
        if (was_made && (i == 0 || object->root_link[0]))
            H5Ldelete(i == 0 ? job->start : job->destination, i == 0 ? name : object->root_link,
                      H5P_DEFAULT);
    }
}

static void close_all(id_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        copy_close(list->ids[i]);
    free(list->ids);
}

static void job_clear(copy_job *job)
{
    for (size_t i = 0; i < job->object_count; i++) {
        copy_close(job->objects[i]->kept_open);
        free(job->objects[i]);
    }
    free(job->objects);
    map_free(&job->by_original);
    map_free(&job->by_copy);
    close_all(&job->mergeable_types);
    close_all(&job->source_files);
    if (job->destination != job->start)
        copy_close(job->destination);
    copy_close(job->start);
}

static int run(copy_job *job, hid_t original, const char *name, hid_t link_list,
               error_report *error)
{
    object_identity destination;
    job->destination = job->start;
    if (copy_identify(job->destination, &destination, error))
        return -1;
    job->destination_number = destination.file_number;
    if (!job->guide && H5Lexists(job->start, name, H5P_DEFAULT) > 0)
        return error_set(error, ERROR_EXISTS, "the destination object already exists");
    if (job->flags & H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG && copy_collect_types(job, error))
        return -1;

    copied_object *copied;
    if (copy_to_place(job, original, &(copy_place){job->start, name, link_list}, &copied, error) ||
        finish_objects(job, error)) {
        if (!job->guide)
            remove_copies(job, name);
        return -1;
    }
    return 0;
}

static int open_source(const vol_handle *source, const char *name, hid_t *original,
                       error_report *error)
{
    hid_t start;
    if (handle_open_id(source, &start, error))
        return -1;
    *original = H5Oopen(start, name, H5P_DEFAULT);
    int status = *original < 0 ? error_from_hdf5(error, "the source object is not found") : 0;
    copy_close(start);
    return status;
}

int copy_object(const vol_handle *source, const char *source_name, const vol_handle *destination,
                const char *destination_name, hid_t copy_list, hid_t link_list, error_report *error)
{
    copy_job job = {0};
    hid_t original = H5I_INVALID_HID;
    int status = -1;
    if (H5Pget_copy_object(copy_list, &job.flags) < 0 ||
        (H5Pexist(copy_list, CONVERT_GUIDE_PROPERTY) > 0 &&
         H5Pget(copy_list, CONVERT_GUIDE_PROPERTY, &job.guide) < 0))
        return error_from_hdf5(error, "cannot get the copy's flags");

    H5E_BEGIN_TRY
    if (!open_source(source, source_name, &original, error) &&
        !handle_open_id(destination, &job.start, error))
        status = run(&job, original, destination_name, link_list, error);
    job_clear(&job);
    copy_close(original);
    H5E_END_TRY
    /* A guided copy is of a whole file, which its caller names. */
    if (status && !job.guide)
        error_prepend(error, "cannot copy %s to %s", source_name, destination_name);
    return status;
}
