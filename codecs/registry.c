#include "codecs/codec.h"

static const codec_class *const classes[] = {
    &bytes_codec,        &zstd_codec,     &gzip_codec,      &blosc_codec,
    &crc32c_codec,       &sharding_codec, &vlen_utf8_codec, &vlen_bytes_codec,
    &transpose_codec,    &adler32_codec,  &bitround_codec,  &bz2_codec,
    &cast_value_codec,   &crc32_codec,    &delta_codec,     &fixedscaleoffset_codec,
    &fletcher32_codec,   &lz4_codec,      &lzma_codec,      &quantize_codec,
    &scale_offset_codec, &shuffle_codec,  &zlib_codec,
};

const codec_class *codec_find(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (strcmp(name, classes[i]->name) == 0)
            return classes[i];
    return NULL;
}

const char *extension_name(const json *extension)
{
    static const char prefix[] = "numcodecs.";
    const char *name = json_text(extension);
    if (!name)
        name = json_text(json_get(extension, json_get(extension, "name") ? "name" : "id"));
    if (!name)
        return "";
    return strncmp(name, prefix, sizeof prefix - 1) == 0 ? name + sizeof prefix - 1 : name;
}

const json *extension_configuration(const json *extension)
{
    return json_get(extension, "name") ? json_get(extension, "configuration") : extension;
}

bool codecs_are_big_endian(const json *codecs)
{
    for (const json *entry = json_first(codecs); entry; entry = json_next(entry)) {
        const codec_class *class = codec_find(extension_name(entry));
        if (class == &bytes_codec)
            return json_is_text(json_get(extension_configuration(entry), "endian"), "big");
        if (class == &sharding_codec)
            return codecs_are_big_endian(json_get(extension_configuration(entry), "codecs"));
    }
    return false;
}
