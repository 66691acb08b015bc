#include "vol/copy/job.h"

#include <stdlib.h>

int copy_job_start(copy_job *job, hid_t start, error_report *error)
{
    object_identity destination;
    job->destination = job->start = start;
    if (copy_identify(start, &destination, error) < 0)
        return -1;
    job->destination_number = destination.file_number;
    return 0;
}

int copy_keep(id_list *list, hid_t id, error_report *error)
{
    if (array_reserve(&list->ids, &list->capacity, list->count + 1, sizeof id, error) < 0)
        return -1;
    if (H5Iinc_ref(id) < 0)
        return error_from_hdf5(error, "cannot keep an object open");
    list->ids[list->count++] = id;
    return 0;
}

static void close_all(id_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        id_close(list->ids[i]);
    free(list->ids);
}

void copy_job_clear(copy_job *job)
{
    for (size_t i = 0; i < job->object_count; i++) {
        id_close(job->objects[i]->kept_open);
        free(job->objects[i]->path);
        free(job->objects[i]);
    }
    free(job->objects);
    map_free(&job->by_original);
    map_free(&job->by_copy);
    close_all(&job->mergeable_types);
    close_all(&job->source_files);
    if (job->destination != job->start)
        id_close(job->destination);
    id_close(job->start);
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

/* Holding one object of each source file open keeps the file's number and tokens valid. */
static int hold_source_file(const copy_pair *pair, error_report *error)
{
    copied_object *object = pair->object;
    for (size_t i = pair->job->object_count - 1; i-- > 0;) {
        if (pair->job->objects[i]->original.file_number == object->original.file_number) {
            object->source_file = pair->job->objects[i]->source_file;
            return 0;
        }
    }
    object->source_file = pair->original;
    return copy_keep(&pair->job->source_files, pair->original, error);
}

int copy_add_original(copy_pair *pair, const object_identity *identity, bool is_alias,
                      error_report *error)
{
    copy_job *job = pair->job;
    if (array_reserve(&job->objects, &job->object_capacity, job->object_count + 1,
                      sizeof(copied_object *), error) < 0)
        return -1;
    copied_object *object = calloc(1, sizeof *object);
    if (!object)
        return error_no_memory(error);
    *object = (copied_object){.original = *identity, .is_alias = is_alias};
    pair->object = job->objects[job->object_count++] = object;
    if (hold_source_file(pair, error) < 0)
        return -1;
    const copied_object *earlier = copy_find(job, identity);
    if (earlier && (is_alias || !earlier->is_alias))
        return 0;
    return map_put(&job->by_original, &object->original, sizeof object->original, object, error);
}

int copy_add_copy(const copy_pair *pair, error_report *error)
{
    copy_job *job = pair->job;
    copied_object *object = pair->object;
    if (copy_identify(pair->copy, &object->copy, error) < 0 ||
        map_put(&job->by_copy, &object->copy, sizeof object->copy, object, error) < 0)
        return -1;
    object->awaits[PASS_CONTENTS] = true;
    if (object != job->objects[0] || object->copy.file_number == job->destination_number)
        return 0;
    /* The new name led through an external link, into another file. */
    job->destination_number = object->copy.file_number;
    job->destination = H5Gopen2(pair->copy, "/", H5P_DEFAULT);
    return job->destination < 0 ? error_from_hdf5(error, "cannot open the copy's file") : 0;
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

int copy_close_copy(const copy_pair *pair, int status, error_report *error)
{
    if (pair->copy > 0 && H5Idec_ref(pair->copy) < 0 && status == 0)
        return error_from_hdf5(error, "cannot close the copy");
    return status;
}

bool copy_is_due(const copy_pair *pair, const model_type *type)
{
    bool redirects = type_has_references(type) &&
                     (pair->job->flags & H5O_COPY_EXPAND_REFERENCE_FLAG ||
                      pair->object->original.file_number != pair->job->destination_number);
    pair->object->awaits[PASS_REFERENCES] |= redirects;
    return redirects == (pair->pass == PASS_REFERENCES);
}

int copy_check_dangles(error_report *error)
{
    report_take(error, "cannot reach the target");
    return error->kind == ERROR_IO || error->kind == ERROR_NO_MEMORY ? -1 : 0;
}
