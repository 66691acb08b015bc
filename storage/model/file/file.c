#include "storage/model/file/file.h"

#include "common/runtime.h"
#include "storage/kv/claim.h"
#include "storage/kv/draft.h"
#include "storage/kv/resolver/resolver.h"
#include "storage/model/file/flush.h"
#include "storage/model/file/root.h"
#include "storage/model/format/name.h"
#include "storage/model/object/failure.h"
#include "storage/zarr/root.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* A forked child inherits its parent's, and passes over them (invariant 11). */
static model_file *open_files[KV_IDENTITY_BUCKETS];
static size_t open_count;

static model_file **bucket_of(kv_identity store)
{
    return &open_files[kv_identity_bucket(store)];
}

static kv_settings settings_of(const model_options *options)
{
    kv_settings settings = options_store_settings(options);
    settings.private_prefix = STAGING_PREFIX;
    if (options->communicator)
        settings.locking = KV_LOCK_AMONG_RANKS;
    if (options->is_draft)
        settings.locking = KV_LOCK_NEVER;
    return settings;
}

static runtime_settings runtime_settings_of(const model_options *options)
{
    const model_communicator *communicator = options->communicator;
    return (runtime_settings){options->threads, communicator ? communicator->local_ranks : 1,
                              options->cache};
}

static unsigned rank_count(const model_communicator *communicator)
{
    return communicator ? communicator->size : 0;
}

/* The next file, from `file` on, in which this process has the store open. */
static model_file *find_open(model_file *file, kv_identity store)
{
    while (file &&
           (file_is_inherited(file) || !kv_identity_equal(kv_identity_of(file->store), store)))
        file = file->next;
    return file;
}

static int refuse_if_open(kv_identity store, error_report *error)
{
    return find_open(*bucket_of(store), store)
               ? error_set(error, ERROR_INVALID, "it is already open")
               : 0;
}

/* For finding the store among those that are open. Where none is, it looks at nothing. */
static int identify(const char *name, const model_options *options, kv_identity *identity,
                    error_report *error)
{
    kv_settings settings = settings_of(options);
    *identity = (kv_identity){0};
    return open_count == 0 ? 0 : resolver_identify(name, &settings, identity, error);
}

static int file_init(model_file *file, kv_store *store, bool writable, const model_options *options,
                     error_report *error)
{
    *file = (model_file){.users = 1,
                         .generation = runtime_generation(),
                         .store = store,
                         .capabilities = kv_capabilities_of(store),
                         .options = *options,
                         .communicator = options->communicator,
                         .writable = writable};
    if (getentropy(&file->token_seed, sizeof file->token_seed) < 0)
        return error_system(error, errno, "cannot get random bytes");
    return 0;
}

static void unregister_file(const model_file *file)
{
    for (model_file **at = &open_files[file->bucket]; *at; at = &(*at)->next)
        if (*at == file) {
            *at = file->next;
            open_count--;
            break;
        }
}

/* Leaves the communicator to the caller. */
static int file_free(model_file *file, error_report *error)
{
    if (!file)
        return 0;
    unregister_file(file);
    file_clear(file);
    int status = file->lends_store ? 0 : kv_close(file->store, error);
    free(file);
    return status;
}

static int replace_by_draft(kv_store **store, error_report *error)
{
    kv_store *original = *store;
    int status = kv_open_draft(original, store, error);
    (void)kv_close(original, ERROR_IGNORED); /* nothing was written */
    return status;
}

/* The caller frees the file, after a failure too. */
static int file_new(const char *name, kv_mode mode, const model_options *options, model_file **file,
                    error_report *error)
{
    kv_settings settings = settings_of(options);
    runtime_settings process = runtime_settings_of(options);
    kv_store *store = NULL;
    if (!(*file = calloc(1, sizeof **file)))
        return error_no_memory(error);
    runtime_configure_if_idle(&process);
    /* Opening a URL has no effect. */
    if (options->is_dry && !resolver_is_url(name)
            ? kv_open_local_draft(name, &settings, &store, error) < 0
            : resolver_open(name, mode, &settings, &store, error) < 0 ||
                  (options->is_draft && replace_by_draft(&store, error) < 0))
        return -1;
    return file_init(*file, store, mode != KV_READ, options, error);
}

/* Ends an opening on every rank. With one seed, all give a new object the same token. */
static int share_seed(model_file *file, model_communicator *communicator, int status,
                      error_report *error)
{
    if (communicator_agree(communicator, status, error) < 0 || status < 0)
        return -1;
    return communicator ? communicator->operations->broadcast(communicator, 0, &file->token_seed,
                                                              sizeof file->token_seed, error)
                        : 0;
}

