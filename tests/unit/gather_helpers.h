/* Arrays of the gather core on a store that counts requests and fails on demand. It is in memory,
 * or a zip when on_zips(). */
#ifndef TESTS_UNIT_GATHER_HELPERS_H
#define TESTS_UNIT_GATHER_HELPERS_H

#include "common/runtime.h"
#include "storage/gather/gather.h"
#include "storage/kv/backend.h"
#include "testing.h"

#include <pthread.h>
#include <stdatomic.h>

#define succeeds(call) check_success(call, &report, __FILE__, __LINE__)
#define fails_with(call, part) (assert_int_equal(call, -1), assert_contains(report.message, part))
void check_success(int status, const error_report *error, const char *file, int line);
extern error_report report;

/* A remote one answers from a thread of its own, newest request first. */
typedef struct watched_store {
    kv_store base;
    kv_store *inner;
    atomic_size_t gets;
    atomic_size_t puts;
    atomic_size_t updates;
    atomic_size_t others;
    atomic_size_t bytes_read;
    atomic_bool failing_writes;
    atomic_bool failing_reads;
    _Atomic(const char *) forbidden; /* a prefix under which writes fail */

    pthread_t server;
    pthread_mutex_t lock;
    pthread_cond_t arrived;
    struct queued_request *queue;
    size_t queued;
    size_t awaited; /* nothing is answered until this many requests are in flight, once */
    bool closing;
} watched_store;

watched_store *watched_open(bool remote);
void watched_reset(watched_store *store);
void watched_await(watched_store *store, size_t count);

typedef struct array_recipe {
    unsigned rank;
    uint64_t shape[MAX_RANK];
    uint64_t chunk[MAX_RANK];
    uint64_t shard[MAX_RANK]; /* zeros for none */
    zarr_compressor compressor;
    bool text;          /* strings, and otherwise uint32 */
    const char *prefix; /* "a/" unless given */
} array_recipe;

enum {
    TEST_FILL = 0x07070707,
    LONGEST_KEY = 100,
};

typedef struct test_array {
    zarr_array *metadata;
    gather_array *chunks;
    uint64_t shape[MAX_RANK];
} test_array;

/* Opening one recipe twice gives two independent writers of one array. */
test_array array_open(watched_store *store, const array_recipe *recipe);
void array_close(test_array *array);
int array_resize(const test_array *array, const uint64_t *shape);
int array_flush(test_array *array);
bool has_waiting_writes(test_array *array);

extern const element_map AS_UINT32;
selection select_box(const test_array *array, const uint64_t *start, const uint64_t *count);
selection select_everything(const test_array *array);
int read_dense(test_array *array, selection file, uint32_t *values);
int write_dense(test_array *array, selection file, const uint32_t *values);
/* From malloc: `first`, and each one more than the last. */
uint32_t *counting_values(size_t count, uint32_t first);

/* Both take 1-D arrays. Each element written holds its own position. */
int write_range(test_array *array, uint64_t start, uint64_t count);
/* `written` false expects the fill value. */
void assert_range(test_array *array, uint64_t start, uint64_t count, bool written);
/* The same, as a new reader finds it. */
void assert_stored(watched_store *store, const array_recipe *recipe, uint64_t start, uint64_t count,
                   bool written);

void configure(unsigned threads, uint64_t cache_size);
void set_cache_size(uint64_t cache_size);

/* Runs a test twice, with a local and a remote watched_store as its state, and default settings. */
#define on_both_stores(test) on_local_store(test), on_remote_store(test)
#define on_local_store(test)                                                                       \
    {                                                                                              \
#test, test, local_store_enter, store_leave, NULL                                          \
    }
#define on_remote_store(test)                                                                      \
    {                                                                                              \
#test " remotely", test, remote_store_enter, store_leave, NULL                             \
    }
int local_store_enter(void **state);
int remote_store_enter(void **state);
int store_leave(void **state);

#endif
