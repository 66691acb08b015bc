/* Tokens and blobs. A store's token is laid out as a native address, so the anchor serves it. */
#include "vol/core/handle.h"
#include "vol/core/native.h"
#include "vol/core/report.h"
#include "vol/object/object.h"

static herr_t on_compare(void *object, const H5O_token_t *first, const H5O_token_t *second,
                         int *order)
{
    return native_vol->token_cls.cmp(handle_native_object(object), first, second, order);
}

static herr_t on_to_text(void *object, H5I_type_t type, const H5O_token_t *token, char **text)
{
    return native_vol->token_cls.to_str(handle_native_object(object), type, token, text);
}

static herr_t on_from_text(void *object, H5I_type_t type, const char *text, H5O_token_t *token)
{
    return native_vol->token_cls.from_str(handle_native_object(object), type, text, token);
}

const H5VL_token_class_t token_callbacks = {on_compare, on_to_text, on_from_text};

/* A store keeps variable-length data in its chunks, so HDF5 has no blobs to ask it for. */
static void *file_with_blobs(void *object)
{
    /* A native open of a file that was first opened through this connector is not wrapped. */
    if (!handle_is_ours(object))
        return object;
    const vol_handle *handle = object;
    if (handle->tag == HANDLE_NATIVE)
        return handle->native;
    report_refuse(H5E_VOL, ERROR_UNSUPPORTED, "a Zarr store has no heap of blobs");
    return NULL;
}

static herr_t on_blob_put(void *object, const void *data, size_t size, void *id, void *context)
{
    void *file = file_with_blobs(object);
    return file ? native_vol->blob_cls.put(file, data, size, id, context) : -1;
}

static herr_t on_blob_get(void *object, const void *id, void *data, size_t size, void *context)
{
    void *file = file_with_blobs(object);
    return file ? native_vol->blob_cls.get(file, id, data, size, context) : -1;
}

static herr_t on_blob_specific(void *object, void *id, H5VL_blob_specific_args_t *arguments)
{
    void *file = file_with_blobs(object);
    return file ? native_vol->blob_cls.specific(file, id, arguments) : -1;
}

const H5VL_blob_class_t blob_callbacks = {
    .put = on_blob_put,
    .get = on_blob_get,
    .specific = on_blob_specific,
};
