/* libdeflate's contexts, kept from chunk to chunk. Each is NULL when out of memory. */
#ifndef CODECS_DEFLATE_H
#define CODECS_DEFLATE_H

#include "codecs/codec.h"

#include <libdeflate.h>

struct libdeflate_compressor *deflate_compressor(struct codec_contexts *contexts, int level);
struct libdeflate_decompressor *deflate_decompressor(struct codec_contexts *contexts);

#endif
