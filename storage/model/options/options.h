/* The connector's options: `key=value` words. One table drives parsing and help. */
#ifndef STORAGE_MODEL_OPTIONS_OPTIONS_H
#define STORAGE_MODEL_OPTIONS_OPTIONS_H

#include "storage/kv/kv.h"
#include "storage/zarr/array.h"

typedef enum chunk_mode {
    CHUNKS_AUTO,
    CHUNKS_EXACT,
    CHUNKS_SHARD
} chunk_mode;

/* Sets of options are made of these bits. */
enum {
    OPTION_CREATE = 1 << 0,
    OPTION_COMPRESSOR = 1 << 1,
    OPTION_CHUNKS = 1 << 2,
    OPTION_UNLIMITED = 1 << 3,
    OPTION_THREADS = 1 << 4,
    OPTION_CONNECTIONS = 1 << 5,
    OPTION_CACHE = 1 << 6,
    OPTION_SYNC = 1 << 7,
    OPTION_CONSOLIDATED = 1 << 8,
    OPTION_MARK = 1 << 9,
    OPTION_ANONYMOUS = 1 << 10,
    OPTION_CONTAINER = 1 << 11,
    OPTION_FORMAT = 1 << 12,
    OPTION_ALLOW = 1 << 13,
    OPTION_TEXT = 1 << 14,
    OPTION_PROFILE = 1 << 15,
    OPTION_FORBIDDEN = 1 << 16,
    OPTION_VERSION = 1 << 17,
};

/* How one new dataset is to be stored, whatever its creation properties suggest. */
typedef struct stored_shapes {
    uint64_t chunk[MAX_RANK];
    uint64_t shard[MAX_RANK]; /* whole chunks, or zeros for no shards but those of `chunks=shard` */
} stored_shapes;

/* Owns nothing, so it copies by assignment. */
typedef struct model_options {
    bool create_by_suffix;
    kv_container container;
    int format; /* Zarr's version, for a new store */
    bool has_compression;
    zarr_compression compression;
    chunk_mode chunks;
    char unlimited[1024]; /* names joined by ',' */
    bool text_is_char;    /* a text attribute with no hint has a fixed length */
    unsigned threads;     /* 0 for the default */
    unsigned connections;
    uint64_t cache;
    bool sync;
    bool consolidated;
    bool mark;
    bool anonymous;
    bool forbids_missing;
    bool profile;
    char version[256]; /* of an Icechunk repository; empty for "main" */
    char allow[4096];  /* prefixes joined by ',' */
    /* A source of h5zarr convert, whose result outlives it. It is read by its nodes' own documents,
     * and its symbolic links only as `allow` says. */
    bool is_source;
    /* A result of h5zarr convert. Creating it makes the container, and keeps the keys in memory. */
    bool is_draft;
    bool is_dry; /* with that, not even the container is made */
    /* The store of h5zarr append. Opening it for writing takes COMMAND_CLAIM, before any read. */
    bool is_append;
    unsigned given; /* the set that the text named; the others have their defaults */

    /* No word sets these. They come from the arguments of the open. */
    struct model_communicator *communicator; /* of a parallel file */
    kv_locking locking;
    bool is_swmr;
    uint64_t user_block;         /* of a new store */
    bool fills_empty_file;       /* a create that does not truncate takes the file that is there */
    const stored_shapes *shapes; /* from a dataset's creation list, for that call; or NULL */
} model_options;

/* NULL gives the defaults. An error names the word that is wrong. */
MUST_CHECK int options_parse(const char *text, model_options *options, error_report *error);
/* The lock that HDF5_USE_FILE_LOCKING asks for, which overrides what the program asked for. */
kv_locking options_locking(kv_locking asked);
kv_settings options_store_settings(const model_options *options);
/* The set of options whose values differ, whether given or not. */
unsigned options_differing(const model_options *a, const model_options *b);
/* The key of a set's first option, or NULL for the empty set. */
const char *options_first_key(unsigned set);
/* Appends a line for each option. */
MUST_CHECK int options_help(byte_buffer *text, error_report *error);

#endif
