/* User-defined links. The class here is a soft link whose value is a path. */
#include "scenario.h"

#define DEFAULT H5P_DEFAULT
#define CLASS ((H5L_type_t)187)

static bool refuses;
static hid_t kept; /* what a traversal gives, if not 0 */

static herr_t note_call(const char *call, const char *name, hid_t place, const void *value,
                        size_t size)
{
    note("%s %s in a %d, which has the mark: %d", call, name, H5Iget_type(place),
         H5Lexists(place, "mark", DEFAULT));
    note_bytes(value, size);
    return refuses ? -1 : 0;
}

static herr_t on_create(const char *name, hid_t group, const void *value, size_t size, hid_t list)
{
    note_result(H5Lexists(group, name, DEFAULT));
    return note_call("create", name, group, value, size);
}

static herr_t on_move(const char *name, hid_t group, const void *value, size_t size)
{
    return note_call("move", name, group, value, size);
}

static herr_t on_copy(const char *name, hid_t group, const void *value, size_t size)
{
    return note_call("copy", name, group, value, size);
}

static herr_t on_delete(const char *name, hid_t file, const void *value, size_t size)
{
    return note_call("delete", name, file, value, size);
}

static hid_t on_follow(const char *name, hid_t group, const void *value, size_t size,
                       hid_t access_list, hid_t transfer_list)
{
    if (kept)
        return H5Iinc_ref(kept) < 0 ? H5I_INVALID_HID : kept;
    return refuses ? H5I_INVALID_HID : H5Oopen(group, value, access_list);
}

static ssize_t on_query(const char *name, const void *value, size_t size, void *buffer, size_t room)
{
    return snprintf(buffer, room, "%s to %s", name, (const char *)value) + 1;
}

static void register_class(void)
{
    refuses = false;
    kept = 0;
    must(H5Lregister(&(H5L_class_t){H5L_LINK_CLASS_T_VERS, CLASS, "path", on_create, on_move,
                                    on_copy, on_follow, on_delete, on_query}));
}

static herr_t make_link(hid_t group, const char *name, const char *path)
{
    return H5Lcreate_ud(group, name, CLASS, path, strlen(path) + 1, DEFAULT, DEFAULT);
}

AS_NATIVE(a_class_hears_of_all_that_happens_to_its_links)
{
    char value[32];
    H5L_info2_t info;
    note_result(make_link(at->file, "early", "mark"));
    register_class();
    make_dataset(at->file, "g/mark", 5);
    must(make_link(at->file, "g/own", "mark"));
    reopen(at, H5F_ACC_RDWR);
    assert_int_equal(read_dataset(at->file, "g/own"), 5);
    must(H5Lget_info2(at->file, "g/own", &info, DEFAULT));
    must(H5Lget_val(at->file, "g/own", value, sizeof value, DEFAULT));
    note("class %d, %zu bytes: %s", info.type, info.u.val_size, value);
    must(H5Lcopy(at->file, "g/own", at->file, "own", DEFAULT, DEFAULT));
    note_result(read_dataset(at->file, "own"));
    note_result(H5Oexists_by_name(at->file, "own", DEFAULT));
    must(H5Lmove(at->file, "own", at->file, "g/second", DEFAULT, DEFAULT));
    must(H5Ldelete(at->file, "g/own", DEFAULT));

    refuses = true;
    note_result(read_dataset(at->file, "g/second"));
    note_result(make_link(at->file, "refused", "mark"));
    note_result(H5Lexists(at->file, "refused", DEFAULT));
    note_result(H5Ldelete(at->file, "g/second", DEFAULT));
    must(H5Lunregister(CLASS));
    note_result(H5Lexists(at->file, "g/second", DEFAULT));
    note_result(read_dataset(at->file, "g/second"));
}

AS_NATIVE(links_lead_to_any_kind_of_object_in_any_file)
{
    register_class();
    make_dataset(at->file, "g/value", 5);
    must(H5Tcommit2(at->file, "type", held(H5Tcopy(H5T_NATIVE_INT)), DEFAULT, DEFAULT, DEFAULT));
    must(make_link(at->file, "to_group", "g") | make_link(at->file, "to_link", "to_group") |
         make_link(at->file, "to_type", "type"));
    note_opened(H5Oopen(at->file, "to_group", DEFAULT));
    note_opened(H5Topen2(at->file, "to_type", DEFAULT));
    make_dataset(at->file, "to_link/new", 6);
    assert_int_equal(read_dataset(at->file, "g/new"), 6);

    must(H5Fclose(H5Fcreate("plain.h5", H5F_ACC_TRUNC, DEFAULT, held(native_access()))));
    kept = held(H5Fopen("plain.h5", H5F_ACC_RDWR, at->access));
    make_dataset(kept, "value", 7);
    assert_int_equal(read_dataset(at->file, "to_group/value"), 7);
    must(H5Lunregister(CLASS));
}

static void a_cycle_of_links_is_an_error(void **state)
{
    hid_t file = create_store(store_name("a.zarr"), NULL);
    must(H5Lregister(&(H5L_class_t){H5L_LINK_CLASS_T_VERS, CLASS, .trav_func = on_follow}));
    refuses = false;
    kept = 0;
    must(make_link(file, "self", "self"));
    must_fail(H5Oopen(file, "self", DEFAULT), "too many links");
    must(H5Lunregister(CLASS) | H5Fclose(file));
}

static void links_are_copied_between_files_without_their_class(void **state)
{
    const H5L_class_t class = {H5L_LINK_CLASS_T_VERS, CLASS, .trav_func = on_follow};
    hid_t store = create_store(store_name("a.zarr"), NULL);
    must(H5Fclose(create_native("plain.h5")));
    hid_t plain = must_id(H5Fopen("plain.h5", H5F_ACC_RDWR, DEFAULT));
    refuses = false;
    kept = 0;
    make_dataset(plain, "g/value", 5);
    must(H5Lregister(&class));
    must(make_link(plain, "g/own", "value"));
    must_fail(H5Ocopy(plain, "g", store, "g", DEFAULT, DEFAULT), "while its class is not");
    must(H5Lunregister(CLASS));
    must(H5Ocopy(plain, "g", store, "g", DEFAULT, DEFAULT));
    must(H5Ocopy(store, "g", plain, "back", DEFAULT, DEFAULT));
    assert_int_equal(H5Lis_registered(CLASS), 0);
    must(H5Lregister(&class));
    assert_int_equal(read_dataset(store, "g/own"), 5);
    assert_int_equal(read_dataset(plain, "back/own"), 5);
    must(H5Lunregister(CLASS) | H5Fclose(plain) | H5Fclose(store));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(a_class_hears_of_all_that_happens_to_its_links),
        scratch_test(links_lead_to_any_kind_of_object_in_any_file),
        scratch_test(a_cycle_of_links_is_an_error),
        scratch_test(links_are_copied_between_files_without_their_class),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
