/* The pages of ListObjectsV2. */
#include "common/encoding.h"
#include "storage/kv/cloud/s3/internal.h"
#include "storage/kv/cloud/xml.h"

#include <stdlib.h>
#include <string.h>

typedef struct page_reader {
    bucket_page *page;
    bool is_escaped;
    bool is_truncated;
} page_reader;

static int set_name(const page_reader *reader, const char *text, error_report *error)
{
    byte_buffer *name = &reader->page->name;
    if (bucket_set_text(name, text, error) < 0)
        return -1;
    if (!reader->is_escaped)
        return 0;
    for (char *plus = (char *)name->data; (plus = strchr(plus, '+'));)
        *plus = ' ';
    char *plain = curl_easy_unescape(NULL, (char *)name->data, 0, NULL);
    int status = plain ? bucket_set_text(name, plain, error) : error_no_memory(error);
    curl_free(plain);
    return status;
}

static int visit(void *context, const char *parent, const char *name, const char *text,
                 error_report *error)
{
    page_reader *reader = context;
    bucket_page *page = reader->page;
    if (strcmp(name, "Key") == 0 ||
        (strcmp(name, "Prefix") == 0 && strcmp(parent, "CommonPrefixes") == 0))
        return set_name(reader, text, error);
    if (strcmp(name, "Contents") == 0 || strcmp(name, "CommonPrefixes") == 0)
        return bucket_add_entry(page, strcmp(name, "Contents") != 0, error);
    if (strcmp(name, "NextContinuationToken") == 0)
        return bucket_set_text(&page->token, text, error);
    if (strcmp(name, "Size") == 0)
        page->size = strtoull(text, NULL, 10);
    if (strcmp(name, "ETag") == 0)
        page->version = stored_hash(text, strlen(text));
    if (strcmp(name, "IsTruncated") == 0)
        reader->is_truncated = strcmp(text, "true") == 0;
    return 0;
}

int s3_read_page(bucket_page *page, byte_view reply, error_report *error)
{
    char encoding[8];
    /* This element may come after the names that it applies to. */
    page_reader reader = {page, .is_escaped =
                                    xml_find(reply, "EncodingType", encoding, sizeof encoding) &&
                                    strcmp(encoding, "url") == 0};
    if (xml_visit(reply, visit, &reader, error) < 0)
        return -1;
    if (!reader.is_truncated)
        page->token.size = 0;
    else if (page->token.size == 0)
        return error_set(error, ERROR_IO, "the server cut the listing short, with no way to go on");
    return 0;
}

int s3_ask_for_page(http_call *call, const bucket_page *page)
{
    call->expects = "ListBucketResult";
    if ((page->token.size > 0 &&
         call_add_query(call, "continuation-token", (char *)page->token.data) < 0) ||
        (page->request->operation == KV_LIST && call_add_query(call, "delimiter", "/") < 0) ||
        call_add_query(call, "encoding-type", "url") < 0 ||
        call_add_query(call, "list-type", "2") < 0)
        return -1;
    return *page->prefix ? call_add_query(call, "prefix", page->prefix) : 0;
}
