#include "kv_zip_helpers.h"

#include <fcntl.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

kv_store *open_zip_with(const char *path, kv_mode mode, kv_settings settings)
{
    kv_store *store;
    error_report error;
    settings.container = KV_CONTAINER_ZIP;
    assert_succeeds(resolver_open(path, mode, &settings, &store, &error), error);
    assert_non_null(kv_descriptor(store));
    return store;
}

kv_store *open_zip(const char *path, kv_mode mode)
{
    return open_zip_with(path, mode, (kv_settings){0});
}

void put_value(kv_store *store, const char *key, uint64_t tag)
{
    error_report error;
    assert_succeeds(value_put(store, key, tag, &error), error);
}

void run_operations(kv_store *store, workload *work, int count)
{
    error_report error;
    for (int i = 0; i < count; i++) {
        operation step = workload_next(work);
        assert_succeeds(operation_run(store, &step, &error), error);
    }
}

uint64_t size_of_file(const char *path)
{
    struct stat inode;
    assert_int_equal(stat(path, &inode), 0);
    return (uint64_t)inode.st_size;
}

void copy_file(const char *from, const char *to)
{
    static uint8_t block[1 << 16];
    (void)unlink(to); /* ext4 writes a truncated file to the disk when it is closed */
    int source = open(from, O_RDONLY), target = open(to, O_WRONLY | O_CREAT, 0644);
    assert_true(source >= 0 && target >= 0);
    assert_int_equal(ftruncate(target, (off_t)size_of_file(from)), 0);
    for (off_t at = 0; (at = lseek(source, at, SEEK_DATA)) >= 0;) {
        for (off_t end = lseek(source, at, SEEK_HOLE); at < end;) {
            size_t size = (size_t)(end - at) < sizeof block ? (size_t)(end - at) : sizeof block;
            assert_int_equal(pread(source, block, size, at), size);
            assert_int_equal(pwrite(target, block, size, at), size);
            at += (off_t)size;
        }
    }
    assert_int_equal(close(source) | close(target), 0);
}

/* Declared here because the tests' include path lacks ISA-L's headers. */
uint32_t crc32_gzip_refl(uint32_t initial, const unsigned char *bytes, uint64_t size);

uint32_t crc_of(byte_view bytes)
{
    return crc32_gzip_refl(0, bytes.data, bytes.size);
}

/* Offsets and sizes are those of PKWARE's APPNOTE, section 4.3. */

static uint64_t number_at(byte_view file, uint64_t at, size_t size)
{
    uint64_t value = 0;
    assert_true(at <= file.size && size <= file.size - at);
    while (size-- > 0)
        value = value << 8 | file.data[at + size];
    return value;
}

typedef struct record {
    byte_view name;
    uint64_t crc, size, offset, length;
} record;

static record read_record(byte_view file, uint64_t at)
{
    assert_int_equal(number_at(file, at, 4), 0x02014b50);
    assert_int_equal(number_at(file, at + 10, 2), 0);
    uint64_t name_size = number_at(file, at + 28, 2), extra = at + 46 + name_size;
    uint64_t extra_end = extra + number_at(file, at + 30, 2);
    uint64_t wide[] = {number_at(file, at + 24, 4), number_at(file, at + 20, 4),
                       number_at(file, at + 42, 4)};
    for (; extra < extra_end; extra += 4 + number_at(file, extra + 2, 2)) {
        uint64_t next = extra + 4;
        for (size_t i = 0; i < COUNT_OF(wide) && number_at(file, extra, 2) == 1; i++) {
            if (wide[i] == UINT32_MAX) {
                wide[i] = number_at(file, next, 8);
                next += 8;
            }
        }
    }
    assert_int_equal(extra, extra_end);
    assert_int_equal(wide[0], wide[1]);
    return (record){{file.data + at + 46, name_size},
                    number_at(file, at + 16, 4),
                    wide[0],
                    wide[2],
                    extra_end + number_at(file, at + 32, 2) - at};
}

/* Gives the bytes that the entry needs. */
static uint64_t check_entry(byte_view file, const record *entry)
{
    uint64_t at = entry->offset, name_size = number_at(file, at + 26, 2);
    uint64_t data = at + 30 + name_size + number_at(file, at + 28, 2);
    assert_int_equal(number_at(file, at, 4), 0x04034b50);
    assert_true(data + entry->size <= file.size);
    assert_true(views_equal(entry->name, (byte_view){file.data + at + 30, name_size}));
    assert_int_not_equal(entry->name.data[name_size - 1], '/');
    assert_int_equal(number_at(file, at + 14, 4), entry->crc);
    assert_int_equal(crc_of((byte_view){file.data + data, entry->size}), entry->crc);
    /* Both headers hold the name, and may each have 50 bytes of extra fields. */
    return entry->size + 30 + 46 + 2 * (name_size + 50);
}

static int compare_names(const void *a, const void *b)
{
    const byte_view *x = a, *y = b;
    if (x->size != y->size)
        return x->size < y->size ? -1 : 1;
    return memcmp(x->data, y->data, x->size);
}

static size_t count_local_headers(byte_view file)
{
    size_t count = 0;
    const uint8_t *end = file.data + file.size;
    for (const uint8_t *at = file.data; (at = memchr(at, 'P', (size_t)(end - at))); at++)
        count += end - at >= 30 && memcmp(at, "PK\3\4", 4) == 0;
    return count;
}

size_t count_stray_headers(const char *path, size_t count)
{
    byte_view file, *names = calloc(count + 1, sizeof *names);
    file.data = (uint8_t *)read_file(path, &file.size);
    assert_non_null(names);
    assert_int_equal(number_at(file, file.size - 22, 4), 0x06054b50);
    assert_int_equal(number_at(file, file.size - 42, 4), 0x07064b50);
    uint64_t end = number_at(file, file.size - 34, 8), live = 0;
    assert_int_equal(end, file.size - 98);
    assert_int_equal(number_at(file, end, 4), 0x06064b50);
    assert_int_equal(number_at(file, end + 32, 8), count);
    uint64_t at = number_at(file, end + 48, 8);
    assert_int_equal(at + number_at(file, end + 40, 8), end);
    for (size_t i = 0; i < count; i++) {
        record entry = read_record(file, at);
        live += check_entry(file, &entry);
        names[i] = entry.name;
        at += entry.length;
    }
    assert_int_equal(at, end);
    qsort(names, count, sizeof *names, compare_names);
    for (size_t i = 1; i < count; i++)
        assert_false(views_equal(names[i - 1], names[i]));
    size_t strays = count_local_headers(file) - count;
    assert_in_range(file.size, 0, live + live / 2 + 4 * (uint64_t)PAGE);
    free(names);
    free((void *)file.data);
    return strays;
}

void assert_clean_archive(const char *path, size_t count)
{
    assert_int_equal(count_stray_headers(path, count), 0);
}

void assert_closed_with(const char *path, const contents *expected)
{
    assert_clean_archive(path, contents_count(expected));
    kv_store *store = open_zip(path, KV_READ);
    assert_among(store, expected, 1);
    assert_closes(store);
}
