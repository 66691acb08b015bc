/* Tests that run on a native file, which proves their expected values, and then on a store. */
#ifndef TESTS_VOL_SUBJECT_H
#define TESTS_VOL_SUBJECT_H

#include "stores.h"

typedef struct subject {
    bool is_store;
    hid_t file;
} subject;

#define TEST_ON_BOTH(name)                                                                         \
    static void name##_on(subject *it);                                                            \
    static void name(void **state)                                                                 \
    {                                                                                              \
        subject_run_both(name##_on);                                                               \
    }                                                                                              \
    static void name##_on(subject *it)

void subject_run_both(void (*test)(subject *it));
/* Closes every object of the file, and opens it again for writing. */
void subject_reopen(subject *it);
void close_with_objects(hid_t file);

#define SHAPE(...) ((const hsize_t[]){__VA_ARGS__})

/* Transient IDs that are closed at the end of each run. */
hid_t held(hid_t id);
void release_held(void);
hid_t held_space(int rank, const hsize_t *extent, const hsize_t *maximum);
hid_t held_chunked_list(int rank, const hsize_t *chunk);

hid_t try_dataset(hid_t group, const char *name, hid_t type, hid_t space, hid_t list);
/* A block of a dataset, as native ints. */
void write_ints(hid_t dataset, const hsize_t *start, const hsize_t *count, const int *values);
void assert_ints(hid_t dataset, const int *expected, size_t count);

#endif
