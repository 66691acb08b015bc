/* Says why the connector does not load, or why netCDF cannot open a store. */
#include "command.h"
#include "setup.h"
#include "storage/kv/location.h"
#include "store.h"

#include <dlfcn.h>
#include <hdf5.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define PLUGIN_FILE "libh5vol_zarr.so"
#define POINTER_ADVICE "give netCDF a pointer file, from h5zarr link"

typedef enum verdict {
    VERDICT_OK,
    VERDICT_NOTE,
    VERDICT_PROBLEM
} verdict;

typedef struct doctor {
    model_options options;
    char library[PATH_MAX]; /* the HDF5 that the plugin is linked to */
    bool has_problem;
} doctor;

static void PRINTF_LIKE(3, 4) say(doctor *self, verdict kind, const char *format, ...)
{
    static const char *const labels[] = {"ok", "note", "problem"};
    char message[2 * PATH_MAX];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    printf("%-9s", labels[kind]);
    command_print(stdout, message);
    putchar('\n');
    self->has_problem |= kind == VERDICT_PROBLEM;
}

/* Gives whether the user has chosen the connector for this shell. */
static bool examine_setting(doctor *self)
{
    const char *setting = getenv("HDF5_VOL_CONNECTOR");
    error_report error;
    bool is_valid = options_parse(setup_options(), &self->options, &error) == 0;
    if (!setting || !*setting)
        say(self, VERDICT_NOTE,
            "HDF5_VOL_CONNECTOR is not set, so only programs under h5zarr run use the connector");
    else if (!setup_is_chosen())
        say(self, VERDICT_PROBLEM,
            "HDF5_VOL_CONNECTOR is \"%s\", and should begin with the word zarr", setting);
    else if (!is_valid)
        say(self, VERDICT_PROBLEM, "HDF5_VOL_CONNECTOR: %s", error.message);
    else
        say(self, VERDICT_OK, "HDF5_VOL_CONNECTOR is \"%s\"", setting);
    return setup_is_chosen();
}

static bool find_plugin(const char *directories, char path[PATH_MAX])
{
    while (*directories) {
        int length = (int)strcspn(directories, ":");
        snprintf(path, PATH_MAX, "%.*s/" PLUGIN_FILE, length, directories);
        if (length > 0 && access(path, F_OK) == 0)
            return true;
        directories += length + (directories[length] == ':');
    }
    return false;
}

static void examine_plugin(doctor *self, bool is_chosen, const char *own_directory)
{
    const char *searched = getenv("HDF5_PLUGIN_PATH"), *preload = getenv("HDF5_PLUGIN_PRELOAD");
    if (preload && strcmp(preload, "::") == 0)
        say(self, VERDICT_PROBLEM, "HDF5_PLUGIN_PRELOAD is \"::\", which turns all plugins off");
    searched = !is_chosen ? own_directory : searched ? searched : H5_DEFAULT_PLUGINDIR;
    char path[PATH_MAX];
    if (!find_plugin(searched, path)) {
        say(self, VERDICT_PROBLEM,
            "HDF5 looks for " PLUGIN_FILE
            " in \"%s\", where there is none: set HDF5_PLUGIN_PATH=%s",
            searched, own_directory);
        return;
    }
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    Dl_info library;
    if (!plugin)
        say(self, VERDICT_PROBLEM, "the plugin does not load: %s", dlerror());
    else if (!dlsym(plugin, "H5PLget_plugin_info") || !dladdr(dlsym(plugin, "H5open"), &library) ||
             !realpath(library.dli_fname, self->library))
        say(self, VERDICT_PROBLEM, "%s is not an HDF5 plugin", path);
    else
        say(self, VERDICT_OK, "%s loads, with %s", path, self->library);
}

/* The first line that a fixed shell command prints, or false. */
static bool ask(const char *question, char answer[PATH_MAX])
{
    fflush(stdout);
    FILE *pipe = popen(question, "r");
    if (!pipe)
        return false;
    bool has_answer = fgets(answer, PATH_MAX, pipe) != NULL;
    pclose(pipe);
    answer[has_answer ? strcspn(answer, "\n") : 0] = '\0';
    return *answer != '\0';
}

#define LIBRARY_OF_PROGRAM(name)                                                                   \
    {                                                                                              \
        name, "ldd \"$(command -v " name ")\" 2>/dev/null | sed -n 's|.*libhdf5[a-z_]*[.]so.* => " \
              "\\(/.*\\) (0x.*|\\1|p' | grep -Ev '_(hl|tools)[._]'"                                \
    }
#define LIBRARY_OF_MODULE(name)                                                                    \
    {                                                                                              \
        name, "cd / && python3 -c 'import " name                                                   \
              "; print(open(\"/proc/self/maps\").read())' 2>/dev/null | sed -n "                   \
              "'s|^[^/]*\\(/.*/libhdf5[^/]*\\)$|\\1|p' | grep -Ev '_(hl|tools)[._]'"               \
    }

