/* An array's metadata document, parsed. Does no I/O, and looks at no attribute or hint. */
#ifndef STORAGE_ZARR_ARRAY_H
#define STORAGE_ZARR_ARRAY_H

#include "codecs/chain.h"
#include "storage/zarr/data_type.h"

typedef enum zarr_compressor {
    ZARR_COMPRESS_NONE,
    ZARR_COMPRESS_GZIP,
    ZARR_COMPRESS_ZSTD,
    ZARR_COMPRESS_BLOSC,
    ZARR_COMPRESS_BZIP2,
    ZARR_COMPRESS_OTHER, /* only ever read */
} zarr_compressor;

/* The codecs that we write, and a summary of those that we read. */
typedef struct zarr_compression {
    zarr_compressor compressor;
    int level;
    char blosc_name[8]; /* "zlib", "lz4", ... */
    int shuffle;        /* 0 none, 1 bytes, 2 bits; written with blosc only */
    bool checksum;
} zarr_compression;

/* A chunk is the unit that `chain` decodes. An object, here, is what one key of the store holds: a
 * chunk, or a shard of them. Sharding that is nested or lies among other codecs stays inside
 * `chain`. */
typedef struct zarr_array {
    int format; /* 2 or 3 */
    unsigned rank;
    uint64_t shape[MAX_RANK];
    uint64_t chunk_shape[MAX_RANK];
    uint64_t object_shape[MAX_RANK];
    zarr_type type;
    byte_buffer fill; /* one element; for null, zeros, or empty when the size is variable */
    bool fill_is_null;
    codec_chain *chain;
    struct shard_layout *shard; /* NULL unless objects are shards */
    zarr_compression compression;
    bool key_has_prefix; /* chunk keys begin with "c" */
    char key_separator;
    bool omits_separator; /* as a version 2 document may */
    bool may_be_nested;   /* then a chunk's key may have "/" for each ".": see separator.h */
    /* Why chunks cannot be decoded, naming the codec, type or grid; else NULL. With it only the
     * format, rank, shape and type can be relied on, and the type may be ZARR_UNKNOWN. */
    char *unsupported;
    bool is_invalid; /* the cause is a fault in the document, not something that we lack */
} zarr_array;

/* Parses a zarr.json or a .zarray. */
MUST_CHECK int zarr_array_parse(const json *document, zarr_array **array, error_report *error);
void zarr_array_free(zarr_array *array);
/* Reads a "shape" or a chunk's. Some writers give that of one axis as a bare number. */
bool zarr_read_lengths(const json *list, unsigned rank, uint64_t *lengths);
/* The first field of an array's or a group's zarr.json that must be understood and is not, or NULL.
 * An array with one is `unsupported`. */
const char *zarr_unknown_field(const json *document);

/* Whether two arrays' chunks lie under the same keys and decode alike, as far as `compression`
 * tells. The shape and the fill value do not count. */
bool zarr_array_same_layout(const zarr_array *a, const zarr_array *b);

enum {
    ZARR_VARIABLE_SIZE_GUESS = 32, /* bytes in an element of variable size, for sizing chunks */
    BLOSC_LARGEST_ELEMENT = 255    /* Blosc shuffles no larger element */
};

typedef struct zarr_array_plan {
    int format;
    unsigned rank;
    const uint64_t *shape;
    const uint64_t *chunk_shape;
    const uint64_t *shard_shape; /* NULL for no sharding; v3 only */
    const zarr_type *type;
    byte_view fill;    /* empty for zeros */
    bool fill_is_null; /* v2 only */
    zarr_compression compression;
} zarr_array_plan;

/* A new array's document, with no attributes or dimension names. A chunk that is too large for
 * Blosc gets gzip at the same level. */
MUST_CHECK int zarr_array_document(const zarr_array_plan *plan, json **document,
                                   error_report *error);
/* Reads a "fill_value" into the empty `element`. Null gives zeros. */
MUST_CHECK int zarr_fill_parse(const zarr_type *type, int format, const json *fill,
                               byte_buffer *element, error_report *error);
/* One element as a document's "fill_value". */
MUST_CHECK int zarr_fill_to_json(const zarr_type *type, int format, byte_view element, json **fill,
                                 error_report *error);

enum {
    ZARR_CHUNK_KEY_SIZE = 2 + MAX_RANK * 21
};

/* The key of the object at a position of the object grid, relative to the array. */
void zarr_chunk_key(const zarr_array *array, const uint64_t *position,
                    char key[ZARR_CHUNK_KEY_SIZE]);
/* For an array that `may_be_nested`, turns such a key into its other form. False if it has that. */
bool zarr_chunk_key_nest(char *key);
/* The key of the first object, from a document that need not be supported in other ways. False
 * where it does not tell. */
bool zarr_first_chunk_key(const json *document, int format, char key[ZARR_CHUNK_KEY_SIZE]);
/* False when the key is not a chunk key of this array. The position may lie outside the shape. */
bool zarr_chunk_key_parse(const zarr_array *array, const char *key, uint64_t *position);

#endif
