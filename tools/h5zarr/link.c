#include "command.h"
#include "storage/kv/location.h"

#include <errno.h>
#include <libgen.h>
#include <string.h>

/* The real path of the directory that holds `path`, with a slash at its end. */
static char *real_parent(const char *path, error_report *error)
{
    char *copy = strdup(path);
    char *real = copy ? realpath(dirname(copy), NULL) : NULL;
    if (!real)
        error_format_system(error, errno, "cannot find the directory of %s", path);
    char *parent = real ? text_format(error, "%s%s", real, real[1] ? "/" : "") : NULL;
    free(real);
    free(copy);
    return parent;
}

/* The user's path starts from the working directory, and a pointer file's from its own. */
static int path_from_pointer(char *store, const char *file, byte_buffer *path, error_report *error)
{
    char *from = real_parent(file, error);
    char *to = from ? real_parent(store, error) : NULL;
    int status = to ? 0 : -1;
    size_t shared = 0;
    for (size_t i = 0; to && from[i] && from[i] == to[i]; i++)
        shared = from[i] == '/' ? i + 1 : shared;
    for (size_t i = shared; status == 0 && from[i]; i++)
        status = from[i] == '/' ? buffer_printf(path, error, "../") : 0;
    if (status == 0)
        status = buffer_printf(path, error, "%s%s", to + shared, basename(store));
    free(from);
    free(to);
    return status;
}

static int write_pointer(const location_info *store, const char *file, error_report *error)
{
    if (store->kind == LOCATION_FILE)
        return error_set(error, ERROR_INVALID, "%s is a file, not a store", store->target);
    if (store->kind == LOCATION_URL || store->target[0] == '/')
        return location_write_pointer(file, store->target, error);
    byte_buffer path = {0};
    int status = path_from_pointer(store->target, file, &path, error);
    if (status == 0 &&
        strcmp((char *)path.data, strrchr(file, '/') ? strrchr(file, '/') + 1 : file) == 0)
        status = error_set(error, ERROR_INVALID, "%s cannot point to itself", file);
    if (status == 0)
        status = location_write_pointer(file, (char *)path.data, error);
    buffer_free(&path);
    return status;
}

static int run(int count, char **words)
{
    count = command_parse(count, words, NULL);
    if (count != 2 || !*words[0] || !*words[1])
        return count < 0 ? EXIT_USAGE : command_usage_error("link takes a STORE and a FILE");
    error_report error;
    location_info store = {0};
    int status = location_inspect(words[0], &store, &error);
    if (status == 0)
        status = write_pointer(&store, words[1], &error);
    free(store.target);
    return status < 0 ? command_fail(&error) : EXIT_SUCCESS;
}

const command link_command = {
    "link", "write a pointer file, through which netCDF opens any store",
    "Usage: h5zarr link STORE FILE\n\n"
    "Writes FILE, a small file that stands for STORE. netCDF needs one for a URL, and\n"
    "sometimes for a directory: h5zarr doctor tells. STORE need not exist yet. An existing FILE\n"
    "is replaced only when it is a pointer file.\n\n"
    "Example:\n"
    "  h5zarr link s3://bucket/run.zarr run.nc\n"
    "  h5zarr run -- ncdump -h run.nc\n",
    run};
