#include "core/command.h"
#include "core/store.h"
#include "describe.h"

#include <inttypes.h>
#include <string.h>

/* Such as "(time=12, 33)". */
static void print_lengths(const char *label, const json *lengths, const json *names)
{
    if (!lengths)
        return;
    printf("  %s(", label);
    const json *name = json_first(names);
    for (const json *length = json_first(lengths); length;
         length = json_next(length), name = json_next(name)) {
        uint64_t number = 0;
        json_to_uint64(length, &number);
        if (json_text(name)) {
            command_print(stdout, json_text(name));
            putchar('=');
        }
        printf("%" PRIu64 "%s", number, json_next(length) ? ", " : "");
    }
    putchar(')');
}

static void print_text(const char *before, const json *text)
{
    if (!json_text(text))
        return;
    fputs(before, stdout);
    command_print(stdout, json_text(text));
}

static void print_remark(int indent, const char *label, const json *text)
{
    if (text)
        printf("\n%*s", indent + 2, "");
    print_text(label, text);
}

static void print_node(const json *node)
{
    const char *path = json_text(json_get(node, "path"));
    int indent = 0;
    for (const char *at = path; path[1] && *at; at++)
        indent += *at == '/' ? 2 : 0;
    printf("%*s", indent, "");
    command_print(stdout, strrchr(path, '/') + 1);
    if (!path[1] || json_is_text(json_get(node, "kind"), "group"))
        putchar('/');
    print_text("  ", json_get(node, "type"));
    print_lengths("", json_get(node, "shape"), json_get(node, "dimensions"));
    print_lengths("chunks ", json_get(node, "chunks"), NULL);
    print_lengths("shards ", json_get(node, "shards"), NULL);
    const json *first = json_first(json_get(node, "codecs"));
    for (const json *codec = first; codec; codec = json_next(codec))
        print_text(codec == first ? "  " : " > ", codec);
    print_remark(indent, "cannot be read: ", json_get(node, "error"));
    for (const json *warning = json_first(json_get(node, "warnings")); warning;
         warning = json_next(warning))
        print_remark(indent, "warning: ", warning);
    putchar('\n');
}

static void print_tree(const named_store *store, const json *facts)
{
    bool is_consolidated = json_is_true(json_get(facts, "consolidated"));
    print_text("", json_get(facts, "location"));
    printf(": Zarr %d%s\n", store->root.format, is_consolidated ? ", consolidated" : "");
    for (const json *warning = json_first(json_get(facts, "warnings")); warning;
         warning = json_next(warning))
        printf("warning: %s\n", json_text(warning));
    for (const json *node = json_first(json_get(facts, "nodes")); node; node = json_next(node))
        print_node(node);
}

static int print_json(const json *facts, error_report *error)
{
    byte_buffer text = {0};
    int status = json_print(facts, &text, error);
    if (status == 0)
        puts((char *)text.data);
    buffer_free(&text);
    return status;
}

static int show(named_store *store, void *context, error_report *error)
{
    const bool *as_json = context;
    if (store->root.node.damage)
        return error_set(error, ERROR_CORRUPT, "%s: %s", kv_location(store->keys),
                         store->root.node.damage);
    json *facts = json_new_object();
    if (!facts)
        return error_no_memory(error);
    int status = -1;
    if (describe_store(store, facts, error) < 0)
        goto done;
    if (!*as_json)
        print_tree(store, facts);
    status = *as_json ? print_json(facts, error) : 0;
done:
    json_free(facts);
    return status;
}

static int run(int count, char **words)
{
    bool as_json = false;
    const char *name =
        command_parse_store(count, words, (command_flag[]){{"--json", &as_json, NULL}, {0}});
    if (!name)
        return EXIT_USAGE;
    error_report error;
    return command_exit_code(store_apply(name, KV_READ, show, &as_json, &error), &error);
}

const command info_command = {
    "info", "show a store's tree, with shapes, types, chunks and codecs",
    "Usage: h5zarr info [--json] STORE\n\n"
    "Shows the groups and arrays as any Zarr reader sees them, and warns where a layout will be\n"
    "slow. It reads metadata only.\n\n"
    "  --json  print one JSON object, for scripts\n\n"
    "Example:\n"
    "  h5zarr info s3://bucket/run.zarr\n",
    run};
