#include "fuzzing.h"
#include "storage/model/options/options.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *text = strndup((const char *)data, size);
    model_options options;
    require(text);
    if (options_parse(text, &options, &report) == 0)
        require(options.connections > 0 && memchr(options.unlimited, 0, sizeof options.unlimited));
    else
        require(report.kind == ERROR_INVALID);
    free(text);
    return 0;
}
