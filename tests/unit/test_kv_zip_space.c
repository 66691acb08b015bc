/* What a zip store costs in space and in bytes written, and how large it can be.
 *
 * With VOL_ZARR_TEST_FULL_SIZE set, it also takes a million entries, and an entry over 4 GiB. */
#include "kv_zip_helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#define GIB (UINT64_C(1) << 30)

static uint64_t bytes_written, bytes_read;

/* Takes the place of the C library's. */
ssize_t pread(int file, void *bytes, size_t size, off_t offset)
{
    ssize_t got = syscall(SYS_pread64, file, bytes, size, offset);
    bytes_read += got > 0 ? (uint64_t)got : 0;
    return got;
}

/* Takes the place of the C library's. */
ssize_t pwritev(int file, const struct iovec *vectors, int count, off_t offset)
{
    ssize_t written = syscall(SYS_pwritev, file, vectors, count, offset, 0L);
    bytes_written += written > 0 ? (uint64_t)written : 0;
    return written;
}

static const char *numbered(uint32_t number)
{
    static char name[32];
    (void)snprintf(name, sizeof name, "t/c/%u/%u", number / 1000, number % 1000);
    return name;
}

static void delete_key(kv_store *store, const char *key)
{
    kv_request request = {.operation = KV_DELETE, .key = key};
    assert_succeeds(kv_run(store, &request), request.error);
}

static void assert_value(kv_store *store, const char *key, uint64_t tag)
{
    kv_request get = {.operation = KV_GET, .key = key};
    assert_succeeds(kv_run(store, &get), get.error);
    assert_true(value_matches(tag, buffer_view(&get.body)));
    kv_request_free(&get);
}

enum {
    ENTRIES = 600, /* half of which are more holes than the store remembers */
    ROUNDS = 6,
};

/* Each gives an entry's size in a round, or 0 to delete it. */

static uint32_t growing(uint32_t entry, uint32_t round)
{
    return 100 + 300 * round + entry;
}

static uint32_t shrinking(uint32_t entry, uint32_t round)
{
    return 100 + 500 * (ROUNDS - 1 - round);
}

static uint32_t thinning(uint32_t entry, uint32_t round)
{
    return entry % (1U << round) == 0 ? 3000 : 0;
}

static uint32_t sliding_window(uint32_t entry, uint32_t round)
{
    return entry * ROUNDS / ENTRIES == round ? 8000 : 0;
}

static uint32_t one_giant(uint32_t entry, uint32_t round)
{
    return entry == 3 ? 1000000 + 50000 * round : 10 + round;
}

/* No hole is large enough for the entry above it. */
static uint32_t large_above_small_holes(uint32_t entry, uint32_t round)
{
    return entry % 2 ? 5000 : round == 0 ? 4500 : 0;
}

static uint32_t emptied(uint32_t entry, uint32_t round)
{
    return round < ROUNDS - 1 ? 2000 : 0;
}

static void churn_leaves_a_small_clean_archive(void **state)
{
    static uint32_t (*const patterns[])(uint32_t, uint32_t) = {
        growing, shrinking, thinning, sliding_window, one_giant, large_above_small_holes, emptied};
    for (size_t i = 0; i < 2 * COUNT_OF(patterns); i++) {
        uint64_t tags[ENTRIES] = {0};
        (void)unlink("a.zip");
        kv_store *store = open_zip("a.zip", KV_CREATE);
        for (uint32_t round = 0; round < ROUNDS; round++) {
            size_t count = 0;
            for (uint32_t entry = 0; entry < ENTRIES; entry++) {
                uint32_t size = patterns[i / 2](entry, round);
                count += size != 0;
                if (size == value_size(tags[entry]))
                    continue;
                tags[entry] = size ? value_tag(1 + round * ENTRIES + entry, size) : 0;
                if (size)
                    put_value(store, numbered(entry), tags[entry]);
                else
                    delete_key(store, numbered(entry));
            }
            if (i % 2 || round == ROUNDS - 1) {
                assert_closes(store);
                assert_clean_archive("a.zip", count);
                store = open_zip("a.zip", KV_WRITE);
            }
        }
        for (uint32_t entry = 0; entry < ENTRIES; entry++)
            if (tags[entry])
                assert_value(store, numbered(entry), tags[entry]);
        assert_closes(store);
    }
}

