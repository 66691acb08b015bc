#include "codecs/codec.h"

static const codec_class *const classes[] = {
    &bytes_codec,        &zstd_codec,
    &gzip_codec,         &blosc_codec,
    &crc32c_codec,       &sharding_codec,
    &vlen_utf8_codec,    &vlen_bytes_codec,
    &transpose_codec,    &adler32_codec,
    &bitround_codec,     &bz2_codec,
    &cast_value_codec,   &crc32_codec,
    &delta_codec,        &fixedscaleoffset_codec,
    &fletcher32_codec,   &lz4_codec,
    &lzma_codec,         &quantize_codec,
    &scale_offset_codec, &shuffle_codec,
    &zlib_codec,         &astype_codec,
    &base64_codec,       &categorize_codec,
    &hdf_strings_codec,  &jenkins_lookup3_codec,
    &json2_codec,        &numcodecs_packbits_codec,
    &vlen_array_codec,
};

const codec_class *codec_find(const json *entry)
{
    /* Here alone the prefix "numcodecs." makes another codec, and so does version 2's "id". */
    if (json_is_text(entry, "packbits") || json_is_text(json_get(entry, "name"), "packbits"))
        return &packbits_codec;
    const char *name = extension_name(entry);
    for (size_t i = 0; i < COUNT_OF(classes); i++)
        if (strcmp(name, classes[i]->name) == 0)
            return classes[i];
    return NULL;
}
