/* One zip store in the hands of several handles, threads and processes. */
#include "kv_zip_helpers.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* cmocka's assertions work only on the test's own thread and process. */
#define require(condition, ...)                                                                    \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            (void)fprintf(stderr, "line %d: ", __LINE__);                                          \
            (void)fprintf(stderr, __VA_ARGS__);                                                    \
            (void)fputc('\n', stderr);                                                             \
            _exit(1);                                                                              \
        }                                                                                          \
    } while (0)

static kv_store *open_in_child(kv_mode mode, kv_locking locking)
{
    kv_store *store;
    error_report error;
    require(resolver_open("a.zip", mode, &(kv_settings){.locking = locking}, &store, &error) == 0,
            "%s", error.message);
    return store;
}

static pid_t start_child(void)
{
    pid_t child = fork();
    require(child >= 0, "cannot fork");
    return child;
}

static void assert_exits(pid_t child)
{
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void run_in_another_process(workload *work, int count, bool closes)
{
    pid_t child = start_child();
    if (child == 0) {
        error_report error;
        kv_store *store = open_in_child(KV_WRITE, KV_LOCK_NEVER);
        for (int i = 0; i < count; i++) {
            operation step = workload_next(work);
            require(operation_run(store, &step, &error) == 0, "%s", error.message);
        }
        require(!closes || kv_close(store, &error) == 0, "%s", error.message);
        _exit(0);
    }
    for (int i = 0; i < count; i++)
        workload_next(work);
    assert_exits(child);
}

static void handles_that_take_turns_see_each_others_changes(void **state)
{
    workload work = {.seed = 1, .large = 100000};
    uint64_t seed = 2;
    kv_store *writers[] = {open_zip("a.zip", KV_CREATE), open_zip("a.zip", KV_WRITE),
                           open_zip("a.zip", KV_WRITE)};
    kv_store *reader = open_zip("a.zip", KV_READ), *late_reader = open_zip("a.zip", KV_READ);
    for (int turn = 1; turn <= 1000; turn++) {
        /* The last writer falls hundreds of changes behind. */
        kv_store **writer = &writers[turn % 250 ? random_below(&seed, 2) : 2];
        uint64_t choice = random_below(&seed, 100);
        run_operations(*writer, &work, 1 + (int)random_below(&seed, 3));
        if (choice < 3) {
            assert_closes(*writer);
            *writer = open_zip("a.zip", KV_WRITE);
        } else if (choice < 5) {
            run_in_another_process(&work, 5, choice == 4);
        } else if (choice < 25) {
            assert_among(choice % 3 == 2 ? reader : writers[choice % 3], &work.contents, 1);
        }
        if (turn % 333 == 0)
            assert_among(late_reader, &work.contents, 1);
    }
    for (size_t i = 0; i < COUNT_OF(writers); i++)
        assert_closes(writers[i]);
    assert_among(late_reader, &work.contents, 1);
    assert_closes(reader);
    assert_closes(late_reader);
    assert_closed_with("a.zip", &work.contents);
}

static void a_reader_of_a_replaced_entry_gets_it_whole_or_a_conflict(void **state)
{
    uint8_t bytes[5000];
    error_report error;
    kv_reader reader;
    kv_store *writer = open_zip("a.zip", KV_CREATE), *other = open_zip("a.zip", KV_READ);
    for (uint32_t i = 1; i <= 8; i++) {
        uint64_t tag = value_tag(i, sizeof bytes);
        put_value(writer, "k", tag);
        assert_int_equal(kv_reader_open(i % 2 ? writer : other, "k", &reader, &error), KV_OK);
        for (uint32_t j = 0; j <= i / 2; j++)
            put_value(writer, "k", value_tag(100 + j, sizeof bytes));
        int read = kv_reader_read(&reader, 0, &(kv_destination){bytes, sizeof bytes}, 1, &error);
        kv_status status = kv_reader_confirm(&reader, &error);
        bool is_whole = read == 0 && value_matches(tag, (byte_view){bytes, sizeof bytes});
        assert_true(status == KV_CONFLICT || (status == KV_OK && is_whole));
        kv_reader_close(&reader);
    }
    assert_closes(other);
    assert_closes(writer);
}

enum {
    PROCESSES = 3,
    WRITERS = 2 * PROCESSES,
    KEYS_EACH = 4,
};

/* Shared between the processes. Each writer raises the serials of its own keys, and its own count
 * in the key "counts", and notes here what the store has acknowledged. */
static struct progress {
    _Atomic uint32_t serials[WRITERS][KEYS_EACH];
    _Atomic uint32_t counts[WRITERS];
    _Atomic uint64_t writes, reads;
    _Atomic bool is_over;
} * progress;

typedef struct worker {
    kv_store *store;
    unsigned number;
    uint64_t seed;
} worker;

static uint64_t tag_at(unsigned writer, unsigned key, uint32_t serial)
{
    uint64_t seed = (serial * WRITERS + writer) * KEYS_EACH + key, first = seed;
    uint64_t most = random_below(&seed, 16) ? 3000 : 200000;
    return value_tag((uint32_t)first, 16 + (uint32_t)random_below(&seed, most));
}

static void name_key(char name[32], unsigned writer, unsigned key)
{
    (void)snprintf(name, 32, "w%u/c/%u", writer, key);
}

static kv_status read_in_pieces(kv_store *store, kv_request *get)
{
    kv_reader reader;
    kv_status status;
    do {
        status = kv_reader_open(store, get->key, &reader, &get->error);
        if (status != KV_OK)
            return status;
        require(buffer_reserve(&get->body, reader.size, &get->error) == 0, "out of memory");
        get->body.size = reader.size;
        kv_destination head = {get->body.data, 8}, tail = {get->body.data + 8, reader.size - 8};
        bool has_failed = kv_reader_read(&reader, 0, &head, 1, &get->error) < 0 ||
                          kv_reader_read(&reader, 8, &tail, 1, &get->error) < 0;
        status = kv_reader_confirm(&reader, &get->error);
        status = status == KV_OK && has_failed ? KV_FAILED : status;
        kv_reader_close(&reader);
    } while (status == KV_CONFLICT);
    return status;
}

static void check_key(kv_store *store, unsigned writer, unsigned key, bool in_pieces)
{
    char name[32];
    kv_request get = {.operation = KV_GET, .key = name};
    name_key(name, writer, key);
    uint32_t serial = progress->serials[writer][key];
    kv_status status = in_pieces ? read_in_pieces(store, &get) : kv_run(store, &get);
    require(status == KV_OK, "%s has the status %d: %s", name, status, get.error.message);
    for (; !value_matches(tag_at(writer, key, serial), buffer_view(&get.body)); serial++)
        require(serial <= progress->serials[writer][key], "%s is wrong or stale", name);
    kv_request_free(&get);
    progress->reads++;
}

static kv_decision raise_count(void *context, const byte_view *current, byte_buffer *replacement,
                               error_report *error)
{
    const worker *self = context;
    uint32_t counts[WRITERS];
    require(current && current->size == sizeof counts, "the counts are gone");
    memcpy(counts, current->data, sizeof counts);
    require(counts[self->number] >= progress->counts[self->number], "an update was lost");
    counts[self->number] = progress->counts[self->number] + 1;
    memcpy((void *)current->data, counts, sizeof counts);
    return KV_CHANGE_EDITED;
}

/* Adds and removes records, and moves others, under the readers' feet. */
static int stir(worker *self, error_report *error)
{
    char from[32], to[32], name[64];
    (void)snprintf(from, sizeof from, "from%u/", self->number);
    (void)snprintf(to, sizeof to, "moved/to%u/", self->number);
    for (unsigned i = 0; i < 3; i++) {
        (void)snprintf(name, sizeof name, "%s%u", from, i);
        if (value_put(self->store, name, tag_at(0, i, (uint32_t)self->seed), error) < 0)
            return -1;
    }
    if (kv_delete_prefix(self->store, to, error) < 0)
        return -1;
    return kv_move_prefix(self->store, from, to, (const char *const[]){NULL}, error);
}

static void write_once(worker *self)
{
    error_report error;
    char name[32];
    unsigned key = (unsigned)random_below(&self->seed, KEYS_EACH);
    uint64_t choice = random_below(&self->seed, 10);
    if (choice < 6) {
        _Atomic uint32_t *serial = &progress->serials[self->number][key];
        check_key(self->store, self->number, key, false);
        name_key(name, self->number, key);
        require(value_put(self->store, name, tag_at(self->number, key, *serial + 1), &error) == 0,
                "%s", error.message);
        ++*serial;
    } else if (choice < 9) {
        kv_request update = {
            .operation = KV_UPDATE, .key = "counts", .change = raise_count, .context = self};
        require(kv_run(self->store, &update) == KV_OK, "%s", update.error.message);
        kv_request_free(&update);
        progress->counts[self->number]++;
    } else {
        require(stir(self, &error) == 0, "%s", error.message);
    }
    progress->writes++;
}

static void read_once(worker *self)
{
    uint64_t choice = random_next(&self->seed);
    check_key(self->store, choice % WRITERS, (choice >> 8) % KEYS_EACH, choice >> 16 & 1);
    if ((choice >> 24) % 16 == 0) {
        kv_request list = {.operation = KV_LIST_ALL, .key = "w1/"};
        require(kv_run(self->store, &list) == KV_OK, "%s", list.error.message);
        require(list.listing.count == KEYS_EACH, "a listing has %zu keys", list.listing.count);
        kv_request_free(&list);
    }
}

static void *work_a_while(void *context)
{
    worker *self = context;
    for (int i = 0; i < 100 && !progress->is_over; i++) {
        if (self->number < WRITERS)
            write_once(self);
        read_once(self);
    }
    return NULL;
}

/* Two threads share each handle. The last process only reads. */
static pid_t start_workers(unsigned process, uint64_t seed)
{
    pid_t child = start_child();
    if (child != 0)
        return child;
    require(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0, "cannot follow the parent");
    while (!progress->is_over) {
        error_report error;
        pthread_t thread;
        kv_store *store = open_in_child(process < PROCESSES ? KV_WRITE : KV_READ, KV_LOCK_NEVER);
        worker first = {store, 2 * process, random_next(&seed)};
        worker second = {store, 2 * process + 1, random_next(&seed)};
        require(pthread_create(&thread, NULL, work_a_while, &second) == 0, "cannot start a thread");
        work_a_while(&first);
        require(pthread_join(thread, NULL) == 0, "cannot join a thread");
        require(kv_close(store, &error) == 0, "%s", error.message);
    }
    _exit(0);
}

static void await_writes(uint64_t count)
{
    int status;
    for (uint64_t goal = progress->writes + count; progress->writes < goal; usleep(200))
        if (waitpid(-1, &status, WNOHANG) > 0)
            fail_msg("a process ended with the status %d", status);
}

static void writers_lose_nothing_and_readers_are_right_amid_kills(void **state)
{
    uint32_t counts[WRITERS] = {0};
    uint64_t seed = 3;
    pid_t children[PROCESSES + 1];
    char name[32];
    error_report error;
    int kills = getenv("VOL_ZARR_TEST_FULL_SIZE") ? 1000 : 100, status;
    progress =
        mmap(NULL, sizeof *progress, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    assert_true(progress != MAP_FAILED);
    kv_store *store = open_zip("a.zip", KV_CREATE);
    for (unsigned i = 0; i < WRITERS * KEYS_EACH; i++) {
        name_key(name, i / KEYS_EACH, i % KEYS_EACH);
        put_value(store, name, tag_at(i / KEYS_EACH, i % KEYS_EACH, 0));
    }
    byte_view zeros = {(const uint8_t *)counts, sizeof counts};
    kv_request request = {.operation = KV_PUT, .key = "counts", .parts = &zeros, .part_count = 1};
    assert_int_equal(kv_run(store, &request), KV_OK);
    assert_closes(store);

    for (unsigned i = 0; i <= PROCESSES; i++)
        children[i] = start_workers(i, random_next(&seed));
    for (int i = 0; i < kills; i++) {
        unsigned victim = (unsigned)random_below(&seed, PROCESSES);
        await_writes(random_below(&seed, i % 10 ? 60 : 600));
        assert_int_equal(kill(children[victim], SIGKILL), 0);
        assert_int_equal(waitpid(children[victim], &status, 0), children[victim]);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
        children[victim] = start_workers(victim, random_next(&seed));
    }
    progress->is_over = true;
    for (unsigned i = 0; i <= PROCESSES; i++)
        assert_exits(children[i]);

    store = open_zip("a.zip", KV_WRITE);
    for (unsigned i = 0; i < WRITERS * KEYS_EACH; i++)
        check_key(store, i / KEYS_EACH, i % KEYS_EACH, false);
    request = (kv_request){.operation = KV_GET, .key = "counts"};
    assert_int_equal(kv_run(store, &request), KV_OK);
    memcpy(counts, request.body.data, sizeof counts);
    kv_request_free(&request);
    assert_succeeds(kv_delete_prefix(store, "moved/", &error), error);
    for (unsigned i = 0; i < WRITERS; i++) {
        assert_in_range(counts[i], progress->counts[i], progress->counts[i] + 1);
        (void)snprintf(name, sizeof name, "from%u/", i);
        assert_succeeds(kv_delete_prefix(store, name, &error), error);
    }
    assert_closes(store);
    assert_clean_archive("a.zip", WRITERS * KEYS_EACH + 1);
    print_message("%d kills, %ju writes, %ju reads\n", kills, (uintmax_t)progress->writes,
                  (uintmax_t)progress->reads);
    assert_int_equal(munmap(progress, sizeof *progress), 0);
}

static void a_forked_child_reads_and_changes_nothing(void **state)
{
    workload work = {.seed = 4, .large = 9000};
    byte_view before, after;
    kv_store *store = open_zip_with("a.zip", KV_CREATE, (kv_settings){.locking = KV_LOCK_ALWAYS});
    run_operations(store, &work, 200);
    put_value(store, "k", value_tag(1, 100));
    before.data = (uint8_t *)read_file("a.zip", &before.size);
    pid_t child = start_child();
    if (child == 0) {
        kv_request get = {.operation = KV_GET, .key = "k"};
        require(kv_run(store, &get) == KV_OK, "%s", get.error.message);
        require(value_matches(value_tag(1, 100), buffer_view(&get.body)), "wrong bytes");
        require(value_put(store, "k", value_tag(2, 100), &get.error) < 0, "the child wrote");
        require(kv_close(store, &get.error) == 0, "%s", get.error.message);
        _exit(0);
    }
    assert_exits(child);
    after.data = (uint8_t *)read_file("a.zip", &after.size);
    assert_true(views_equal(before, after));
    free((void *)before.data);
    free((void *)after.data);

    assert_int_equal(kv_run(store, &(kv_request){.operation = KV_DELETE, .key = "k"}), KV_OK);
    assert_closes(store);
    assert_closed_with("a.zip", &work.contents);
}

static void a_forked_child_does_not_keep_a_dead_parents_lock(void **state)
{
    int ready[2], finish[2], status;
    char byte = 0;
    kv_store *store;
    error_report error;
    kv_settings locking = {.locking = KV_LOCK_ALWAYS};
    assert_closes(open_zip("a.zip", KV_CREATE));
    assert_int_equal(pipe(ready) | pipe(finish), 0);
    pid_t parent = start_child();
    if (parent == 0) {
        store = open_in_child(KV_WRITE, KV_LOCK_ALWAYS);
        require(value_put(store, "k", value_tag(1, 100), &error) == 0, "%s", error.message);
        if (start_child() == 0) {
            kv_request stat = {.operation = KV_STAT, .key = "k"};
            byte = kv_run(store, &stat) == KV_OK ? 'y' : 'n';
            require(write(ready[1], &byte, 1) == 1, "cannot write to a pipe");
        }
        _exit(close(finish[1]) < 0 || read(finish[0], &byte, 1) != 0);
    }
    assert_int_equal(close(ready[1]), 0);
    assert_int_equal(read(ready[0], &byte, 1), 1);
    assert_int_equal(byte, 'y');
    assert_int_equal(resolver_open("a.zip", KV_WRITE, &locking, &store, &error), -1);
    assert_int_equal(error.system_code, EAGAIN);

    assert_int_equal(kill(parent, SIGKILL), 0);
    assert_int_equal(waitpid(parent, &status, 0), parent);
    store = open_zip_with("a.zip", KV_WRITE, locking);
    put_value(store, "l", value_tag(2, 100));
    assert_closes(store);
    assert_clean_archive("a.zip", 2);
    assert_int_equal(close(finish[1]) | close(finish[0]), 0);
    assert_int_equal(read(ready[0], &byte, 1), 0);
    assert_int_equal(close(ready[0]), 0);
}

static void mark(kv_store *store, const char *key, char *expected, size_t index)
{
    kv_request update = {KV_UPDATE, key, .change = set_mark, .context = &index};
    assert_int_equal(kv_run(store, &update), KV_OK);
    kv_request_free(&update);
    expected[index] = 'x';
    assert_object(store, key, expected);
}

static void an_edit_starts_from_what_is_stored_and_not_from_the_last_edit(void **state)
{
    (void)state;
    static char first[20000], second[sizeof first];
    memset(first, '1', sizeof first - 1);
    memset(second, '2', sizeof second - 1);
    kv_store *store = open_zip("a.zip", KV_CREATE), *other = open_zip("a.zip", KV_WRITE);
    put_text(store, "a/0", first);
    put_text(store, "a/1", second);
    for (size_t i = 0; i < 24; i++) {
        mark(store, "a/0", first, 4 * i);
        mark(store, "a/0", first, 4 * i + 1);
        if (i % 3 == 0) {
            mark(store, "a/1", second, i);
        } else if (i % 3 == 1) {
            mark(other, "a/0", first, 4 * i + 2);
        } else {
            first[4 * i + 3] = 'y';
            put_text(other, "a/0", first);
        }
    }
    assert_closes(other);
    assert_closes(store);
    assert_clean_archive("a.zip", 2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(handles_that_take_turns_see_each_others_changes),
        scratch_test(a_reader_of_a_replaced_entry_gets_it_whole_or_a_conflict),
        scratch_test(an_edit_starts_from_what_is_stored_and_not_from_the_last_edit),
        scratch_test(a_forked_child_reads_and_changes_nothing),
        scratch_test(a_forked_child_does_not_keep_a_dead_parents_lock),
        scratch_test(writers_lose_nothing_and_readers_are_right_amid_kills),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
