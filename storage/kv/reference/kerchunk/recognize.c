/* Telling references from any other file. */
#include "common/encoding.h"
#include "storage/kv/descriptors.h"
#include "storage/kv/reference/decompress.h"
#include "storage/kv/reference/kerchunk/kerchunk.h"
#include "storage/kv/reference/kerchunk/table.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    GLANCE_SIZE = 64,
    HEAD_SIZE = 256 << 10 /* more than a block of zstd */
};

void kerchunk_skip_mark(byte_view *text)
{
    (void)table_skip(text, "\xEF\xBB\xBF");
}

static bool starts_object(byte_view head)
{
    kerchunk_skip_mark(&head);
    return table_skip(&head, "{");
}

/* Version 0 has no name of its own, and its documents may come after any number of chunks. */
static bool starts_with_chunk(byte_view head)
{
    json_member member = {0};
    if (!json_next_member(&head, &member))
        return false;
    uint8_t last = member.key.data[member.key.size - 2];
    return last >= '0' && last <= '9' &&
           (table_skip(&member.value, "\"base64:") ||
            (table_skip(&member.value, "[") && table_skip(&member.value, "\"")));
}

bool kerchunk_is_compressed(byte_view head)
{
    return head.size >= 4 && memcmp(head.data, "\x28\xB5\x2F\xFD", 4) == 0;
}

static bool is_plain_head(byte_view head)
{
    static const char *const signs[] = {"\"refs\"",  "\"templates\"", "\"gen\"",    ".zgroup\"",
                                        ".zarray\"", ".zattrs\"",     "zarr.json\""};
    if (head.size == 0 || !starts_object(head))
        return false;
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (memmem(head.data, head.size, signs[i], strlen(signs[i])))
            return true;
    kerchunk_skip_mark(&head);
    return starts_with_chunk(head);
}

bool kerchunk_is_head(byte_view head)
{
    if (!kerchunk_is_compressed(head))
        return is_plain_head(head);
    byte_buffer plain = {0};
    (void)!reference_decompress(head, HEAD_SIZE, &plain, ERROR_IGNORED); /* it has no end */
    bool is_head = is_plain_head(buffer_view(&plain));
    buffer_free(&plain);
    return is_head;
}

/* An HDF5 file's user block may hold anything, even its own references. */
static bool has_hdf5_signature(int file, off_t size)
{
    static const char signature[] = "\211HDF\r\n\032\n";
    char found[sizeof signature - 1];
    for (off_t at = 512; at < size; at *= 2)
        if (pread(file, found, sizeof found, at) == sizeof found &&
            memcmp(found, signature, sizeof found) == 0)
            return true;
    return false;
}

static bool file_is_references(int file, off_t size)
{
    uint8_t glance[GLANCE_SIZE];
    ssize_t length = pread(file, glance, sizeof glance, 0);
    byte_view start = {glance, length > 0 ? (size_t)length : 0};
    if (!starts_object(start) && !kerchunk_is_compressed(start))
        return false;
    uint8_t *head = malloc(HEAD_SIZE);
    length = head ? pread(file, head, HEAD_SIZE, 0) : 0;
    bool is_head = length > 0 && kerchunk_is_head((byte_view){head, (size_t)length});
    free(head);
    return is_head && !has_hdf5_signature(file, size);
}

bool kerchunk_recognizes(const char *path, const struct stat *inode)
{
    error_report error;
    int file;
    if (!S_ISREG(inode->st_mode))
        return false;
    descriptors_claim();
    do
        if ((file = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
            error_format_system(&error, errno, "open failed");
    while (file < 0 && descriptors_retry(&error));
    bool is_references = file >= 0 && file_is_references(file, inode->st_size);
    if (file >= 0)
        close(file);
    descriptors_release();
    return is_references;
}

bool kerchunk_is_suggested(const kv_store *store)
{
    static const char *const suffixes[] = {".json", ".json.zst", ".json.zstd"};
    const char *location = kv_location(store);
    for (size_t i = 0, length = strlen(location); i < COUNT_OF(suffixes); i++)
        if (length > strlen(suffixes[i]) &&
            ascii_casecmp(location + length - strlen(suffixes[i]), suffixes[i]) == 0)
            return true;
    return false;
}

int kerchunk_refuse_parquet(byte_view zmetadata, error_report *error)
{
    static const char SIGN[] = "\"record_size\"";
    if (zmetadata.size == 0 || !memmem(zmetadata.data, zmetadata.size, SIGN, strlen(SIGN)))
        return 0;
    for (json_member member = {0}; json_next_member(&zmetadata, &member);)
        if (views_equal(member.key, view_of_text(SIGN)))
            return error_set(error, ERROR_UNSUPPORTED,
                             "it holds kerchunk references in Parquet, which is not supported; "
                             "save them as JSON");
    return 0;
}
