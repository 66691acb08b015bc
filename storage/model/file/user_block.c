/* The user block of a store that is not one file. */
#include "common/encoding.h"
#include "storage/model/file/file.h"
#include "storage/model/format/hints.h"
#include "storage/model/object/file.h"
#include "storage/model/save/document.h"

enum {
    SMALLEST_USER_BLOCK = 512
};

static const json *hint_member(const model_file *file, const char *key)
{
    return json_get(json_get(hints_of(file->root->document), USER_BLOCK_HINT), key);
}

uint64_t model_file_kept_user_block(const model_file *file)
{
    uint64_t size;
    bool is_valid = json_to_uint64(hint_member(file, "size"), &size) &&
                    size >= SMALLEST_USER_BLOCK && size <= LARGEST_KEPT_USER_BLOCK &&
                    (size & (size - 1)) == 0;
    return is_valid ? size : 0;
}

int model_file_read_kept_user_block(const model_file *file, void *bytes, error_report *error)
{
    const char *text = json_text(hint_member(file, "bytes"));
    uint64_t size = model_file_kept_user_block(file);
    byte_buffer start = {0};
    int status = 0;
    memset(bytes, 0, size);
    if (!text || base64_decode(text, &start, error) < 0 || start.size > size)
        status = error_set(error, ERROR_CORRUPT, "the root's hint " USER_BLOCK_HINT " is damaged");
    else if (start.size > 0)
        memcpy(bytes, start.data, start.size);
    buffer_free(&start);
    return status;
}

int model_file_keep_user_block(model_file *file, byte_view bytes, error_report *error)
{
    json *hint = hints_member(hints_of(file->root->document), USER_BLOCK_HINT, error);
    if (!hint || json_set(hint, "size", json_new_uint64(bytes.size), error) < 0)
        return -1;
    if (!bytes.data)
        bytes.size = 0;
    while (bytes.size > 0 && bytes.data[bytes.size - 1] == 0)
        bytes.size--;
    object_mark(file->root, CHANGED_NODE);
    return json_set(hint, "bytes", json_new_base64(bytes), error);
}
