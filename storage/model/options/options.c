#include "storage/model/options/options.h"

#include "storage/kv/resolver/programs.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

static const char *const SPACES = " \t\r\n";

typedef struct option {
    unsigned bit;
    const char *key;
    const char *values;
    const char *initial; /* the default; NULL where no word spells it */
    const char *help;    /* NULL for one that only h5zarr uses */
    bool (*parse)(const struct option *self, const char *value, model_options *options);
    size_t offset; /* of the field, for the parsers that several options share */
} option;

/* The position of `value` among the option's values, or -1. */
static int choice_of(const option *self, const char *value)
{
    const char *choice = self->values;
    for (int position = 0; *choice; position++) {
        size_t length = strcspn(choice, "|");
        if (length == strlen(value) && strncmp(choice, value, length) == 0)
            return position;
        choice += length + (choice[length] == '|');
    }
    return -1;
}

/* Gives what follows the digits, or NULL. */
static const char *parse_number(const char *text, uint64_t *number)
{
    char *end = NULL;
    if (*text < '0' || *text > '9')
        return NULL;
    errno = 0;
    *number = strtoull(text, &end, 10);
    return errno ? NULL : end;
}

static bool parse_switch(const option *self, const char *value, model_options *options)
{
    int choice = choice_of(self, value);
    *(bool *)((char *)options + self->offset) = choice == 0;
    return choice >= 0;
}

static bool parse_count(const option *self, const char *value, model_options *options)
{
    uint64_t count = 0;
    const char *rest = parse_number(value, &count);
    *(unsigned *)(void *)((char *)options + self->offset) = (unsigned)count;
    return rest && *rest == '\0' && count >= 1 && count <= 1024;
}

static bool parse_create(const option *self, const char *value, model_options *options)
{
    int choice = choice_of(self, value);
    options->create_by_suffix = choice == 1;
    return choice >= 0;
}

static bool parse_forbidden(const option *self, const char *value, model_options *options)
{
    int choice = choice_of(self, value);
    options->forbids_missing = choice == 1;
    return choice >= 0;
}

static bool parse_container(const option *self, const char *value, model_options *options)
{
    int choice = choice_of(self, value);
    if (choice >= 0)
        options->container = (kv_container)choice;
    return choice >= 0;
}

static bool parse_format(const option *self, const char *value, model_options *options)
{
    int choice = choice_of(self, value);
    options->format = choice == 1 ? 2 : 3;
    return choice >= 0;
}

static bool parse_chunks(const option *self, const char *value, model_options *options)
{
    int choice = choice_of(self, value);
    if (choice >= 0)
        options->chunks = (chunk_mode)choice;
    return choice >= 0;
}

static bool parse_compressor(const option *self, const char *value, model_options *options)
{
    static const struct {
        const char *name;
        zarr_compression compression;
        uint64_t highest_level;
    } compressors[] = {
        {"none", {.compressor = ZARR_COMPRESS_NONE}, 0},
        {"zstd", {.compressor = ZARR_COMPRESS_ZSTD, .level = 3}, 22},
        {"gzip", {.compressor = ZARR_COMPRESS_GZIP, .level = 5}, 9},
        {"blosc", {ZARR_COMPRESS_BLOSC, .level = 5, .blosc_name = "lz4", .shuffle = 1}, 9},
    };
    (void)self;
    size_t length = strcspn(value, ":");
    for (size_t i = 0; i < COUNT_OF(compressors); i++) {
        if (strlen(compressors[i].name) != length ||
            strncmp(compressors[i].name, value, length) != 0)
            continue;
        options->has_compression = true;
        options->compression = compressors[i].compression;
        if (value[length] == '\0')
            return true;
        uint64_t level = 0;
        const char *rest = parse_number(value + length + 1, &level);
        options->compression.level = (int)(level & 0xff);
        return rest && *rest == '\0' && level <= compressors[i].highest_level;
    }
    return false;
}

static bool parse_list(const char *value, char *list, size_t capacity)
{
    size_t length = strlen(value);
    if (length == 0 || length >= capacity)
        return false;
    memcpy(list, value, length + 1);
    return value[0] != ',' && value[length - 1] != ',' && !strstr(value, ",,");
}

static bool parse_unlimited(const option *self, const char *value, model_options *options)
{
    (void)self;
    return parse_list(value, options->unlimited, sizeof options->unlimited);
}

static bool parse_allow(const option *self, const char *value, model_options *options)
{
    (void)self;
    return parse_list(value, options->allow, sizeof options->allow);
}

static bool parse_version(const option *self, const char *value, model_options *options)
{
    (void)self;
    size_t length = strlen(value);
    if (length >= 2 && strchr("\"'", *value) && value[length - 1] == *value) {
        value++;
        length -= 2;
    }
    if (length == 0 || length >= sizeof options->version)
        return false;
    *(char *)mempcpy(options->version, value, length) = '\0';
    return true;
}

