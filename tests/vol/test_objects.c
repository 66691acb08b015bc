#include "scenario.h"

#include <string.h>

#define DEFAULT H5P_DEFAULT

static H5O_info2_t info_of(hid_t location, const char *path)
{
    H5O_info2_t info;
    must(H5Oget_info_by_name3(location, path, &info, H5O_INFO_ALL, DEFAULT));
    return info;
}

static void add_attribute(hid_t owner, const char *path, const char *name, hid_t type)
{
    hid_t space = must_id(H5Screate(H5S_SCALAR));
    note_opened(H5Acreate_by_name(owner, path, name, type, space, DEFAULT, DEFAULT, DEFAULT));
    must(H5Sclose(space));
}

AS_NATIVE(an_anonymous_object_stays_only_once_linked)
{
    hid_t kept = must_id(H5Gcreate_anon(at->file, DEFAULT, DEFAULT));
    hid_t dropped = must_id(H5Gcreate_anon(at->file, DEFAULT, DEFAULT));
    make_dataset(kept, "inside", 3);
    make_dataset(dropped, "inside", 4);
    note_name(kept);
    note_result(info_of(kept, ".").rc);
    note_result(H5Olink(kept, at->file, "kept", DEFAULT, DEFAULT));
    note_name(kept);
    must(H5Gclose(kept));
    must(H5Gclose(dropped));
    reopen(at, H5F_ACC_RDONLY);
    note_tree(at->file);
    note_result(read_dataset(at->file, "kept/inside"));
}

AS_NATIVE(an_unlinked_object_works_until_it_is_closed)
{
    make_dataset(at->file, "g/data", 5);
    hid_t group = must_id(H5Gopen2(at->file, "g", DEFAULT));
    must(H5Ldelete(at->file, "g", DEFAULT));
    make_dataset(at->file, "g/data", 6);
    note_name(group);
    note_result(read_dataset(group, "data"));
    note_result(read_dataset(group, "/g/data"));
    must(H5Gclose(group));
    reopen(at, H5F_ACC_RDONLY);
    note_tree(at->file);
    note_result(read_dataset(at->file, "g/data"));
}

AS_NATIVE(tokens_name_objects_across_moves_and_reopening)
{
    make_dataset(at->file, "g/data", 1);
    H5O_token_t data = info_of(at->file, "g/data").token, parsed;
    must(H5Lmove(at->file, "g", at->file, "h", DEFAULT, DEFAULT));
    reopen(at, H5F_ACC_RDONLY);
    note_opened(H5Oopen_by_token(at->file, data));

    char *text;
    int order;
    must(H5Otoken_to_str(at->file, &data, &text));
    must(H5Otoken_from_str(at->file, text, &parsed));
    must(H5free_memory(text));
    H5O_token_t now = info_of(at->file, "h/data").token, group = info_of(at->file, "h").token;
    must(H5Otoken_cmp(at->file, &parsed, &now, &order));
    note_result(order == 0);
    must(H5Otoken_cmp(at->file, &parsed, &group, &order));
    note_result(order == 0);
}

AS_NATIVE(comments_are_kept_and_removed)
{
    make_dataset(at->file, "g/data", 1);
    must(H5Oset_comment(at->file, "the root"));
    must(H5Oset_comment_by_name(at->file, "g/data", "some data", DEFAULT));
    must(H5Oset_comment_by_name(at->file, "g", "to go", DEFAULT));
    must(H5Oset_comment_by_name(at->file, "g", NULL, DEFAULT));
    reopen(at, H5F_ACC_RDONLY);
    static const char *const paths[] = {"/", "g", "g/data", "missing"};
    for (size_t i = 0; i < 4; i++) {
        char comment[16] = "-";
        note_result(H5Oget_comment_by_name(at->file, paths[i], NULL, 0, DEFAULT));
        note_result(H5Oget_comment_by_name(at->file, paths[i], comment, sizeof comment, DEFAULT));
        note("%s", comment);
    }
}

AS_NATIVE(a_committed_type_counts_its_users)
{
    hid_t type = must_id(H5Tcopy(H5T_STD_I16BE));
    hid_t space = must_id(H5Screate(H5S_SCALAR));
    note_result(H5Tcommit2(at->file, "fixed", H5T_NATIVE_INT, DEFAULT, DEFAULT, DEFAULT));
    note_result(H5Tcommitted(H5T_NATIVE_INT));
    note_result(H5Tcommit2(at->file, "type", type, DEFAULT, DEFAULT, DEFAULT));
    note_result(H5Tcommit2(at->file, "twice", type, DEFAULT, DEFAULT, DEFAULT));
    note_opened(H5Dcreate2(at->file, "data", type, space, DEFAULT, DEFAULT, DEFAULT));
    add_attribute(at->file, "type", "own", H5T_NATIVE_INT);
    add_attribute(at->file, "data", "user", type);
    note_result(H5Tflush(type));
    must(H5Tclose(type));
    must(H5Sclose(space));
    reopen(at, H5F_ACC_RDONLY);

    note_tree(at->file);
    note_opened(H5Topen2(at->file, "data", DEFAULT));
    type = must_id(H5Topen2(at->file, "type", DEFAULT));
    note_result(H5Tequal(type, H5T_STD_I16BE));
    note_result(H5Pclose(H5Tget_create_plist(type)));
    note_result(H5Fget_obj_count(at->file, H5F_OBJ_DATATYPE));
    must(H5Tclose(type));
}

