#include "fuzzing.h"

#define TRANSPOSE "{'name':'transpose','configuration':{'order':[1,0]}}"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const codecs[] = {
        "'vlen-utf8'",
        "'vlen-utf8','zstd'",
        "'vlen-utf8','gzip'",
        "'vlen-bytes','lz4'",
        "'vlen-bytes',{'name':'blosc','configuration':{'cname':'zlib'}}",
        TRANSPOSE ",'vlen-utf8','shuffle'",
        TRANSPOSE
        ",{'name':'sharding_indexed',"
        "'configuration':{'chunk_shape':[4,3],'codecs':['vlen-utf8'],'index_codecs':['bytes']}}",
    };
    fuzz_codecs("string", codecs, COUNT_OF(codecs), (byte_view){data, size});
    return 0;
}
