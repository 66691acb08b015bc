/* Points the references among copied values at their targets' copies. */
#include "vol/copy/job.h"
#include "vol/core/report.h"
#include "vol/translate/type/type.h"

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
} redirection;

/* Under the name that native HDF5 gives it. */
static int copy_target(copy_job *job, hid_t target, const object_identity *identity,
                       copied_object **copied, error_report *error)
{
    char name[sizeof(*copied)->root_link];
    uint64_t number = token_from_hdf5(&identity->token);
    do
        snprintf(name, sizeof name, "/~obj_pointed_by_%" PRIu64, number++);
    while (H5Lexists(job->destination, name, H5P_DEFAULT) > 0);

    *copied = NULL;
    int status = copy_to_place(job, target, &(copy_place){job->destination, name, H5P_DEFAULT},
                               copied, error);
    if (*copied)
        memcpy((*copied)->root_link, name, sizeof name);
    return status;
}

/* Takes over `target`, which is negative when it could not be opened. Gives 0 for a target that has
 * no copy. */
static int open_counterpart(const redirection *self, hid_t target, hid_t *counterpart,
                            error_report *error)
{
    *counterpart = 0;
    if (target < 0)
        return self->may_dangle ? copy_check_dangles(error)
                                : error_from_hdf5(error, "cannot follow a reference");

    copy_job *job = self->pair->job;
    object_identity identity;
    int status = copy_identify(target, &identity, error);
    copied_object *copied = status ? NULL : copy_find(job, &identity);
    if (status == 0 && !copied && self->expands)
        status = copy_target(job, target, &identity, &copied, error);
    if (status == 0 && copied)
        status = copy_open_copy(job, copied, counterpart, error);
    copy_close(target);
    return status;
}

static int redirect_old_reference(const redirection *self, void *element, error_report *error)
{
    hobj_ref_t reference;
    memcpy(&reference, element, sizeof reference);
    if (reference == 0)
        return 0;
    hid_t counterpart;
    hid_t target = H5Rdereference2(self->pair->original, H5P_DEFAULT, H5R_OBJECT, &reference);
    if (open_counterpart(self, target, &counterpart, error))
        return -1;

    int status = 0;
    reference = 0;
    if (counterpart && H5Rcreate(&reference, counterpart, ".", H5R_OBJECT, H5I_INVALID_HID) < 0)
        status = error_from_hdf5(error, "cannot refer to a copy");
    memcpy(element, &reference, sizeof reference);
    copy_close(counterpart);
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
    herr_t result;
    if (kind == H5R_DATASET_REGION2)
        result = (region = H5Ropen_region(like, H5P_DEFAULT, H5P_DEFAULT)) < 0
                     ? -1
                     : H5Rcreate_region(target, ".", region, H5P_DEFAULT, made);
    else
        result = H5Rcreate_object(target, ".", H5P_DEFAULT, made);
    int status = result < 0 ? error_from_hdf5(error, "cannot refer to a copy") : 0;
    copy_close(region);
    return status;
}

/* By name, since the file that it leads to need not be there. */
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

    hid_t counterpart;
    if (open_counterpart(self, H5Ropen_object(&reference, H5P_DEFAULT, H5P_DEFAULT), &counterpart,
                         error))
        return -1;
    int status = counterpart ? refer_alike(&reference, counterpart, &made, error) : 0;
    copy_close(counterpart);
    if (status == 0) {
        H5Rdestroy(&reference);
        memcpy(element, &made, sizeof made);
    }
    return status;
}

static int redirect_elements(const redirection *self, const model_type *type, uint8_t *elements,
                             size_t count, error_report *error);

static int redirect_element(const redirection *self, const model_type *type, uint8_t *element,
                            error_report *error)
{
    hvl_t sequence;
    switch (type->kind) {
    case TYPE_OBJECT_REFERENCE:
        return redirect_old_reference(self, element, error);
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
                                  error))
                return -1;
        return 0;
    }
}

static int redirect_elements(const redirection *self, const model_type *type, uint8_t *elements,
                             size_t count, error_report *error)
{
    for (size_t i = 0; i < count && type_has_references(type); i++)
        if (redirect_element(self, type, elements + i * type->size, error))
            return -1;
    return 0;
}

int copy_redirect_references(const copy_pair *pair, hid_t type, void *elements, size_t count,
                             error_report *error)
{
    model_type *described;
    if (type_from_hdf5(type, &described, error))
        return -1;
    bool expands = pair->job->flags & H5O_COPY_EXPAND_REFERENCE_FLAG;
    redirection self = {pair, expands, !expands || H5Tget_class(type) != H5T_REFERENCE};
    int status = redirect_elements(&self, described, elements, count, error);
    type_release(described);
    return status;
}
