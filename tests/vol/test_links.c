#include "scenario.h"

#include <stdio.h>
#include <string.h>

#define DEFAULT H5P_DEFAULT

static void soft_link(hid_t group, const char *name, const char *target)
{
    must(H5Lcreate_soft(target, group, name, DEFAULT, DEFAULT));
}

static void make_sample(hid_t file)
{
    make_dataset(file, "a/b/data", 7);
    make_group(file, "a/empty");
    must(H5Lcreate_hard(file, "a/b/data", file, "shared", DEFAULT, DEFAULT));
    must(H5Lcreate_hard(file, "a", file, "a/b/up", DEFAULT, DEFAULT));
    soft_link(file, "a/relative", "b//data/");
    soft_link(file, "to_group", "/a/b");
    soft_link(file, "dangling", "nowhere");
    soft_link(file, "loop", "loop");
    soft_link(file, "broken", "/a/missing/x");
    soft_link(file, "to_broken", "broken");
    soft_link(file, "to_dangling", "dangling");
    soft_link(file, "past_dangling", "dangling/x");
    soft_link(file, "past_data", "shared/x");
}

static const char *const PATHS[] = {"/",
                                    ".",
                                    "//",
                                    "a",
                                    "a/",
                                    "/a//b/",
                                    "a/./b/data",
                                    "a/.",
                                    "a/..",
                                    "a/./",
                                    "shared/.",
                                    "shared",
                                    "a/b/up/b",
                                    "a/relative",
                                    "to_group",
                                    "to_group/up",
                                    "to_group/x",
                                    "dangling",
                                    "dangling/x",
                                    "loop",
                                    "missing",
                                    "missing/x",
                                    "a/missing/x",
                                    "shared/x",
                                    "zarr.json",
                                    "broken",
                                    "to_broken",
                                    "to_dangling",
                                    "past_dangling",
                                    "past_data"};

AS_NATIVE(paths_lead_where_they_do_natively)
{
    make_sample(at->file);
    for (int round = 0; round < 2; round++) {
        for (size_t i = 0; i < COUNT_OF(PATHS); i++) {
            const char *path = PATHS[i];
            H5L_info2_t link;
            H5G_info_t group;
            note("%s", path);
            note("%s exists: %d", path, H5Lexists(at->file, path, DEFAULT));
            note("%s leads on: %d", path, H5Oexists_by_name(at->file, path, DEFAULT));
            note("%s info: %d", path, H5Lget_info2(at->file, path, &link, DEFAULT));
            note("%s group: %d", path, H5Gget_info_by_name(at->file, path, &group, DEFAULT));
            note_opened(H5Oopen(at->file, path, DEFAULT));
            note_opened(H5Gopen2(at->file, path, DEFAULT));
            note_opened(H5Dopen2(at->file, path, DEFAULT));
        }
        note_tree(at->file);
        reopen(at, H5F_ACC_RDONLY);
    }
}

AS_NATIVE(new_links_need_a_free_name_in_a_group)
{
    make_sample(at->file);
    for (size_t i = 0; i < COUNT_OF(PATHS); i++)
        note("%s: %d", PATHS[i], H5Lcreate_soft("/a", at->file, PATHS[i], DEFAULT, DEFAULT));
    reopen(at, H5F_ACC_RDONLY);
    note_tree(at->file);
    note_result(H5Lcreate_soft("/a", at->file, "new", DEFAULT, DEFAULT));
    note_result(H5Ldelete(at->file, "shared", DEFAULT));
    note_result(H5Lmove(at->file, "shared", at->file, "new", DEFAULT, DEFAULT));
    note_opened(H5Gcreate2(at->file, "new", DEFAULT, DEFAULT, DEFAULT));
    note_opened(H5Gcreate_anon(at->file, DEFAULT, DEFAULT));
    note_result(H5Oset_comment(at->file, "no"));
}

