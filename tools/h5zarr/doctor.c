/* Says why the connector does not load, or why netCDF cannot open a store. */
#include "core/command.h"
#include "core/setup.h"
#include "core/store.h"
#include "storage/kv/resolver/resolver.h"

#include <H5VLzarr.h>
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#define PLUGIN_FILE "libh5vol_zarr.so"
#define POINTER_ADVICE "give netCDF a pointer file, from h5zarr link"
#define OWN_PREFIX "vol-zarr: "

enum {
    NOT_INSTALLED = 127 /* as a shell exits */
};

/* As in loader/package.c. */
typedef void *function_finder(const char *library, const char *name, const char **refusal);

typedef enum severity {
    SEVERITY_OK,
    SEVERITY_NOTE,
    SEVERITY_PROBLEM
} severity;

typedef struct doctor {
    const char *store_name; /* as the user gave it, or NULL */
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

static bool examine_plugin(doctor *self, const char *own_directory)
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
        return false;
    }
    void *plugin = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    function_finder *find = plugin ? (function_finder *)dlsym(plugin, "vol_zarr_function") : NULL;
    const char *cause = find ? NULL : dlerror();
    bool loads = find && find("", "H5PLget_plugin_info", &cause);
    if (loads)
        say(self, SEVERITY_OK, "%s loads", path);
    else
        say(self, SEVERITY_PROBLEM, "the plugin does not load: %s", cause);
    return loads;
}

/* Clients are tried with the shell's own plugin path, if the shell has chosen the connector. */
static int choose_connector(error_report *error)
{
    return setup_is_chosen() ? 0 : setup_export("", error);
}

static bool is_own_line(const char *line)
{
    return strncmp(line, OWN_PREFIX, strlen(OWN_PREFIX)) == 0;
}

/* Runs a fixed shell command, in which $STORE is the name, and gives its exit code. The answer is
 * the connector's own line if it printed one, and else the last. */
static int ask(const char *question, const char *name, char answer[PATH_MAX])
{
    char line[PATH_MAX];
    *answer = '\0';
    fflush(stdout);
    FILE *pipe = setenv("STORE", name, true) == 0 ? popen(question, "r") : NULL;
    if (!pipe)
        return NOT_INSTALLED;
    while (fgets(line, sizeof line, pipe))
        if (!is_own_line(answer) && *line != '\n')
            snprintf(answer, PATH_MAX, "%.*s", (int)strcspn(line, "\n"), line);
    int status = pclose(pipe);
    return WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE;
}

#define PYTHON_CLIENT(module, opener)                                                              \
    "cd / && python3 -c 'import importlib.util, sys; importlib.util.find_spec(\"" module           \
    "\") or sys.exit(127); import " module "; " module "." opener "(sys.argv[1])' \"$STORE\" 2>&1"

static void try_clients(doctor *self, const char *store)
{
    static const struct {
        const char *name, *question;
    } clients[] = {{"h5dump", "h5dump \"$STORE\" 2>&1"},
                   {"ncdump", "ncdump \"$STORE\" 2>&1"},
                   {"h5py", PYTHON_CLIENT("h5py", "File")},
                   {"netCDF4", PYTHON_CLIENT("netCDF4", "Dataset")}};
    for (size_t i = 0; i < COUNT_OF(clients); i++) {
        char answer[PATH_MAX];
        int code = ask(clients[i].question, store, answer);
        if (code == 0)
            say(self, SEVERITY_OK, "%s opens a store", clients[i].name);
        else if (is_own_line(answer))
            say(self, SEVERITY_PROBLEM, "%s: %s", clients[i].name, answer + strlen(OWN_PREFIX));
        else if (code != NOT_INSTALLED)
            say(self, SEVERITY_PROBLEM,
                "%s opens no store, perhaps since its HDF5 is older than 1.14: %s", clients[i].name,
                answer);
    }
}

static bool create_store(const char *name)
{
    /* This program has the connector built in, and must not load the plugin's. */
    unsetenv("HDF5_VOL_CONNECTOR");
    H5Eset_auto2(H5E_DEFAULT, NULL, NULL);
    hid_t access = H5Pcreate(H5P_FILE_ACCESS);
    bool is_created = H5Pset_fapl_zarr(access, "container=zip") >= 0 &&
                      H5Fclose(H5Fcreate(name, H5F_ACC_EXCL, H5P_DEFAULT, access)) >= 0;
    H5Pclose(access);
    return is_created;
}

static void examine_clients(doctor *self)
{
    error_report error;
    const char *parent = getenv("TMPDIR");
    char directory[PATH_MAX], store[PATH_MAX + sizeof "/a.h5"];
    if (choose_connector(&error) < 0) {
        say(self, SEVERITY_PROBLEM, "%s", error.message);
        return;
    }
    parent = parent && *parent == '/' ? parent : "/tmp";
    snprintf(directory, sizeof directory, "%s/h5zarr-XXXXXX", parent);
    if (!mkdtemp(directory)) {
        say(self, SEVERITY_PROBLEM, "cannot try the clients in %s: %s", parent, strerror(errno));
        return;
    }
    snprintf(store, sizeof store, "%s/a.h5", directory);
    if (create_store(store) && setenv("HDF5_VOL_CONNECTOR", H5VL_ZARR_NAME, true) == 0)
        try_clients(self, store);
    else
        say(self, SEVERITY_PROBLEM, "cannot create %s to try the clients on", store);
    unlink(store);
    rmdir(directory);
}

/* Whether netCDF looks for the extended attribute depends on its build, not only its version. */
static void try_ncdump(doctor *self, const char *name, bool is_directory)
{
    char answer[PATH_MAX];
    error_report error;
    if (choose_connector(&error) < 0)
        say(self, SEVERITY_PROBLEM, "%s", error.message);
    else if (ask("ncdump -k -- \"$STORE\" 2>&1", name, answer) == NOT_INSTALLED)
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
    bool plugin_loads = examine_plugin(&self, own_directory);
    free(own_directory);
    if (self.store_name && store_apply(self.store_name, KV_READ, examine_store, &self, &error) < 0)
        say(&self, SEVERITY_PROBLEM, "%s", error.message);
    if (plugin_loads)
        examine_clients(&self);
    return self.has_problem ? EXIT_FAILURE : EXIT_SUCCESS;
}

const command doctor_command = {
    "doctor", "say why the connector does not load, or netCDF cannot open a store",
    "Usage: h5zarr doctor [STORE]\n\n"
    "Looks at the environment variables and the plugin, and tries the h5dump, ncdump, h5py and\n"
    "netCDF4 of this shell on an empty store. With STORE, also tries whether ncdump can open it.\n"
    "The exit code is 1 when it finds a problem.\n\n"
    "Example:\n"
    "  h5zarr doctor era5.zarr\n",
    run};
