/* Points the references among copied values at their targets' copies. */
#include "storage/model/attribute/convention.h"
#include "vol/copy/job.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct redirection {
    const copy_pair *pair;
    bool expands;
    /* Native HDF5 looks only at references that are whole elements. Those inside others, such as a
     * dimension scale's, are often stale in real files. */
    bool may_dangle;
    bool needs_copy; /* of each target that is there */
} redirection;

/* Creates the copy under the name that native HDF5 gives it. */
static int copy_target(copy_pair *target, const object_identity *identity, error_report *error)
{
    hid_t destination = target->job->destination;
    char name[sizeof target->object->root_link];
    uint64_t number = token_from_hdf5(&identity->token);
    do
        snprintf(name, sizeof name, "/~obj_pointed_by_%" PRIu64, number++);
    while (H5Lexists(destination, name, H5P_DEFAULT) > 0);

    int status =
        copy_to_place(target, &(copy_place){destination, name, .link_list = H5P_DEFAULT}, error);
    if (target->object)
        memcpy(target->object->root_link, name, sizeof name);
    return copy_close_copy(target, status, error);
}

static int refuse_left_out(hid_t target, error_report *error)
{
    char path[256] = "";
    H5Iget_name(target, path, sizeof path);
    return error_set(error, ERROR_INVALID, "a reference leads to %s, which is left out",
                     *path ? path : "an object with no name");
}

/* Takes over `id`, which is negative when the target could not be opened. Opens the target's copy,
 * or gives 0 if it has none. */
static int open_target_copy(const redirection *self, hid_t id, hid_t *copy, error_report *error)
{
    *copy = 0;
    if (id < 0)
        return self->may_dangle ? copy_check_dangles(error)
                                : error_from_hdf5(error, "cannot follow a reference");

    copy_pair target = {self->pair->job, .original = id};
    object_identity identity;
    int status = -1;
    if (copy_identify(id, &identity, error) < 0)
        goto done;
    target.object = copy_find(target.job, &identity);
    if (!target.object && self->expands && copy_target(&target, &identity, error) < 0)
        goto done;
    if (target.object)
        status = copy_open_copy(target.job, target.object, copy, error);
    else
        status = self->needs_copy ? refuse_left_out(id, error) : 0;
done:
    id_close(id);
    return status;
}

static int redirect_old_reference(const redirection *self, const model_type *type, void *element,
                                  error_report *error)
{
    H5R_type_t kind = type->kind == TYPE_REGION_REFERENCE ? H5R_DATASET_REGION : H5R_OBJECT;
    hid_t original = self->pair->original, copy, region = 0;
    hobj_ref_t given[2], made[2] = {0}; /* room for either kind */
    if (view_is_zero((byte_view){element, type->size}))
        return 0;
    memcpy(given, element, type->size);
    if (open_target_copy(self, H5Rdereference2(original, H5P_DEFAULT, kind, given), &copy, error) <
        0)
        return -1;

    int status = 0;
    if (copy && kind == H5R_DATASET_REGION && (region = H5Rget_region(original, kind, given)) < 0)
        status = error_from_hdf5(error, "cannot read a reference's region");
    else if (copy && H5Rcreate(made, copy, ".", kind, region ? region : H5I_INVALID_HID) < 0)
        status = error_from_hdf5(error, "cannot refer to a copy");
    memcpy(element, made, type->size);
    id_close(region);
    id_close(copy);
    return status;
}

static int refer_to_attribute(H5R_ref_t *like, hid_t owner, H5R_ref_t *made, error_report *error)
{
    ssize_t length = H5Rget_attr_name(like, NULL, 0);
    char *name = length < 0 ? NULL : malloc((size_t)length + 1);
    if (!name)
        return error_no_memory(error);
    int status = 0;
    if (H5Rget_attr_name(like, name, (size_t)length + 1) < 0 ||
        H5Rcreate_attr(owner, ".", name, H5P_DEFAULT, made) < 0)
        status = error_from_hdf5(error, "cannot refer to a copy's attribute");
    free(name);
    return status;
}

