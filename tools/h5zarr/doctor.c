/* Says why the connector does not load, or why netCDF cannot open a store. */
#include "core/command.h"
#include "core/setup.h"
#include "core/store.h"
#include "storage/kv/resolver/resolver.h"

#include <dlfcn.h>
#include <hdf5.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <unistd.h>

#define PLUGIN_FILE "libh5vol_zarr.so"
#define POINTER_ADVICE "give netCDF a pointer file, from h5zarr link"

typedef enum severity {
    SEVERITY_OK,
    SEVERITY_NOTE,
    SEVERITY_PROBLEM
} severity;

typedef struct doctor {
    const char *store_name; /* as the user gave it, or NULL */
    char library[PATH_MAX]; /* the HDF5 that the plugin is linked to */
    bool has_problem;
} doctor;

static void PRINTF_LIKE(3, 4) say(doctor *self, severity kind, const char *format, ...)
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
    self->has_problem |= kind == SEVERITY_PROBLEM;
}

static void examine_setting(doctor *self)
{
    const char *setting = getenv("HDF5_VOL_CONNECTOR");
    error_report error;
    bool is_valid = options_parse(setup_options(), &(model_options){0}, &error) == 0;
    if (!setting || !*setting)
        say(self, SEVERITY_NOTE,
            "HDF5_VOL_CONNECTOR is not set, so only programs under h5zarr run use the connector");
    else if (!setup_is_chosen())
        say(self, SEVERITY_PROBLEM,
            "HDF5_VOL_CONNECTOR is \"%s\", and should begin with the word zarr", setting);
    else if (!is_valid)
        say(self, SEVERITY_PROBLEM, "HDF5_VOL_CONNECTOR: %s", error.message);
    else
        say(self, SEVERITY_OK, "HDF5_VOL_CONNECTOR is \"%s\"", setting);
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

static void examine_plugin(doctor *self, const char *own_directory)
{
    const char *searched = getenv("HDF5_PLUGIN_PATH"), *preload = getenv("HDF5_PLUGIN_PRELOAD");
    if (preload && strcmp(preload, "::") == 0)
        say(self, SEVERITY_PROBLEM, "HDF5_PLUGIN_PRELOAD is \"::\", which turns all plugins off");
    searched = !setup_is_chosen() ? own_directory : searched ? searched : H5_DEFAULT_PLUGINDIR;
    char path[PATH_MAX];
    if (!find_plugin(searched, path)) {
        say(self, SEVERITY_PROBLEM,
            "HDF5 looks for " PLUGIN_FILE
            " in \"%s\", where there is none: set HDF5_PLUGIN_PATH=%s",
            searched, own_directory);
        return;
    }
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    Dl_info library;
    if (!plugin)
        say(self, SEVERITY_PROBLEM, "the plugin does not load: %s", dlerror());
    else if (!dlsym(plugin, "H5PLget_plugin_info") || !dladdr(dlsym(plugin, "H5open"), &library) ||
             !realpath(library.dli_fname, self->library))
        say(self, SEVERITY_PROBLEM, "%s is not an HDF5 plugin", path);
    else
        say(self, SEVERITY_OK, "%s loads, with %s", path, self->library);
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
            say(self, SEVERITY_OK, "%s uses the same HDF5", clients[i].name);
        else
            say(self, SEVERITY_PROBLEM, "%s uses another HDF5, %s: take both from one installation",
                clients[i].name, library);
    }
}

/* Whether netCDF looks for the extended attribute depends on its build, not only its version. */
static void try_ncdump(doctor *self, const char *name, bool is_directory)
{
    static const char question[] =
        "command -v ncdump >/dev/null && ncdump -k -- \"$H5ZARR_DOCTOR_STORE\" 2>&1";
    char answer[PATH_MAX];
    error_report error;
    if (setup_export(setup_options(), &error) < 0)
        say(self, SEVERITY_PROBLEM, "%s", error.message);
    else if (setenv("H5ZARR_DOCTOR_STORE", name, true) < 0 || !ask(question, answer))
        say(self, SEVERITY_NOTE, "%s is ready for netCDF, but there is no ncdump to try", name);
    else if (strncmp(answer, "netCDF-4", strlen("netCDF-4")) == 0)
        say(self, SEVERITY_OK, "ncdump opens %s", name);
    else if (is_directory && strstr(answer, "Unknown file format"))
        say(self, SEVERITY_PROBLEM,
            "this netCDF opens no directory, being older than 4.9.3 or built without extended "
            "attributes: " POINTER_ADVICE);
    else if (strstr(answer, "Unknown file format"))
        say(self, SEVERITY_PROBLEM,
            "%s has no HDF5 signature, being another program's zip: " POINTER_ADVICE, name);
    else
        say(self, SEVERITY_PROBLEM, "ncdump cannot open %s: %s", name, answer);
}

static void examine_netcdf(doctor *self, const resolved_name *resolved, bool marks)
{
    const char *name = self->store_name;
    bool is_directory = !resolved->is_pointer && resolved->is_directory;
    if (is_directory && marks)
        resolver_mark(name);
    if (!resolved->is_pointer && resolved->is_url)
        say(self, SEVERITY_PROBLEM, "netCDF keeps URLs for its own protocols: " POINTER_ADVICE);
    else if (is_directory && !resolver_is_marked(name))
        say(self, SEVERITY_PROBLEM, "netCDF needs an extended attribute on %s, %s: " POINTER_ADVICE,
            name, marks ? "which cannot be set there" : "which mark=off withholds");
    else
        try_ncdump(self, name, is_directory);
}

static int examine_store(named_store *store, void *context, error_report *error)
{
    doctor *self = context;
    resolved_name resolved;
    if (store->root.node.damage)
        return error_set(error, ERROR_CORRUPT, "%s: %s", self->store_name, store->root.node.damage);
    if (resolver_inspect(self->store_name, &resolved, error) < 0)
        return -1;
    say(self, SEVERITY_OK, "%s is a Zarr %d store", resolved.target, store->root.format);
    examine_netcdf(self, &resolved, store->options.mark);
    free(resolved.target);
    return 0;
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
    doctor self = {.store_name = count == 1 ? words[0] : NULL};
    examine_setting(&self);
    examine_plugin(&self, own_directory);
    free(own_directory);
    if (self.store_name && store_apply(self.store_name, KV_READ, examine_store, &self, &error) < 0)
        say(&self, SEVERITY_PROBLEM, "%s", error.message);
    /* Importing h5py or netCDF4 starts HDF5, which fails if the setting is wrong. */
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