/* A plugin works only inside the very library that it is linked to, and pip's wheels and Debian's
 * tools bring their own. */
static void examine_clients(doctor *self)
{
    static const struct {
        const char *name, *question;
    } clients[] = {LIBRARY_OF_PROGRAM("h5dump"), LIBRARY_OF_PROGRAM("ncdump"),
                   LIBRARY_OF_MODULE("h5py"), LIBRARY_OF_MODULE("netCDF4")};
    for (size_t i = 0; i < COUNT_OF(clients) && *self->library; i++) {
        char answer[PATH_MAX], library[PATH_MAX];
        if (!ask(clients[i].question, answer) || !realpath(answer, library))
            continue;
        if (strcmp(library, self->library) == 0)
            say(self, VERDICT_OK, "%s uses the same HDF5", clients[i].name);
        else
            say(self, VERDICT_PROBLEM, "%s uses another HDF5, %s: take both from one installation",
                clients[i].name, library);
    }
}

static bool is_marked(const char *directory)
{
    char names[4096];
    ssize_t size = listxattr(directory, names, sizeof names);
    return size > 0 && memmem(names, (size_t)size, ".daos", strlen(".daos"));
}

/* No version number tells whether a netCDF looks for the mark: that is settled when it is built. */
static void try_ncdump(doctor *self, const char *name, bool is_directory)
{
    static const char question[] =
        "command -v ncdump >/dev/null && ncdump -k -- \"$H5ZARR_DOCTOR_STORE\" 2>&1";
    char answer[PATH_MAX];
    error_report error;
    if (setup_export(setup_options(), &error) < 0)
        say(self, VERDICT_PROBLEM, "%s", error.message);
    else if (setenv("H5ZARR_DOCTOR_STORE", name, true) < 0 || !ask(question, answer))
        say(self, VERDICT_NOTE, "%s is ready for netCDF, but there is no ncdump to try", name);
    else if (strncmp(answer, "netCDF-4", strlen("netCDF-4")) == 0)
        say(self, VERDICT_OK, "ncdump opens %s", name);
    else if (is_directory && strstr(answer, "Unknown file format"))
        say(self, VERDICT_PROBLEM,
            "this netCDF opens no directory, being older than 4.9.3 or built without extended "
            "attributes: " POINTER_ADVICE);
    else
        say(self, VERDICT_PROBLEM, "ncdump cannot open %s: %s", name, answer);
}

static void examine_netcdf(doctor *self, const char *name, const location_info *location)
{
    bool is_directory = !location->through_pointer && location->kind == LOCATION_DIRECTORY;
    if (is_directory && self->options.mark)
        location_mark(name);
    if (!location->through_pointer && location->kind == LOCATION_URL)
        say(self, VERDICT_PROBLEM, "netCDF keeps URLs for its own protocols: " POINTER_ADVICE);
    else if (is_directory && !is_marked(name))
        say(self, VERDICT_PROBLEM, "netCDF needs an extended attribute on %s, %s: " POINTER_ADVICE,
            name, self->options.mark ? "which cannot be set there" : "which mark=off withholds");
    else
        try_ncdump(self, name, is_directory);
}

static void examine_store(doctor *self, const char *name)
{
    error_report error;
    named_store store;
    location_info location = {0};
    if (store_open(name, false, &store, &error) < 0 ||
        location_inspect(name, &location, &error) < 0) {
        say(self, VERDICT_PROBLEM, "%s", error.message);
    } else if (store.tree.nodes->damage) {
        say(self, VERDICT_PROBLEM, "%s: %s", name, store.tree.nodes->damage);
    } else {
        say(self, VERDICT_OK, "%s is a Zarr %d store", location.target, store.format);
        examine_netcdf(self, name, &location);
    }
    free(location.target);
    store_close(&store);
}

static int run(int count, char **words)
{
    count = command_parse(count, words, NULL);
    if (count < 0 || count > 1)
        return count < 0 ? EXIT_USAGE : command_usage_error("doctor takes at most one STORE");
    error_report error;
    char *own_directory = setup_plugin_directory(&error);
    if (!own_directory)
        return command_fail(&error);
    doctor self = {0};
    examine_plugin(&self, examine_setting(&self), own_directory);
    free(own_directory);
    if (count == 1)
        examine_store(&self, words[0]);
    /* Python's modules start HDF5, which a bad setting would stop. */
    unsetenv("HDF5_VOL_CONNECTOR");
    examine_clients(&self);
    return self.has_problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

const command doctor_command = {
    "doctor", "say why the connector does not load, or netCDF cannot open a store",
    "Usage: h5zarr doctor [STORE]\n\n"
    "Looks at the environment variables, the plugin, and the HDF5 library of the h5dump, ncdump,\n"
    "h5py and netCDF4 that this shell would run. With STORE, also at whether ncdump can open it.\n"
    "The exit code is 1 when it finds a problem.\n\n"
    "Example:\n"
    "  h5zarr doctor era5.zarr\n",
    run};
