/* The libraries that one dlopen brings in see each other's symbols. So we open a library that has
 * no code, and only names the two as its dependencies. RTLD_GLOBAL would be simpler, but would bind
 * every package that is imported later to the same HDF5. */
#include "bind.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <link.h>
#include <stdatomic.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

typedef struct scratch_file {
    int descriptor;
    bool is_on_disk;
    char path[PATH_MAX];
} scratch_file;

/* dlopen knows a library by its name, and a descriptor's number is used again, so each name gets
 * more slashes than the last. It has the process's number, since a debugger opens it too. */
static bool create_in_memory(scratch_file *file)
{
    static atomic_int created;
    char process[32] = "", slashes[256] = "";
    size_t count = 2 + (size_t)atomic_fetch_add(&created, 1);
    if (count >= sizeof slashes || readlink("/proc/self", process, sizeof process - 1) < 0)
        return false;
    file->descriptor = memfd_create("vol-zarr", MFD_CLOEXEC);
    snprintf(file->path, sizeof file->path, "/proc/%s/fd%s%d", process,
             (char *)memset(slashes, '/', count), file->descriptor);
    return file->descriptor >= 0;
}

static bool create_on_disk(scratch_file *file)
{
    const char *directory = secure_getenv("TMPDIR");
    snprintf(file->path, sizeof file->path, "%s/vol-zarr-XXXXXX",
             directory && *directory ? directory : "/tmp");
    file->descriptor = mkostemp(file->path, O_CLOEXEC);
    return file->descriptor >= 0;
}

static bool scratch_create(scratch_file *file)
{
    return file->is_on_disk ? create_on_disk(file) : create_in_memory(file);
}

static void scratch_remove(const scratch_file *file)
{
    if (file->descriptor < 0)
        return;
    if (file->is_on_disk)
        unlink(file->path);
    close(file->descriptor);
}

static bool write_all(int descriptor, const void *data, size_t size)
{
    for (size_t done = 0; done < size;) {
        ssize_t count = write(descriptor, (const char *)data + done, size - done);
        if (count < 0 && errno != EINTR)
            return false;
        done += count > 0 ? (size_t)count : 0;
    }
    return true;
}

static bool copy_file(const char *path, int destination)
{
    char block[16384];
    ssize_t count = -1;
    int source = open(path, O_RDONLY | O_CLOEXEC);
    if (source < 0)
        return false;
    while ((count = read(source, block, sizeof block)) > 0)
        if (!write_all(destination, block, (size_t)count))
            break;
    close(source);
    return count == 0;
}

typedef struct empty_library {
    ElfW(Ehdr) header;
    ElfW(Phdr) segments[3];
    ElfW(Dyn) dynamic[7];
    ElfW(Sym) no_symbol;
    char names[2][PATH_MAX];
} empty_library;

static bool write_empty_library(int descriptor, const char *first, const char *second)
{
    Dl_info self;
    if (!dladdr((void *)bind_library, &self))
        return false;
    const ElfW(Ehdr) *own = self.dli_fbase;
    const size_t size = sizeof(empty_library), dynamic = offsetof(empty_library, dynamic);
    empty_library library = {
        .header = {.e_type = ET_DYN,
                   .e_machine = own->e_machine,
                   .e_version = EV_CURRENT,
                   .e_phoff = offsetof(empty_library, segments),
                   .e_flags = own->e_flags,
                   .e_ehsize = sizeof library.header,
                   .e_phentsize = sizeof library.segments[0],
                   .e_phnum = sizeof library.segments / sizeof library.segments[0]},
        .segments = {{.p_type = PT_LOAD,
                      .p_flags = PF_R | PF_W,
                      .p_filesz = size,
                      .p_memsz = size,
                      .p_align = (size_t)getpagesize()},
                     {.p_type = PT_DYNAMIC,
                      .p_flags = PF_R | PF_W,
                      .p_offset = dynamic,
                      .p_vaddr = dynamic,
                      .p_filesz = sizeof library.dynamic,
                      .p_memsz = sizeof library.dynamic},
                     /* Without this, the program's stack would be made executable. */
                     {.p_type = PT_GNU_STACK, .p_flags = PF_R | PF_W}},
        .dynamic = {{DT_NEEDED, {0}},
                    {DT_NEEDED, {sizeof library.names[0]}},
                    {DT_STRTAB, {offsetof(empty_library, names)}},
                    {DT_STRSZ, {sizeof library.names}},
                    {DT_SYMTAB, {offsetof(empty_library, no_symbol)}},
                    {DT_SYMENT, {sizeof library.no_symbol}},
                    {DT_NULL, {0}}},
    };
    memcpy(library.header.e_ident, own->e_ident, EI_NIDENT);
    snprintf(library.names[0], sizeof library.names[0], "%s", first);
    snprintf(library.names[1], sizeof library.names[1], "%s", second);
    return write_all(descriptor, &library, sizeof library);
}

static void *bind_through(const bind_request *request, bool is_on_disk, const char **cause)
{
    scratch_file copy = {-1, is_on_disk, ""}, empty = {-1, is_on_disk, ""};
    const char *path = request->is_copy ? copy.path : request->path;
    void *library = NULL;
    if ((request->is_copy &&
         !(scratch_create(&copy) && copy_file(request->path, copy.descriptor))) ||
        (*request->provider && !(scratch_create(&empty) &&
                                 write_empty_library(empty.descriptor, path, request->provider))))
        *cause = "no temporary file can be written, in memory or in TMPDIR";
    else if (!(library = dlopen(*request->provider ? empty.path : path, request->flags)))
        *cause = dlerror();
    scratch_remove(&empty);
    scratch_remove(&copy);
    return library;
}

/* Some systems have no /proc, or forbid loading a file that is only in memory. */
void *bind_library(const bind_request *request, const char **cause)
{
    void *library = bind_through(request, false, cause);
    return library ? library : bind_through(request, true, cause);
}
