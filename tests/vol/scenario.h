/* Tests whose oracle is native HDF5. A scenario runs three times: on a native file, which proves
 * the values that it asserts; on an ordinary file opened through the connector; and on a store.
 * What it notes, and the number of objects that it leaves open, must be the same each time. */
#ifndef TESTS_VOL_SCENARIO_H
#define TESTS_VOL_SCENARIO_H

#include "objects.h"

typedef struct scene {
    const char *name;
    const char *other_name; /* for a second file of the same kind, beside the first */
    hid_t access;
    hid_t file; /* new and empty. It is closed afterwards, with its objects, if still open. */
} scene;

void check_as_native(void (*scenario)(scene *));
/* Defines a cmocka test. The body follows, and has `at`, a scene. */
#define AS_NATIVE(test)                                                                            \
    static void test##_scenario(scene *at);                                                        \
    static void test(void **state)                                                                 \
    {                                                                                              \
        check_as_native(test##_scenario);                                                          \
    }                                                                                              \
    static void test##_scenario(scene *at)

void note(const char *format, ...) __attribute__((format(printf, 1, 2)));
/* Notes a call's result, with all failures alike. */
#define note_result(call) note_number(#call, call)
void note_number(const char *call, long long result);
/* Notes whether the call gave an ID, and that object's name, and closes it. */
#define note_opened(call) note_and_close(#call, call)
void note_and_close(const char *call, hid_t id);
void note_bytes(const void *data, size_t size);
void note_name(hid_t id);
/* Every link under `group`, and for each object its kind, link count and first path. */
void note_tree(hid_t group);

/* Closes the scene's file and opens it again. */
void reopen(scene *at, unsigned flags);
void close_objects_and_reopen(scene *at);

#endif
