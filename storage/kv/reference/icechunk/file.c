/* What all of a repository's metadata files have in common: a name, a header, and compression. */
#include "storage/kv/reference/decompress.h"
#include "storage/kv/reference/icechunk/internal.h"

static const char MAGIC[] = "ICE\xF0\x9F\xA7\x8A"
                            "CHUNK";
static const char BASE32[] = "0123456789ABCDEFGHJKMNPQRSTVWXYZ";

enum {
    VERSION_AT = 36,
    TYPE_AT,
    COMPRESSION_AT,
    HEADER_SIZE
};

const char *id_spell(byte_view id, char text[ID_LENGTH + 1])
{
    size_t length = id.data ? ID_LENGTH : 0;
    for (size_t i = 0; i < length; i++) {
        size_t byte = 5 * i / 8;
        unsigned pair = (unsigned)id.data[byte] << 8 | (byte + 1 < ID_SIZE ? id.data[byte + 1] : 0);
        text[i] = BASE32[pair >> (11 - 5 * i % 8) & 31];
    }
    text[length] = '\0';
    return text;
}

bool id_is_spelt(const char *text)
{
    return strspn(text, BASE32) == ID_LENGTH && !text[ID_LENGTH];
}

bool file_has_magic(byte_view file)
{
    return file.size >= strlen(MAGIC) && memcmp(file.data, MAGIC, strlen(MAGIC)) == 0;
}

/* No flatbuffer is larger than a manifest may be. */
static uint64_t size_limit(file_type type)
{
    return type == FILE_MANIFEST ? MAX_DECOMPRESSED_SIZE : MAX_DOCUMENT_SIZE;
}

kv_request file_request(file_type type, const char *key)
{
    return (kv_request){KV_GET, key, .limit = size_limit(type)};
}

static int unpack(byte_view file, file_type type, byte_buffer *payload, error_report *error)
{
    if (!file_has_magic(file) || file.size < HEADER_SIZE)
        return error_set(error, ERROR_CORRUPT, "it has no Icechunk header");
    const uint8_t *header = file.data;
    byte_view rest = {file.data + HEADER_SIZE, file.size - HEADER_SIZE};
    if (header[VERSION_AT] != 1 && header[VERSION_AT] != 2)
        return error_set(error, ERROR_UNSUPPORTED,
                         "it has Icechunk's format version %d, and only 1 and 2 are supported",
                         header[VERSION_AT]);
    if (header[TYPE_AT] != type)
        return error_set(error, ERROR_CORRUPT, "its header gives the file type %d, and not %d",
                         header[TYPE_AT], type);
    if (header[COMPRESSION_AT] > 1)
        return error_set(error, ERROR_UNSUPPORTED, "its header gives the unknown compression %d",
                         header[COMPRESSION_AT]);
    return header[COMPRESSION_AT] ? reference_decompress(rest, size_limit(type), payload, error)
                                  : buffer_append(payload, rest.data, rest.size, error);
}

int file_unpack(const kv_store *home, kv_request *reply, file_type type, byte_buffer *payload,
                error_report *error)
{
    int status = -1;
    if (reply->status == KV_FAILED)
        *error = reply->error;
    else if (reply->status != KV_OK)
        error_format(error, ERROR_CORRUPT, "%s/%s is missing", kv_location(home), reply->key);
    else if ((status = unpack(buffer_view(&reply->body), type, payload, error)) < 0)
        error_prepend(error, "%s/%s", kv_location(home), reply->key);
    kv_request_free(reply);
    return status;
}

bool file_has_own_id(flat_reader *flat, const char *key)
{
    char id[ID_LENGTH + 1];
    return strcmp(id_spell(flat_struct(flat, flat_root(flat), 0, ID_SIZE), id),
                  kv_last_name(key)) == 0;
}

int file_refuse(const kv_store *home, const char *key, error_report *error)
{
    return error_set(error, ERROR_CORRUPT, "%s/%s is damaged", kv_location(home), key);
}
