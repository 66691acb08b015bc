#include "codecs/codec.h"
#include "common/float_env.h"

#include <inttypes.h>
#include <stdlib.h>

enum {
    MAX_CODECS = 16
};

struct codec_chain {
    codec *codecs[MAX_CODECS];
    size_t count;
    codec_form encoded;
    uint64_t decoded_size;
};

static void codec_free(codec *self)
{
    if (self->class->clear)
        self->class->clear(self);
    free(self);
}

void chain_free(codec_chain *chain)
{
    for (size_t i = 0; chain && i < chain->count; i++)
        codec_free(chain->codecs[i]);
    free(chain);
}

static int refuse_size(error_report *error)
{
    return error_set(error, ERROR_UNSUPPORTED, "a decoded chunk is over the limit of %d GiB",
                     (int)(MAX_CHUNK_SIZE >> 30));
}

static int configure(codec *self, const json *configuration, error_report *error)
{
    USE_DEFAULT_FLOAT_ENV;
    if (self->class->configure(self, configuration, error) < 0)
        return -1;
    if (self->encoded.size <= 2 * MAX_CHUNK_SIZE)
        return 0;
    self->encoded.size = 2 * MAX_CHUNK_SIZE;
    return self->encoded.is_exact ? refuse_size(error) : 0;
}

static int add_codec(codec_chain *chain, const codec_class *class, const json *configuration,
                     int format, error_report *error)
{
    if (chain->count == MAX_CODECS)
        return error_set(error, ERROR_UNSUPPORTED, "more than %d codecs are chained", MAX_CODECS);
    if (chain->encoded.chunk.is_variable && class->role == CODEC_BYTES_TO_BYTES)
        return error_set(error, ERROR_CORRUPT, "codec %s comes before a vlen codec", class->name);
    codec *self = calloc(1, sizeof *self + class->settings_size);
    if (!self)
        return error_no_memory(error);
    *self = (codec){class, format, chain->encoded, chain->encoded, .settings = self->settings_room};
    int status = configure(self, configuration, error);
    if (status < 0 || self->is_identity) {
        codec_free(self);
        return status;
    }
    chain->codecs[chain->count++] = self;
    chain->encoded = self->encoded;
    return 0;
}

static const codec_class *find_class(const json *entry, error_report *error)
{
    const char *name = extension_name(entry);
    const codec_class *class = codec_find(entry);
    if (class)
        return extension_check(entry, class->keys, "codec", error) < 0 ? NULL : class;
    if (*name)
        error_format(error, ERROR_UNSUPPORTED, "codec %s is not supported", name);
    else
        error_format(error, ERROR_CORRUPT, "a codec has no name");
    return NULL;
}

static int add_v3_codecs(codec_chain *chain, const json *codecs, error_report *error)
{
    bool is_bytes = false;
    if (json_kind_of(codecs) != JSON_ARRAY)
        return error_set(error, ERROR_CORRUPT, "the list of codecs is missing");
    JSON_EACH (entry, codecs) {
        const codec_class *class = find_class(entry, error);
        if (!class)
            return -1;
        if (is_bytes != (class->role == CODEC_BYTES_TO_BYTES))
            return error_set(error, ERROR_CORRUPT, "codec %s is out of order", class->name);
        is_bytes = class->role != CODEC_ARRAY_TO_ARRAY;
        if (add_codec(chain, class, extension_configuration(entry), 3, error) < 0)
            return -1;
    }
    return is_bytes ? 0 : error_set(error, ERROR_CORRUPT, "no codec turns elements into bytes");
}

static int add_v2_codec(codec_chain *chain, const json *entry, error_report *error)
{
    const codec_class *class = find_class(entry, error);
    if (!class)
        return -1;
    if (class == &sharding_codec || class == &transpose_codec)
        return error_set(error, ERROR_UNSUPPORTED, "codec %s needs Zarr 3", class->name);
    /* JSON holds rows whatever the order, and zarr-python reads them back as columns. */
    if (class == &json2_codec && chain->count > 0)
        return error_set(error, ERROR_UNSUPPORTED,
                         "codec json2 is not supported in Fortran order or after a filter");
    return add_codec(chain, class, entry, 2, error);
}

static int add_v2_codecs(codec_chain *chain, const json *document, error_report *error)
{
    const json *order = json_get(document, "order"), *filters = json_get(document, "filters");
    const json *compressor = json_get(document, "compressor");
    if (order && !json_is_text(order, "C") &&
        add_codec(chain, &transpose_codec, document, 2, error) < 0)
        return -1;
    if (json_kind_of(filters) > JSON_NULL && json_kind_of(filters) != JSON_ARRAY)
        return error_set(error, ERROR_CORRUPT, "\"filters\" is not a list");
    JSON_EACH (entry, filters)
        if (add_v2_codec(chain, entry, error) < 0)
            return -1;
    if (json_kind_of(compressor) > JSON_NULL && add_v2_codec(chain, compressor, error) < 0)
        return -1;
    if (chain->encoded.chunk.is_variable)
        return error_set(error, ERROR_CORRUPT, "no codec turns elements into bytes");
    return 0;
}

