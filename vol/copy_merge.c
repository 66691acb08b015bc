/* Finds committed types in the destination that a copy can share.
 *
 * HDF5 gives a connector no way to read the paths that a program suggests for the search, so the
 * whole file is searched, and the callback that would ask whether to do so is not called. */
#include "vol/conversion.h"
#include "vol/copy.h"
#include "vol/report.h"
#include "vol/type.h"

#include <stdlib.h>
#include <string.h>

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
        copy_close(dataset);
    }
    if (type < 0)
        return H5_ITER_ERROR;
    if (H5Tcommitted(type) > 0)
        self->failed = id_list_add(&self->job->mergeable_types, type, self->error) != 0;
    else
        copy_close(type);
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

/* An attribute, with its value in the stored form, in which equal values have equal bytes. */
typedef struct comparable {
    hid_t attribute;
    hid_t type_id;
    hid_t space;
    model_type *type;
    value_list value;
} comparable;

static int read_value(comparable *self, error_report *error)
{
    size_t count = (size_t)H5Sget_simple_extent_npoints(self->space);
    void *elements = calloc(count ? count : 1, self->type->size);
    if (!elements)
        return error_no_memory(error);
    conversion_request request = {NULL, self->type, self->type_id, H5P_DEFAULT};
    int status = H5Aread(self->attribute, self->type_id, elements) < 0
                     ? error_from_hdf5(error, "cannot read a datatype's attribute")
                     : conversion_write(&request, elements, count, NULL, &self->value, error);
    H5Treclaim(self->type_id, self->space, H5P_DEFAULT, elements);
    free(elements);
    return status;
}

static int comparable_open(hid_t owner, const char *name, comparable *self, error_report *error)
{
    if ((self->attribute = H5Aopen(owner, name, H5P_DEFAULT)) < 0 ||
        (self->type_id = H5Aget_type(self->attribute)) < 0 ||
        (self->space = H5Aget_space(self->attribute)) < 0)
        return error_from_hdf5(error, "cannot open a datatype's attribute");
    if (type_from_hdf5(self->type_id, &self->type, error))
        return -1;
    return type_has_references(self->type) ? 0 : read_value(self, error);
}

static void comparable_close(comparable *self)
{
    value_list_free(&self->value);
    type_release(self->type);
    copy_close(self->space);
    copy_close(self->type_id);
    copy_close(self->attribute);
}

/* References into two files are never the same. */
static bool are_equal(const comparable *a, const comparable *b)
{
    size_t size = a->value.bytes.size;
    if (!type_equal(a->type, b->type) || type_has_references(a->type) ||
        H5Sextent_equal(a->space, b->space) <= 0 || size != b->value.bytes.size)
        return false;
    for (size_t i = 0; type_is_variable(a->type) && i < a->value.count; i++)
        if (a->value.views[i].size != b->value.views[i].size)
            return false;
    return size == 0 || memcmp(a->value.bytes.data, b->value.bytes.data, size) == 0;
}

typedef struct comparison {
    hid_t other;
    error_report *error;
    bool failed;
} comparison;

static herr_t stop_at_difference(hid_t owner, const char *name, const H5A_info_t *info,
                                 void *context)
{
    (void)info;
    comparison *self = context;
    if (H5Aexists(self->other, name) <= 0)
        return H5_ITER_STOP;
    comparable own = {0}, other = {0};
    self->failed = comparable_open(owner, name, &own, self->error) ||
                   comparable_open(self->other, name, &other, self->error);
    bool equal = !self->failed && are_equal(&own, &other);
    comparable_close(&own);
    comparable_close(&other);
    if (self->failed)
        return H5_ITER_ERROR;
    return equal ? H5_ITER_CONT : H5_ITER_STOP;
}

static int have_same_attributes(hid_t type, hid_t other, bool *same, error_report *error)
{
    H5O_info2_t own_info, other_info;
    comparison self = {other, error, false};
    herr_t result;
    if (H5Oget_info3(type, &own_info, H5O_INFO_NUM_ATTRS) < 0 ||
        H5Oget_info3(other, &other_info, H5O_INFO_NUM_ATTRS) < 0 ||
        (result = H5Aiterate2(type, H5_INDEX_NAME, H5_ITER_INC, NULL, stop_at_difference, &self)) <
            0)
        return self.failed ? -1 : error_from_hdf5(error, "cannot compare datatypes' attributes");
    *same = result == H5_ITER_CONT && own_info.num_attrs == other_info.num_attrs;
    return 0;
}

int copy_match_type(const copy_job *job, hid_t type, hid_t *match, error_report *error)
{
    *match = 0;
    for (size_t i = 0; i < job->mergeable_types.count && !*match; i++) {
        hid_t candidate = job->mergeable_types.ids[i];
        bool same = H5Tequal(type, candidate) > 0;
        if (same && !(job->flags & H5O_COPY_WITHOUT_ATTR_FLAG) &&
            have_same_attributes(type, candidate, &same, error))
            return -1;
        *match = same ? candidate : 0;
    }
    return 0;
}
