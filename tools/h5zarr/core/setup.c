#include "core/setup.h"

#include "common/buffer.h"

#include <H5VLzarr.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What follows our name in HDF5_VOL_CONNECTOR, or NULL. */
static const char *connector_setting(void)
{
    static const char blanks[] = " \t\r\n", name[] = H5VL_ZARR_NAME;
    const char *setting = getenv("HDF5_VOL_CONNECTOR");
    if (!setting)
        return NULL;
    setting += strspn(setting, blanks);
    size_t length = strcspn(setting, blanks);
    return length == strlen(name) && strncmp(setting, name, length) == 0 ? setting + length : NULL;
}

bool setup_is_chosen(void)
{
    return connector_setting() != NULL;
}

const char *setup_options(void)
{
    const char *options = connector_setting();
    return options ? options : "";
}

char *setup_plugin_directory(error_report *error)
{
    char *prefix = realpath("/proc/self/exe", NULL);
    if (!prefix) {
        error_format_system(error, errno, "cannot find where h5zarr is installed");
        return NULL;
    }
    for (int level = 0; level < 2 && strrchr(prefix, '/'); level++)
        *strrchr(prefix, '/') = '\0';
    char *directory = text_format(error, "%s/" VOL_ZARR_PLUGIN_DIR, prefix);
    free(prefix);
    return directory;
}

/* Setting HDF5_PLUGIN_PATH hides HDF5's own directories, where a program's filters may be. A
 * directory that does not exist is left out, since it would end HDF5's search with an error. */
static int add_default_directories(byte_buffer *path, error_report *error)
{
    char directories[] = H5_DEFAULT_PLUGINDIR, *rest;
    for (char *next = strtok_r(directories, ":", &rest); next; next = strtok_r(NULL, ":", &rest))
        if (access(next, X_OK) == 0 && buffer_printf(path, error, ":%s", next) < 0)
            return -1;
    return 0;
}

static int make_plugin_path(const char *directory, byte_buffer *path, error_report *error)
{
    if (strchr(directory, ':'))
        return error_set(error, ERROR_INVALID, "HDF5 cannot search %s, since it has a colon",
                         directory);
    const char *others = getenv("HDF5_PLUGIN_PATH");
    if (buffer_printf(path, error, "%s", directory) < 0)
        return -1;
    return others && *others ? buffer_printf(path, error, ":%s", others)
                             : add_default_directories(path, error);
}

int setup_export(const char *options, error_report *error)
{
    byte_buffer path = {0};
    char *directory = NULL, *setting = NULL;
    int status = -1;
    if (!(directory = setup_plugin_directory(error)) ||
        !(setting = text_format(error, H5VL_ZARR_NAME "%s", options)) ||
        make_plugin_path(directory, &path, error) < 0)
        goto done;
    bool is_set = setenv("HDF5_PLUGIN_PATH", (char *)path.data, true) == 0 &&
                  setenv("HDF5_VOL_CONNECTOR", setting, true) == 0;
    status = is_set ? 0 : error_no_memory(error);
done:
    buffer_free(&path);
    free(setting);
    free(directory);
    return status;
}