static void random_sessions_leave_small_clean_archives(void **state)
{
    workload work = {.seed = 1};
    assert_closes(open_zip("a.zip", KV_CREATE));
    for (int i = 0; i < 120; i++) {
        kv_store *store = open_zip("a.zip", KV_WRITE);
        work.large = 3000U << i / 12;
        run_operations(store, &work, 1 << i % 7);
        assert_closes(store);
        assert_closed_with("a.zip", &work.contents);
    }
}

static void a_truncating_create_leaves_no_old_entry(void **state)
{
    error_report error;
    for (uint64_t user_block = 0; user_block <= 512; user_block += 512) {
        workload work = {.seed = 2, .large = 50000};
        (void)unlink("a.zip");
        kv_store *store = open_zip("a.zip", KV_CREATE);
        run_operations(store, &work, 100);
        assert_closes(store);
        store = open_zip_with("a.zip", KV_REPLACE, (kv_settings){.user_block = user_block});
        assert_succeeds(kv_delete_prefix(store, "", &error), error);
        put_text(store, "k", "new");
        assert_closes(store);
        assert_clean_archive("a.zip", 1);
    }
}

static void fill(const char *path, uint32_t count)
{
    kv_store *store = open_zip(path, KV_CREATE);
    for (uint32_t i = 0; i < count; i++)
        put_value(store, numbered(i), value_tag(i + 1, 40));
    assert_closes(store);
}

static void a_put_costs_what_changed(void **state)
{
    for (uint32_t count = 100; count <= 100000; count *= 1000) {
        (void)unlink("a.zip");
        bytes_written = 0;
        fill("a.zip", count);
        assert_in_range(bytes_written / count, 40, PAGE);

        kv_store *store = open_zip("a.zip", KV_WRITE);
        bytes_written = 0;
        for (uint32_t i = 0; i < 100; i++)
            put_value(store, numbered(i * (count / 100)), value_tag(1, 1000));
        assert_closes(store);
        assert_in_range(bytes_written / 100, 1000, 2 * PAGE);

        bytes_written = 0;
        for (uint32_t i = 0; i < 10; i++) {
            store = open_zip("a.zip", KV_WRITE);
            put_value(store, numbered(i % 2 ? i : count + i), value_tag(2, 1000));
            assert_closes(store);
        }
        assert_in_range(bytes_written / 10, 1000, 4 * PAGE);
        assert_clean_archive("a.zip", count + 5);
    }
}

static void renaming_what_was_just_written_costs_the_same_in_any_archive(void **state)
{
    for (uint32_t count = 100; count <= 10000; count *= 100) {
        (void)unlink("a.zip");
        fill("a.zip", count);
        kv_store *store = open_zip("a.zip", KV_WRITE);
        bytes_written = 0;
        for (uint32_t i = 0; i < 200; i++) {
            error_report error;
            char name[32];
            (void)snprintf(name, sizeof name, "step%u/", i);
            put_value(store, "new/c", value_tag(i + 1, 9000));
            put_value(store, "new/zarr.json", value_tag(i + 1, 500));
            assert_succeeds(
                kv_move_prefix(store, "new/", name, (const char *const[]){NULL}, &error), error);
        }
        assert_in_range(bytes_written / 200, 9500, 9500 + 8 * PAGE);
        assert_value(store, "step7/c", value_tag(8, 9000));
        assert_closes(store);
        assert_clean_archive("a.zip", count + 400);
    }
}

