#include "source/bytes.h"

#include "storage/kv/local_file.h"
#include "storage/kv/resolver/resolver.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    LOCAL_PIECE_SIZE = 16 << 10,
    SMALLEST_FETCH = 512 << 10,
    NEAR = 2 << 20, /* so many bytes cost about as much as a request */
    /* A larger fetch is several requests at once. */
    LARGEST_PIECE = 4 << 20,
    LARGEST_FETCH = 16 << 20,
    MOST_PIECES = 64,
    MOST_BYTES = 64 << 20,
};

struct file_bytes {
    file_version *version;
    kv_store *store; /* that has the URL's name, or NULL */
    int descriptor;
    uint64_t bulk_start, bulk_size; /* of the last fetch for a bulk read */
    bool has_failed;
    error_report failure;
};

typedef struct file_piece {
    const file_bytes *file;
    uint64_t offset;
    byte_buffer bytes;
} file_piece;

/* The one used last comes last. */
static file_piece pieces[MOST_PIECES];
static size_t piece_count, bytes_held;

static file_piece remove_piece(size_t index)
{
    file_piece piece = pieces[index];
    memmove(pieces + index, pieces + index + 1, (--piece_count - index) * sizeof piece);
    bytes_held -= piece.bytes.size;
    return piece;
}

static void add_piece(file_piece piece)
{
    while (piece_count == MOST_PIECES || bytes_held + piece.bytes.size > MOST_BYTES)
        free(remove_piece(0).bytes.data);
    pieces[piece_count++] = piece;
    bytes_held += piece.bytes.size;
}

static const file_piece *find_piece(const file_bytes *file, uint64_t offset)
{
    for (size_t i = piece_count; i-- > 0;)
        if (pieces[i].file == file && offset - pieces[i].offset < pieces[i].bytes.size) {
            add_piece(remove_piece(i));
            return &pieces[piece_count - 1];
        }
    return NULL;
}

static int has_changed(error_report *error)
{
    return error_set(error, ERROR_IO, "it has changed since it was first opened");
}

static int take_reply(file_bytes *file, kv_request *request, error_report *error)
{
    file_version *known = file->version;
    if (request->status == KV_FAILED) {
        *error = request->error;
        return -1;
    }
    if (request->status == KV_ABSENT)
        return error_set(error, ERROR_NOT_FOUND, "there is no such object");
    if (!known->is_known)
        *known = (file_version){true, request->object_size, request->version};
    /* The size tells of most changes where a server gives no version. */
    if (request->status != KV_OK || request->object_size != known->size)
        return has_changed(error);
    if (request->body.size != MIN(request->limit, known->size - request->offset))
        return error_set(error, ERROR_IO, "the server did not send the bytes that were asked for");
    add_piece((file_piece){file, request->offset, request->body});
    request->body = (byte_buffer){0};
    return 0;
}

static int fetch_remote(file_bytes *file, uint64_t offset, uint64_t size, error_report *error)
{
    kv_request requests[LARGEST_FETCH / LARGEST_PIECE];
    size_t count = 0;
    for (uint64_t at = 0; at < size; at += LARGEST_PIECE)
        requests[count++] =
            (kv_request){.operation = KV_GET_RANGE,
                         .key = "",
                         .condition = file->version->is_known ? KV_IF_VERSION : KV_ALWAYS,
                         .offset = offset + at,
                         .limit = MIN(size - at, LARGEST_PIECE),
                         .version = file->version->version,
                         .is_step = true};
    int status = kv_run_all(file->store, requests, count, error);
    for (size_t i = 0; i < count; i++) {
        if (status == 0)
            status = take_reply(file, &requests[i], error);
        kv_request_free(&requests[i]);
    }
    return status;
}

static int read_local(file_bytes *file, uint64_t offset, void *bytes, size_t size,
                      error_report *error)
{
    if (local_file_read(file->descriptor, offset, &(kv_destination){bytes, size}, 1, error) == 0)
        return 0;
    /* That is the better explanation of a file that ends early. */
    (void)!bytes_confirm(file, error);
    return -1;
}

static int fetch_local(file_bytes *file, uint64_t offset, error_report *error)
{
    file_piece piece = {file, offset, {.size = MIN(LOCAL_PIECE_SIZE, bytes_size(file) - offset)}};
    if (!(piece.bytes.data = malloc(piece.bytes.size)))
        return error_no_memory(error);
    if (read_local(file, offset, piece.bytes.data, piece.bytes.size, error) < 0) {
        free(piece.bytes.data);
        return -1;
    }
    add_piece(piece);
    return 0;
}

