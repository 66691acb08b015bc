/* The kinds of store. */
#include "common/encoding.h"
#include "storage/kv/cloud/azure/azure.h"
#include "storage/kv/cloud/google/google.h"
#include "storage/kv/cloud/s3/s3.h"
#include "storage/kv/cloud/web/web.h"
#include "storage/kv/directory/directory.h"
#include "storage/kv/reference/icechunk/icechunk.h"
#include "storage/kv/reference/kerchunk/kerchunk.h"
#include "storage/kv/resolver/internal.h"
#include "storage/kv/zip/zip.h"

#include <string.h>

/* A kind is known by the scheme of a URL, or else by what lies at a path. The first match wins. */
static const struct {
    const char *scheme;
    bool (*recognizes)(const char *path, const struct stat *inode);
    kv_opener open;
} kinds[] = {
    {"s3://", NULL, s3_open},
    {"gs://", NULL, google_open},
    {"az://", NULL, azure_open},
    {"http://", NULL, web_open},
    {"https://", NULL, web_open},
    {NULL, zip_recognizes, zip_open},
    {NULL, kerchunk_recognizes, open_kerchunk},
    {NULL, icechunk_recognizes, open_icechunk},
    {NULL, directory_recognizes, directory_open},
};

kv_opener opener_of_url(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].scheme && ascii_ncasecmp(name, kinds[i].scheme, strlen(kinds[i].scheme)) == 0)
            return kinds[i].open;
    return NULL;
}

kv_opener opener_of_path(const char *path, const struct stat *inode)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (kinds[i].recognizes && kinds[i].recognizes(path, inode))
            return kinds[i].open;
    return NULL;
}
