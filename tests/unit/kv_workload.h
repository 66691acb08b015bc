/* Seeded random operations on a store, and a model of what it then holds. */
#ifndef TESTS_UNIT_KV_WORKLOAD_H
#define TESTS_UNIT_KV_WORKLOAD_H

#include "kv_helpers.h"

/* A value is named by a tag, from which its size and bytes follow. The tag 0 is no value. No value
 * holds a zip signature, so a scan for one finds only headers. */
uint64_t value_tag(uint32_t serial, uint32_t size);
uint32_t value_serial(uint64_t tag);
uint32_t value_size(uint64_t tag);
/* From malloc. */
uint8_t *value_bytes(uint64_t tag);
bool value_matches(uint64_t tag, byte_view bytes);
int value_put(kv_store *store, const char *key, uint64_t tag, error_report *error);

enum {
    FOLDERS = 5,
    NAMES = 12,
    KEYS = FOLDERS * NAMES,
};

typedef struct contents {
    uint64_t tags[KEYS];
} contents;

const char *key_name(int key);

typedef struct operation {
    enum {
        OPERATION_PUT,
        OPERATION_UPDATE,
        OPERATION_DELETE,
        OPERATION_DELETE_KEYS,
        OPERATION_DELETE_PREFIX,
        OPERATION_MOVE,
    } kind;
    int key; /* or any key of the folder */
    int to_folder;
    uint64_t tag;
    uint64_t old_tag;
} operation;

typedef struct workload {
    uint64_t seed;
    uint32_t large; /* the size of the largest values, which are one in twelve */
    uint32_t serial;
    contents contents;
} workload;

/* Chooses an operation, and applies it to the workload's contents. */
operation workload_next(workload *work);
/* The same for a put of the given size, or for a delete when that is 0. */
operation workload_set(workload *work, int key, uint32_t size);
int operation_run(kv_store *store, const operation *step, error_report *error);
bool operation_is_atomic(const operation *step);

/* What the store holds, by its listing and by a get of each key. Fails the test unless each key is
 * as in one of the candidates. */
contents assert_among(kv_store *store, const contents *candidates, size_t count);
size_t contents_count(const contents *held);
bool contents_equal(const contents *a, const contents *b);

#endif
