#include "scenario.h"

#include <H5VLzarr.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static FILE *notes;

void note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vfprintf(notes, format, arguments);
    va_end(arguments);
    fputc('\n', notes);
}

void note_number(const char *call, long long result)
{
    note("%s: %lld", call, result < 0 ? -1 : result);
}

void note_bytes(const void *data, size_t size)
{
    for (size_t i = 0; i < size; i++)
        fprintf(notes, "%02x", ((const uint8_t *)data)[i]);
    fputc('\n', notes);
}

void note_name(hid_t id)
{
    char name[256] = "";
    ssize_t length = H5Iget_name(id, name, sizeof name);
    note("named '%s' (%zd)", name, length);
}

void note_and_close(const char *call, hid_t id)
{
    note("%s: %d", call, id < 0 ? -1 : H5Iget_type(id));
    if (id < 0)
        return;
    note_name(id);
    must(H5Idec_ref(id));
}

static herr_t note_link(hid_t group, const char *path, const H5L_info2_t *info, void *context)
{
    (void)context;
    char value[256] = "";
    size_t size = info->type == H5L_TYPE_HARD ? 0 : info->u.val_size;
    if (size)
        must(H5Lget_val(group, path, value, sizeof value - 1, H5P_DEFAULT));
    for (size_t i = 0; i < size && i < sizeof value - 1; i++)
        value[i] = (char)(value[i] ? value[i] : '|');
    note("link %s: class %d, order %d %lld, encoding %d, '%s'", path, info->type,
         info->corder_valid, info->corder_valid ? (long long)info->corder : 0, info->cset, value);
    return 0;
}

static herr_t note_object(hid_t group, const char *path, const H5O_info2_t *info, void *context)
{
    (void)group, (void)context;
    note("object %s: kind %d, %u links, %llu attributes", path, info->type, info->rc,
         (unsigned long long)info->num_attrs);
    return 0;
}

void note_tree(hid_t group)
{
    must(H5Lvisit2(group, H5_INDEX_NAME, H5_ITER_INC, note_link, NULL));
    must(H5Ovisit3(group, H5_INDEX_NAME, H5_ITER_INC, note_object, NULL, H5O_INFO_ALL));
}

void reopen(scene *at, unsigned flags)
{
    must(H5Fclose(at->file));
    at->file = must_id(H5Fopen(at->name, flags, at->access));
}

void close_objects_and_reopen(scene *at)
{
    close_with_objects(at->file);
    at->file = must_id(H5Fopen(at->name, H5F_ACC_RDWR, at->access));
}

/* Runs a scenario on one kind of file, and gives its notes. */
static char *play(void (*scenario)(scene *), scene at)
{
    char *text = NULL;
    size_t size;
    notes = open_memstream(&text, &size);
    assert_non_null(notes);
    must(H5Eset_auto2(H5E_DEFAULT, NULL, NULL));
    ssize_t open_before = H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL);
    at.file = must_id(H5Fcreate(at.name, H5F_ACC_EXCL, H5P_DEFAULT, at.access));
    scenario(&at);
    release_held();
    id_list left_open = {0};
    if (H5Iis_valid(at.file) > 0) {
        left_open = objects_of(at.file);
        must(H5Fclose(at.file));
    }
    must(H5Pclose(at.access));
    note_result(H5Fget_obj_count(H5F_OBJ_ALL, H5F_OBJ_ALL) - open_before);
    close_ids(&left_open);
    assert_int_equal(fclose(notes), 0);
    return text;
}

static void compare(const char *kind, const char *found, const char *expected)
{
    int differences = 0;
    while (*found || *expected) {
        int found_length = (int)strcspn(found, "\n"), length = (int)strcspn(expected, "\n");
        if ((found_length != length || memcmp(found, expected, length) != 0) && differences++ < 10)
            print_error("native: %.*s\n%6s: %.*s\n", length, expected, kind, found_length, found);
        found += found_length + (found[found_length] != '\0');
        expected += length + (expected[length] != '\0');
    }
    assert_int_equal(differences, 0);
}

void check_as_native(void (*scenario)(scene *))
{
    char *expected = play(scenario, (scene){"native.h5", "native2.h5", native_access(), 0});
    char *passed =
        play(scenario, (scene){"passed.h5", "passed2.h5", store_access("create=suffix"), 0});
    compare("passed", passed, expected);
    must(H5Fclose(open_native("passed.h5", H5F_ACC_RDONLY)));

    char *stored = play(scenario, (scene){store_name("a.zarr"), store_name("b.zarr"),
                                          store_access("create=suffix"), 0});
    compare("store", stored, expected);
    assert_is_store(store_name("a.zarr"));
    free(expected);
    free(passed);
    free(stored);
}