AS_NATIVE(a_committed_type_serves_in_another_file_as_a_copy)
{
    hid_t type = must_id(H5Tcopy(H5T_IEEE_F64BE));
    hid_t space = must_id(H5Screate(H5S_SCALAR));
    must(H5Tcommit2(at->file, "type", type, DEFAULT, DEFAULT, DEFAULT));
    hid_t other = must_id(H5Fcreate("plain.h5", H5F_ACC_TRUNC, DEFAULT, at->access));
    hid_t dataset = must_id(H5Dcreate2(other, "data", type, space, DEFAULT, DEFAULT, DEFAULT));
    add_attribute(dataset, ".", "user", type);
    hid_t attribute = must_id(H5Aopen(dataset, "user", DEFAULT));
    hid_t types[] = {must_id(H5Dget_type(dataset)), must_id(H5Aget_type(attribute))};
    for (size_t i = 0; i < 2; i++) {
        note_result(H5Tequal(types[i], H5T_IEEE_F64BE));
        must(H5Tclose(types[i]));
    }
    must(H5Aclose(attribute));
    must(H5Dclose(dataset));
    must(H5Fclose(other));
    must(H5Sclose(space));
    must(H5Tclose(type));
}

static herr_t note_attribute(hid_t owner, const char *name, void *context)
{
    note("%s", name);
    return 0;
}

AS_NATIVE(any_object_or_attribute_is_a_location)
{
    make_dataset(at->file, "g/data", 2);
    add_attribute(at->file, "g/data", "first", H5T_NATIVE_INT);
    add_attribute(at->file, "g", "second", H5T_NATIVE_INT);
    add_attribute(at->file, "missing", "third", H5T_NATIVE_INT);
    hid_t dataset = must_id(H5Dopen2(at->file, "g/data", DEFAULT));
    hid_t attribute = must_id(H5Aopen_by_name(at->file, "g", "second", DEFAULT, DEFAULT));
    note_opened(H5Oopen(dataset, "/g", DEFAULT));
    note_opened(H5Oopen(dataset, ".", DEFAULT));
    note_opened(H5Oopen(dataset, "g", DEFAULT));

    note_opened(H5Aopen_by_idx(dataset, "/g", H5_INDEX_NAME, H5_ITER_INC, 0, DEFAULT, DEFAULT));
    note_result(H5Aexists_by_name(dataset, "/g", "second", DEFAULT));
    unsigned position = 0;
    note_result(H5Aiterate1(dataset, &position, note_attribute, NULL));
    note_result(position);
    note_result(H5Fflush(attribute, H5F_SCOPE_GLOBAL));
    note_result(H5Oflush(dataset));
    note_result(H5Orefresh(dataset));
    note_result(H5Oincr_refcount(dataset));
    note_result(info_of(dataset, ".").rc);
    note_result(H5Odecr_refcount(dataset));
    must(H5Aclose(attribute));
    must(H5Dclose(dataset));
    note_tree(at->file);
}

static herr_t close_owner(hid_t owner, const char *name, const H5A_info_t *info, void *given)
{
    note("%s: %llu bytes", name, (unsigned long long)info->data_size);
    return H5Iis_valid(*(hid_t *)given) > 0 ? H5Dclose(*(hid_t *)given) : 0;
}

AS_NATIVE(an_operator_may_close_the_owner_of_the_attributes)
{
    make_dataset(at->file, "data", 1);
    add_attribute(at->file, "data", "first", H5T_NATIVE_INT);
    add_attribute(at->file, "data", "second", H5T_NATIVE_SHORT);
    hid_t dataset = must_id(H5Dopen2(at->file, "data", DEFAULT));
    note_result(H5Aiterate2(dataset, H5_INDEX_NAME, H5_ITER_INC, NULL, close_owner, &dataset));
}

static void a_store_open_for_reading_refuses_every_change(void **state)
{
    hid_t file = create_store(store_name("a.zarr"), NULL), space = must_id(H5Screate(H5S_SCALAR));
    make_dataset(file, "data", 1);
    must(H5Aclose(H5Acreate2(file, "a", H5T_NATIVE_INT, space, DEFAULT, DEFAULT)));
    must(H5Fclose(file));
    file = open_store(store_name("a.zarr"), H5F_ACC_RDONLY, NULL);
    hid_t data = must_id(H5Dopen2(file, "data", DEFAULT));
    must_fail(H5Oset_comment(data, "new"), "read-only");
    must_fail(H5Oincr_refcount(data), "read-only");
    must_fail(H5Olink(data, file, "new", DEFAULT, DEFAULT), "read-only");
    must_fail(H5Lmove(file, "data", file, "new", DEFAULT, DEFAULT), "read-only");
    must_fail(H5Ldelete(file, "data", DEFAULT), "read-only");
    must_fail(H5Ocopy(file, "data", file, "new", DEFAULT, DEFAULT), "read-only");
    must_fail(H5Gcreate_anon(file, DEFAULT, DEFAULT), "read-only");
    must_fail(H5Arename(file, "a", "new"), "read-only");
    must_fail(H5Adelete(file, "a"), "read-only");
    must_fail(H5Dwrite(data, H5T_NATIVE_INT, H5S_ALL, H5S_ALL, DEFAULT, &(int){2}), "read-only");
    must_fail(H5Fstart_swmr_write(file), "read-only");
    must(H5Dclose(data) | H5Sclose(space) | H5Fclose(file));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(an_anonymous_object_stays_only_once_linked),
        scratch_test(an_unlinked_object_works_until_it_is_closed),
        scratch_test(tokens_name_objects_across_moves_and_reopening),
        scratch_test(comments_are_kept_and_removed),
        scratch_test(a_committed_type_counts_its_users),
        scratch_test(a_committed_type_serves_in_another_file_as_a_copy),
        scratch_test(any_object_or_attribute_is_a_location),
        scratch_test(an_operator_may_close_the_owner_of_the_attributes),
        scratch_test(a_store_open_for_reading_refuses_every_change),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
