/* Claims, in a directory, in one on a network file system, in a zip archive, and in a bucket when
 * VOL_ZARR_TEST_URL names one. */
#include "common/runtime.h"
#include "kv_helpers.h"
#include "storage/kv/claim.h"

#include <linux/magic.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>
#include <unistd.h>

static char name[256];
static bool is_networked, is_bucket;

/* Takes the place of the C library's. */
int fstatfs(int file, struct statfs *system)
{
    int status = (int)syscall(SYS_fstatfs, file, system);
    system->f_type = is_networked ? NFS_SUPER_MAGIC : EXT4_SUPER_MAGIC;
    return status;
}

static kv_store *join(void)
{
    kv_store *store;
    error_report error;
    assert_int_equal(resolver_open(name, KV_WRITE, &(kv_settings){0}, &store, &error), 0);
    return store;
}

static bool claim(kv_store *store, const char *prefix, bool is_exclusive)
{
    error_report error;
    kv_claim wanted = {prefix, is_exclusive, false};
    if (kv_claim_all(store, &wanted, 1, &error) < 0)
        fail_msg("%s", error.message);
    return wanted.is_granted;
}

static void release(kv_store *store, const char *prefix)
{
    error_report error;
    kv_unclaim(store, prefix);
    assert_int_equal(kv_flush(store, &error), 0);
}

static void an_exclusive_claim_needs_no_other_on_its_prefix(void **state)
{
    error_report error;
    kv_store *other = join();
    assert_true(claim(*state, "a b\n/", true) && claim(*state, "a b\n/", false));
    assert_true(claim(other, "a b\n/", false));
    kv_claim batch[] = {{"a b\n/", true, true}, {"a b\n/c/", true, false}, {"", true, false}};
    assert_int_equal(kv_claim_all(other, batch, COUNT_OF(batch), &error), 0);
    assert_true(!batch[0].is_granted && batch[1].is_granted && batch[2].is_granted);
    assert_false(claim(*state, "a b\n/", true));
    assert_listing(*state, KV_LIST, "", "");
    assert_listing(*state, KV_LIST_ALL, "", "");
    release(other, "a b\n/");
    assert_true(claim(*state, "a b\n/", true));
    assert_closes(other);
    assert_true(claim(*state, "", true));
    assert_int_equal(kv_confirm_claims(*state, &error), 0);
}

static void a_shared_claim_waits_for_an_exclusive_one_to_end(void **state)
{
    int ending;
    assert_true(claim(*state, "a/", true));
    pid_t child = fork();
    if (child == 0) {
        kv_store *store = join();
        bool is_granted = claim(store, "a/", false);
        kv_status found = kv_run(store, &(kv_request){.operation = KV_STAT, .key = "a/done"});
        _exit(kv_close(store, ERROR_IGNORED) == 0 && is_granted && found == KV_OK ? 0 : 1);
    }
    usleep(100000);
    put_text(*state, "a/done", "");
    release(*state, "a/");
    assert_true(waitpid(child, &ending, 0) > 0 && ending == 0);
}

static void a_claim_dies_with_its_process_and_no_child_keeps_it(void **state)
{
    int ends[2], started[2], ending;
    char unused;
    assert_int_equal(pipe(ends), 0);
    assert_int_equal(pipe(started), 0);
    if (fork() == 0) {
        bool is_child = claim(join(), "a/", true) && fork() == 0;
        close(started[1]);
        close(ends[1]);
        if (read(is_child ? ends[0] : started[0], &unused, 1) == 0 && !is_child)
            (void)raise(SIGKILL);
        _exit(0);
    }
    close(started[1]);
    assert_true(wait(&ending) > 0 && WIFSIGNALED(ending));
    assert_true(claim(*state, "a/", true));
    close(started[0]);
    close(ends[0]);
    close(ends[1]);
}

static void of_racing_writers_exactly_one_gets_each_claim(void **state)
{
    enum {
        WRITERS = 4,
        PREFIXES = 50
    };
    (void)state;
    int granted[2], ends[2], total = 0;
    assert_true(pipe(granted) == 0 && pipe(ends) == 0);
    for (int writer = 0; writer < WRITERS; writer++) {
        if (fork() != 0)
            continue;
        char prefixes[PREFIXES][16], count = 0;
        kv_claim claims[PREFIXES];
        kv_store *store = join();
        for (int i = 0; i < PREFIXES; i++) {
            (void)snprintf(prefixes[i], sizeof *prefixes, "%d/", i);
            claims[i] = (kv_claim){prefixes[i], true, false};
        }
        int status = kv_claim_all(store, claims, PREFIXES, ERROR_IGNORED);
        for (int i = 0; i < PREFIXES; i++)
            count = (char)(count + (status == 0 && claims[i].is_granted));
        close(ends[1]);
        _exit(write(granted[1], &count, 1) != 1 || read(ends[0], &count, 1) != 0 ||
              kv_close(store, ERROR_IGNORED) < 0);
    }
    char count;
    for (int writer = 0; writer < WRITERS && read(granted[0], &count, 1) == 1; writer++)
        total += count;
    close(ends[1]);
    while (wait(NULL) > 0)
        continue;
    assert_int_equal(total, PREFIXES);
    close(ends[0]);
    close(granted[0]);
    close(granted[1]);
}

