/* A zip store whose writer stops, loses power or is refused, at each of its writes.
 *
 * Given a directory, the program instead leaves there a sample of the stopped archives, each with a
 * list of what it holds, for other readers to check. */
#include "kv_zip_helpers.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

/* One call that changes the file, or for a write the part of it that lies in one page. */
typedef struct event {
    enum {
        EVENT_WRITE,
        EVENT_TRUNCATE,
        EVENT_ALLOCATE,
        EVENT_SYNC,
    } kind;
    int mode;
    off_t offset;
    size_t size;
    uint8_t *bytes;
    bool is_inner; /* amid a long write, where one page is as good as another */
    size_t step;
} event;

enum {
    MOST_STEPS = 100
};

static struct {
    bool is_on;
    event *events;
    size_t count, capacity;
    size_t step; /* which takes the store from history[step] to history[step + 1] */
    contents history[MOST_STEPS + 1];
    bool is_partial[MOST_STEPS]; /* a stop may leave some of its keys changed */
    size_t flushed[MOST_STEPS];  /* the history that was on the disk when the step began */
} trace;

static struct {
    int code;       /* 0 when no call is to fail */
    int calls_left; /* before the one that fails */
    bool in_part;   /* it writes up to a page's end first */
    bool lasts;     /* later calls fail too */
    bool has_struck;
} fault;

static const char *samples;
static char place[200]; /* for the report of a failure */

static void note(event happened)
{
    if (!trace.is_on)
        return;
    assert_int_equal(array_reserve(&trace.events, &trace.capacity, trace.count + 1, sizeof(event),
                                   ERROR_IGNORED),
                     0);
    happened.step = trace.step;
    trace.events[trace.count++] = happened;
}

static void note_write(int file, off_t start, off_t end)
{
    for (off_t at = start, next; trace.is_on && at < end; at = next) {
        next = (at / PAGE + 1) * PAGE < end ? (at / PAGE + 1) * PAGE : end;
        event piece = {.kind = EVENT_WRITE, .offset = at, .size = (size_t)(next - at)};
        piece.is_inner = at - start > PAGE && end - next > PAGE;
        piece.bytes = malloc(piece.size);
        assert_int_equal(pread(file, piece.bytes, piece.size, at), piece.size);
        note(piece);
    }
}

static bool call_fails(void)
{
    if (fault.code == 0 || fault.calls_left-- > 0 || (fault.has_struck && !fault.lasts))
        return false;
    fault.has_struck = true;
    errno = fault.code;
    return true;
}

/* These four take the place of the C library's. */

ssize_t pwritev(int file, const struct iovec *vectors, int count, off_t offset)
{
    size_t size = 0, room = (size_t)(PAGE - offset % PAGE);
    for (int i = 0; i < count; i++)
        size += vectors[i].iov_len;
    if (fault.code && fault.in_part && fault.calls_left == 0 && size > room) {
        fault.in_part = false;
        while (vectors->iov_len == 0)
            vectors++;
        size_t done = 0;
        for (; done < room; vectors++) {
            size_t part = vectors->iov_len < room - done ? vectors->iov_len : room - done;
            assert_int_equal(pwrite(file, vectors->iov_base, part, offset + (off_t)done), part);
            done += part;
        }
        return (ssize_t)done;
    }
    if (call_fails())
        return -1;
    ssize_t written = syscall(SYS_pwritev, file, vectors, count, offset, 0L);
    note_write(file, offset, offset + written);
    return written;
}

int ftruncate(int file, off_t size)
{
    if (call_fails())
        return -1;
    note((event){.kind = EVENT_TRUNCATE, .offset = size});
    return (int)syscall(SYS_ftruncate, file, size);
}

int fallocate(int file, int mode, off_t offset, off_t size)
{
    if (call_fails())
        return -1;
    note((event){.kind = EVENT_ALLOCATE, .mode = mode, .offset = offset, .size = (size_t)size});
    return (int)syscall(SYS_fallocate, file, mode, offset, size);
}

