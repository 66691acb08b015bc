/* What is particular to a store in a directory. */
#include "common/runtime.h"
#include "kv_helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

static char synced[1024];

/* Takes the place of the C library's. Notes what is synced, and whether store/a/k is there yet. */
int fsync(int file)
{
    char link[64], path[PATH_MAX] = "";
    (void)snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    const char *name = readlink(link, path, sizeof path - 1) > 0 ? strrchr(path, '/') + 1 : "?";
    if (strstr(name, "vol-zarr-"))
        name = *name == '.' ? "temporary" : "..";
    size_t used = strlen(synced);
    (void)snprintf(synced + used, sizeof synced - used, "%s%s ", name,
                   path_exists("store/a/k") ? "+" : "");
    return (int)syscall(SYS_fsync, file);
}

static int refusal_of_writes;

/* Takes the place of the C library's too. */
ssize_t pwritev(int file, const struct iovec *vectors, int count, off_t offset)
{
    if (refusal_of_writes == 0)
        return syscall(SYS_pwritev, file, vectors, count, offset, 0);
    errno = refusal_of_writes;
    return -1;
}

static void assert_synced(const char *expected)
{
    assert_string_equal(synced, expected);
    synced[0] = '\0';
}

static void content_is_synced_before_its_name_and_the_name_after(void **state)
{
    kv_store *store;
    error_report error;
    assert_int_equal(resolver_open("store", KV_WRITE, &(kv_settings){.sync = true}, &store, &error),
                     0);
    put_text(store, "a/k", "x");
    assert_int_equal(kv_flush(store, &error), 0);
    assert_synced("store temporary a+ ..+ ");
    assert_int_equal(kv_move_prefix(store, "a/", "g/b/", NULL, &error), 0);
    assert_synced("store+ g store ");
    assert_int_equal(kv_delete_keys(store, (const char *[]){"g/b/k"}, 1, &error), 0);
    assert_synced("b ");
    assert_closes(store);
    put_text(*state, "a/k", "x");
    assert_synced("");
    kv_require_sync(*state);
    put_text(*state, "a/k", "y");
    assert_synced("store+ temporary+ a+ ");
}

static void update_mark(kv_store *store, const char *key, size_t index)
{
    kv_request update = {.operation = KV_UPDATE, .key = key, .change = set_mark, .context = &index};
    assert_int_equal(kv_run(store, &update), KV_OK);
    kv_request_free(&update);
}

static void updates_from_many_processes_lose_nothing(void **state)
{
    enum {
        WRITERS = 8,
        MARKS = 400
    };
    char expected[MARKS + 1] = "";
    for (size_t writer = 0; writer < WRITERS; writer++) {
        if (fork() != 0)
            continue;
        for (size_t index = writer; index < MARKS; index += WRITERS)
            update_mark(*state, "a/marks", index);
        _exit(0);
    }
    while (wait(NULL) > 0)
        continue;
    assert_object(*state, "a/marks", memset(expected, 'x', MARKS));
    assert_listing(*state, KV_LIST_ALL, "", "a/marks:400 ");
}

static bool is_locked(const char *path)
{
    int file = open(path, O_RDONLY);
    bool locked = flock(file, LOCK_EX | LOCK_NB) < 0;
    close(file);
    return locked;
}

/* Dies in the middle of an update, leaving a child that lives until the pipe is closed. */
static kv_decision fork_and_die(void *context, const byte_view *current, byte_buffer *replacement,
                                error_report *error)
{
    int *ends = context, started[2];
    char unused;
    if (!is_locked("store/k") || pipe(started) < 0)
        _exit(1);
    pid_t child = fork();
    close(started[1]);
    close(ends[1]);
    if (read(child == 0 ? ends[0] : started[0], &unused, 1) == 0 && child != 0)
        (void)raise(SIGKILL);
    _exit(0);
}

static void a_lock_dies_with_its_process_and_no_child_keeps_it(void **state)
{
    int ends[2], ending;
    put_text(*state, "k", "old");
    assert_int_equal(pipe(ends), 0);
    if (fork() == 0)
        _exit(
            kv_run(*state, &(kv_request){KV_UPDATE, "k", .change = fork_and_die, .context = ends}));
    assert_true(wait(&ending) > 0 && WIFSIGNALED(ending));
    assert_false(is_locked("store/k"));
    close(ends[0]);
    close(ends[1]);
    update_mark(*state, "k", 0);
    assert_object(*state, "k", "xld");
}

