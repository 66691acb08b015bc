#include "command.h"
#include "describe.h"
#include "storage/zarr/consolidated.h"
#include "store.h"

#include <inttypes.h>
#include <string.h>

static int describe_store(named_store *store, json *facts, error_report *error)
{
    consolidated_copy copy = {.store = store->keys, .format = store->format, .prefix = ""};
    if (store_read_tree(store, true, error) < 0 ||
        (store->tree.count > 1 && consolidated_read(&copy, NULL, error) < 0) ||
        json_set(facts, "location", json_new_text(kv_location(store->keys)), error) < 0 ||
        json_set(facts, "zarr_format", json_new_int64(store->format), error) < 0 ||
        json_set(facts, "consolidated",
                 json_new_boolean(copy.version.state == CONSOLIDATED_PRESENT ||
                                  json_count(store->tree.nodes->consolidated) > 0),
                 error) < 0 ||
        json_set(facts, "nodes", json_new_array(), error) < 0)
        return -1;
    for (const zarr_node *node = store->tree.nodes; node < store->tree.nodes + store->tree.count;
         node++) {
        if (!node->document && !node->damage)
            continue;
        json *described = json_new_object();
        if (json_append(json_get(facts, "nodes"), described, error) < 0 ||
            describe_node(node, described, error) < 0)
            return -1;
    }
    return 0;
}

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
    printf(": Zarr %d%s\n", store->format, is_consolidated ? ", consolidated" : "");
    if (!is_consolidated && store->tree.count > 1 && kv_is_remote(store->keys))
        puts("warning: opening takes a request for each node; h5zarr consolidate makes it one");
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

static int run(int count, char **words)
{
    bool as_json = false;
    count = command_parse(count, words, (command_flag[]){{"--json", &as_json, NULL}, {0}});
    if (count != 1)
        return count < 0 ? EXIT_USAGE : command_usage_error("info takes one STORE");
    error_report error;
    named_store store;
    json *facts = json_new_object();
    int status = store_open(words[0], false, &store, &error);
    if (status == 0 && store.tree.nodes->damage)
        status = error_set(&error, ERROR_CORRUPT, "%s: %s", words[0], store.tree.nodes->damage);
    if (status == 0)
        status = describe_store(&store, facts, &error);
    if (status == 0 && as_json)
        status = print_json(facts, &error);
    else if (status == 0)
        print_tree(&store, facts);
    json_free(facts);
    store_close(&store);
    return status < 0 ? command_fail(&error) : EXIT_SUCCESS;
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