int fdatasync(int file)
{
    note((event){.kind = EVENT_SYNC});
    return 0;
}

static void replay(const char *path, const event *happened)
{
    int file = open(path, O_WRONLY);
    assert_true(file >= 0);
    if (happened->kind == EVENT_WRITE)
        assert_int_equal(pwrite(file, happened->bytes, happened->size, happened->offset),
                         happened->size);
    else if (happened->kind == EVENT_TRUNCATE)
        assert_int_equal(ftruncate(file, happened->offset), 0);
    else if (happened->kind == EVENT_ALLOCATE)
        assert_int_equal(fallocate(file, happened->mode, happened->offset, (off_t)happened->size),
                         0);
    assert_int_equal(close(file), 0);
}

static void clear_trace(void)
{
    for (size_t i = 0; i < trace.count; i++)
        free(trace.events[i].bytes);
    free(trace.events);
    memset(&trace, 0, sizeof trace);
}

static int forget_trace(void **state)
{
    if (place[0])
        print_error("The failure was at %s.\n", place);
    clear_trace();
    memset(&fault, 0, sizeof fault);
    place[0] = '\0';
    return scratch_leave(state);
}

/* A longer search than CI has time for: VOL_ZARR_TEST_SEED=N takes other operations. */
static uint64_t seed_from(uint64_t seed)
{
    const char *text = getenv("VOL_ZARR_TEST_SEED");
    return seed + (text ? 1000 * strtoull(text, NULL, 10) : 0);
}

/* Leaves in "stopped" the archive that the trace starts from. */
static void start_trace(kv_store *store, const workload *work)
{
    error_report error;
    assert_succeeds(kv_flush(store, &error), error);
    copy_file("live", "stopped");
    trace.history[0] = work->contents;
    trace.is_on = true;
}

static void run_step(kv_store *store, operation step)
{
    error_report error;
    assert_succeeds(operation_run(store, &step, &error), error);
}

static void record_workload(workload work, size_t steps, kv_settings settings)
{
    error_report error;
    kv_store *store = open_zip_with("live", KV_CREATE, settings);
    run_operations(store, &work, 60);
    start_trace(store, &work);
    for (size_t flushed = 0; trace.step < steps; trace.step++) {
        trace.flushed[trace.step] = flushed;
        if (trace.step % 20 == 19 || trace.step == steps - 1) {
            assert_closes(store);
            store = open_zip_with("live", KV_WRITE, settings);
            flushed = trace.step + 1;
        } else if (trace.step % 5 == 4) {
            assert_succeeds(kv_flush(store, &error), error);
            flushed = trace.step + 1;
        } else {
            operation step = workload_next(&work);
            trace.is_partial[trace.step] = !operation_is_atomic(&step);
            run_step(store, step);
        }
        trace.history[trace.step + 1] = work.contents;
    }
    trace.is_on = false;
    assert_closes(store);
}

static contents read_among(const char *path, const contents *candidates, size_t count)
{
    kv_store *store = open_zip(path, KV_READ);
    contents found = assert_among(store, candidates, count);
    assert_closes(store);
    return found;
}

/* Gives the number of stray local headers that it leaves. */
static size_t resume_writing(const char *path, const contents *found, uint64_t seed)
{
    workload work = {.seed = seed, .large = 9000, .serial = 1 << 30, .contents = *found};
    kv_store *store = open_zip(path, KV_WRITE);
    work.contents.tags[seed % KEYS] = value_tag(work.serial, 100);
    put_value(store, key_name((int)(seed % KEYS)), value_tag(work.serial, 100));
    run_operations(store, &work, (int)(seed % 3));
    assert_closes(store);
    read_among(path, &work.contents, 1);
    return count_stray_headers(path, contents_count(&work.contents));
}