AS_NATIVE(the_link_limit_comes_from_the_access_list)
{
    make_group(at->file, "0");
    for (int i = 1; i <= 20; i++) {
        char name[16], target[16];
        snprintf(name, sizeof name, "%d", i);
        snprintf(target, sizeof target, "%d", i - 1);
        soft_link(at->file, name, target);
    }
    note_opened(H5Oopen(at->file, "16", DEFAULT));
    note_opened(H5Oopen(at->file, "17", DEFAULT));
    hid_t list = must_id(H5Pcreate(H5P_GROUP_ACCESS));
    must(H5Pset_nlinks(list, 19));
    note_opened(H5Gopen2(at->file, "19", list));
    note_opened(H5Gopen2(at->file, "20", list));
    must(H5Pclose(list));
}

AS_NATIVE(an_invalid_access_list_is_refused)
{
    make_sample(at->file);
    hid_t bad = H5I_INVALID_HID, space = must_id(H5Screate(H5S_SCALAR));
    note_opened(H5Oopen(at->file, "a", bad));
    note_opened(H5Gcreate2(at->file, "new", DEFAULT, DEFAULT, bad));
    note_opened(H5Acreate2(at->file, "new", H5T_NATIVE_INT, space, DEFAULT, bad));
    note_result(H5Lexists(at->file, "a", bad));
    note_result(H5Lmove(at->file, "a", at->file, "new", DEFAULT, bad));
    must(H5Sclose(space));
    note_tree(at->file);
}

AS_NATIVE(links_move_and_copy_and_open_objects_follow)
{
    make_sample(at->file);
    hid_t group = must_id(H5Gopen2(at->file, "a/empty", DEFAULT));
    note_result(H5Lmove(at->file, "a", H5L_SAME_LOC, "z", DEFAULT, DEFAULT));
    note_name(group);
    note_result(H5Lmove(at->file, "dangling", group, "moved", DEFAULT, DEFAULT));
    note_result(H5Lcopy(at->file, "shared", group, "copied", DEFAULT, DEFAULT));
    note_result(H5Lcopy(H5L_SAME_LOC, "moved", group, "/again", DEFAULT, DEFAULT));
    note_result(H5Lmove(at->file, "shared", at->file, "z", DEFAULT, DEFAULT));
    note_result(H5Lmove(at->file, "shared", at->file, "shared", DEFAULT, DEFAULT));
    note_result(H5Lmove(at->file, "missing", at->file, "new", DEFAULT, DEFAULT));
    note_result(H5Lmove(at->file, "shared", at->file, "missing/new", DEFAULT, DEFAULT));
    note_result(H5Ldelete(at->file, ".", DEFAULT));
    note_result(H5Ldelete(at->file, "z/b/data", DEFAULT));
    must(H5Gclose(group));
    reopen(at, H5F_ACC_RDONLY);
    note_tree(at->file);
    note_result(read_dataset(at->file, "z/empty/copied"));
}

AS_NATIVE(only_hard_links_are_tied_to_their_file)
{
    make_sample(at->file);
    must(H5Lcreate_external("x.h5", "/y", at->file, "outside", DEFAULT, DEFAULT));
    hid_t others[] = {must_id(H5Fcreate(at->other_name, H5F_ACC_TRUNC, DEFAULT, at->access)),
                      must_id(H5Fcreate("plain.h5", H5F_ACC_TRUNC, DEFAULT, at->access))};
    for (size_t i = 0; i < COUNT_OF(others); i++) {
        note_result(H5Lcopy(at->file, "to_group", others[i], "soft", DEFAULT, DEFAULT));
        note_result(H5Lcopy(at->file, "outside", others[i], "external", DEFAULT, DEFAULT));
        note_result(H5Lcopy(at->file, "shared", others[i], "hard", DEFAULT, DEFAULT));
        note_result(H5Lmove(at->file, "shared", others[i], "hard", DEFAULT, DEFAULT));
        note_result(H5Lcreate_hard(at->file, "a", others[i], "hard", DEFAULT, DEFAULT));
        note_result(H5Lmove(others[i], "soft", at->file, i ? "back1" : "back0", DEFAULT, DEFAULT));
        note_tree(others[i]);
        must(H5Fclose(others[i]));
    }
    note_tree(at->file);
}

