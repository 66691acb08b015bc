/* What every C test includes: cmocka, scratch directories and seeded random numbers. */
#ifndef TESTS_SUPPORT_TESTING_H
#define TESTS_SUPPORT_TESTING_H

#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#include <cmocka.h>

/* A program that skipped a test does not pass: CTest shows it as skipped, and with CI=true as
 * failed. Leave a test that does not apply to a build out of the program's list instead. */
#undef skip
#define skip() skip_test(__FILE__, __LINE__)
#undef cmocka_run_group_tests
#define cmocka_run_group_tests(tests, setup, teardown)                                             \
    exit_status(cmocka_run_group_tests_name(#tests, tests, setup, teardown))
void skip_test(const char *file, int line);
int exit_status(int failures);

/* Runs a test with a new, empty working directory, which is removed afterwards. */
#define scratch_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, scratch_leave)
/* A scratch_test that is left out, by having no name, where it would show nothing new: one that
 * needs local stores, against object storage; and one that is about directories, also on zips. */
#define disk_test(test) scratch_test_if(!getenv("VOL_ZARR_TEST_URL"), test)
#define directory_test(test) scratch_test_if(!getenv("VOL_ZARR_TEST_URL") && !on_zips(), test)
#define scratch_test_if(applies, test)                                                             \
    {                                                                                              \
        (applies) ? #test : NULL, test, scratch_enter, scratch_leave, NULL                         \
    }
int scratch_enter(void **state);
int scratch_leave(void **state);

/* Whether VOL_ZARR_TEST_CONTAINER asks for stores that are one file. */
bool on_zips(void);
/* Takes a literal such as "a.zarr", and gives the name of a local store in that container. */
#define local_name(name) (on_zips() ? name ".zip" : (name))

bool path_exists(const char *path);
void write_file(const char *path, const void *data, size_t size);
/* From malloc, with a NUL after the content. `size` may be NULL. */
char *read_file(const char *path, size_t *size);

#define assert_contains(text, part) check_contains(text, part, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, const char *file, int line);

/* The same sequence on every machine. `state` starts as the seed. */
uint64_t random_next(uint64_t *state);
uint64_t random_below(uint64_t *state, uint64_t bound);

#endif
