/* Opening zip stores, and checking their files with no help from the store's own parser. */
#ifndef TESTS_UNIT_KV_ZIP_HELPERS_H
#define TESTS_UNIT_KV_ZIP_HELPERS_H

#include "kv_workload.h"

#define assert_succeeds(call, error)                                                               \
    do {                                                                                           \
        if ((call) < 0)                                                                            \
            fail_msg("%s", (error).message);                                                       \
    } while (0)

enum {
    PAGE = 4096
};

kv_store *open_zip_with(const char *path, kv_mode mode, kv_settings settings);
/* With locking off. */
kv_store *open_zip(const char *path, kv_mode mode);
void put_value(kv_store *store, const char *key, uint64_t tag);
void run_operations(kv_store *store, workload *work, int count);
uint64_t size_of_file(const char *path);
/* Keeps holes. */
void copy_file(const char *from, const char *to);
uint32_t crc_of(byte_view bytes);

/* Checks what is promised of a closed archive: `count` entries, each with a name of its own, a
 * right CRC and a local header that agrees; no other local header anywhere; and little waste. */
void assert_clean_archive(const char *path, size_t count);
/* The same, but for other local headers. Gives how many there are. */
size_t count_stray_headers(const char *path, size_t count);
/* The archive is clean, and holds exactly this. */
void assert_closed_with(const char *path, const contents *expected);

#endif