/* HDF5 closes the files left open when the program exits, which can be too late for these stores.
 * After a failure here, that close tries again, and reports. */
static void flush_before_exit(void)
{
    error_report error;
    for (size_t i = 0; i < COUNT_OF(open_files); i++)
        for (model_file *file = open_files[i]; file; file = file->next)
            if (file->capabilities.stops_early_at_exit && !file->communicator &&
                flush_file(file, FLUSH_WHOLE, &error) < 0)
                file_defer_failure(file, NULL, &error);
}

static void register_file(model_file *file)
{
    static bool flushes_at_exit;
    if (!flushes_at_exit && file->capabilities.stops_early_at_exit)
        flushes_at_exit = atexit(flush_before_exit) == 0;
    if (file->options.is_swmr)
        model_file_relax_lock(file);
    file->bucket = kv_identity_bucket(kv_identity_of(file->store));
    file->next = open_files[file->bucket];
    open_files[file->bucket] = file;
    open_count++;
}

/* The workers and the cache belong to the process, so the latest open that succeeds sets them. */
static void apply_options(model_file *file, const char *name, const model_options *options)
{
    runtime_settings process = runtime_settings_of(options);
    runtime_configure(&process);
    if (options->sync)
        kv_require_sync(file->store);
    if (options->mark && file->writable && !kv_descriptor(file->store))
        resolver_mark(name);
}

const char *model_file_ignored_option(const model_file *file, const model_options *options)
{
    const unsigned fixed = OPTION_UNLIMITED | OPTION_TEXT | OPTION_CONSOLIDATED |
                           OPTION_CONNECTIONS | OPTION_ANONYMOUS | OPTION_FORBIDDEN |
                           OPTION_PROFILE;
    return options_first_key(options_differing(&file->options, options) & options->given & fixed);
}

static int fail_to_open(const char *verb, const char *name, const model_options *options,
                        model_file **file, error_report *error)
{
    (void)file_free(*file, ERROR_IGNORED);
    *file = NULL;
    communicator_free(options->communicator);
    return resolver_explain(verb, name, error);
}

bool model_is_store(const char *name, const model_options *options)
{
    kv_settings settings = settings_of(options);
    kv_store *store = NULL;
    resolved_name resolved;
    bool is_store = false;
    settings.locking = KV_LOCK_NEVER;
    if (resolver_inspect(name, &resolved, ERROR_IGNORED) < 0)
        return false;
    free(resolved.target);
    if (resolved.is_url)
        return true;
    if (resolver_open(name, KV_READ, &settings, &store, ERROR_IGNORED) < 0 ||
        zarr_root_exists(store, &is_store, ERROR_IGNORED) < 0)
        is_store = false;
    (void)kv_close(store, ERROR_IGNORED);
    if (is_store && options->mark)
        resolver_mark(name);
    return is_store;
}

/* Looks above the name first, since opening a new store makes its directory. */
static int file_new_in_place(const char *name, kv_mode mode, const model_options *options,
                             model_file **file, error_report *error)
{
    root_place place = {0};
    int status = root_check_place(name, true, options, &place, error) < 0
                     ? -1
                     : file_new(name, mode, options, file, error);
    (void)kv_close(place.outer, ERROR_IGNORED); /* nothing was written */
    if (status == 0)
        (*file)->is_top = place.is_top;
    return status;
}

static int create_on_this_rank(const char *name, bool truncate, const model_options *options,
                               const model_properties *properties, model_file **file,
                               error_report *error)
{
    kv_identity identity;
    kv_mode mode = truncate || options->fills_empty_file ? KV_REPLACE : KV_CREATE;
    if (!communicator_is_root(options->communicator))
        mode = KV_JOIN;
    if ((truncate &&
         (identify(name, options, &identity, error) < 0 || refuse_if_open(identity, error) < 0)) ||
        file_new_in_place(name, mode, options, file, error) < 0)
        return -1;
    return root_create(*file, truncate, properties, error);
}

/* The root rank goes first, since the others can open the store only once it is there. */
static int create_file(const char *name, bool truncate, const model_options *options,
                       const model_properties *properties, model_file **file, error_report *error)
{
    model_communicator *communicator = options->communicator;
    bool is_root = communicator_is_root(communicator);
    if (!is_root && communicator_agree(communicator, 0, error) < 0)
        return -1;
    int status = create_on_this_rank(name, truncate, options, properties, file, error);
    if (is_root && communicator_agree(communicator, status, error) < 0)
        return -1;
    return share_seed(*file, communicator, status, error);
}

