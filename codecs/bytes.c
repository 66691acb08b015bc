/* Decoded elements already have the stored byte order, so this codec only checks its settings. */
#include "codecs/codec.h"

static int configure(codec *self, const json *configuration, error_report *error)
{
    static const char *const orders[] = {"little", "big", NULL};
    int order = 0;
    self->is_identity = true;
    if (self->decoded.chunk.is_variable)
        return codec_bad_type(self, error);
    return codec_choice(self, configuration, "endian", orders, &order, error);
}

const codec_class bytes_codec = {
    .name = "bytes", .keys = "endian", .role = CODEC_ARRAY_TO_BYTES, .configure = configure};