/* h5py gives bytes for a fixed length, and nc_get_att_text refuses a variable one. */
static bool parse_text(const option *self, const char *value, model_options *options)
{
    int choice = choice_of(self, value);
    options->text_is_char = choice == 0 ? !programs_inside_python() : choice == 1;
    return choice >= 0;
}

static bool parse_cache(const option *self, const char *value, model_options *options)
{
    static const char units[] = "KMGTkmgt";
    (void)self;
    const char *rest = parse_number(value, &options->cache);
    if (!rest || *rest == '\0')
        return rest != NULL;
    const char *unit = strchr(units, *rest++);
    if (!unit || (*rest && strcmp(rest, "B") != 0 && strcmp(rest, "iB") != 0))
        return false;
    uint64_t scale = UINT64_C(1) << (10 * ((unit - units) % 4 + 1));
    return !__builtin_mul_overflow(options->cache, scale, &options->cache);
}

#define FIELD(name) offsetof(model_options, name)

static const option OPTIONS[] = {
    {OPTION_CREATE, "create", "all|suffix", "all",
     "suffix: only *.zarr, *.zip, *.ozx and URLs become stores", parse_create, 0},
    {OPTION_CONTAINER, "container", "auto|directory|zip", "auto",
     "of a new local store; auto: a directory for *.zarr, and else one file", parse_container, 0},
    {OPTION_FORMAT, "format", "3|2", "3", "the Zarr version of a new store", parse_format, 0},
    {OPTION_COMPRESSOR, "compressor", "none|zstd[:0-22]|gzip[:0-9]|blosc[:0-9]", NULL,
     "for every new dataset, in place of the program's filters", parse_compressor, 0},
    {OPTION_CHUNKS, "chunks", "auto|exact|shard", "auto",
     "auto merges tiny chunks, exact never does, shard also packs chunks into shards", parse_chunks,
     0},
    {OPTION_UNLIMITED, "unlimited", "NAME[,NAME]", NULL,
     "dimensions of another program's store to show as unlimited", parse_unlimited, 0},
    {OPTION_TEXT, "text", "auto|char|string", "auto",
     "the type of another program's text attributes; auto: string in Python, and else char",
     parse_text, 0},
    {OPTION_THREADS, "threads", "1-1024", NULL,
     "workers for codecs and copies (default: usable cores, at most 16)", parse_count,
     FIELD(threads)},
    {OPTION_CONNECTIONS, "connections", "1-1024", "64", "requests in flight to a remote store",
     parse_count, FIELD(connections)},
    {OPTION_CACHE, "cache", "BYTES[K|M|G|T]", "256M", "chunk cache of the process", parse_cache, 0},
    {OPTION_SYNC, "sync", "on|off", "off", "sync files and directories, to survive a power cut",
     parse_switch, FIELD(sync)},
    {OPTION_CONSOLIDATED, "consolidated", "on|off", "on", "use and maintain consolidated metadata",
     parse_switch, FIELD(consolidated)},
    {OPTION_MARK, "mark", "on|off", "on",
     "set the extended attribute that lets netCDF open a directory", parse_switch, FIELD(mark)},
    {OPTION_ANONYMOUS, "anonymous", "on|off", "off", "send requests with no credentials",
     parse_switch, FIELD(anonymous)},
    {OPTION_FORBIDDEN, "forbidden", "error|missing", "error",
     "what a server's 403 for a chunk means to a reader", parse_forbidden, 0},
    {OPTION_ALLOW, "allow", "PREFIX[,PREFIX]", NULL,
     "where chunk references, and the links in a source of h5zarr convert, may lead", parse_allow,
     0},
    {OPTION_VERSION, "version", "NAME", NULL,
     "the branch, tag or snapshot of an Icechunk repository (default: main)", parse_version, 0},
    {OPTION_PROFILE, "profile", "on|off", "off", "at close, say where the bytes and the time went",
     parse_switch, FIELD(profile)},
    {0, "_source", "on|off", NULL, NULL, parse_switch, FIELD(is_source)},
    {0, "_draft", "on|off", NULL, NULL, parse_switch, FIELD(is_draft)},
    {0, "_dry", "on|off", NULL, NULL, parse_switch, FIELD(is_dry)},
    {0, "_append", "on|off", NULL, NULL, parse_switch, FIELD(is_append)},
};

static int parse_word(const char *word, model_options *options, error_report *error)
{
    size_t length = strcspn(word, "=");
    for (const option *known = OPTIONS; known < OPTIONS + COUNT_OF(OPTIONS); known++) {
        if (strlen(known->key) != length || strncmp(known->key, word, length) != 0)
            continue;
        options->given |= known->bit;
        if (word[length] == '=' && known->parse(known, word + length + 1, options))
            return 0;
        return error_set(error, ERROR_INVALID, "bad option \"%s\": expected %s=%s", word,
                         known->key, known->values);
    }
    return error_set(error, ERROR_INVALID, "unknown option \"%s\"; h5zarr --help lists the options",
                     word);
}

