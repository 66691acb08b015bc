/* Writes the result. */
#include "convert/convert.h"
#include "convert/join.h"
#include "convert/layout.h"
#include "core/progress.h"
#include "storage/kv/resolver/resolver.h"
#include "vol/copy/copy.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

static int copy_values(void *context, hid_t original, hid_t copy, error_report *error)
{
    const convert_job *job = context;
    const dataset_pair pair = {job, source_find(&job->first, original), original, copy};
    if (!pair.dataset)
        return error_set(error, ERROR_IO, "it was added meanwhile");
    if (join_write_encoding(pair.dataset, copy, error) < 0 || convert_copy_values(&pair, error) < 0)
        return -1;
    return convert_check_interrupt(error);
}

/* The root group's orders of links and attributes are set when a file is created. */
static hid_t creation_list_like(hid_t file)
{
    unsigned links, attributes;
    hid_t list = H5Fget_create_plist(file), root = H5Gopen2(file, "/", H5P_DEFAULT);
    hid_t root_list = H5Gget_create_plist(root);
    bool succeeded = H5Pget_link_creation_order(root_list, &links) >= 0 &&
                     H5Pget_attr_creation_order(root_list, &attributes) >= 0 &&
                     H5Pset_link_creation_order(list, links) >= 0 &&
                     H5Pset_attr_creation_order(list, attributes) >= 0;
    id_close(root_list);
    id_close(root);
    if (!succeeded)
        id_close(list);
    return succeeded ? list : H5I_INVALID_HID;
}

static int create_result(const convert_job *job, const char *name, hid_t *result,
                         error_report *error)
{
    hid_t list = creation_list_like(job->first.file);
    /* 1.8 is the oldest native format that holds attributes of any size. */
    bool failed = list < 0 ||
                  H5Pset_libver_bounds(job->access_list, H5F_LIBVER_V18, H5F_LIBVER_LATEST) < 0 ||
                  (*result = H5Fcreate(name, H5F_ACC_TRUNC, list, job->access_list)) < 0;
    int status = failed ? convert_cannot("create", name, error) : 0;
    id_close(list);
    return status;
}

static int copy_start(const char *from, const char *to, hsize_t size, error_report *error)
{
    char block[512]; /* a user block is a multiple of this */
    FILE *source = fopen(from, "rb"), *result = source ? fopen(to, "r+b") : NULL;
    bool failed = !result;
    for (hsize_t at = 0; at < size && !failed; at += sizeof block)
        failed = fread(block, sizeof block, 1, source) != 1 ||
                 fwrite(block, sizeof block, 1, result) != 1;
    if (result && fclose(result) != 0)
        failed = true;
    int status = failed ? error_system(error, errno, "cannot copy the user block of %s", from) : 0;
    if (source)
        (void)fclose(source);
    return status;
}

/* The creation list has made room for it, and HDF5 leaves its bytes to the program. */
static int copy_user_block(const convert_job *job, const char *name, error_report *error)
{
    hsize_t size = 0;
    hid_t list = H5Fget_create_plist(job->first.file);
    int status =
        H5Pget_userblock(list, &size) < 0 ? convert_cannot("read", job->first.name, error) : 0;
    id_close(list);
    if (size == 0)
        return status;
    resolved_name source;
    if (resolver_inspect(job->first.name, &source, error) < 0)
        return -1;
    status = copy_start(source.target, name, size, error);
    free(source.target);
    return status;
}

int convert_into(convert_job *job, const char *name, error_report *error)
{
    copy_callbacks callbacks = layout_callbacks(job);
    callbacks.copy_values = copy_values;
    hid_t result = 0;
    int status = -1;
    if (join_sources(job, error) < 0 || create_result(job, name, &result, error) < 0)
        goto done;
    progress_start("converting", job->total_bytes);
    status = copy_file(job->first.file, result, &callbacks, error) < 0
                 ? error_wrap(error, "%s", job->first.name)
                 : variables_mend_scales(job, result, error);
    if (status == 0)
        status = join_write_coverage(job, result, error);
done:
    if (result > 0 && H5Fclose(result) < 0 && status == 0)
        status = error_from_hdf5(error, "cannot finish %s", name);
    return status < 0 ? -1 : copy_user_block(job, name, error);
}
