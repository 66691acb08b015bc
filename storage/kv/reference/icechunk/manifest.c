/* A manifest's references, which are searched where they lie in the flatbuffer. */
#include "common/arithmetic.h"
#include "storage/kv/reference/icechunk/internal.h"

#include <stdio.h>
#include <stdlib.h>
#include <zstd.h>

/* Fields of the tables Manifest, ArrayManifest and ChunkRef. */
enum {
    MANIFEST_ARRAYS = 1,
    MANIFEST_DICTIONARY = 2,
    MANIFEST_ALGORITHM = 3,
    ARRAY_NODE_ID = 0,
    ARRAY_REFS = 1,
    CHUNK_INDEX = 0,
    CHUNK_INLINE = 1,
    CHUNK_OFFSET = 2,
    CHUNK_LENGTH = 3,
    CHUNK_ID = 4,
    CHUNK_LOCATION = 5,
    CHUNK_ETAG = 6,
    CHUNK_MODIFIED = 7,
    CHUNK_COMPRESSED_LOCATION = 8,
};

struct icechunk_manifest {
    atomic_size_t users;
    byte_buffer bytes;
    flat_vector arrays;
    ZSTD_DDict *dictionary;
    _Atomic(ZSTD_DCtx *) spare_context; /* making one costs more than a location's decompression */
    char key[FILE_KEY_SIZE];
};

static flat_reader reader_of(const icechunk_manifest *manifest)
{
    return (flat_reader){.bytes = buffer_view(&manifest->bytes)};
}

static void read_position(flat_reader *flat, size_t chunk, chunk_position *position)
{
    flat_vector index = flat_elements(flat, chunk, CHUNK_INDEX, 4);
    flat_require(flat, index.start > 0);
    position->rank = (unsigned)lesser(index.count, MAX_RANK);
    for (size_t axis = 0; axis < position->rank; axis++)
        position->at[axis] = (uint32_t)flat_read(flat, index.start + 4 * axis, 4);
}

/* Early writers gave a scalar's chunk the index [0], so axes that one lacks count as 0. */
static int compare_positions(const chunk_position *a, const chunk_position *b)
{
    for (unsigned axis = 0; axis < a->rank || axis < b->rank; axis++) {
        uint32_t left = axis < a->rank ? a->at[axis] : 0, right = axis < b->rank ? b->at[axis] : 0;
        if (left != right)
            return left < right ? -1 : 1;
    }
    return 0;
}

static byte_view node_id_at(flat_reader *flat, flat_vector arrays, size_t index)
{
    return flat_struct(flat, flat_table_at(flat, arrays, index), ARRAY_NODE_ID, NODE_ID_SIZE);
}

/* A search would pass over what is out of order, and that chunk would read as never written. An
 * array of too high a rank cannot be opened, and does not concern the others. */
static void check_chunks(flat_reader *flat, flat_vector chunks)
{
    chunk_position positions[2];
    for (size_t i = 0; i < chunks.count && !flat->is_damaged; i++) {
        chunk_position *now = &positions[i % 2], *last = &positions[(i + 1) % 2];
        read_position(flat, flat_table_at(flat, chunks, i), now);
        flat_require(flat, i == 0 || (now->rank == last->rank &&
                                      compare_positions(last, now) < (now->rank == MAX_RANK)));
    }
}

static void check_arrays(flat_reader *flat, flat_vector arrays)
{
    byte_view last = {0};
    for (size_t i = 0, total = 0; i < arrays.count && !flat->is_damaged; i++) {
        byte_view id = node_id_at(flat, arrays, i);
        flat_vector chunks = flat_tables(flat, flat_table_at(flat, arrays, i), ARRAY_REFS);
        /* Arrays that shared one long list would take quadratic time. */
        total += chunks.count;
        if (flat_require(flat, id.data && total <= flat->bytes.size / 4 &&
                                   (!last.data || memcmp(last.data, id.data, id.size) < 0)))
            check_chunks(flat, chunks);
        last = id;
    }
}

int manifest_parse(const kv_store *home, const char *key, byte_buffer *payload,
                   icechunk_manifest **manifest, error_report *error)
{
    icechunk_manifest *new = calloc(1, sizeof *new);
    if (!new)
        return error_no_memory(error);
    new->users = 1;
    new->bytes = *payload;
    *payload = (byte_buffer){0};
    (void)snprintf(new->key, sizeof new->key, "%s", key);
    flat_reader flat = reader_of(new);
    size_t root = flat_root(&flat);
    byte_view dictionary = flat_bytes(&flat, root, MANIFEST_DICTIONARY);
    if (dictionary.size > 0 && flat_number(&flat, root, MANIFEST_ALGORITHM, 1) <= 1)
        flat_require(&flat, (new->dictionary = ZSTD_createDDict(dictionary.data, dictionary.size)));
    new->arrays = flat_tables(&flat, root, MANIFEST_ARRAYS);
    check_arrays(&flat, new->arrays);
    if (file_has_own_id(&flat, key) && !flat.is_damaged) {
        *manifest = new;
        return 0;
    }
    manifest_release(new);
    return file_refuse(home, key, error);
}

icechunk_manifest *manifest_retain(icechunk_manifest *manifest)
{
    manifest->users++;
    return manifest;
}