int model_file_create(const char *name, bool truncate, const model_options *options,
                      const model_properties *properties, model_file **file, error_report *error)
{
    *file = NULL;
    if (create_file(name, truncate, options, properties, file, error) < 0) {
        if (error->kind == ERROR_EXISTS && !truncate)
            error->system_code = EEXIST;
        return fail_to_open("create", name, options, file, error);
    }
    register_file(*file);
    apply_options(*file, name, options);
    return 0;
}

kv_store *model_file_take_draft(model_file *file)
{
    file->lends_store = true;
    return file->store;
}

int model_file_open_draft(kv_store *draft, kv_store *chunks, const model_options *options,
                          model_file **file, error_report *error)
{
    if (!(*file = calloc(1, sizeof **file)))
        return error_no_memory(error);
    int status = file_init(*file, draft, false, options, error);
    (*file)->lends_store = true;
    (*file)->chunk_store = chunks;
    if (status < 0 || root_open(*file, error) < 0)
        return fail_to_open("open", kv_location(draft), options, file, error);
    register_file(*file);
    return 0;
}

/* Gives the file that has the store open already. Ranks share one only if all of them can. */
static int find_shared(const char *name, const model_options *options, model_file **shared,
                       error_report *error)
{
    model_communicator *communicator = options->communicator;
    kv_identity identity = {0};
    if (communicator_agree(communicator, identify(name, options, &identity, error), error) < 0)
        return -1;
    model_file *file = find_open(*bucket_of(identity), identity);
    while (file && rank_count(file->communicator) != rank_count(communicator))
        file = find_open(file->next, identity);
    int64_t is_everywhere = file != NULL;
    if (communicator_minimum(communicator, &is_everywhere, error) < 0)
        return -1;
    *shared = is_everywhere ? file : NULL;
    return 0;
}

static int claim_for_append(const model_file *file, error_report *error)
{
    kv_claim claim = {COMMAND_CLAIM, .is_exclusive = true};
    if (kv_claim_all(file->store, &claim, 1, error) < 0)
        return -1;
    return claim.is_granted
               ? 0
               : error_set(error, ERROR_EXISTS, "another h5zarr is already writing it");
}

static int open_file(const char *name, bool writable, const model_options *options,
                     model_file **file, error_report *error)
{
    model_communicator *communicator = options->communicator;
    model_file *shared = NULL;
    if (find_shared(name, options, &shared, error) < 0)
        return -1;
    if (shared && writable && !shared->writable)
        return error_set(error, ERROR_READ_ONLY, "the file is already open for read-only");
    if (shared && kv_descriptor(shared->store) && shared->options.locking != options->locking)
        return error_set(error, ERROR_INVALID,
                         "file locking flag values don't match those of an earlier open");
    if (shared) {
        *file = model_file_retain(shared);
        return 0;
    }
    int status = file_new(name, writable ? KV_WRITE : KV_READ, options, file, error);
    if (status == 0 && writable && options->is_append)
        status = claim_for_append(*file, error);
    if (communicator_agree(communicator, status, error) < 0 || status < 0 ||
        share_seed(*file, communicator, root_open(*file, error), error) < 0)
        return -1;
    register_file(*file);
    return 0;
}

int model_file_open(const char *name, bool writable, const model_options *options,
                    model_file **file, error_report *error)
{
    *file = NULL;
    if (open_file(name, writable, options, file, error) < 0)
        return fail_to_open("open", name, options, file, error);
    apply_options(*file, name, options);
    if ((*file)->communicator != options->communicator)
        communicator_free(options->communicator);
    return 0;
}

size_t model_file_open_ahead(char *const *names, size_t count, bool writable,
                             const model_options *options, model_file **files)
{
    error_report unused;
    size_t begun = 0, opened = 0;
    bool *is_open = calloc(count + 1, sizeof *is_open);
    for (size_t i = 0; is_open && i < count; i++) {
        model_file *shared;
        if (find_shared(names[i], options, &shared, &unused) < 0 || shared)
            continue;
        if (file_new(names[i], writable ? KV_WRITE : KV_READ, options, &files[begun], &unused) == 0)
            register_file(files[begun++]); /* now, since two names may lead to one store */
        else
            (void)file_free(files[begun], &unused);
    }
    root_open_all(files, begun, is_open);
    for (size_t i = 0; i < begun; i++)
        if (is_open[i])
            files[opened++] = files[i];
        else
            (void)file_free(files[i], &unused);
    free(is_open);
    return opened;
}

