/* A store that fails or stops the process at its Nth operation, wrapped around each real one, and
 * an allocator that fails likewise. The linker's --wrap puts them into a plugin built for tests. */
#include "storage/kv/backend.h"

#include <errno.h>
#include <regex.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define EXPORTED __attribute__((visibility("default")))
/* The linker dictates the symbols, which C reserves as identifiers. */
#define WRAPS(name) __asm__("__wrap_" #name)
#define REAL(name) __asm__("__real_" #name)

typedef enum fault_mode {
    FAULT_NONE,
    FAULT_STOP,
    FAULT_ONCE,
    FAULT_FROM_THEN_ON,
    FAULT_ALLOCATION,
} fault_mode;

/* The fault comes at the Nth operation or, given a regular expression, at the Nth write to a key
 * or prefix that it matches. `fired_flag` is shared with the parent, which so learns whether the
 * fault came. */
EXPORTED int fault_arm(fault_mode new_mode, long nth, const char *keys, volatile long *fired_flag);
int open_faulty(kv_opener opener, const char *target, kv_mode mode_of_open,
                const kv_settings *settings, kv_store **store, error_report *error) WRAPS(kv_open);
int open_real(kv_opener opener, const char *target, kv_mode mode_of_open,
              const kv_settings *settings, kv_store **store, error_report *error) REAL(kv_open);

static fault_mode mode;
static atomic_long countdown;
static volatile long *fired;
static bool has_pattern;
static regex_t pattern;

int fault_arm(fault_mode new_mode, long nth, const char *keys, volatile long *fired_flag)
{
    if (keys && regcomp(&pattern, keys, REG_EXTENDED | REG_NOSUB) != 0)
        return -1;
    has_pattern = keys;
    countdown = nth;
    fired = fired_flag;
    mode = new_mode;
    return 0;
}

static bool counts(const char *key, bool writes)
{
    return !has_pattern || (writes && regexec(&pattern, key, 0, NULL, 0) == 0);
}

static bool is_due(void)
{
    long left = --countdown;
    if (left > 0 || (left < 0 && mode == FAULT_ONCE) || (left < 0 && mode == FAULT_ALLOCATION))
        return false;
    *fired = 1;
    if (mode == FAULT_STOP)
        kill(getpid(), SIGKILL);
    return true;
}

static bool operation_fails(const char *key, bool writes, error_report *error)
{
    if (mode == FAULT_NONE || mode == FAULT_ALLOCATION || !counts(key, writes))
        return false;
    /* To end at a read leaves the same store as to end at the next write. */
    if ((!writes && mode != FAULT_ONCE && countdown > 0) || !is_due())
        return false;
    error_format_system(error, EIO, "an injected fault");
    return true;
}

static bool request_fails(kv_request *request)
{
    kv_operation operation = request->operation;
    return operation_fails(request->key,
                           operation == KV_PUT || operation == KV_UPDATE || operation == KV_DELETE,
                           &request->error);
}

typedef struct faulty_backend {
    kv_backend table;
    const kv_backend *real;
} faulty_backend;

static const kv_backend *real(const kv_store *store)
{
    return ((const faulty_backend *)store->backend)->real;
}

static kv_status run(kv_store *store, kv_request *request)
{
    return request_fails(request) ? KV_FAILED : real(store)->run(store, request);
}

static void start(kv_store *store, kv_request *request)
{
    if (request_fails(request))
        kv_finish(store, request, KV_FAILED);
    else
        real(store)->start(store, request);
}

static int delete_prefix(kv_store *store, const char *prefix, error_report *error)
{
    return operation_fails(prefix, true, error) ? -1
                                                : real(store)->delete_prefix(store, prefix, error);
}

static int delete_keys(kv_store *store, const char *const *keys, size_t count, error_report *error)
{
    size_t at = 0;
    while (at + 1 < count && !counts(keys[at], true))
        at++;
    return operation_fails(keys[at], true, error)
               ? -1
               : real(store)->delete_keys(store, keys, count, error);
}

static int move_prefix(kv_store *store, const char *from, const char *to,
                       const char *const *metadata_names, error_report *error)
{
    if (operation_fails(counts(from, true) ? from : to, true, error))
        return -1;
    return real(store)->move_prefix(store, from, to, metadata_names, error);
}

static int reader_read(kv_reader *reader, uint64_t offset, const kv_destination *into, size_t count,
                       error_report *error)
{
    if (operation_fails(reader->key, false, error))
        return -1;
    return real(reader->store)->reader_read(reader, offset, into, count, error);
}

int open_faulty(kv_opener opener, const char *target, kv_mode mode_of_open,
                const kv_settings *settings, kv_store **store, error_report *error)
{
    static faulty_backend tables[8]; /* one for each kind of store */
    if (open_real(opener, target, mode_of_open, settings, store, error) < 0)
        return -1;
    const kv_backend *inner = (*store)->backend;
    faulty_backend *outer = tables;
    while (outer->real && outer->real != inner)
        outer++;
    if (!outer->real) {
        *outer = (faulty_backend){*inner, inner};
        outer->table.run = inner->run ? run : NULL;
        outer->table.start = inner->start ? start : NULL;
        outer->table.put_some = NULL; /* so that each put comes by itself, and can fail */
        outer->table.delete_prefix = delete_prefix;
        outer->table.delete_keys = inner->delete_keys ? delete_keys : NULL;
        outer->table.move_prefix = move_prefix;
        outer->table.reader_read = inner->reader_read ? reader_read : NULL;
    }
    (*store)->backend = &outer->table;
    return 0;
}

#define FAILING_ALLOCATOR(name, parameters, arguments)                                             \
    void *real_##name parameters REAL(name);                                                       \
    void *faulty_##name parameters WRAPS(name);                                                    \
    void *faulty_##name parameters                                                                 \
    {                                                                                              \
        if (mode != FAULT_ALLOCATION || !is_due())                                                 \
            return real_##name arguments;                                                          \
        errno = ENOMEM;                                                                            \
        return NULL;                                                                               \
    }

FAILING_ALLOCATOR(malloc, (size_t size), (size))
FAILING_ALLOCATOR(calloc, (size_t count, size_t size), (count, size))
FAILING_ALLOCATOR(realloc, (void *data, size_t size), (data, size))
FAILING_ALLOCATOR(reallocarray, (void *data, size_t count, size_t size), (data, count, size))
FAILING_ALLOCATOR(strdup, (const char *text), (text))
FAILING_ALLOCATOR(strndup, (const char *text, size_t size), (text, size))