static void put_past_size_limit(kv_store *store, kv_request *put)
{
    byte_view part = text_view("longer than the limit");
    struct rlimit before;
    *put = (kv_request){.operation = KV_PUT, .key = put->key, .parts = &part, .part_count = 1};
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){5, before.rlim_max});
    put->status = kv_run(store, put);
    setrlimit(RLIMIT_FSIZE, &before);
    put->parts = NULL;
}

static void die(int number)
{
    _exit(number);
}

static void a_killed_write_leaves_the_old_content_and_a_hidden_leftover(void **state)
{
    kv_listing leftovers;
    error_report error;
    put_text(*state, "a/k", "old");
    for (int i = 0; i < 2; i++) {
        if (fork() == 0) {
            (void)signal(SIGXFSZ, die);
            put_past_size_limit(*state, &(kv_request){.key = i ? "a/k" : "b/c/k"});
            _exit(0);
        }
        assert_true(wait(NULL) > 0);
    }
    assert_object(*state, "a/k", "old");
    assert_listing(*state, KV_LIST, "", "a/ ");
    assert_listing(*state, KV_LIST_ALL, "", "a/k:3 ");

    assert_int_equal(kv_list_leftovers(*state, &leftovers, &error), 0);
    assert_int_equal(leftovers.count, 2);
    const char *keys[] = {leftovers.entries[0].name, leftovers.entries[1].name};
    assert_int_equal(kv_delete_keys(*state, keys, 2, &error), 0);
    assert_false(path_exists("store/b"));
    kv_listing_free(&leftovers);
}

static void a_failed_write_says_why_and_leaves_nothing(void **state)
{
    kv_request put = {.key = "k"};
    put_text(*state, "k", "old");
    (void)signal(SIGXFSZ, SIG_IGN);
    put_past_size_limit(*state, &put);
    assert_int_equal(put.status, KV_FAILED);
    assert_contains(put.error.message, "File too large");
    assert_object(*state, "k", "old");
    assert_int_equal(kv_list_leftovers(*state, &put.listing, &put.error), 0);
    assert_int_equal(put.listing.count, 0);
}

static void a_full_disk_is_named_and_deletes_and_moves_still_work(void **state)
{
    static const char *const keys[] = {"a/k", "new/c/k", "private/c/k"};
    kv_store *store;
    error_report error;
    byte_view part = text_view("new");
    put_each(*state, (const char *[]){"a/k", "b/k", NULL});
    kv_settings settings = {.private_prefix = "private/"};
    assert_int_equal(resolver_open("store", KV_WRITE, &settings, &store, &error), 0);
    for (size_t i = 0; i < 2 * COUNT_OF(keys); i++) {
        kv_request request = {
            i % 2 ? KV_PUT : KV_UPDATE, keys[i / 2],           .parts = &part, .part_count = 1,
            .change = set_mark,         .likely_absent = true, .context = &i};
        refusal_of_writes = i % 2 ? ENOSPC : EDQUOT;
        assert_int_equal(kv_run(store, &request), KV_FAILED);
        assert_int_equal(request.error.system_code, refusal_of_writes);
        assert_true(kv_lacks_space(&request.error));
        assert_false(path_exists("store/new") || path_exists("store/private"));
        kv_request_free(&request);
    }
    assert_int_equal(kv_move_prefix(store, "a/", "c/", NULL, &error), 0);
    assert_int_equal(kv_delete_prefix(store, "b/", &error), 0);
    refusal_of_writes = 0;
    assert_listing(store, KV_LIST_ALL, "", "c/k:3 ");
    assert_object(store, "c/k", "a/k");
    kv_listing leftovers;
    assert_int_equal(kv_list_leftovers(store, &leftovers, &error), 0);
    assert_int_equal(leftovers.count, 0);
    assert_closes(store);
}

