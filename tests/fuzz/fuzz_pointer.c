/* What follows the HDF5 signature in a file. */
#include "fuzzing.h"
#include "storage/kv/resolver/resolver.h"

/* Targets are looked up, so they are kept inside the fuzzer's own directory. */
static bool leaves_directory(const char *text)
{
    return text[strspn(text, " \t\r\n\xEF\xBB\xBF")] == '/' || strstr(text, "..") ||
           strstr(text, "\n/");
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char signature[] = "\211HDF\r\n\032\n";
    byte_buffer content = {0};
    require(buffer_append(&content, signature, strlen(signature), &report) == 0);
    require(buffer_append(&content, data, size, &report) == 0);
    if (!leaves_directory((char *)content.data + strlen(signature))) {
        char *name = text_format(&report, "%s/a.nc", fuzz_put_file("a.nc", buffer_view(&content)));
        resolved_name info;
        require(name);
        if (resolver_inspect(name, &info, &report) == 0) {
            require(info.is_pointer || info.kind == RESOLVED_FILE);
            require(info.is_url == resolver_is_url(info.target));
            if (resolver_check_writable(name, &report) == 0)
                require(!info.is_pointer || info.kind != RESOLVED_FILE);
            free(info.target);
        }
        free(name);
    }
    buffer_free(&content);
    return 0;
}