static herr_t note_until_m(hid_t group, const char *name, const H5L_info2_t *info, void *result)
{
    note("%s, order %d", name, info->corder_valid ? (int)info->corder : -1);
    note_name(group);
    return strcmp(name, "m") == 0 ? *(herr_t *)result : 0;
}

static void note_order(hid_t group, H5_index_t index, H5_iter_order_t order)
{
    for (hsize_t start = 0; start < 6; start++) {
        char name[4] = "";
        note_result(
            H5Lget_name_by_idx(group, ".", index, order, start, name, sizeof name, DEFAULT));
        note("%s", name);
        note_opened(H5Oopen_by_idx(group, ".", index, order, start, DEFAULT));
        for (herr_t answer = -1; answer <= 1; answer++) {
            hsize_t position = start;
            herr_t result = H5Literate2(group, index, order, &position, note_until_m, &answer);
            note("gave %d at %d", result, result < 0 ? 0 : (int)position);
        }
    }
    herr_t go_on = 0;
    note_result(H5Lvisit2(group, index, order, note_until_m, &go_on));
}

AS_NATIVE(links_are_ordered_by_name_and_by_creation)
{
    static const char *const names[] = {"x", "m", "gone", "longer", "B"};
    hid_t creation = must_id(H5Pcreate(H5P_GROUP_CREATE));
    must(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED | H5P_CRT_ORDER_INDEXED));
    hid_t group = must_id(H5Gcreate2(at->file, "g", DEFAULT, creation, DEFAULT));
    for (size_t i = 0; i < COUNT_OF(names); i++)
        make_group(group, names[i]);
    make_group(group, "x/on/the/way");
    note_result(H5Ldelete_by_idx(group, ".", H5_INDEX_CRT_ORDER, H5_ITER_INC, 2, DEFAULT));
    must(H5Gclose(group));
    must(H5Pclose(creation));
    reopen(at, H5F_ACC_RDONLY);

    H5G_info_t info;
    group = must_id(H5Gopen2(at->file, "g", DEFAULT));
    must(H5Gget_info(group, &info));
    note("%d %d %d", (int)info.nlinks, (int)info.max_corder, info.storage_type);
    note_order(group, H5_INDEX_NAME, H5_ITER_INC);
    note_order(group, H5_INDEX_NAME, H5_ITER_DEC);
    note_order(group, H5_INDEX_CRT_ORDER, H5_ITER_INC);
    note_order(group, H5_INDEX_CRT_ORDER, H5_ITER_DEC);
    note_order(at->file, H5_INDEX_CRT_ORDER, H5_ITER_INC);
    must(H5Gclose(group));
}

static herr_t replace_link(hid_t group, const char *name, const H5L_info2_t *info, void *context)
{
    char longer[32];
    snprintf(longer, sizeof longer, "%s_copy", name);
    note("%s", name);
    return H5Lmove(group, name, group, longer, DEFAULT, DEFAULT);
}

AS_NATIVE(an_operator_may_change_the_group)
{
    hid_t creation = must_id(H5Pcreate(H5P_GROUP_CREATE));
    must(H5Pset_link_creation_order(creation, H5P_CRT_ORDER_TRACKED));
    hid_t group = must_id(H5Gcreate2(at->file, "g", DEFAULT, creation, DEFAULT));
    make_group(group, "a");
    make_dataset(group, "b", 1);
    soft_link(group, "c", "a");
    note_result(H5Literate2(group, H5_INDEX_NAME, H5_ITER_INC, NULL, replace_link, NULL));
    note_tree(group);
    must(H5Gclose(group));
    must(H5Pclose(creation));
}