/* A fetch grows for as long as bulk reads go on from about where the last one ended. */
static int fetch(file_bytes *file, uint64_t offset, uint64_t wanted, bool is_bulk,
                 error_report *error)
{
    if (!file->store)
        return fetch_local(file, offset, error);
    bool goes_on = is_bulk && offset - file->bulk_start <= file->bulk_size + NEAR;
    uint64_t last_end = file->bulk_start + file->bulk_size;
    /* What is passed over is likely to be another variable's. */
    if (goes_on && offset > last_end) {
        wanted += offset - last_end;
        offset = last_end;
    }
    uint64_t size = MAX(wanted, goes_on ? 4 * file->bulk_size : 0);
    size = MIN(MAX(size, SMALLEST_FETCH), LARGEST_FETCH);
    if (is_bulk) {
        file->bulk_start = offset;
        file->bulk_size = size;
    }
    for (size_t i = 0; i < piece_count; i++)
        if (pieces[i].file == file && pieces[i].offset > offset + wanted)
            size = MIN(size, pieces[i].offset - offset);
    return fetch_remote(file, offset, MIN(size, bytes_size(file) - offset), error);
}

static int read_bytes(file_bytes *file, uint64_t offset, uint8_t *bytes, size_t size, bool is_bulk,
                      error_report *error)
{
    if (offset > bytes_size(file) || size > bytes_size(file) - offset)
        return error_set(error, ERROR_CORRUPT, "it is cut short");
    if (!file->store && size >= LOCAL_PIECE_SIZE)
        return read_local(file, offset, bytes, size, error);
    while (size > 0) {
        const file_piece *piece = find_piece(file, offset);
        if (!piece) {
            if (fetch(file, offset, size, is_bulk, error) < 0)
                return -1;
            continue;
        }
        size_t skipped = offset - piece->offset, count = MIN(size, piece->bytes.size - skipped);
        bytes = mempcpy(bytes, piece->bytes.data + skipped, count);
        offset += count;
        size -= count;
    }
    return 0;
}

int bytes_read(file_bytes *file, uint64_t offset, void *bytes, size_t size, bool is_bulk,
               error_report *error)
{
    if (!file->has_failed && read_bytes(file, offset, bytes, size, is_bulk, &file->failure) == 0)
        return 0;
    file->has_failed = true;
    *error = file->failure;
    return -1;
}

uint64_t bytes_size(const file_bytes *file)
{
    return file->version->size;
}

int bytes_confirm(file_bytes *file, error_report *error)
{
    struct stat inode;
    if (file->store)
        return 0;
    if (fstat(file->descriptor, &inode) < 0)
        return error_system(error, errno, "cannot examine it");
    file_version now = {.is_known = true, .size = (uint64_t)inode.st_size};
    (void)snprintf(now.version.tag, sizeof now.version.tag, "%lld.%ld",
                   (long long)inode.st_mtim.tv_sec, inode.st_mtim.tv_nsec);
    if (!file->version->is_known)
        *file->version = now;
    bool is_same =
        now.size == file->version->size && strcmp(now.version.tag, file->version->version.tag) == 0;
    return is_same ? 0 : has_changed(error);
}

static int connect_file(file_bytes *file, const char *target, const kv_settings *settings,
                        error_report *error)
{
    if (resolver_is_url(target)) {
        if (resolver_open_object(target, settings, &file->store, error) < 0)
            return -1;
        file->bulk_size = SMALLEST_FETCH;
        return fetch_remote(file, 0, SMALLEST_FETCH, error);
    }
    /* A pipe must not make it wait. */
    if ((file->descriptor = open(target, O_RDONLY | O_CLOEXEC | O_NONBLOCK)) < 0)
        return error_system(error, errno, "cannot read it");
    return bytes_confirm(file, error);
}

int bytes_open(const char *target, const kv_settings *settings, file_version *version,
               file_bytes **file, error_report *error)
{
    if (!(*file = malloc(sizeof **file)))
        return error_no_memory(error);
    **file = (file_bytes){.version = version, .descriptor = -1};
    if (connect_file(*file, target, settings, error) == 0)
        return 0;
    bytes_close(*file);
    *file = NULL;
    return -1;
}

void bytes_close(file_bytes *file)
{
    if (!file)
        return;
    for (size_t i = piece_count; i-- > 0;)
        if (pieces[i].file == file)
            free(remove_piece(i).bytes.data);
    (void)kv_close(file->store, ERROR_IGNORED); /* nothing was written */
    if (file->descriptor >= 0)
        close(file->descriptor);
    free(file);
}