static void keep_sample(size_t number, const contents *found)
{
    char path[PAGE];
    (void)snprintf(path, sizeof path, "%s/%zu.zip", samples, number);
    copy_file("stopped", path);
    (void)snprintf(path, sizeof path, "%s/%zu.txt", samples, number);
    FILE *list = fopen(path, "w");
    assert_non_null(list);
    for (int key = 0; key < KEYS; key++) {
        uint64_t tag = found->tags[key];
        uint8_t *bytes = value_bytes(tag);
        if (tag != 0)
            (void)fprintf(list, "%s %" PRIu32 "\n", key_name(key),
                          crc_of((byte_view){bytes, value_size(tag)}));
        free(bytes);
    }
    assert_int_equal(fclose(list), 0);
}

static void name_place(size_t index)
{
    const event *happened = &trace.events[index];
    (void)snprintf(place, sizeof place, "event %zu of step %zu: kind %d, %zu bytes at %jd", index,
                   happened->step, happened->kind, happened->size, (intmax_t)happened->offset);
}

static void check_each_stop(void)
{
    uint64_t seed = 0;
    kv_store *bystander = open_zip("stopped", KV_READ);
    assert_true(trace.count > trace.step);
    for (size_t i = 0; i < trace.count; i++) {
        const event *happened = &trace.events[i];
        const contents *before = &trace.history[happened->step], *after = before + 1;
        replay("stopped", happened);
        if (happened->is_inner)
            continue;
        name_place(i);
        contents found = read_among("stopped", before, 2);
        if (i + 1 == trace.count || happened[1].step != happened->step)
            assert_true(contents_equal(&found, after));
        if (!trace.is_partial[happened->step])
            assert_true(contents_equal(&found, before) || contents_equal(&found, after));
        if (random_below(&seed, 8) == 0)
            assert_among(bystander, before, 2);
        if (samples) {
            keep_sample(i, &found);
        } else {
            copy_file("stopped", "resumed");
            assert_int_equal(resume_writing("resumed", &found, i), 0);
        }
    }
    place[0] = '\0';
    assert_closes(bystander);

    /* The replay is faithful only if the store has no other way to change its file. */
    byte_view live, stopped;
    live.data = (uint8_t *)read_file("live", &live.size);
    stopped.data = (uint8_t *)read_file("stopped", &stopped.size);
    assert_true(views_equal(live, stopped));
    free((void *)live.data);
    free((void *)stopped.data);
}

static void a_stop_at_any_page_loses_nothing(void **state)
{
    record_workload((workload){.seed = seed_from(1), .large = 20000}, samples ? 40 : 100,
                    (kv_settings){0});
    check_each_stop();
}

static void a_stop_among_large_entries_loses_nothing(void **state)
{
    record_workload((workload){.seed = seed_from(2), .large = 400000}, 40,
                    (kv_settings){.user_block = 512});
    check_each_stop();
}

static void with_sync_a_power_cut_loses_nothing_flushed(void **state)
{
    uint64_t seed = seed_from(3);
    size_t syncs = 0;
    record_workload((workload){.seed = seed, .large = 20000}, 60, (kv_settings){.sync = true});
    for (size_t first = 0, end; first < trace.count; first = end + 1, syncs++) {
        for (end = first; end < trace.count && trace.events[end].kind != EVENT_SYNC;)
            end++;
        size_t step = trace.events[end < trace.count ? end : end - 1].step;
        size_t oldest = end < trace.count ? trace.flushed[step] : trace.step;
        size_t newest = end < trace.count ? step + 1 : trace.step;
        size_t pending = end - first, subsets = pending < 3 ? 1U << pending : 6;
        for (size_t subset = 0; subset < subsets; subset++) {
            copy_file("stopped", "resumed");
            for (size_t i = first; i < end; i++)
                if (pending < 3 ? subset >> (i - first) & 1 : random_below(&seed, 5) < subset)
                    replay("resumed", &trace.events[i]);
            name_place(first);
            contents found = read_among("resumed", &trace.history[oldest], newest - oldest + 1);
            /* The wiping of a dead header may be lost, since no key depends on it. */
            resume_writing("resumed", &found, first + subset);
        }
        for (size_t i = first; i < end; i++)
            replay("stopped", &trace.events[i]);
    }
    place[0] = '\0';
    assert_true(syncs >= trace.step / 5);
}