static void many_claims_are_held_and_all_released(void **state)
{
    enum {
        MANY = 100000
    };
    char prefix[16];
    if (is_bucket)
        return;
    kv_store *other = join();
    for (int i = 0; i < MANY; i++) {
        (void)snprintf(prefix, sizeof prefix, "%d/", i);
        assert_true(claim(*state, prefix, true) && claim(*state, prefix, false));
    }
    assert_true(!claim(other, "7/", true) && !claim(other, prefix, true));
    assert_true(claim(other, "7/", false));
    for (int i = 0; i < MANY; i++) {
        (void)snprintf(prefix, sizeof prefix, "%d/", i);
        kv_unclaim(*state, prefix);
    }
    assert_true(claim(other, "7/", true) && claim(other, prefix, true));
    assert_int_equal(path_exists("store/.vol-zarr-partial-claims"), is_networked);
    assert_closes(other);
}

static void the_holder_of_the_file_lock_claims_all_unless_another_was_first(void **state)
{
    error_report error;
    kv_store *holder, *other;
    kv_settings locked = {.container = KV_CONTAINER_ZIP, .locking = KV_LOCK_ALWAYS};
    (void)state;
    assert_int_equal(resolver_open("locked", KV_CREATE, &locked, &holder, &error), 0);
    assert_int_equal(resolver_open("locked", KV_WRITE, &(kv_settings){0}, &other, &error), 0);
    assert_true(claim(holder, "a/", true) && claim(holder, "a/", false));
    assert_true(!claim(other, "a/", true) && !claim(other, "b/", true));
    release(holder, "a/");
    assert_true(claim(other, "a/", true) && claim(other, "a/", false));
    assert_true(!claim(holder, "a/", true) && claim(holder, "b/", true));
    assert_true(!claim(other, "b/", true) && claim(other, "c/", true));
    assert_closes(other);
    assert_closes(holder);
}

static kv_container container;
static int descriptors_at_start;

static int open_store(void **state)
{
    static int opened;
    scratch_enter(state);
    if (is_bucket)
        (void)snprintf(name, sizeof name, "%s/claims %d+%d", getenv("VOL_ZARR_TEST_URL"), getpid(),
                       opened++);
    else
        (void)snprintf(name, sizeof name, "store");
    return resolver_open(name, KV_CREATE, &(kv_settings){.container = container},
                         (kv_store **)state, ERROR_IGNORED);
}

static int close_store(void **state)
{
    assert_closes(*state);
    assert_false(path_exists("store/.vol-zarr-partial-claims"));
    assert_int_equal(count_open_descriptors(), descriptors_at_start);
    return scratch_leave(state);
}

static int run_on(const char *title)
{
#define store_test(test) cmocka_unit_test_setup_teardown(test, open_store, close_store)
    const struct CMUnitTest tests[] = {
        store_test(an_exclusive_claim_needs_no_other_on_its_prefix),
        store_test(a_shared_claim_waits_for_an_exclusive_one_to_end),
        store_test(a_claim_dies_with_its_process_and_no_child_keeps_it),
        store_test(of_racing_writers_exactly_one_gets_each_claim),
        store_test(many_claims_are_held_and_all_released),
        store_test(the_holder_of_the_file_lock_claims_all_unless_another_was_first),
    };
    return cmocka_run_group_tests_name(title, tests, NULL, NULL);
}

int main(void)
{
    int failed = 0;
    descriptors_at_start = count_open_descriptors();
    if ((is_bucket = getenv("VOL_ZARR_TEST_URL"))) {
        failed += run_on("bucket");
    } else {
        container = KV_CONTAINER_ZIP;
        failed += run_on("zip");
        container = KV_CONTAINER_DIRECTORY;
        failed += run_on("directory");
        is_networked = true;
        failed += run_on("networked");
    }
    runtime_shutdown();
    return failed;
}
