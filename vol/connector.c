/* The entry points that the loader calls, and the callbacks that concern no one object. */
#include "vol/connector.h"

#include "H5VLzarr.h"
#include "common/runtime.h"
#include "common/stats.h"
#include "vol/attribute/attribute.h"
#include "vol/core/id.h"
#include "vol/core/operations.h"
#include "vol/core/report.h"
#include "vol/dataset/dataset.h"
#include "vol/datatype/datatype.h"
#include "vol/file/file.h"
#include "vol/group/group.h"
#include "vol/link/link.h"
#include "vol/object/object.h"

#include <H5PLextern.h>
#include <stdlib.h>
#include <string.h>

/* For the loader. Neither calls HDF5. */
H5VL_ZARR_API void vol_zarr_add_stats(H5zarr_stats_t *total);
H5VL_ZARR_API void *vol_zarr_host(void);

/* What a store can do. */
static const uint64_t CAPABILITIES =
    H5VL_CAP_FLAG_ATTR_BASIC | H5VL_CAP_FLAG_ATTR_MORE | H5VL_CAP_FLAG_DATASET_BASIC |
    H5VL_CAP_FLAG_DATASET_MORE | H5VL_CAP_FLAG_FILE_BASIC | H5VL_CAP_FLAG_FILE_MORE |
    H5VL_CAP_FLAG_GROUP_BASIC | H5VL_CAP_FLAG_GROUP_MORE | H5VL_CAP_FLAG_LINK_BASIC |
    H5VL_CAP_FLAG_LINK_MORE | H5VL_CAP_FLAG_OBJECT_BASIC | H5VL_CAP_FLAG_OBJECT_MORE |
    H5VL_CAP_FLAG_REF_BASIC | H5VL_CAP_FLAG_REF_MORE | H5VL_CAP_FLAG_OBJ_REF |
    H5VL_CAP_FLAG_REG_REF | H5VL_CAP_FLAG_ATTR_REF | H5VL_CAP_FLAG_STORED_DATATYPES |
    H5VL_CAP_FLAG_CREATION_ORDER | H5VL_CAP_FLAG_ITERATE | H5VL_CAP_FLAG_STORAGE_SIZE |
    H5VL_CAP_FLAG_BY_IDX | H5VL_CAP_FLAG_GET_PLIST | H5VL_CAP_FLAG_FLUSH_REFRESH |
    H5VL_CAP_FLAG_EXTERNAL_LINKS | H5VL_CAP_FLAG_HARD_LINKS | H5VL_CAP_FLAG_SOFT_LINKS |
    H5VL_CAP_FLAG_TRACK_TIMES | H5VL_CAP_FLAG_FILTERS | H5VL_CAP_FLAG_FILL_VALUES |
    H5VL_CAP_FLAG_MOUNT | H5VL_CAP_FLAG_UD_LINKS;

/* The connector's info is its option string, from malloc. It is only copied here: a failure would
 * break HDF5's start-up, so it is parsed when a file is opened. */
static void *copy_info(const void *info)
{
    return strdup(info);
}

static herr_t compare_info(int *order, const void *first, const void *second)
{
    *order = strcmp(first, second);
    return 0;
}

static herr_t free_info(void *info)
{
    free(info);
    return 0;
}

static herr_t info_to_text(const void *info, char **text)
{
    size_t size = strlen(info) + 1;
    *text = H5allocate_memory(size, false);
    if (!*text)
        return -1;
    memcpy(*text, info, size);
    return 0;
}

static herr_t info_from_text(const char *text, void **info)
{
    *info = strdup(text ? text : "");
    return *info ? 0 : -1;
}

/* We claim to end in the native connector: see core/anchor.h. */
static herr_t get_class(void *object, H5VL_get_conn_lvl_t level, const H5VL_class_t **class)
{
    (void)object;
    *class = level == H5VL_GET_CONN_LVL_CURR ? connector_class() : native_vol;
    return 0;
}

