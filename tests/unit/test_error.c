#include "common/encoding.h"

#include "testing.h"

#include <errno.h>

static void context_goes_before_the_cause(void **state)
{
    error_report error;
    assert_int_equal(error_system(&error, ENOENT, "cannot open %s", "a"), -1);
    assert_int_equal(error_set(&error, ERROR_CORRUPT, "it %s", error.message), -1);
    assert_int_equal(error_wrap(&error, "/t"), -1);
    assert_string_equal(error.message, "/t: it cannot open a: No such file or directory");
    assert_int_equal(error.kind, ERROR_CORRUPT);
}

static void a_long_path_hides_neither_what_failed_nor_why(void **state)
{
    byte_buffer path = {0};
    error_report error;
    while (path.size < 4096) {
        assert_int_equal(buffer_printf(&path, &error, path.size % 7 ? "€" : "/"), 0);
        error_format(&error, ERROR_IO, "cannot write %s: the disk is full", path.data);
        error_prepend(&error, "cannot store %s", path.data);
        error_prepend(&error, "cannot flush %s", path.data);

        byte_view message = view_of_text(error.message);
        assert_memory_equal(error.message, "cannot flush /", strlen("cannot flush /"));
        assert_string_equal(strrchr(error.message, ':'), ": the disk is full");
        assert_int_equal(utf8_valid_size(message), message.size);
    }
    buffer_free(&path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(context_goes_before_the_cause),
        cmocka_unit_test(a_long_path_hides_neither_what_failed_nor_why),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
