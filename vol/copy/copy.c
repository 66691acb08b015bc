/* The passes of each object's copy, and their order. */
#include "vol/copy/copy.h"

#include "vol/copy/job.h"

#include <stdlib.h>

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

static int copy_values(const copy_pair *pair, error_report *error)
{
    if (copy_attributes(pair, error) < 0)
        return -1;
    return H5Iget_type(pair->copy) == H5I_DATASET ? copy_dataset_values(pair, error) : 0;
}

static int copy_contents(const copy_pair *pair, error_report *error)
{
    pair->object->awaits[PASS_CONTENTS] = false;
    pair->object->awaits[PASS_LINKS] = H5Iget_type(pair->copy) == H5I_GROUP;
    return copy_comment(pair, error) < 0 ? -1 : copy_values(pair, error);
}

/* A new copy gets its contents at once, which saves opening both objects again. */
static int place_and_fill(copy_job *job, hid_t original, const copy_place *place, bool *is_new,
                          error_report *error)
{
    copy_pair pair = {job, .original = original, .pass = PASS_CONTENTS};
    int status = -1;
    if (copy_to_place(&pair, place, error) < 0)
        goto done;
    *is_new = pair.copy != 0;
    status = pair.copy ? copy_contents(&pair, error) : 0;
done:
    return copy_close_copy(&pair, status, error);
}

typedef struct link_walk {
    const copy_pair *group;
    hid_t link_list;
    error_report *error;
    bool failed;
} link_walk;

static void note_link(const copy_job *job, hid_t group, const copy_place *place)
{
    if (job->callbacks && job->callbacks->note_link)
        job->callbacks->note_link(job->callbacks->context, place->path, group, place->name);
}

static int copy_link_value(const copy_job *job, hid_t group, const copy_place *place,
                           error_report *error)
{
    if (H5Lcopy(group, place->name, place->group, place->name, place->link_list, H5P_DEFAULT) < 0)
        return error_from_hdf5(error, "cannot copy the link");
    note_link(job, group, place);
    return 0;
}

static int copy_link_target(copy_job *job, hid_t group, const copy_place *place,
                            const H5L_info2_t *link, error_report *error)
{
    hid_t target = H5Oopen(group, place->name, H5P_DEFAULT);
    if (target < 0)
        return error_from_hdf5(error, "cannot open it");
    object_identity identity;
    bool is_new = true, is_type = H5Iget_type(target) == H5I_DATATYPE;
    int status = -1;
    if (copy_identify(target, &identity, error) < 0)
        goto done;
    /* A group that is copied to a place below itself must not meet its own copy. */
    if (map_get(&job->by_copy, &identity, sizeof identity))
        status = link->type == H5L_TYPE_HARD ? 0 : copy_link_value(job, group, place, error);
    else if (is_type && copy_expands_links(job))
        status = 0;
    else
        status = place_and_fill(job, target, place, &is_new, error);
    if (!is_new && !is_type)
        note_link(job, group, place);
done:
    id_close(target);
    return status;
}

static int copy_link_to(copy_job *job, hid_t group, const copy_place *place,
                        const H5L_info2_t *link, error_report *error)
{
    unsigned flags = job->flags;
    bool expands = (link->type == H5L_TYPE_SOFT && flags & H5O_COPY_EXPAND_SOFT_LINK_FLAG) ||
                   (link->type == H5L_TYPE_EXTERNAL && flags & H5O_COPY_EXPAND_EXT_LINK_FLAG);
    /* As in native HDF5, a link that dangles is not expanded. */
    htri_t exists = expands ? H5Oexists_by_name(group, place->name, H5P_DEFAULT) : 0;
    if (exists < 0 && copy_check_dangles(error) < 0)
        return -1;
    if (H5Pset_char_encoding(place->link_list, link->cset) < 0)
        return error_from_hdf5(error, "cannot set the name's encoding");
    if (link->type == H5L_TYPE_HARD || exists > 0 || copy_expands_links(job))
        return copy_link_target(job, group, place, link, error);
    return copy_link_value(job, group, place, error);
}

static int copy_link(const link_walk *walk, hid_t group, const char *name, const H5L_info2_t *link,
                     error_report *error)
{
    const copied_object *parent = walk->group->object;
    const copy_callbacks *callbacks = walk->group->job->callbacks;
    char *path = NULL;
    if (callbacks && !(path = text_format(error, "%s/%s", parent->path ? parent->path : "", name)))
        return -1;
    const copy_place place = {walk->group->copy,
                              name,
                              walk->link_list,
                              path,
                              parent->is_alias || link->type != H5L_TYPE_HARD,
                              .is_member = true};
    bool is_kept =
        !callbacks || !callbacks->keeps_link || callbacks->keeps_link(callbacks->context, path);
    int status = is_kept ? copy_link_to(walk->group->job, group, &place, link, error) : 0;
    free(path);
    return status;
}

static herr_t on_link(hid_t group, const char *name, const H5L_info2_t *link, void *context)
{
    link_walk *walk = context;
    walk->failed = copy_link(walk, group, name, link, walk->error) < 0;
    return walk->failed ? error_wrap(walk->error, "%s", name) : H5_ITER_CONT;
}

