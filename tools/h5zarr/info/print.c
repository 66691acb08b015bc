/* A store's facts, as text. */
#include "core/command.h"
#include "core/progress.h"
#include "info/info.h"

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

static void print_size(const char *before, const json *facts)
{
    uint64_t objects, bytes;
    char size[SIZE_TEXT_SIZE];
    const json *bound = json_get(facts, "most_objects"); /* of a dry run */
    if (!json_to_uint64(bound ? bound : json_get(facts, "objects"), &objects))
        return;
    printf("%s%s", before, bound ? "at most " : "");
    if (json_to_uint64(json_get(facts, "stored_bytes"), &bytes))
        printf("%s in ", size_text((double)bytes, size));
    printf("%" PRIu64 " object%s", objects, objects == 1 ? "" : "s");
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
    print_text("  ", json_get(node, "files") ? json_get(node, "kind") : NULL);
    print_size("  ", node);
    JSON_EACH (file, json_get(node, "files"))
        print_remark(indent, "in ", file);
    print_remark(indent, "cannot be read: ", json_get(node, "error"));
    for (const json *warning = json_first(json_get(node, "warnings")); warning;
         warning = json_next(warning))
        print_remark(indent, "warning: ", warning);
    putchar('\n');
}

static void print_names(const char *label, const json *names)
{
    JSON_EACH (name, names)
        print_text(name == json_first(names) ? label : ", ", name);
    if (json_count(names) > 0)
        putchar('\n');
}

void info_print_nodes(const json *facts)
{
    for (const json *node = json_first(json_get(facts, "nodes")); node; node = json_next(node))
        print_node(node);
}

void info_print(const json *facts)
{
    int64_t format = 0;
    json_to_int64(json_get(facts, "zarr_format"), &format);
    bool is_consolidated = json_is_true(json_get(facts, "consolidated"));
    print_text("", json_get(facts, "location"));
    printf(": Zarr %d%s", (int)format, is_consolidated ? ", consolidated" : "");
    print_size(", ", facts);
    print_text(" (", json_get(facts, "container"));
    print_text(", snapshot ", json_get(facts, "snapshot"));
    puts(")");
    print_names("branches: ", json_get(facts, "branches"));
    print_names("tags: ", json_get(facts, "tags"));
    for (const json *warning = json_first(json_get(facts, "warnings")); warning;
         warning = json_next(warning))
        printf("warning: %s\n", json_text(warning));
    info_print_nodes(facts);
}
