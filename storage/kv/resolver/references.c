/* Icechunk repositories and kerchunk references, over the stores that hold them. */
#include "common/runtime.h"
#include "storage/kv/directory/directory.h"
#include "storage/kv/reference/icechunk/icechunk.h"
#include "storage/kv/reference/kerchunk/kerchunk.h"
#include "storage/kv/resolver/internal.h"

int wrap_icechunk(kv_store **store, error_report *error)
{
    return icechunk_wrap(store, NULL, opener_of_url, error);
}

int wrap_kerchunk(kv_store **store, error_report *error)
{
    return kerchunk_wrap(store, opener_of_url, error);
}

static int wrap_listed_icechunk(kv_store **store, error_report *error)
{
    kv_request list = {.operation = KV_LIST, .key = ""};
    int status = kv_run_all(*store, &list, 1, error) < 0
                     ? -1
                     : icechunk_wrap(store, &list.listing, opener_of_url, error);
    kv_request_free(&list);
    return status;
}

static kv_store *open_wrapped(kv_opener opener, int (*wrap)(kv_store **, error_report *),
                              const char *path, const kv_settings *settings, error_report *error)
{
    kv_store *home, *store;
    if (kv_open(opener, path, KV_READ, settings, &home, error) < 0)
        return NULL;
    store = home;
    if (wrap(&store, error) == 0 && store == home)
        error_format(error, ERROR_CORRUPT, "it is incomplete, or was changed while being opened");
    if (store == home) {
        (void)kv_close(home, ERROR_IGNORED); /* nothing was written */
        return NULL;
    }
    runtime_store_closed(); /* the caller of an opener counts its store */
    return store;
}

/* A symbolic link in a repository is a reference like any other. */
kv_store *open_icechunk(const char *path, kv_mode mode, const kv_settings *settings,
                        error_report *error)
{
    kv_settings confined = *settings;
    confined.allowed = settings->allowed_references ? settings->allowed_references : "";
    (void)mode;
    return open_wrapped(directory_open, wrap_listed_icechunk, path, &confined, error);
}

kv_store *open_kerchunk(const char *path, kv_mode mode, const kv_settings *settings,
                        error_report *error)
{
    (void)mode;
    return open_wrapped(reference_open_files, wrap_kerchunk, path, settings, error);
}

int references_check_writable(kv_opener opener, const char *path, error_report *error)
{
    if (opener != open_icechunk && opener != open_kerchunk)
        return 0;
    return reference_refuse_writing(path, opener == open_icechunk ? ICECHUNK_TITLE : KERCHUNK_TITLE,
                                    error);
}