static void arm_fault(int call, int variant)
{
    fault.code = variant % 2 ? ENOSPC : EIO;
    fault.calls_left = call;
    fault.in_part = variant / 2 % 2;
    fault.lasts = variant / 4 % 2;
    fault.has_struck = false;
}

/* Fails the operation's first call, then its second, and so on until it succeeds. */
static void run_through_faults(kv_store *store, workload *work, int first_call, int variant)
{
    error_report error;
    contents states[2] = {work->contents};
    operation step = workload_next(work);
    states[1] = work->contents;
    for (int call = first_call;; call++) {
        (void)snprintf(place, sizeof place, "call %d of kind %d, variant %d, serial %" PRIu32, call,
                       step.kind, variant, work->serial);
        arm_fault(call, variant);
        int status = operation_run(store, &step, &error), code = fault.code;
        fault.code = 0;
        bool is_partial = status < 0 && !operation_is_atomic(&step);
        const contents *expected = &states[status == 0];
        contents found = read_among("live", expected, is_partial ? 2 : 1);
        assert_among(store, &found, 1);
        if (status == 0)
            return;
        if (!fault.has_struck || error.system_code != code)
            fail_msg("%s", error.message);
    }
}

static void a_failed_write_leaves_the_store_as_it_was(void **state)
{
    workload work = {.seed = seed_from(4), .large = 100000};
    kv_store *store = open_zip("live", KV_CREATE);
    run_operations(store, &work, 60);
    for (int i = 0; i < 400; i++) {
        /* A call after the commit ends the search, so some searches start beyond it. */
        run_through_faults(store, &work, i % 3 ? 0 : (int)random_below(&work.seed, 12), i);
        if (i % 21 == 20) {
            assert_closes(store);
            assert_closed_with("live", &work.contents);
            store = open_zip("live", KV_WRITE);
        }
    }
    assert_closes(store);
    place[0] = '\0';
}

static void a_failed_close_loses_nothing(void **state)
{
    for (int call = 0, quiet = 0; quiet < 8; call++) {
        workload work = {.seed = seed_from(5), .large = 30000};
        error_report error;
        (void)unlink("live");
        kv_store *store = open_zip("live", KV_CREATE);
        run_operations(store, &work, 80);
        for (int key = 0; key < KEYS; key++)
            if (key % 4 != 0)
                run_step(store, workload_set(&work, key, 0));
        (void)snprintf(place, sizeof place, "call %d, variant %d", call / 8, call % 8);
        arm_fault(call / 8, call);
        if (kv_close(store, &error) < 0)
            assert_true(fault.has_struck && error.system_code == fault.code);
        fault.code = 0;
        quiet = fault.has_struck ? 0 : quiet + 1;
        read_among("live", &work.contents, 1);
        assert_int_equal(resume_writing("live", &work.contents, (uint64_t)call), 0);
    }
    place[0] = '\0';
}

/* Runs a step on a copy of the open archive, and records it. Gives the number of events. */
static size_t record_step(workload *work, int key, uint32_t size, operation *step)
{
    clear_trace();
    copy_file("open", "live");
    kv_store *store = open_zip("live", KV_WRITE);
    start_trace(store, work);
    run_step(store, *step = workload_set(work, key, size));
    trace.history[++trace.step] = work->contents;
    trace.is_on = false;
    copy_file("live", "after");
    assert_closes(store);
    assert_int_equal(rename("after", "live"), 0);
    return trace.count;
}

