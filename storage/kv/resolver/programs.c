/* All that is known of particular programs: how to tell them, and where they would lose data and
 * still report success. */
#include "storage/kv/resolver/programs.h"

#include "storage/kv/resolver/internal.h"

#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <link.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

/* Deep enough to pass through the connector, HDF5 and its high-level library. */
typedef struct call_stack {
    void *frames[40];
    int count;
    const char *netcdf; /* the path of the library that was found on it */
} call_stack;

static bool writes_for_netcdf;

/* A program may link Python for its plugins, and never start it. */
bool programs_inside_python(void)
{
    static atomic_bool is_inside;
    if (is_inside)
        return true;
    int (*is_initialized)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "Py_IsInitialized");
    is_inside = is_initialized && is_initialized();
    return is_inside;
}

/* With no stack, any copy of netCDF will do. Python's wheels add a hash to its name. */
static int is_netcdf_on_stack(struct dl_phdr_info *library, size_t size, void *context)
{
    (void)size;
    call_stack *stack = context;
    const char *name = strrchr(library->dlpi_name, '/');
    if (!name || strncmp(name, "/libnetcdf", strlen("/libnetcdf")) != 0)
        return false;
    if (stack)
        stack->netcdf = library->dlpi_name;
    for (int i = 0; stack && i < library->dlpi_phnum; i++) {
        const ElfW(Phdr) *segment = &library->dlpi_phdr[i];
        uintptr_t start = library->dlpi_addr + segment->p_vaddr;
        for (int frame = 0; segment->p_type == PT_LOAD && frame < stack->count; frame++)
            if ((uintptr_t)stack->frames[frame] - start < segment->p_memsz)
                return true;
    }
    return !stack;
}

static int count_loads(struct dl_phdr_info *library, size_t size, void *count)
{
    (void)size;
    *(unsigned long long *)count = library->dlpi_adds;
    return true;
}

/* A Python program has a hundred libraries, so they are searched only after another was loaded. */
static bool has_netcdf(void)
{
    static _Atomic unsigned long long loads_without;
    unsigned long long loads = 0;
    (void)dl_iterate_phdr(count_loads, &loads);
    if (loads != loads_without && dl_iterate_phdr(is_netcdf_on_stack, NULL))
        return true;
    loads_without = loads;
    return false;
}

static const char *calling_netcdf(void)
{
    call_stack stack;
    if (!has_netcdf())
        return NULL;
    stack.count = backtrace(stack.frames, COUNT_OF(stack.frames));
    return dl_iterate_phdr(is_netcdf_on_stack, &stack) ? stack.netcdf : NULL;
}

bool programs_called_by_netcdf(void)
{
    return calling_netcdf() != NULL;
}

/* netCDF's own function has Unicode's tables, in the version that its look-ups use. */
char *programs_compose_name(const char *name)
{
    typedef int normalizer(const char *name, char **composed);
    const char *path = calling_netcdf();
    void *library = path ? dlopen(path, RTLD_LAZY | RTLD_NOLOAD) : NULL;
    normalizer *normalize = library ? (normalizer *)dlsym(library, "nc_utf8_normalize") : NULL;
    char *composed = NULL;
    if (!normalize || normalize(name, &composed) != 0)
        composed = strdup(normalize ? "" : name);
    if (library)
        dlclose(library);
    return composed;
}

bool programs_copy_unwritten_strings(void)
{
    return strncmp(program_invocation_short_name, "h5repack", strlen("h5repack")) == 0;
}

bool programs_need_netcdf_form(bool is_foreign)
{
    return (is_foreign && writes_for_netcdf) || programs_called_by_netcdf();
}

void programs_write_for_netcdf(void)
{
    writes_for_netcdf = true;
}

size_t programs_final_length(const char *name)
{
    for (const char *mark = strstr(name, ".pid"); mark; mark = strstr(mark + 1, ".pid")) {
        const char *number = mark + strlen(".pid");
        const char *program = number + strspn(number, "0123456789");
        if (program > number && *program == '.' &&
            strcmp(program + 1 + strcspn(program + 1, "./"), ".tmp") == 0)
            return (size_t)(mark - name);
    }
    return strlen(name);
}

/* NCO writes to a temporary name, and then runs `mv`. That hides the output inside a directory, and
 * replaces a pointer file while its store keeps the old data. */
static int guard_nco(const char *name, error_report *error)
{
    size_t length = programs_final_length(name);
    if (name[length] == '\0' || length == 0)
        return 0;
    resolved_name resolved = {0};
    char *output = text_format(error, "%.*s", (int)length, name);
    int status = output ? resolver_inspect(output, &resolved, error) : -1;
    if (resolved.is_directory || resolved.is_pointer)
        status =
            error_set(error, ERROR_INVALID,
                      "a temporary file cannot be moved over the %s %s: run NCO with "
                      "--no_tmp_fl, or remove it first. A store that is one file needs neither",
                      resolved.is_pointer ? "pointer file" : "directory", output);
    free(resolved.target);
    free(output);
    return status;
}

/* CDO takes a directory for no file at all. So it creates over one where it would have appended, as
 * `cat` does, or asked for -O, as `mergetime` does. */
static int guard_cdo(const char *name, error_report *error)
{
    resolved_name resolved;
    if (strcmp(program_invocation_short_name, "cdo") != 0)
        return 0;
    if (resolver_inspect(name, &resolved, error) < 0)
        return -1;
    free(resolved.target);
    if (!resolved.is_directory || resolved.is_pointer || is_empty_directory(name))
        return 0;
    return error_set(error, ERROR_INVALID,
                     "CDO does not see the directory %s, and would erase it: give CDO a pointer "
                     "file from h5zarr link, or a store that is one file, or remove it first",
                     name);
}

int resolver_guard_creation(const char *name, error_report *error)
{
    return guard_nco(name, error) < 0 ? -1 : guard_cdo(name, error);
}
