/* Copies an object's attributes, in their order. */
#include "vol/copy/job.h"

typedef struct attribute_walk {
    const copy_pair *pair;
    error_report *error;
    bool failed;
    const vol_handle *from, *to; /* where they are in stores */
} attribute_walk;

static int create_copy(const copy_pair *pair, const char *name, hid_t original, hid_t type,
                       hid_t *copy, error_report *error)
{
    hid_t usable = 0, space = 0, list = 0;
    int status = -1;
    if ((space = H5Aget_space(original)) < 0 || (list = H5Aget_create_plist(original)) < 0) {
        report_take(error, "cannot describe it");
        goto done;
    }
    if (copy_type_for_use(pair->job, type, &usable, error) < 0)
        goto done;
    *copy = H5Acreate2(pair->copy, name, usable, space, list, H5P_DEFAULT);
    status = *copy < 0 ? error_from_hdf5(error, "cannot create it") : 0;
done:
    id_close(list);
    id_close(space);
    id_close(usable);
    return status;
}

/* Another program's JSON, such as OME's metadata, would otherwise turn into a string. */
static int keep_json(hid_t original, hid_t copy, error_report *error)
{
    const vol_handle *from = store_handle_of_id(original), *to = store_handle_of_id(copy);
    if (!from || !to)
        return 0;
    return model_attribute_copy_json(from->attribute, to->attribute, error);
}

static int copy_value(const copy_pair *pair, const char *name, hid_t original, hid_t copy,
                      block_buffer *buffer, error_report *error)
{
    if (block_read_attribute(original, buffer, error) < 0)
        return -1;
    if (block_elements(&buffer->block) == 0)
        return 0;
    if (pair->pass == PASS_REFERENCES && copy_redirect_references(pair, name, buffer, error) < 0)
        return -1;
    if (H5Awrite(copy, buffer->type_id, buffer->elements) < 0)
        return error_from_hdf5(error, "cannot write it");
    return keep_json(original, copy, error);
}

static int copy_attribute(const copy_pair *pair, const char *name, error_report *error)
{
    hid_t original = H5Aopen(pair->original, name, H5P_DEFAULT), copy = 0;
    if (original < 0)
        return error_from_hdf5(error, "cannot open it");
    block_buffer buffer;
    int status = -1;
    /* Each is created in the first pass, even if its value must wait, to keep their order. */
    if (block_buffer_init(&buffer, original, error) < 0 ||
        (pair->pass == PASS_CONTENTS &&
         create_copy(pair, name, original, buffer.type_id, &copy, error) < 0))
        goto done;
    if (!copy_is_due(pair, buffer.type))
        status = 0;
    else if (!copy && (copy = H5Aopen(pair->copy, name, H5P_DEFAULT)) < 0)
        report_take(error, "cannot open its copy");
    else
        status = copy_value(pair, name, original, copy, &buffer, error);
done:
    block_buffer_free(&buffer);
    id_close(copy);
    id_close(original);
    return status;
}

static herr_t on_attribute(hid_t owner, const char *name, const H5A_info_t *info, void *context)
{
    (void)owner, (void)info;
    attribute_walk *walk = context;
    int status = walk->from && walk->to && walk->pair->pass == PASS_CONTENTS
                     ? copy_plain_attribute(walk->from->object, name, walk->to->object, walk->error)
                     : 1;
    walk->failed = (status > 0 ? copy_attribute(walk->pair, name, walk->error) : status) < 0;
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
    attribute_walk walk = {pair, error, .from = store_handle_of_id(pair->original),
                           .to = store_handle_of_id(pair->copy)};
    /* A store's native order is that of creation, whether or not it is tracked. */
    hid_t list = walk.from ? 0 : creation_list(pair->original);
    unsigned order = 0;
    int status = 0;
    if ((!walk.from && (list < 0 || H5Pget_attr_creation_order(list, &order) < 0)) ||
        H5Aiterate2(pair->original, order ? H5_INDEX_CRT_ORDER : H5_INDEX_NAME,
                    order ? H5_ITER_INC : H5_ITER_NATIVE, NULL, on_attribute, &walk) < 0)
        status = walk.failed ? -1 : error_from_hdf5(error, "cannot list the attributes");
    id_close(list);
    return status;
}
