#include "storage/model/format/name.h"
#include "testing.h"

#include <stdlib.h>
#include <string.h>

static void any_name_is_stored_as_a_usable_one_and_comes_back(void **state)
{
    static const char *const pieces[] = {".",  "_",    "_hdf5",    ".name.",    "%",       "41",
                                         "\\", "\xe9", "\xc3\xa9", "zarr.json", ".zattrs", "\n"};
    uint64_t seed = 1;
    error_report error;
    (void)state;
    for (int round = 0; round < 20000; round++) {
        byte_buffer name = {0};
        for (uint64_t count = 1 + random_below(&seed, 4); count > 0; count--)
            assert_int_equal(
                buffer_printf(&name, &error, "%s", pieces[random_below(&seed, COUNT_OF(pieces))]),
                0);
        char *stored = name_escape((char *)name.data, &error);
        char *back = name_unescape(stored, &error);
        assert_true(name_is_usable(stored) && strncmp(stored, "__", 2) != 0);
        if (name.data && strcmp((char *)name.data, ".") != 0)
            assert_string_equal(back, (char *)name.data);
        free(back);
        free(stored);
        buffer_free(&name);
    }
}

static void a_stored_name_never_decodes_to_a_path(void **state)
{
    static const char *const names[] = {"_hdf5.name...%2Fx", "_hdf5.name.%00", "_hdf5.name.",
                                        "_hdf5.name..", "_hdf5.name.plain"};
    error_report error;
    (void)state;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        char *name = name_unescape(names[i], &error);
        assert_string_equal(name, names[i]);
        free(name);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(any_name_is_stored_as_a_usable_one_and_comes_back),
        cmocka_unit_test(a_stored_name_never_decodes_to_a_path),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
