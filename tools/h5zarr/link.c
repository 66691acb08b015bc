#include "core/command.h"
#include "storage/kv/resolver/resolver.h"

static int run(int count, char **words)
{
    count = command_parse(count, words, NULL);
    if (count != 2 || !*words[0] || !*words[1])
        return count < 0 ? EXIT_USAGE : command_usage_error("link takes a STORE and a FILE");
    error_report error;
    return command_exit_code(resolver_write_pointer(words[1], words[0], &error), &error);
}

const command link_command = {
    "link", "write a pointer file, through which netCDF opens any store",
    "Usage: h5zarr link STORE FILE\n\n"
    "Writes FILE, a small file that stands for STORE. netCDF needs one for a URL or another\n"
    "program's zip, and sometimes for a directory: h5zarr doctor tells. STORE need not exist yet.\n"
    "An existing FILE is replaced only when it is a pointer file. A copied or moved FILE only\n"
    "reads, until this command is run for it.\n\n"
    "Example:\n"
    "  h5zarr link s3://bucket/run.zarr run.nc\n"
    "  h5zarr run -- ncdump -h run.nc\n",
    run};