static int copy_links(const copy_pair *pair, error_report *error)
{
    link_walk walk = {pair, H5Pcreate(H5P_LINK_CREATE), error, false};
    hid_t list = H5Gget_create_plist(pair->original);
    unsigned order;
    int status = 0;
    if (list < 0 || H5Pget_link_creation_order(list, &order) < 0 ||
        H5Literate2(pair->original, order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME, H5_ITER_INC, NULL,
                    on_link, &walk) < 0)
        status = walk.failed ? -1 : error_from_hdf5(error, "cannot list a group");
    id_close(list);
    id_close(walk.link_list);
    return status;
}

static int run_pass(copy_job *job, copied_object *object, copy_pass pass, error_report *error)
{
    static int (*const steps[])(const copy_pair *, error_report *) = {
        [PASS_CONTENTS] = copy_contents,
        [PASS_LINKS] = copy_links,
        [PASS_REFERENCES] = copy_values,
    };
    if (!object->awaits[pass])
        return 0;
    copy_pair pair = {job, object, .pass = pass};
    int status = -1;
    if (copy_open_original(object, &pair.original, error) < 0 ||
        copy_open_copy(job, object, &pair.copy, error) < 0)
        goto done;
    status = steps[pass](&pair, error);
    if (status < 0 && object->path)
        error_prepend(error, "%s", object->path);
done:
    id_close(pair.original);
    return copy_close_copy(&pair, status, error);
}

/* Any pass may add objects. References are redirected only when no links are left to follow. */
static int run_queue(copy_job *job, error_report *error)
{
    bool is_shallow = job->flags & H5O_COPY_SHALLOW_HIERARCHY_FLAG;
    size_t linked = 0;
    for (size_t redirected = 0; redirected < job->object_count; redirected++) {
        for (; linked < job->object_count; linked++)
            if (run_pass(job, job->objects[linked], PASS_CONTENTS, error) < 0 ||
                ((linked == 0 || !is_shallow) &&
                 run_pass(job, job->objects[linked], PASS_LINKS, error) < 0))
                return -1;
        if (run_pass(job, job->objects[redirected], PASS_REFERENCES, error) < 0)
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

static int copy_to_name(copy_job *job, hid_t original, const char *name, hid_t link_list,
                        error_report *error)
{
    if (H5Lexists(job->start, name, H5P_DEFAULT) > 0)
        return error_set(error, ERROR_EXISTS, "the destination object already exists");
    if (job->flags & H5O_COPY_MERGE_COMMITTED_DTYPE_FLAG && copy_collect_types(job, error) < 0)
        return -1;
    const copy_place place = {job->start, name, .link_list = link_list};
    bool is_new;
    if (place_and_fill(job, original, &place, &is_new, error) < 0 || run_queue(job, error) < 0) {
        remove_copies(job, name);
        return -1;
    }
    return 0;
}

static int open_source(const vol_handle *source, const char *name, hid_t *original,
                       error_report *error)
{
    hid_t start;
    if (handle_open_id(source, &start, error) < 0)
        return -1;
    *original = H5Oopen(start, name, H5P_DEFAULT);
    int status = *original < 0 ? error_from_hdf5(error, "the source object is not found") : 0;
    id_close(start);
    return status;
}

int copy_object(const vol_handle *source, const char *source_name, const vol_handle *destination,
                const char *destination_name, hid_t copy_list, hid_t link_list, error_report *error)
{
    copy_job job = {0};
    hid_t original = 0, start;
    int status = -1;
    if (H5Pget_copy_object(copy_list, &job.flags) < 0)
        return error_from_hdf5(error, "cannot get the copy's flags");

    H5E_BEGIN_TRY
    if (open_source(source, source_name, &original, error) < 0 ||
        handle_open_id(destination, &start, error) < 0 || copy_job_start(&job, start, error) < 0)
        goto done;
    status = copy_to_name(&job, original, destination_name, link_list, error);
done:
    copy_job_clear(&job);
    id_close(original);
    H5E_END_TRY
    return status < 0 ? error_wrap(error, "cannot copy %s to %s", source_name, destination_name)
                      : 0;
}

int copy_file(hid_t source, hid_t destination, const copy_callbacks *callbacks, error_report *error)
{
    copy_job job = {.callbacks = callbacks};
    copy_pair roots = {&job, .original = H5Oopen(source, "/", H5P_DEFAULT)};
    object_identity identity;
    int status = -1;
    if (roots.original < 0 || (roots.copy = H5Oopen(destination, "/", H5P_DEFAULT)) < 0) {
        report_take(error, "cannot open the root group");
        goto done;
    }
    if (copy_job_start(&job, roots.copy, error) < 0 ||
        copy_identify(roots.original, &identity, error) < 0 ||
        copy_add_original(&roots, &identity, false, error) < 0 || copy_add_copy(&roots, error) < 0)
        goto done;
    status = run_queue(&job, error);
done:
    copy_job_clear(&job);
    id_close(roots.original);
    return status;
}
