/* Most of these indexes have no checksum, which would hide every other check. */
#include "fuzzing.h"

#define SHARDED(shape, codecs, index)                                                              \
    "{'name':'sharding_indexed','configuration':{'chunk_shape':" shape ",'codecs':[" codecs        \
    "],'index_codecs':" index "}}"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const codecs[] = {
        SHARDED("[3,4]", "'bytes'", "['bytes']"),
        SHARDED("[3,4]", "'bytes','zstd'", "['bytes'],'index_location':'start'"),
        SHARDED("[6,4]", "'bytes'", "[{'name':'bytes','configuration':{'endian':'big'}}]"),
        SHARDED("[6,8]", "'bytes'", "['bytes','crc32c']"),
        SHARDED("[3,8]", SHARDED("[1,4]", "'bytes'", "['bytes']"), "['bytes']"),
        SHARDED("[2,4]", "'bytes'",
                "[{'name':'transpose','configuration':{'order':[2,0,1]}},'bytes']") ",'shuffle'",
    };
    fuzz_codecs("uint8", codecs, COUNT_OF(codecs), (byte_view){data, size});
    return 0;
}
