/* The framing that we put around each compression library. */
#include "fuzzing.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const codecs[] = {
        "'bytes','zstd'",
        "'bytes','gzip'",
        "'bytes','zlib'",
        "'bytes','lz4'",
        "'bytes','bz2'",
        "'bytes','lzma'",
        "'bytes','blosc'",
        "'bytes','crc32','gzip','zstd'",
        "'delta','bytes','shuffle','fletcher32'",
        "'bytes',{'name':'blosc','configuration':{'cname':'zlib'}}",
        "'bytes',{'name':'blosc','configuration':{'cname':'zlib','typesize':2}}",
        "'bytes',{'name':'blosc','configuration':{'cname':'zlib','shuffle':'noshuffle'}}",
        "'bytes','jenkins_lookup3','base64'",
        "'packbits'",
        "{'name':'packbits','configuration':{'padding_encoding':'last_byte','last_bit':4}}",
        "{'name':'astype','configuration':{'encode_dtype':'|b1'}},'numcodecs.packbits','bytes'",
        "{'name':'cast_value','configuration':{'data_type':'float16'}},'bytes'",
        "{'name':'scale_offset','configuration':{'scale':-3,'offset':9}},'bytes'",
    };
    fuzz_codecs("int64", codecs, COUNT_OF(codecs), (byte_view){data, size});
    return 0;
}