model_file *model_file_retain(model_file *file)
{
    file->users++;
    return file;
}

bool model_file_is_shared(const model_file *file)
{
    return file->users > 1;
}

int model_file_release(model_file *file, error_report *error)
{
    if (--file->users > 0)
        return 0;
    model_communicator *communicator = file_is_inherited(file) ? NULL : file->communicator;
    flush_settle_fills(file);
    int status = flush_file(file, FLUSH_CLOSING, error);
    if (file_free(file, status < 0 ? ERROR_IGNORED : error) < 0)
        status = -1;
    communicator_free(communicator);
    return status;
}

int model_file_flush(model_file *file, error_report *error)
{
    return flush_file(file, FLUSH_PLAIN, error);
}

int model_file_flush_whole(model_file *file, error_report *error)
{
    return flush_file(file, FLUSH_WHOLE, error);
}

int model_file_prepare_close(model_file *file, error_report *error)
{
    if (file->users == 1)
        flush_settle_fills(file);
    if (flush_file(file, FLUSH_WHOLE, error) < 0)
        return -1;
    if (file->users > 1 || file_is_inherited(file))
        return 0;
    return communicator_agree(file->communicator, kv_prepare_close(file->store, error), error);
}

void model_file_give_up(model_file *file)
{
    size_t cursor = 0;
    if (file->users > 1 || !file->writable || file->communicator || file_is_inherited(file))
        return;
    (void)!flush_file(file, FLUSH_CLOSING, ERROR_IGNORED);
    for (model_object *object; (object = map_next(&file->objects, &cursor));)
        if (object->dataset)
            dataset_close_chunks(object);
    file->writable = false;
    (void)!kv_prepare_close(file->store, ERROR_IGNORED);
    kv_relax_lock(file->store);
    unregister_file(file);
}

void model_file_relax_lock(model_file *file)
{
    kv_relax_lock(file->store);
}

static int delete_keys(const store_contents *contents, const model_options *options,
                       error_report *error)
{
    model_file file;
    if (refuse_if_open(kv_identity_of(contents->store), error) < 0 ||
        file_init(&file, contents->store, true, options, error) < 0 ||
        root_check_open_place(&file, NULL, error) < 0)
        return -1;
    int status = root_delete(&file, contents, error);
    file_clear(&file);
    return status;
}

static int empty_store(kv_store *store, bool is_writable, void *options, bool *holds_others,
                       error_report *error)
{
    store_contents contents;
    int status = root_read_contents(store, &contents, error);
    *holds_others = contents.other != NULL;
    if (status == 0 && is_writable)
        status = delete_keys(&contents, options, error);
    contents_free(&contents);
    return status;
}

static int delete_store(const char *name, const model_options *options, error_report *error)
{
    kv_settings settings = settings_of(options);
    if (resolver_destroy(name, &settings, empty_store, (void *)options, error) < 0)
        return resolver_explain("delete", name, error);
    return 0;
}

int model_file_delete(const char *name, const model_options *options, error_report *error)
{
    model_communicator *communicator = options->communicator;
    int status = -1;
    if (communicator_agree(communicator, 0, error) < 0)
        goto done;
    status = communicator_is_root(communicator) ? delete_store(name, options, error) : 0;
    status = communicator_agree(communicator, status, error);
done:
    communicator_free(communicator);
    return status;
}

model_object *model_file_root(const model_file *file)
{
    return file->root;
}

const char *model_file_location(const model_file *file)
{
    return kv_location(file->store);
}

bool model_file_is_writable(const model_file *file)
{
    return file->writable;
}

const int *model_file_descriptor(const model_file *file)
{
    return kv_descriptor(file->store);
}

uint64_t model_file_user_block(const model_file *file)
{
    return file->capabilities.user_block;
}

static int size_of_keys(const model_file *file, uint64_t *size, error_report *error)
{
    kv_request list = {.operation = KV_LIST_ALL, .key = ""};
    int status = kv_run_all(file->store, &list, 1, error);
    *size = 0;
    for (size_t i = 0; i < list.listing.count; i++)
        *size += list.listing.entries[i].size;
    kv_request_free(&list);
    return status;
}

int model_file_size(const model_file *file, uint64_t *size, error_report *error)
{
    const int *descriptor = model_file_descriptor(file);
    struct stat inode;
    if (!descriptor)
        return size_of_keys(file, size, error);
    if (fstat(*descriptor, &inode) < 0)
        return error_system(error, errno, "cannot get the size of %s", model_file_location(file));
    *size = (uint64_t)inode.st_size;
    return 0;
}