static void check_each_failure(const operation *step)
{
    for (int call = 0, quiet = 0; quiet < 8; call++) {
        error_report error;
        copy_file("open", "resumed");
        kv_store *store = open_zip("resumed", KV_WRITE);
        (void)snprintf(place, sizeof place, "call %d, variant %d", call / 2, call % 8);
        arm_fault(call / 2, call);
        const contents *expected = &trace.history[operation_run(store, step, &error) == 0];
        fault.code = 0;
        quiet = fault.has_struck ? 0 : quiet + 1;
        read_among("resumed", expected, 1);
        run_step(store, *step);
        assert_closes(store);
        assert_closed_with("resumed", &trace.history[1]);
    }
    place[0] = '\0';
}

static void a_delete_that_purges_survives_stops_and_failures(void **state)
{
    workload work = {.seed = seed_from(6), .large = 9000};
    operation step;
    kv_store *store = open_zip("open", KV_CREATE);
    run_operations(store, &work, 60);
    for (int round = 0;; round++) {
        assert_true(round < 1000);
        run_step(store, workload_set(&work, 0, 10));
        /* A plain delete takes four writes. */
        if (round >= 50 && record_step(&(workload){.contents = work.contents}, 0, 0, &step) > 5)
            break;
        run_step(store, workload_set(&work, 0, 0));
    }
    check_each_stop();
    check_each_failure(&step);
    assert_closes(store);
}

static void a_put_that_compacts_survives_stops_and_failures(void **state)
{
    static const uint32_t sizes[] = {9000, 20000, 900000, 100, 12000, 900000, 0, 3000};
    workload work = {0};
    operation step;
    kv_store *store = open_zip("open", KV_CREATE);
    for (int key = 0; key < (int)COUNT_OF(sizes); key++)
        run_step(store, workload_set(&work, key, sizes[key] + 1));
    for (int key = 0; key < (int)COUNT_OF(sizes); key++)
        if (key == 0 || sizes[key] == 900000)
            run_step(store, workload_set(&work, key, 0));
    record_step(&work, 1, 1000000, &step);
    /* No hole was large enough, and yet the file did not grow. */
    assert_true(size_of_file("live") <= size_of_file("open"));
    check_each_stop();
    check_each_failure(&step);
    assert_closes(store);
}

/* As h5jam does. The first change then writes the directory anew, with the right offsets. */
static void a_first_put_after_bytes_were_put_in_front_survives_stops_and_failures(void **state)
{
    workload work = {.seed = seed_from(7), .large = 20000};
    operation step;
    size_t size;
    kv_store *store = open_zip("open", KV_CREATE);
    for (int key = 0; key < KEYS; key++)
        run_step(store, workload_set(&work, key, 1 + (uint32_t)random_below(&work.seed, 9000)));
    assert_closes(store);
    char *archive = read_file("open", &size), *shifted = calloc(512 + size, 1);
    assert_non_null(shifted);
    memcpy(shifted + 512, archive, size);
    write_file("open", shifted, 512 + size);
    free(shifted);
    free(archive);
    record_step(&work, 0, 100, &step);
    check_each_stop();
    check_each_failure(&step);
}

#define fault_test(test) cmocka_unit_test_setup_teardown(test, scratch_enter, forget_trace)

int main(int count, char **arguments)
{
    const struct CMUnitTest tests[] = {
        fault_test(a_stop_at_any_page_loses_nothing),
        fault_test(a_stop_among_large_entries_loses_nothing),
        fault_test(with_sync_a_power_cut_loses_nothing_flushed),
        fault_test(a_failed_write_leaves_the_store_as_it_was),
        fault_test(a_failed_close_loses_nothing),
        fault_test(a_delete_that_purges_survives_stops_and_failures),
        fault_test(a_put_that_compacts_survives_stops_and_failures),
        fault_test(a_first_put_after_bytes_were_put_in_front_survives_stops_and_failures),
    };
    if (count > 1) {
        samples = arguments[1];
        cmocka_set_test_filter("a_stop_at_any_page_loses_nothing");
    }
    return cmocka_run_group_tests(tests, NULL, NULL);
}
