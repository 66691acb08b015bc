/* Copies an object's attributes, in their order. */
#include "vol/copy/job.h"
#include "vol/core/report.h"

#include <stdlib.h>

typedef struct attribute_walk {
    const copy_pair *pair;
    error_report *error;
    bool failed;
} attribute_walk;

typedef struct open_attribute {
    hid_t original;
    hid_t type;
    hid_t space;
    hid_t copy;
} open_attribute;

static int create_copy(const copy_pair *pair, const char *name, open_attribute *attribute,
                       error_report *error)
{
    hid_t usable;
    if (copy_type_for_use(pair->job, attribute->type, &usable, error))
        return -1;
    hid_t list = H5Aget_create_plist(attribute->original);
    if (list >= 0)
        attribute->copy = H5Acreate2(pair->copy, name, usable, attribute->space, list, H5P_DEFAULT);
    int status = attribute->copy < 0 ? error_from_hdf5(error, "cannot create it") : 0;
    copy_close(list);
    copy_close(usable);
    return status;
}

/* Another program's JSON, such as OME's metadata, would otherwise turn into a string. */
static int keep_json(const open_attribute *attribute, error_report *error)
{
    const vol_handle *original = handle_of_id(attribute->original);
    const vol_handle *copy = handle_of_id(attribute->copy);
    if (!original || !copy || original->tag != HANDLE_STORE || copy->tag != HANDLE_STORE)
        return 0;
    return model_attribute_copy_json(original->attribute, copy->attribute, error);
}

static int copy_value(const copy_pair *pair, const open_attribute *attribute,
                      const copy_buffer *buffer, error_report *error)
{
    hssize_t count = H5Sget_simple_extent_npoints(attribute->space);
    if (count <= 0)
        return count < 0 ? error_from_hdf5(error, "cannot count its elements") : 0;
    void *elements = calloc((size_t)count, buffer->element_size);
    if (!elements)
        return error_no_memory(error);

    int status = 0;
    if (H5Aread(attribute->original, buffer->type, elements) < 0)
        status = error_from_hdf5(error, "cannot read it");
    if (status == 0 && pair->pass == PASS_REFERENCES)
        status = copy_redirect_references(pair, buffer->type, elements, (size_t)count, error);
    if (status == 0 && H5Awrite(attribute->copy, buffer->type, elements) < 0)
        status = error_from_hdf5(error, "cannot write it");
    if (buffer->is_variable)
        H5Treclaim(buffer->type, attribute->space, H5P_DEFAULT, elements);
    free(elements);
    return status ? -1 : keep_json(attribute, error);
}

static int copy_opened(const copy_pair *pair, const char *name, open_attribute *attribute,
                       error_report *error)
{
    copy_buffer buffer;
    if (copy_buffer_describe(pair, attribute->type, &buffer, error))
        return -1;
    int status = 0;
    /* Each is created in the first pass, to keep their order. */
    if (pair->pass == PASS_FIRST)
        status = create_copy(pair, name, attribute, error);
    else if (buffer.is_due && (attribute->copy = H5Aopen(pair->copy, name, H5P_DEFAULT)) < 0)
        status = error_from_hdf5(error, "cannot open its copy");
    if (status == 0 && buffer.is_due)
        status = copy_value(pair, attribute, &buffer, error);
    copy_close(buffer.type);
    return status;
}

static herr_t copy_attribute(hid_t owner, const char *name, const H5A_info_t *info, void *context)
{
    (void)info;
    attribute_walk *walk = context;
    open_attribute attribute = {.copy = H5I_INVALID_HID};
    int status;
    if ((attribute.original = H5Aopen(owner, name, H5P_DEFAULT)) < 0 ||
        (attribute.type = H5Aget_type(attribute.original)) < 0 ||
        (attribute.space = H5Aget_space(attribute.original)) < 0)
        status = error_from_hdf5(walk->error, "cannot open it");
    else
        status = copy_opened(walk->pair, name, &attribute, walk->error);
    copy_close(attribute.copy);
    copy_close(attribute.space);
    copy_close(attribute.type);
    copy_close(attribute.original);
    walk->failed = status != 0;
    return walk->failed ? error_wrap(walk->error, "attribute %s", name) : H5_ITER_CONT;
}

static hid_t creation_list(hid_t object)
{
    switch (H5Iget_type(object)) {
    case H5I_GROUP:
        return H5Gget_create_plist(object);
    case H5I_DATASET:
        return H5Dget_create_plist(object);
    default:
        return H5Tget_create_plist(object);
    }
}

int copy_attributes(const copy_pair *pair, error_report *error)
{
    if (pair->job->flags & H5O_COPY_WITHOUT_ATTR_FLAG)
        return 0;
    attribute_walk walk = {pair, error, false};
    hid_t list = creation_list(pair->original);
    unsigned order;
    int status = 0;
    if (list < 0 || H5Pget_attr_creation_order(list, &order) < 0 ||
        H5Aiterate2(pair->original, order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME,
                    order ? H5_ITER_INC : H5_ITER_NATIVE, NULL, copy_attribute, &walk) < 0)
        status = walk.failed ? -1 : error_from_hdf5(error, "cannot list the attributes");
    copy_close(list);
    return status;
}