static void a_rewritten_object_keeps_its_permissions(void **state)
{
    struct stat status;
    put_text(*state, "k", "old");
    assert_int_equal(chmod("store/k", 0660), 0);
    put_text(*state, "k", "new");
    update_mark(*state, "k", 0);
    assert_int_equal(stat("store/k", &status), 0);
    assert_int_equal(status.st_mode & ACCESSPERMS, 0660);
}

static bool maps_a_replaced_file(void)
{
    char line[PATH_MAX];
    bool found = false;
    FILE *maps = fopen("/proc/self/maps", "r");
    assert_non_null(maps);
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, "/other/k (deleted)") != NULL;
    (void)fclose(maps);
    return found;
}

static void small_replaced_files_are_let_go_by_the_close(void **state)
{
    kv_store *store = open_writable("other");
    for (int round = 0; round < 100; round++)
        put_text(store, "k", "text");
    assert_closes(store);
    runtime_shutdown();
    assert_false(maps_a_replaced_file());
}

static void large_replaced_files_are_all_let_go(void **state)
{
    static char text[1 << 20];
    int before = count_open_descriptors();
    kv_store *store = open_writable("other");
    memset(text, '.', sizeof text - 1);
    for (size_t round = 0; round < 40; round++) {
        put_text(store, "k", text);
        update_mark(store, "k", round);
        text[round] = 'x';
    }
    assert_object(store, "k", text);
    assert_closes(store);
    assert_int_equal(count_open_descriptors(), before);
    int ending;
    /* Not _exit, where ThreadSanitizer would report the parent's threads as leaked. */
    if (fork() == 0)
        syscall(SYS_exit_group, maps_a_replaced_file());
    assert_true(wait(&ending) > 0 && ending == 0);
    runtime_shutdown();
    assert_false(maps_a_replaced_file());
}

static void links_are_read_through_but_nothing_is_changed_through_them(void **state)
{
    error_report error;
    put_text(*state, "own", "x");
    assert_int_equal(mkdir("outside", 0777), 0);
    write_file("outside/k", "safe", 4);
    assert_int_equal(symlink("../outside", "store/d") | symlink("../outside/k", "store/f"), 0);
    assert_object(*state, "d/k", "safe");
    assert_object(*state, "f", "safe");
    assert_int_equal(kv_run(*state, &(kv_request){KV_GET, .key = "d/c/0"}), KV_ABSENT);

    for (kv_operation operation = KV_PUT; operation <= KV_DELETE; operation++) {
        kv_request request = {.operation = operation, .key = "d/k"};
        assert_int_equal(kv_run(*state, &request), KV_FAILED);
        assert_contains(request.error.message, "symbolic link");
    }
    assert_int_equal(kv_run(*state, &(kv_request){KV_UPDATE, .key = "f"}), KV_FAILED);
    assert_int_equal(kv_delete_prefix(*state, "d/sub/", &error), -1);
    put_text(*state, "f", "replaces the link");
    assert_int_equal(kv_delete_prefix(*state, "", &error), 0);

    char *content = read_file("outside/k", NULL);
    assert_string_equal(content, "safe");
    free(content);
}

static void what_is_there_but_unreadable_is_not_absent(void **state)
{
    put_text(*state, "own", "x");
    assert_int_equal(symlink("nowhere", "store/link") | mkfifo("store/pipe", 0666), 0);
    assert_int_equal(kv_run(*state, &(kv_request){KV_GET, .key = "link"}), KV_FAILED);
    assert_int_equal(kv_run(*state, &(kv_request){KV_GET, .key = "link/c/0"}), KV_FAILED);
    assert_int_equal(kv_run(*state, &(kv_request){KV_GET, .key = "pipe"}), KV_FAILED);
}

static void a_change_in_place_spoils_a_read_and_a_replacement_does_not(void **state)
{
    error_report error;
    kv_reader reader;
    put_text(*state, "k", "old");
    assert_int_equal(kv_reader_open(*state, "k", &reader, &error), KV_OK);
    put_text(*state, "k", "new");
    assert_int_equal(kv_reader_confirm(&reader, &error), 0);
    kv_reader_close(&reader);

    assert_int_equal(kv_reader_open(*state, "k", &reader, &error), KV_OK);
    write_file("store/k", "odd", 3);
    assert_int_equal(kv_reader_confirm(&reader, &error), -1);
    assert_contains(error.message, "changed in place");
    kv_reader_close(&reader);
}

