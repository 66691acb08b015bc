/* Finding an archive behind a URL, and reading its directory. */
#include "common/encoding.h"
#include "common/runtime.h"
#include "storage/kv/cloud/zip/internal.h"
#include "storage/kv/cloud/zip/remote_zip.h"
#include "storage/kv/zip/header.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/param.h>

enum {
    HEAD_SIZE = 64 << 10,
    TAIL_SIZE = 128 << 10, /* the longest comment, or the records of a thousand entries */
};

bool remote_zip_is_suggested(const char *location)
{
    const char *suffix = strrchr(location, '.');
    return suffix && (ascii_casecmp(suffix, ".zip") == 0 || ascii_casecmp(suffix, ".ozx") == 0);
}

static kv_capabilities capabilities(const kv_store *store)
{
    return ((const remote_zip *)store)->capabilities;
}

static kv_identity identity(const kv_store *store)
{
    return kv_identity_of(((const remote_zip *)store)->cloud);
}

static void free_zip(remote_zip *zip)
{
    buffer_free(&zip->head.bytes);
    buffer_free(&zip->tail.bytes);
    zip_index_free(&zip->index);
    free(zip);
}

static void destroy(kv_store *store)
{
    remote_zip *zip = (remote_zip *)store;
    (void)kv_close(zip->cloud, ERROR_IGNORED); /* nothing was written */
    free_zip(zip);
}

static int fetch_piece(const remote_zip *zip, uint64_t offset, uint64_t size, zip_piece *piece,
                       error_report *error)
{
    kv_request request = range_request(zip, offset, size);
    request.status = kv_run(zip->cloud, &request);
    return range_take(zip, &request, piece, error);
}

static int read_range(void *context, uint64_t offset, void *bytes, size_t size, error_report *error)
{
    zip_piece fetched = {0}, *kept = range_find(context, offset, size);
    int status = !kept && fetch_piece(context, offset, size, &fetched, error) < 0
                     ? -1
                     : piece_read(kept ? kept : &fetched, offset, bytes, size, error);
    buffer_free(&fetched.bytes);
    return status;
}

/* The head goes first because it gives the size: Azure sends a whole object for its suffix. */
static int fetch_head(remote_zip *zip, error_report *error)
{
    kv_request request = range_request(zip, 0, HEAD_SIZE);
    request.condition = KV_ALWAYS;
    kv_status status = kv_run(zip->cloud, &request);
    zip->head.bytes = request.body;
    zip->version = request.version;
    zip->size = status == KV_OK ? request.object_size : 0;
    /* Many a server forbids a name that has no object, or that is a directory. */
    if (status != KV_FAILED || request.error.system_code == EACCES)
        return 0;
    *error = request.error;
    return -1;
}

/* Each doubling of a user block costs a request beyond the head, so the head decides if it can. */
static int recognize(remote_zip *zip, zip_kind *kind, error_report *error)
{
    zip_source source = {read_range, zip};
    uint64_t *user_block = &zip->capabilities.user_block;
    if (fetch_head(zip, error) < 0 ||
        zip_header_find(&source, zip->head.bytes.size, kind, user_block, error) < 0)
        return -1;
    return *kind == ZIP_NONE ? zip_header_find(&source, zip->size, kind, user_block, error) : 0;
}

static int load(remote_zip *zip, zip_kind kind, error_report *error)
{
    zip_directory directory;
    uint64_t tail_size = MIN(zip->size, TAIL_SIZE);
    if (zip->cloud->is_writable)
        return error_set(error, ERROR_READ_ONLY,
                         "a zip archive behind a URL is read-only: change a copy on disk and "
                         "upload it, or remove the archive first");
    if ((zip->size > HEAD_SIZE &&
         fetch_piece(zip, zip->size - tail_size, tail_size, &zip->tail, error) < 0) ||
        zip_load(&(zip_source){read_range, zip}, zip->size, kind != ZIP_FOREIGN, &directory,
                 &zip->index, error) < 0)
        return -1;
    zip->capabilities.can_list = true;
    zip->capabilities.is_amended = kind != ZIP_FOREIGN && !directory.is_patchable;
    zip->base.location = text_format(error, "%s", kv_location(zip->cloud));
    return zip->base.location ? 0 : -1;
}

int remote_zip_wrap(kv_store **store, error_report *error)
{
    static const kv_backend backend = {.capabilities = capabilities,
                                       .identity = identity,
                                       .start = remote_zip_start,
                                       .destroy = destroy};
    if ((*store)->backend == &backend)
        return 0;
    remote_zip *zip = malloc(sizeof *zip);
    if (!zip)
        return error_no_memory(error);
    *zip = (remote_zip){.base = {.backend = &backend, .settings = (*store)->settings},
                        .cloud = *store,
                        .capabilities = kv_capabilities_of(*store)};
    zip_kind kind;
    int status = recognize(zip, &kind, error);
    if (status < 0 || kind == ZIP_NONE || (status = load(zip, kind, error)) < 0) {
        free_zip(zip);
        return status;
    }
    runtime_store_opened();
    *store = &zip->base;
    return 0;
}
