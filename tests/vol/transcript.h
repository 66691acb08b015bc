/* Scenarios whose oracle is native HDF5. A scenario notes what its calls give, and must leave the
 * same notes in a store, and in an ordinary file opened through the connector, as it does natively.
 */
#ifndef TESTS_VOL_TRANSCRIPT_H
#define TESTS_VOL_TRANSCRIPT_H

#include "stores.h"

typedef struct scene {
    const char *name;
    const char *other_name; /* for a second file of the same kind, beside the first */
    hid_t access;
    hid_t file; /* new and empty. It is closed afterwards, unless that has been done. */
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
void note_name(hid_t id);
/* Every link under `group`, and for each object its kind, link count and first path. */
void note_tree(hid_t group);

void make_group(hid_t parent, const char *path);
/* A scalar int. Both make the groups on the way. */
void make_dataset(hid_t parent, const char *path, int value);
/* -1 when it cannot be read. */
int read_dataset(hid_t parent, const char *path);
/* Closes the scene's file and opens it again. */
void reopen(scene *at, unsigned flags);

#endif