AS_NATIVE(link_values_are_cut_to_the_buffer)
{
    hid_t creation = must_id(H5Pcreate(H5P_LINK_CREATE));
    must(H5Pset_char_encoding(creation, H5T_CSET_UTF8));
    must(H5Lcreate_soft("/some/where", at->file, "d\xc3\xa9j\xc3\xa0 vu", creation, DEFAULT));
    must(H5Pclose(creation));
    make_group(at->file, "hard");
    reopen(at, H5F_ACC_RDONLY);
    char value[8] = "-------";
    note_result(H5Lget_val(at->file, "d\xc3\xa9j\xc3\xa0 vu", value, 4, DEFAULT));
    note("%s %s", value, value + 4);
    note_result(H5Lget_val_by_idx(at->file, "/", H5_INDEX_NAME, H5_ITER_INC, 0, value, 8, DEFAULT));
    note("%s", value);
    note_result(H5Lget_val(at->file, "hard", value, sizeof value, DEFAULT));
    note_tree(at->file);
}

static herr_t note_old(hid_t group, const char *name, void *context)
{
    for (int follow = 0; follow < 2; follow++) {
        H5G_stat_t status;
        if (H5Gget_objinfo(group, name, follow, &status) < 0)
            note("%s has no status", name);
        else
            note("%s: kind %d, %u links, %zu", name, status.type, status.nlink, status.linklen);
    }
    return strcmp(name, "loop") == 0;
}

static herr_t note_address(hid_t group, const char *name, const H5L_info1_t *info, void *context)
{
    if (info->type == H5L_TYPE_HARD)
        note_result(H5Oclose(H5Oopen_by_addr(group, info->u.address)));
    return 0;
}

AS_NATIVE(the_older_interfaces_work)
{
    make_sample(at->file);
    int position = 0;
    note_result(H5Giterate(at->file, "/", &position, note_old, NULL));
    note_result(position);
    note_result(H5Giterate(at->file, "/", &position, note_old, NULL));
    note_result(H5Literate1(at->file, H5_INDEX_NAME, H5_ITER_INC, NULL, note_address, NULL));
    H5O_info1_t root;
    note_result(H5Oget_info1(at->file, &root));
    note("kind %d, %u links", root.type, root.rc);
    note_opened(H5Oopen_by_addr(at->file, root.addr));
    note_result(H5Gget_objtype_by_idx(at->file, 0));
    note_result(H5Gget_objinfo(at->file, "missing", false, NULL));
    note_result(H5Glink(at->file, H5G_LINK_HARD, "a/b", "old"));
    note_result(H5Gmove(at->file, "old", "older"));
    note_result(H5Gunlink(at->file, "shared"));
    note_tree(at->file);
}

static void a_link_that_cannot_leave_its_file_arrives_nowhere(void **state)
{
    hid_t from = create_store(store_name("a.zarr"), NULL),
          to = create_store(store_name("b.zarr"), NULL);
    must(H5Lcreate_soft("/far", from, "soft", H5P_DEFAULT, H5P_DEFAULT));
    must(H5Fclose(from));
    from = open_store(store_name("a.zarr"), H5F_ACC_RDONLY, NULL);
    must_fail(H5Lmove(from, "soft", to, "moved", H5P_DEFAULT, H5P_DEFAULT), "read-only");
    assert_int_equal(H5Lexists(to, "moved", H5P_DEFAULT), 0);
    must(H5Fclose(from) | H5Fclose(to));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(paths_lead_where_they_do_natively),
        scratch_test(new_links_need_a_free_name_in_a_group),
        scratch_test(the_link_limit_comes_from_the_access_list),
        scratch_test(an_invalid_access_list_is_refused),
        scratch_test(links_move_and_copy_and_open_objects_follow),
        scratch_test(only_hard_links_are_tied_to_their_file),
        scratch_test(links_are_ordered_by_name_and_by_creation),
        scratch_test(an_operator_may_change_the_group),
        scratch_test(link_values_are_cut_to_the_buffer),
        scratch_test(the_older_interfaces_work),
        scratch_test(a_link_that_cannot_leave_its_file_arrives_nowhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