static void replacing_a_small_entry_at_each_open_moves_nothing_else(void **state)
{
    enum {
        SIZE = 3 * PAGE
    };
    uint64_t settled_size = 0;
    assert_closes(open_zip("a.zip", KV_CREATE));
    for (uint32_t i = 0; i < 10; i++) {
        kv_store *store = open_zip("a.zip", KV_WRITE);
        bytes_written = 0;
        put_value(store, "t/c/0", value_tag(i + 1, SIZE));
        assert_closes(store);
        assert_clean_archive("a.zip", 1);
        if (i < 2) {
            settled_size = size_of_file("a.zip");
            continue;
        }
        assert_int_equal(size_of_file("a.zip"), settled_size);
        assert_in_range(bytes_written, SIZE, SIZE + PAGE);
    }
}

/* Expects the value with that tag, and stores the one with the next serial number. */
static kv_decision advance(void *context, const byte_view *current, byte_buffer *replacement,
                           error_report *error)
{
    uint64_t *tag = context;
    assert_true(current && value_matches(*tag, *current));
    *tag = value_tag(value_serial(*tag) + 1, value_size(*tag));
    uint8_t *bytes = value_bytes(*tag);
    assert_succeeds(buffer_append(replacement, bytes, value_size(*tag), error), *error);
    free(bytes);
    return KV_CHANGE_REPLACE;
}

static uint64_t bytes_read_to_update_root(kv_store *store, uint64_t *tag)
{
    kv_request update = {KV_UPDATE, "zarr.json", .change = advance, .context = tag};
    bytes_read = 0;
    assert_succeeds(kv_run(store, &update), update.error);
    kv_request_free(&update);
    return bytes_read;
}

static void a_large_root_is_read_for_an_update_only_if_another_has_stored_it(void **state)
{
    uint64_t tag = value_tag(1, 100000);
    fill("a.zip", 100);
    kv_store *store = open_zip("a.zip", KV_WRITE);
    put_value(store, "zarr.json", tag);
    (void)bytes_read_to_update_root(store, &tag);
    assert_in_range(bytes_read_to_update_root(store, &tag), 0, PAGE);

    kv_store *other = open_zip("a.zip", KV_WRITE);
    put_value(other, "zarr.json", tag = value_tag(50, 100000));
    assert_true(bytes_read_to_update_root(store, &tag) > value_size(tag));
    assert_value(other, "zarr.json", tag);
    assert_closes(other);
    assert_closes(store);
}

static void a_writer_that_changes_nothing_leaves_the_file_alone(void **state)
{
    workload work = {.seed = 3, .large = 9000};
    struct stat inode;
    error_report error;
    kv_store *store = open_zip("a.zip", KV_CREATE);
    run_operations(store, &work, 100);
    assert_closes(store);
    assert_int_equal(utimensat(AT_FDCWD, "a.zip", (struct timespec[]){{1, 0}, {1, 0}}, 0), 0);

    store = open_zip("a.zip", KV_WRITE);
    assert_among(store, &work.contents, 1);
    delete_key(store, "absent");
    assert_succeeds(kv_delete_prefix(store, "absent/", &error), error);
    assert_closes(store);
    assert_int_equal(stat("a.zip", &inode), 0);
    assert_int_equal(inode.st_mtime, 1);
}

/* SIGXFSZ would end the program. */
static void a_limit_on_file_size_is_not_overrun_for_the_gap(void **state)
{
    struct rlimit old;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &old), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){1000000, old.rlim_max}), 0);
    kv_store *store = open_zip("a.zip", KV_CREATE);
    for (uint32_t i = 0; i < 80; i++) {
        put_value(store, numbered(i), value_tag(i + 1, 10000));
        if (i % 25 == 24) {
            assert_closes(store);
            store = open_zip("a.zip", KV_WRITE);
        }
    }
    assert_closes(store);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &old), 0);
    assert_clean_archive("a.zip", 80);
}

