#include "storage/kv/cloud/xml.h"

#include "common/encoding.h"

#include <ctype.h>
#include <expat.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>

enum {
    MAX_DEPTH = 16
};

typedef struct xml_walk {
    xml_visitor visit;
    void *context;
    error_report *error;
    int status;
    size_t depth;
    char names[MAX_DEPTH][48];
    byte_buffer text;
} xml_walk;

static void on_start(void *context, const char *name, const char **attributes)
{
    (void)attributes;
    xml_walk *walk = context;
    walk->text.size = 0;
    if (++walk->depth < MAX_DEPTH)
        (void)snprintf(walk->names[walk->depth], sizeof walk->names[0], "%s", name);
}

static void on_text(void *context, const char *text, int length)
{
    xml_walk *walk = context;
    if (walk->status == 0)
        walk->status = buffer_append(&walk->text, text, (size_t)length, walk->error);
}

static void on_end(void *context, const char *name)
{
    xml_walk *walk = context;
    const char *text = walk->text.size ? (const char *)walk->text.data : "";
    if (--walk->depth < MAX_DEPTH && walk->status == 0)
        walk->status =
            walk->visit(walk->context, walk->names[walk->depth], name, text, walk->error);
    walk->text.size = 0;
}

int xml_visit(byte_view document, xml_visitor visit, void *context, error_report *error)
{
    /* A server keeps a slow reply alive with blanks, which may precede the declaration. */
    while (document.size > 0 && isspace(*document.data))
        document = (byte_view){document.data + 1, document.size - 1};
    XML_Parser parser = XML_ParserCreate(NULL);
    if (!parser)
        return error_no_memory(error);
    xml_walk walk = {.visit = visit, .context = context, .error = error};
    XML_SetUserData(parser, &walk);
    XML_SetElementHandler(parser, on_start, on_end);
    XML_SetCharacterDataHandler(parser, on_text);
    int size = document.size < INT_MAX ? (int)document.size : 0;
    if (XML_Parse(parser, (const char *)document.data, size, true) != XML_STATUS_OK &&
        walk.status == 0)
        walk.status = error_set(error, ERROR_IO, "the reply is not XML: %s",
                                XML_ErrorString(XML_GetErrorCode(parser)));
    XML_ParserFree(parser);
    buffer_free(&walk.text);
    return walk.status;
}

typedef struct xml_search {
    const char *name;
    char *text;
    size_t size;
    bool found;
} xml_search;

static int keep_match(void *context, const char *parent, const char *name, const char *text,
                      error_report *error)
{
    (void)parent;
    (void)error;
    xml_search *search = context;
    if (!search->found && strcmp(name, search->name) == 0)
        search->found = (size_t)snprintf(search->text, search->size, "%s", text) < search->size;
    return 0;
}

bool xml_find(byte_view document, const char *name, char *text, size_t size)
{
    xml_search search = {name, text, size, false};
    if (xml_visit(document, keep_match, &search, ERROR_IGNORED) == 0 && search.found)
        return true;
    *text = '\0';
    return false;
}

int xml_append(byte_buffer *document, const char *name, const char *text, error_report *error)
{
    if (buffer_printf(document, error, "<%s>", name) < 0)
        return -1;
    for (; *text; text++)
        if ((strchr("<>&", *text) ? buffer_printf(document, error, "&#%d;", *text)
                                  : buffer_append(document, text, 1, error)) < 0)
            return -1;
    return buffer_printf(document, error, "</%s>", name);
}

bool xml_can_hold(const char *text)
{
    for (const char *at = text; *at; at++)
        if ((unsigned char)*at < ' ')
            return false;
    return utf8_is_plain((byte_view){(const uint8_t *)text, strlen(text)});
}