static herr_t get_capabilities(const void *info, uint64_t *flags)
{
    (void)info;
    *flags = CAPABILITIES;
    return 0;
}

static herr_t query_optional(void *object, H5VL_subclass_t family, int operation, uint64_t *flags)
{
    const vol_handle *handle = object;
    *flags = 0;
    if (operation >= H5VL_RESERVED_NATIVE_OPTIONAL)
        return 0;
    if (handle->tag == HANDLE_STORE && family == H5VL_SUBCLS_DATASET) {
        *flags = dataset_optional_flags(operation);
        return 0;
    }
    if (handle->tag == HANDLE_STORE && family == H5VL_SUBCLS_FILE && !file_supports(operation))
        return 0;
    return native_vol->introspect_cls.opt_query(handle_native_object(handle), family, operation,
                                                flags);
}

void vol_zarr_add_stats(H5zarr_stats_t *total)
{
    total->requests += stats_get(STATS_REQUESTS);
    total->retries += stats_get(STATS_RETRIES);
    total->bytes_read += stats_get(STATS_BYTES_READ);
    total->bytes_written += stats_get(STATS_BYTES_WRITTEN);
    total->cache_hits += stats_get(STATS_CACHE_HITS);
    total->cache_misses += stats_get(STATS_CACHE_MISSES);
}

static void get_stats(const get_stats_arguments *arguments)
{
    H5zarr_stats_t stats = {0};
    vol_zarr_add_stats(&stats);
    memset(arguments->stats, 0, arguments->size);
    memcpy(arguments->stats, &stats,
           arguments->size < sizeof stats ? arguments->size : sizeof stats);
}

static herr_t on_optional(void *object, H5VL_optional_args_t *arguments, hid_t transfer_list,
                          void **request)
{
    (void)object, (void)transfer_list, (void)request;
    if (arguments->op_type == OPERATION_GET_STATS) {
        get_stats(arguments->args);
        return 0;
    }
    error_report error;
    error_format(&error, ERROR_UNSUPPORTED, "unknown operation %d", arguments->op_type);
    return report_push(&error, H5E_VOL);
}

/* HDF5 may unload the library next, so no thread of ours can stay. Nothing here may call HDF5: the
 * ID whose close has brought this about is still listed, and its handle is freed. */
static herr_t on_terminate(void)
{
    runtime_shutdown();
    return 0;
}

/* Set when the library is loaded, since C cannot build a constant from those of other files. */
static H5VL_class_t class;

__attribute__((constructor)) static void assemble_class(void)
{
    class = (H5VL_class_t){
        .version = H5VL_VERSION,
        .value = H5VL_ZARR_VALUE,
        .name = H5VL_ZARR_NAME,
        .conn_version = 1,
        .cap_flags = CAPABILITIES,
        .terminate = on_terminate,
        .info_cls = {.copy = copy_info,
                     .cmp = compare_info,
                     .free = free_info,
                     .to_str = info_to_text,
                     .from_str = info_from_text},
        .wrap_cls = wrap_callbacks,
        .attr_cls = attribute_callbacks,
        .dataset_cls = dataset_callbacks,
        .datatype_cls = datatype_callbacks,
        .file_cls = file_callbacks,
        .group_cls = group_callbacks,
        .link_cls = link_callbacks,
        .object_cls = object_callbacks,
        .introspect_cls = {get_class, get_capabilities, query_optional},
        .blob_cls = blob_callbacks,
        .token_cls = token_callbacks,
        .optional = on_optional,
    };
}

const H5VL_class_t *connector_class(void)
{
    return &class;
}

/* Tells which HDF5 this copy of the library is bound to. */
void *vol_zarr_host(void)
{
    return (void *)H5get_libversion;
}

H5VL_ZARR_API H5PL_type_t H5PLget_plugin_type(void)
{
    return H5PL_TYPE_VOL;
}

H5VL_ZARR_API const void *H5PLget_plugin_info(void)
{
    return connector_class();
}
