/* The connector's options: `key=value` words. One table drives parsing and help. */
#ifndef STORAGE_MODEL_OPTIONS_H
#define STORAGE_MODEL_OPTIONS_H

#include "storage/zarr/array.h"

typedef enum chunk_mode {
    CHUNKS_AUTO,
    CHUNKS_EXACT,
    CHUNKS_SHARD
} chunk_mode;

typedef struct model_team model_team;

/* Owns nothing, so it copies by assignment. */
typedef struct model_options {
    bool create_by_suffix;
    bool has_compression;
    zarr_compression compression;
    chunk_mode chunks;
    char unlimited[1024]; /* names joined by ',' */
    unsigned threads;     /* 0 for the default */
    unsigned connections;
    uint64_t cache;
    bool sync;
    bool consolidated;
    bool mark;
    bool anonymous;
    model_team *team; /* set by no word: see team.h */
} model_options;

/* NULL gives the defaults. An error names the word that is wrong. */
MUST_CHECK int options_parse(const char *text, model_options *options, error_report *error);
/* Appends a line for each option. */
MUST_CHECK int options_help(byte_buffer *text, error_report *error);

#endif