static void empty_directories_and_loops_are_not_content(void **state)
{
    error_report error;
    put_text(*state, "a/k", "x");
    assert_int_equal(mkdir("store/e", 0777) | symlink("..", "store/a/up"), 0);
    assert_int_equal(mkdir("store/e/c", 0777), 0);
    assert_listing(*state, KV_LIST, "", "a/ ");
    assert_listing(*state, KV_LIST_ALL, "", "a/k:1 ");
    assert_int_equal(kv_move_prefix(*state, "a/", "e/", NULL, &error), 0);
    assert_object(*state, "e/k", "x");
}

static void a_store_may_be_renamed_while_open_but_its_removal_is_an_error(void **state)
{
    put_text(*state, "k", "x");
    assert_int_equal(rename("store", "moved"), 0);
    assert_object(*state, "k", "x");
    assert_int_equal(remove("moved/k"), 0);
    assert_int_equal(remove("moved"), 0);
    for (kv_operation operation = KV_STAT; operation <= KV_PUT; operation++) {
        kv_request request = {.operation = operation, .key = "k"};
        assert_int_equal(kv_run(*state, &request), KV_FAILED);
        assert_contains(request.error.message, "removed while it was open");
    }
}

static void more_parts_than_one_system_call_takes_are_written_and_read(void **state)
{
    enum {
        PARTS = 2 * IOV_MAX + 1
    };
    static uint16_t written[PARTS], read_back[PARTS];
    static byte_view parts[PARTS];
    static kv_destination into[PARTS];
    for (size_t i = 0; i < PARTS; i++) {
        written[i] = (uint16_t)i;
        parts[i] = (byte_view){(uint8_t *)&written[i], sizeof *written};
        into[i] = (kv_destination){&read_back[i], sizeof *written};
    }
    kv_request put = {.operation = KV_PUT, .key = "k", .parts = parts, .part_count = PARTS};
    kv_reader reader;
    assert_int_equal(kv_run(*state, &put), KV_OK);
    assert_int_equal(kv_reader_open(*state, "k", &reader, &put.error), KV_OK);
    assert_int_equal(kv_reader_read(&reader, 0, into, PARTS, &put.error), 0);
    assert_memory_equal(read_back, written, sizeof written);

    assert_int_equal(truncate("store/k", 10), 0);
    assert_int_equal(kv_reader_read(&reader, 0, into, PARTS, &put.error), -1);
    assert_contains(put.error.message, "truncated");
    kv_reader_close(&reader);
}

static int open_store(void **state)
{
    scratch_enter(state);
    *state = open_writable("store/");
    return 0;
}

static int close_store(void **state)
{
    assert_closes(*state);
    return scratch_leave(state);
}

int main(void)
{
#define store_test(test) cmocka_unit_test_setup_teardown(test, open_store, close_store)
    const struct CMUnitTest tests[] = {
        store_test(content_is_synced_before_its_name_and_the_name_after),
        store_test(updates_from_many_processes_lose_nothing),
        store_test(a_lock_dies_with_its_process_and_no_child_keeps_it),
        store_test(a_killed_write_leaves_the_old_content_and_a_hidden_leftover),
        store_test(a_failed_write_says_why_and_leaves_nothing),
        store_test(a_full_disk_is_named_and_deletes_and_moves_still_work),
        store_test(a_rewritten_object_keeps_its_permissions),
        store_test(small_replaced_files_are_let_go_by_the_close),
        store_test(large_replaced_files_are_all_let_go),
        store_test(links_are_read_through_but_nothing_is_changed_through_them),
        store_test(what_is_there_but_unreadable_is_not_absent),
        store_test(a_change_in_place_spoils_a_read_and_a_replacement_does_not),
        store_test(empty_directories_and_loops_are_not_content),
        store_test(a_store_may_be_renamed_while_open_but_its_removal_is_an_error),
        store_test(more_parts_than_one_system_call_takes_are_written_and_read),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