static int build(const json *source, const chunk_form *form, codec_chain **chain,
                 int (*add)(codec_chain *, const json *, error_report *), error_report *error)
{
    *chain = NULL;
    uint64_t size = form->element_size;
    for (unsigned axis = 0; axis < form->rank; axis++)
        if (__builtin_mul_overflow(size, form->shape[axis], &size))
            return refuse_size(error);
    if (size > MAX_CHUNK_SIZE)
        return refuse_size(error);
    *chain = calloc(1, sizeof **chain);
    if (!*chain)
        return error_no_memory(error);
    (*chain)->encoded = (codec_form){*form, size, true};
    (*chain)->decoded_size = size;
    if (add(*chain, source, error) < 0) {
        chain_free(*chain);
        *chain = NULL;
        return -1;
    }
    return 0;
}

int chain_parse(const json *codecs, const chunk_form *form, codec_chain **chain,
                error_report *error)
{
    return build(codecs, form, chain, add_v3_codecs, error);
}

int chain_parse_v2(const json *document, const chunk_form *form, codec_chain **chain,
                   error_report *error)
{
    return build(document, form, chain, add_v2_codecs, error);
}

const codec *chain_codec(const codec_chain *chain, size_t index)
{
    return index < chain->count ? chain->codecs[index] : NULL;
}

bool chain_is_identity(const codec_chain *chain)
{
    return chain->count == 0;
}

bool chain_can_pick(const codec_chain *chain)
{
    return chain->count == 1 && codec_is_vlen(chain->codecs[0]);
}

int chain_pick(const codec_chain *chain, const encoded_source *source, byte_view *elements,
               size_t count, byte_buffer *values, error_report *error)
{
    return vlen_pick(chain->codecs[0], source, elements, count, values, error);
}

bool chain_list_parts(const codec_chain *chain, const byte_view *elements, byte_buffer *room,
                      size_t *count)
{
    return vlen_list_parts(chain->codecs[0], elements, room, count);
}

bool chain_has_fixed_size(const codec_chain *chain)
{
    return chain->encoded.is_exact;
}

uint64_t chain_encoded_limit(const codec_chain *chain)
{
    return chain->encoded.size;
}

uint64_t chain_working_size(const codec_chain *chain)
{
    /* Each codec but the last writes to one of the scratch's two buffers. */
    return chain->decoded_size * (chain->count > 3 ? 3 : chain->count > 0 ? chain->count : 1);
}

int chain_check_writable(const codec_chain *chain, error_report *error)
{
    for (size_t i = 0; i < chain->count; i++)
        if (!chain->codecs[i]->class->encode)
            return error_set(error, ERROR_UNSUPPORTED, "codec %s is only supported for reading",
                             chain->codecs[i]->class->name);
    return 0;
}

static int check_size(const codec_form *form, size_t size, const char *verb, error_report *error)
{
    if (form->is_exact ? size == form->size : size <= form->size)
        return 0;
    return error_set(error, ERROR_CORRUPT, "is too %s: it %s %zu bytes, where %s%" PRIu64 " belong",
                     size < form->size ? "short" : "long", verb, size,
                     form->is_exact ? "" : "at most ", form->size);
}

int chain_decode(const codec_chain *chain, byte_view encoded, void *elements,
                 codec_scratch *scratch, error_report *error)
{
    codec_step step = {encoded, NULL, scratch};
    if (check_size(&chain->encoded, encoded.size, "has", error) < 0)
        return -1;
    if (encoded.size == 0)
        return error_set(error, ERROR_CORRUPT, "is empty");
    for (size_t i = chain->count; i-- > 0;) {
        const codec *self = chain->codecs[i];
        step.destination = i == 0 ? elements : NULL;
        if (self->class->decode(self, &step, error) < 0 ||
            check_size(&self->decoded, step.data.size, "decodes to", error) < 0)
            return -1;
    }
    if (step.data.data != elements)
        memcpy(elements, step.data.data, step.data.size);
    return 0;
}

int chain_encode(const codec_chain *chain, const void *elements, byte_view *encoded,
                 codec_scratch *scratch, error_report *error)
{
    codec_step step = {{elements, chain->decoded_size}, NULL, scratch};
    if (chain_check_writable(chain, error) < 0)
        return -1;
    for (size_t i = 0; i < chain->count; i++) {
        const codec *self = chain->codecs[i];
        if (self->class->encode(self, &step, error) < 0)
            return -1;
        /* Nothing is stored that decoding would refuse. */
        if (step.data.size > self->encoded.size)
            return codec_failed(self, error);
    }
    *encoded = step.data;
    return 0;
}
