/* h5zarr info */
#include "info/info.h"

#include "core/command.h"

static int print_json(const json *facts, error_report *error)
{
    byte_buffer text = {0};
    int status = json_print(facts, &text, error);
    if (status == 0)
        puts((char *)text.data);
    buffer_free(&text);
    return status;
}

typedef struct info_flags {
    bool as_json;
    bool with_sizes;
} info_flags;

static int show(named_store *store, void *context, error_report *error)
{
    const info_flags *flags = context;
    if (store->root.node.damage)
        return error_set(error, ERROR_CORRUPT, "%s: %s", kv_location(store->keys),
                         store->root.node.damage);
    json *facts = json_new_object();
    if (!facts)
        return error_no_memory(error);
    int status = -1;
    if (info_describe(store, facts, error) < 0 ||
        (flags->with_sizes && info_add_sizes(store, facts, error) < 0))
        goto done;
    if (!flags->as_json)
        info_print(facts);
    status = flags->as_json ? print_json(facts, error) : 0;
done:
    json_free(facts);
    return status;
}

static int run(int count, char **words)
{
    info_flags given = {0};
    const command_flag flags[] = {
        {"--json", &given.as_json, NULL}, {"--sizes", &given.with_sizes, NULL}, {0}};
    const char *name = command_parse_store(count, words, flags);
    if (!name)
        return EXIT_USAGE;
    error_report error;
    return command_exit_code(store_apply(name, KV_READ, show, &given, &error), &error);
}

const command info_command = {
    "info", "show a store's tree, with shapes, types, chunks and codecs",
    "Usage: h5zarr info [--json] [--sizes] STORE\n\n"
    "Shows the groups and arrays as any Zarr reader sees them, and warns where a layout will be\n"
    "slow. It reads metadata only.\n\n"
    "  --json   print one JSON object, for scripts\n"
    "  --sizes  also list the store, and give the stored bytes and objects of each node\n\n"
    "Example:\n"
    "  h5zarr info s3://bucket/run.zarr\n",
    run};