static void at_the_limit_on_file_size_puts_fail_and_deletes_work(void **state)
{
    struct rlimit old;
    error_report error;
    uint32_t count = 0;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &old), 0);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &(struct rlimit){500000, old.rlim_max}), 0);
    kv_store *store = open_zip("a.zip", KV_CREATE);
    while (value_put(store, numbered(count), value_tag(count + 1, 500), &error) == 0)
        count++;
    assert_int_equal(error.system_code, EFBIG);
    delete_key(store, numbered(0));
    assert_closes(store);
    store = open_zip("a.zip", KV_WRITE);
    for (uint32_t i = 1; i < count - 1; i++)
        delete_key(store, numbered(i));
    assert_value(store, numbered(count - 1), value_tag(count, 500));
    assert_closes(store);
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &old), 0);
    assert_clean_archive("a.zip", 1);
}

static void offsets_pass_4_gib(void **state)
{
    workload work = {.seed = 4, .large = 50000};
    kv_store *store = open_zip_with("a.zip", KV_CREATE, (kv_settings){.user_block = 4 * GIB});
    for (int i = 0; i < 3; i++) {
        run_operations(store, &work, 100);
        assert_closes(store);
        store = open_zip("a.zip", KV_WRITE);
        assert_int_equal(kv_capabilities_of(store).user_block, 4 * GIB);
        assert_among(store, &work.contents, 1);
    }
    assert_closes(store);
    assert_in_range(size_of_file("a.zip"), 4 * GIB, 4 * GIB + 4000000);
}

static void a_million_entries_fit(void **state)
{
    fill("a.zip", 1000000);
    kv_store *store = open_zip("a.zip", KV_READ);
    for (uint32_t i = 0; i < 1000000; i++)
        assert_value(store, numbered(i), value_tag(i + 1, 40));
    assert_closes(store);
    assert_clean_archive("a.zip", 1000000);
}

static void an_entry_passes_4_gib(void **state)
{
    enum {
        PART = 4 << 20
    };
    byte_view parts[1030], part = {value_bytes(value_tag(1, PART)), PART};
    error_report error;
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        parts[i] = part;
    kv_request put = {
        .operation = KV_PUT, .key = "a/k", .parts = parts, .part_count = COUNT_OF(parts)};
    kv_store *store = open_zip("a.zip", KV_CREATE);
    assert_succeeds(kv_run(store, &put), put.error);
    put_text(store, "after", "text");
    assert_succeeds(kv_move_prefix(store, "a/", "longer/", (const char *const[]){NULL}, &error),
                    error);
    assert_closes(store);
    free((void *)part.data);

    store = open_zip("a.zip", KV_READ);
    kv_request get = {.operation = KV_GET_SUFFIX, .key = "longer/k", .limit = PART};
    assert_succeeds(kv_run(store, &get), get.error);
    assert_int_equal(get.object_size, COUNT_OF(parts) * PART);
    assert_true(value_matches(value_tag(1, PART), buffer_view(&get.body)));
    kv_request_free(&get);
    assert_object(store, "after", "text");
    assert_closes(store);
    assert_clean_archive("a.zip", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(churn_leaves_a_small_clean_archive),
        scratch_test(random_sessions_leave_small_clean_archives),
        scratch_test(a_truncating_create_leaves_no_old_entry),
        scratch_test(a_put_costs_what_changed),
        scratch_test(renaming_what_was_just_written_costs_the_same_in_any_archive),
        scratch_test(a_large_root_is_read_for_an_update_only_if_another_has_stored_it),
        scratch_test(replacing_a_small_entry_at_each_open_moves_nothing_else),
        scratch_test(a_writer_that_changes_nothing_leaves_the_file_alone),
        scratch_test(a_limit_on_file_size_is_not_overrun_for_the_gap),
        scratch_test(at_the_limit_on_file_size_puts_fail_and_deletes_work),
        scratch_test(offsets_pass_4_gib),
    };
    const struct CMUnitTest full_size[] = {
        scratch_test(a_million_entries_fit),
        scratch_test(an_entry_passes_4_gib),
    };
    int status = cmocka_run_group_tests(tests, NULL, NULL);
    if (status == 0 && getenv("VOL_ZARR_TEST_FULL_SIZE"))
        status = cmocka_run_group_tests(full_size, NULL, NULL);
    return status;
}
