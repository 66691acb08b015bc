/* The provider, and the calls of its listings, copies and uploads. */
#include "common/encoding.h"
#include "storage/kv/cloud/azure/azure.h"
#include "storage/kv/cloud/azure/internal.h"
#include "storage/kv/cloud/xml.h"

#include <stdlib.h>
#include <string.h>

enum {
    BLOCK_ID_SIZE = 16 + 8 + 1
};

static int ask_for_page(http_call *call, const bucket_page *page)
{
    call->expects = "EnumerationResults";
    if (call_add_query(call, "comp", "list") < 0 ||
        (page->request->operation == KV_LIST && call_add_query(call, "delimiter", "/") < 0) ||
        (page->token.size > 0 && call_add_query(call, "marker", (char *)page->token.data) < 0) ||
        (*page->prefix && call_add_query(call, "prefix", page->prefix) < 0))
        return -1;
    return call_add_query(call, "restype", "container");
}

typedef struct page_reader {
    bucket_page *page;
    bool is_directory; /* of a hierarchical namespace */
} page_reader;

static int visit(void *context, const char *parent, const char *name, const char *text,
                 error_report *error)
{
    page_reader *reader = context;
    bucket_page *page = reader->page;
    (void)parent;
    if (strcmp(name, "Name") == 0) {
        reader->is_directory = false;
        return bucket_set_text(&page->name, text, error);
    }
    if (strcmp(name, "BlobPrefix") == 0 || (strcmp(name, "Blob") == 0 && !reader->is_directory))
        return bucket_add_entry(page, strcmp(name, "Blob") != 0, error);
    if (strcmp(name, "NextMarker") == 0)
        return bucket_set_text(&page->token, text, error);
    if (strcmp(name, "Content-Length") == 0)
        page->size = strtoull(text, NULL, 10);
    if (strcmp(name, "Etag") == 0)
        page->version = stored_hash(text, strlen(text));
    if (strcmp(name, "ResourceType") == 0)
        reader->is_directory = strcmp(text, "directory") == 0;
    return 0;
}

static int read_page(bucket_page *page, byte_view reply, error_report *error)
{
    return xml_visit(reply, visit, &(page_reader){.page = page}, error);
}

static int name_source(http_call *call, const char *path)
{
    const azure_store *store = (const azure_store *)call->store;
    return header_add(&call->headers, &call->error, "x-ms-copy-source: %s/%s%s%s",
                      store->container_url, path, store->sas ? "?" : "", either(store->sas, ""));
}

/* All writers of a blob share its uncommitted blocks, so an ID tells the upload too. It must be
 * base64, which any 24 digits are. */
static const char *block_id(const bucket_upload *upload, size_t index, char id[BLOCK_ID_SIZE])
{
    (void)snprintf(id, BLOCK_ID_SIZE, "%.16s%08x", upload->id, (unsigned)index);
    return id;
}

static int send_block(http_call *call, const bucket_upload *upload, size_t index)
{
    char id[BLOCK_ID_SIZE];
    if (call_add_query(call, "blockid", block_id(upload, index, id)) < 0)
        return -1;
    return call_add_query(call, "comp", "block");
}

static int commit_blocks(http_call *call, const bucket_upload *upload, byte_buffer *body)
{
    char id[BLOCK_ID_SIZE];
    error_report *error = &call->error;
    if (buffer_printf(body, error, "<?xml version=\"1.0\" encoding=\"utf-8\"?><BlockList>") < 0)
        return -1;
    for (size_t i = 0; i < upload->part_count; i++)
        if (xml_append(body, "Latest", block_id(upload, i, id), error) < 0)
            return -1;
    if (buffer_printf(body, error, "</BlockList>") < 0 ||
        call_add_query(call, "comp", "blocklist") < 0)
        return -1;
    return cloud_add_etag_condition(call, upload->request);
}

static int renew(http_store *store, error_report *error)
{
    return credentials_renew(&((azure_store *)store)->supply, error);
}

static void release(bucket_store *bucket)
{
    azure_store *store = (azure_store *)bucket;
    buffer_free(&store->key);
    pool_free(&store->texts);
}

kv_store *azure_open(const char *url, kv_mode mode, const kv_settings *settings,
                     error_report *error)
{
    static const bucket_provider provider = {
        .http = {.address = azure_address,
                 .prepare = azure_prepare,
                 .classify = azure_classify,
                 .renew = renew,
                 .lacks_suffixes = true,
                 .add_condition = cloud_add_etag_condition,
                 .largest_single_put = 64 << 20,
                 .put_in_parts = bucket_put_in_parts},
        .name_marks = "$@.",
        .store_size = sizeof(azure_store),
        .release = release,
        .ask_for_page = ask_for_page,
        .read_page = read_page,
        .name_source = name_source,
        .send_part = send_block,
        .complete_upload = commit_blocks,
    };
    (void)mode;
    return bucket_open(&provider, azure_configure, "az", url, settings, error);
}
