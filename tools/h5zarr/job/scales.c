/* The bookkeeping of dimension scales and netCDF, in a result that has only some variables. */
#include "job/axes.h"
#include "job/choices.h"
#include "storage/model/attribute/convention.h"
#include "vol/core/id.h"

#include <stdlib.h>
#include <string.h>

bool variables_may_change(const convert_job *job, const char *attribute)
{
    return job->layout->variables.names &&
           (strcmp(attribute, SCALE_USERS) == 0 || strcmp(attribute, NETCDF_ID) == 0 ||
            strcmp(attribute, NETCDF_AXES) == 0);
}

/* Moves the users that are still there to the front, and gives their number. */
static hsize_t compact_users(const block_buffer *users)
{
    const type_member *reference = &users->type->members[0];
    size_t size = users->type->size, count = block_elements(&users->block), kept = 0;
    uint8_t *elements = users->elements;
    for (size_t i = 0; i < count; i++)
        if (!view_is_zero(
                (byte_view){elements + i * size + reference->offset, reference->type->size}))
            memmove(elements + kept++ * size, elements + i * size, size);
    memset(elements + kept * size, 0, (count - kept) * size);
    return kept;
}

/* HDF5's functions for scales fail on a null reference. */
static int drop_lost_users(hid_t scale, error_report *error)
{
    hid_t attribute = H5Aopen(scale, SCALE_USERS, H5P_DEFAULT), space = 0;
    block_buffer users;
    int status = -1;
    if (block_buffer_init(&users, attribute, error) < 0 ||
        block_read_attribute(attribute, &users, error) < 0)
        goto done;
    status = 0;
    hsize_t count = block_elements(&users.block);
    hsize_t kept = users.type->kind == TYPE_COMPOUND && type_has_references(users.type)
                       ? compact_users(&users)
                       : count;
    if (kept == count)
        goto done;
    id_close(attribute);
    attribute = 0;
    if (H5Adelete(scale, SCALE_USERS) < 0 ||
        (kept > 0 && ((space = H5Screate_simple(1, &kept, NULL)) < 0 ||
                      (attribute = H5Acreate2(scale, SCALE_USERS, users.type_id, space, H5P_DEFAULT,
                                              H5P_DEFAULT)) < 0 ||
                      H5Awrite(attribute, users.type_id, users.elements) < 0)))
        status = error_from_hdf5(error, "cannot update its users");
done:
    block_buffer_free(&users);
    id_close(space);
    id_close(attribute);
    return status;
}

typedef struct kept_dimensions {
    int *ids;
    size_t count;
} kept_dimensions;

/* Programs take the dimensions of a classic file to be numbered without gaps. */
static int renumber(hid_t dataset, const char *name, const kept_dimensions *kept,
                    error_report *error)
{
    int ids[MAX_RANK], id;
    unsigned count = 0;
    for (; count < MAX_RANK && (id = axis_netcdf_id(dataset, ".", name, count)) >= 0; count++) {
        ids[count] = 0;
        for (size_t i = 0; i < kept->count; i++)
            ids[count] += kept->ids[i] < id;
    }
    if (count == 0)
        return 0;
    hid_t attribute = H5Aopen(dataset, name, H5P_DEFAULT);
    int status = H5Awrite(attribute, H5T_NATIVE_INT, ids) < 0
                     ? error_from_hdf5(error, "cannot update %s", name)
                     : 0;
    id_close(attribute);
    return status;
}

static int mend(hid_t result, const char *path, const kept_dimensions *kept, error_report *error)
{
    hid_t dataset = H5Dopen2(result, path, H5P_DEFAULT);
    int status = 0;
    if (dataset < 0)
        return error_set(
            error, ERROR_INVALID,
            "%s is in a group with several names: give --variables the same one for all", path);
    if ((H5Aexists(dataset, SCALE_USERS) > 0 && drop_lost_users(dataset, error) < 0) ||
        renumber(dataset, NETCDF_ID, kept, error) < 0 ||
        renumber(dataset, NETCDF_AXES, kept, error) < 0)
        status = error_wrap(error, "%s", path);
    id_close(dataset);
    return status;
}

int variables_mend_scales(const convert_job *job, hid_t result, error_report *error)
{
    const convert_source *first = &job->first;
    if (!job->layout->variables.names)
        return 0;
    kept_dimensions kept = {calloc(first->count + 1, sizeof *kept.ids), 0};
    if (!kept.ids)
        return error_no_memory(error);
    for (size_t i = 0; i < first->count; i++) {
        const char *path = first->datasets[i].path;
        if (H5Aexists_by_name(first->file, path, SCALE_CLASS, H5P_DEFAULT) > 0 &&
            (kept.ids[kept.count] = axis_netcdf_id(first->file, path, NETCDF_ID, 0)) >= 0)
            kept.count++;
    }
    int status = 0;
    for (size_t i = 0; status == 0 && i < first->count; i++)
        status = mend(result, first->datasets[i].path, &kept, error);
    free(kept.ids);
    return status;
}