/* The name of a branch or tag may have blanks, so it goes on until the next word with a '='. */
static char *next_word(char **rest)
{
    char *word = *rest + strspn(*rest, SPACES), *end = word + strcspn(word, SPACES);
    while (strncmp(word, "version=", strlen("version=")) == 0) {
        char *next = end + strspn(end, SPACES);
        size_t length = strcspn(next, SPACES);
        if (length == 0 || memchr(next, '=', length))
            break;
        end = next + length;
    }
    *rest = end + (*end != '\0');
    *end = '\0';
    return *word ? word : NULL;
}

int options_parse(const char *text, model_options *options, error_report *error)
{
    *options = (model_options){0};
    for (const option *known = OPTIONS; known < OPTIONS + COUNT_OF(OPTIONS); known++)
        if (known->initial)
            known->parse(known, known->initial, options);

    char *words = strdup(text ? text : "");
    if (!words)
        return error_no_memory(error);
    char *rest = words, *word = next_word(&rest);
    while (word && parse_word(word, options, error) == 0)
        word = next_word(&rest);
    int status = word ? -1 : 0;
    free(words);
    if (status == 0 && options->format == 2 && options->chunks == CHUNKS_SHARD)
        return error_set(error, ERROR_INVALID,
                         "bad options \"format=2 chunks=shard\": Zarr 2 has no shards");
    return status;
}

kv_locking options_locking(kv_locking asked)
{
    static const struct {
        const char *value;
        kv_locking locking;
    } settings[] = {{"FALSE", KV_LOCK_NEVER},
                    {"0", KV_LOCK_NEVER},
                    {"TRUE", KV_LOCK_ALWAYS},
                    {"1", KV_LOCK_ALWAYS},
                    {"BEST_EFFORT", KV_LOCK_IF_SUPPORTED}};
    const char *value = getenv("HDF5_USE_FILE_LOCKING");
    for (size_t i = 0; value && i < COUNT_OF(settings); i++)
        if (strcmp(value, settings[i].value) == 0)
            return settings[i].locking;
    return asked;
}

kv_settings options_store_settings(const model_options *options)
{
    return (kv_settings){.container = options->container,
                         .locking = options->locking,
                         .user_block = options->user_block,
                         .sync = options->sync,
                         .anonymous = options->anonymous,
                         .forbids_missing = options->forbids_missing,
                         .connections = options->connections,
                         .allowed_references = options->allow,
                         .version = options->version,
                         .allowed = options->is_source ? options->allow : NULL};
}

unsigned options_differing(const model_options *a, const model_options *b)
{
    bool same_compression = a->has_compression == b->has_compression &&
                            a->compression.compressor == b->compression.compressor &&
                            a->compression.level == b->compression.level;
    return (a->create_by_suffix != b->create_by_suffix ? OPTION_CREATE : 0) |
           (a->container != b->container ? OPTION_CONTAINER : 0) |
           (a->format != b->format ? OPTION_FORMAT : 0) |
           (!same_compression ? OPTION_COMPRESSOR : 0) |
           (a->chunks != b->chunks ? OPTION_CHUNKS : 0) |
           (strcmp(a->unlimited, b->unlimited) != 0 ? OPTION_UNLIMITED : 0) |
           (a->text_is_char != b->text_is_char ? OPTION_TEXT : 0) |
           (a->threads != b->threads ? OPTION_THREADS : 0) |
           (a->connections != b->connections ? OPTION_CONNECTIONS : 0) |
           (a->cache != b->cache ? OPTION_CACHE : 0) | (a->sync != b->sync ? OPTION_SYNC : 0) |
           (a->consolidated != b->consolidated ? OPTION_CONSOLIDATED : 0) |
           (strcmp(a->allow, b->allow) != 0 ? OPTION_ALLOW : 0) |
           (strcmp(a->version, b->version) != 0 ? OPTION_VERSION : 0) |
           (a->profile != b->profile ? OPTION_PROFILE : 0) |
           (a->forbids_missing != b->forbids_missing ? OPTION_FORBIDDEN : 0) |
           (a->mark != b->mark ? OPTION_MARK : 0) |
           (a->anonymous != b->anonymous ? OPTION_ANONYMOUS : 0);
}

const char *options_first_key(unsigned set)
{
    for (const option *known = OPTIONS; known < OPTIONS + COUNT_OF(OPTIONS); known++)
        if (set & known->bit)
            return known->key;
    return NULL;
}

int options_help(byte_buffer *text, error_report *error)
{
    for (const option *known = OPTIONS; known < OPTIONS + COUNT_OF(OPTIONS); known++)
        if (known->help &&
            (buffer_printf(text, error, "  %s=%s\n      %s", known->key, known->values,
                           known->help) ||
             (known->initial && buffer_printf(text, error, " (default: %s)", known->initial)) ||
             buffer_append(text, "\n", 1, error) < 0))
            return -1;
    return 0;
}