void manifest_release(icechunk_manifest *manifest)
{
    if (!manifest || --manifest->users > 0)
        return;
    ZSTD_freeDCtx(manifest->spare_context);
    ZSTD_freeDDict(manifest->dictionary);
    buffer_free(&manifest->bytes);
    free(manifest);
}

size_t manifest_size(const icechunk_manifest *manifest)
{
    enum {
        CONTEXT_SIZE = 160 << 10
    };
    return manifest->bytes.capacity + (manifest->dictionary ? CONTEXT_SIZE : 0);
}

int manifest_chunks(const icechunk_manifest *manifest, byte_view node_id, flat_vector *chunks,
                    error_report *error)
{
    flat_reader flat = reader_of(manifest);
    for (size_t low = 0, high = manifest->arrays.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        int order =
            memcmp(node_id_at(&flat, manifest->arrays, middle).data, node_id.data, NODE_ID_SIZE);
        if (order == 0) {
            *chunks =
                flat_tables(&flat, flat_table_at(&flat, manifest->arrays, middle), ARRAY_REFS);
            return 0;
        }
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return error_set(error, ERROR_CORRUPT,
                     "%s is damaged: it lacks an array that the snapshot says it has",
                     manifest->key);
}

uint64_t manifest_position(const icechunk_manifest *manifest, flat_vector chunks, size_t index,
                           chunk_position *position)
{
    flat_reader flat = reader_of(manifest);
    size_t chunk = flat_table_at(&flat, chunks, index);
    byte_view bytes = flat_bytes(&flat, chunk, CHUNK_INLINE);
    read_position(&flat, chunk, position);
    return bytes.data ? bytes.size : flat_number(&flat, chunk, CHUNK_LENGTH, 8);
}

size_t manifest_search(const icechunk_manifest *manifest, flat_vector chunks,
                       const chunk_position *position)
{
    flat_reader flat = reader_of(manifest);
    for (size_t low = 0, high = chunks.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        chunk_position found;
        read_position(&flat, flat_table_at(&flat, chunks, middle), &found);
        int order = compare_positions(&found, position);
        if (order == 0)
            return middle;
        if (order < 0)
            low = middle + 1;
        else
            high = middle;
    }
    return chunks.count;
}

static int decompress_location(icechunk_manifest *manifest, byte_view *location,
                               char text[MAX_LOCATION_SIZE], error_report *error)
{
    if (!manifest->dictionary)
        return error_set(error, ERROR_UNSUPPORTED,
                         "its location in %s is compressed in an unknown way", manifest->key);
    ZSTD_DCtx *context = atomic_exchange(&manifest->spare_context, NULL);
    if (!context && !(context = ZSTD_createDCtx()))
        return error_no_memory(error);
    size_t size = ZSTD_decompress_usingDDict(context, text, MAX_LOCATION_SIZE, location->data,
                                             location->size, manifest->dictionary);
    ZSTD_freeDCtx(atomic_exchange(&manifest->spare_context, context));
    if (ZSTD_isError(size))
        return error_set(error, ERROR_CORRUPT,
                         "its location in %s is damaged, or past the limit of %d bytes",
                         manifest->key, MAX_LOCATION_SIZE);
    *location = (byte_view){(const uint8_t *)text, size};
    return 0;
}

int manifest_reference(icechunk_manifest *manifest, flat_vector chunks, size_t index,
                       chunk_reference *reference, char text[MAX_LOCATION_SIZE],
                       error_report *error)
{
    flat_reader flat = reader_of(manifest);
    size_t chunk = flat_table_at(&flat, chunks, index);
    byte_view id = flat_struct(&flat, chunk, CHUNK_ID, ID_SIZE);
    byte_view bytes = flat_bytes(&flat, chunk, CHUNK_INLINE);
    byte_view location = flat_bytes(&flat, chunk, CHUNK_LOCATION);
    byte_view compressed = flat_bytes(&flat, chunk, CHUNK_COMPRESSED_LOCATION);
    byte_view etag = flat_bytes(&flat, chunk, CHUNK_ETAG);
    *reference = (chunk_reference){REFERENCE_OUTSIDE,
                                   compressed.data ? compressed : location,
                                   flat_number(&flat, chunk, CHUNK_OFFSET, 8),
                                   flat_number(&flat, chunk, CHUNK_LENGTH, 8),
                                   etag.data ? kv_etag_hash(etag) : 0,
                                   (int64_t)flat_number(&flat, chunk, CHUNK_MODIFIED, 4)};
    int kinds = (id.data != NULL) + (bytes.data != NULL) + (reference->bytes.data != NULL);
    if (flat.is_damaged || kinds != 1 || reference->size == REFERENCE_WHOLE)
        return error_set(error, ERROR_CORRUPT, "its reference in %s is damaged", manifest->key);
    if (bytes.data) {
        *reference = (chunk_reference){REFERENCE_INLINE, .bytes = bytes};
    } else if (id.data) {
        id_spell(id, stpcpy(text, "chunks/"));
        reference->kind = REFERENCE_OWN;
        reference->bytes = view_of_text(text);
    } else if (compressed.data) {
        return decompress_location(manifest, &reference->bytes, text, error);
    }
    return 0;
}
