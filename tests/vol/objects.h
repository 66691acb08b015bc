/* Short ways to make, check and close HDF5 objects, in any kind of file. */
#ifndef TESTS_VOL_OBJECTS_H
#define TESTS_VOL_OBJECTS_H

#include "stores.h"

#define SHAPE(...) ((const hsize_t[]){__VA_ARGS__})
#define MOST_IDS 256

typedef struct id_list {
    hid_t ids[MOST_IDS];
    size_t count;
} id_list;

/* The objects and attributes that were opened through this file ID. */
id_list objects_of(hid_t file);
/* Closes those that are still open, last first. */
void close_ids(id_list *list);
void close_with_objects(hid_t file);

/* Keeps an ID until release_held, which a scenario need not call. */
hid_t held(hid_t id);
void release_held(void);
hid_t held_space(int rank, const hsize_t *extent, const hsize_t *maximum);
hid_t held_chunked_list(int rank, const hsize_t *chunk);

/* Both make the groups on the way. The dataset is a scalar int. */
void make_group(hid_t parent, const char *path);
void make_dataset(hid_t parent, const char *path, int value);
/* -1 when it cannot be opened. */
int read_dataset(hid_t parent, const char *path);

hid_t try_dataset(hid_t group, const char *name, hid_t type, hid_t space, hid_t list);
/* A block of a dataset, as native ints. */
void write_ints(hid_t dataset, const hsize_t *start, const hsize_t *count, const int *values);
void assert_ints(hid_t dataset, const int *expected, size_t count);

#endif