static int refer_alike(H5R_ref_t *like, hid_t target, H5R_ref_t *made, error_report *error)
{
    H5R_type_t kind = H5Rget_type(like);
    if (kind == H5R_ATTR)
        return refer_to_attribute(like, target, made, error);
    hid_t region = 0;
    bool failed = kind == H5R_DATASET_REGION2
                      ? (region = H5Ropen_region(like, H5P_DEFAULT, H5P_DEFAULT)) < 0 ||
                            H5Rcreate_region(target, ".", region, H5P_DEFAULT, made) < 0
                      : H5Rcreate_object(target, ".", H5P_DEFAULT, made) < 0;
    int status = failed ? error_from_hdf5(error, "cannot refer to a copy") : 0;
    id_close(region);
    return status;
}

/* Compares names, since the other file need not be there. */
static bool leads_to_another_file(const copy_pair *pair, const H5R_ref_t *reference)
{
    char own[PATH_MAX], named[PATH_MAX];
    return H5Fget_name(pair->original, own, sizeof own) >= 0 &&
           H5Rget_file_name(reference, named, sizeof named) >= 0 && strcmp(own, named) != 0;
}

static int redirect_new_reference(const redirection *self, void *element, error_report *error)
{
    static const H5R_ref_t null_reference;
    H5R_ref_t reference, made = null_reference;
    memcpy(&reference, element, sizeof reference);
    if (memcmp(reference.u.__data, null_reference.u.__data, sizeof reference) == 0 ||
        leads_to_another_file(self->pair, &reference))
        return 0;

    hid_t copy;
    if (open_target_copy(self, H5Ropen_object(&reference, H5P_DEFAULT, H5P_DEFAULT), &copy, error) <
        0)
        return -1;
    int status = copy ? refer_alike(&reference, copy, &made, error) : 0;
    id_close(copy);
    if (status < 0)
        return -1;
    H5Rdestroy(&reference);
    memcpy(element, &made, sizeof made);
    return 0;
}

static int redirect_elements(const redirection *self, const model_type *type, uint8_t *elements,
                             size_t count, error_report *error);

static int redirect_element(const redirection *self, const model_type *type, uint8_t *element,
                            error_report *error)
{
    hvl_t sequence;
    switch (type->kind) {
    case TYPE_OBJECT_REFERENCE:
    case TYPE_REGION_REFERENCE:
        return redirect_old_reference(self, type, element, error);
    case TYPE_REFERENCE:
        return redirect_new_reference(self, element, error);
    case TYPE_ARRAY:
        return redirect_elements(self, type->base, element, type_array_length(type), error);
    case TYPE_SEQUENCE:
        memcpy(&sequence, element, sizeof sequence);
        return redirect_elements(self, type->base, sequence.p, sequence.len, error);
    default:
        for (size_t i = 0; i < type->member_count; i++)
            if (redirect_elements(self, type->members[i].type, element + type->members[i].offset, 1,
                                  error) < 0)
                return -1;
        return 0;
    }
}

static int redirect_elements(const redirection *self, const model_type *type, uint8_t *elements,
                             size_t count, error_report *error)
{
    for (size_t i = 0; i < count && type_has_references(type); i++)
        if (redirect_element(self, type, elements + i * type->size, error) < 0)
            return -1;
    return 0;
}

int copy_redirect_references(const copy_pair *pair, const char *attribute,
                             const block_buffer *buffer, error_report *error)
{
    const copy_callbacks *callbacks = pair->job->callbacks;
    bool needs_copy =
        callbacks && callbacks->keeps_link && !(attribute && attribute_is_bookkeeping(attribute));
    bool expands = pair->job->flags & H5O_COPY_EXPAND_REFERENCE_FLAG;
    redirection self = {pair, expands, !expands || H5Tget_class(buffer->type_id) != H5T_REFERENCE,
                        needs_copy};
    return redirect_elements(&self, buffer->type, buffer->elements, block_elements(&buffer->block),
                             error);
}
