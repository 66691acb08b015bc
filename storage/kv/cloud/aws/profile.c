#include "storage/kv/cloud/aws/profile.h"

#include "common/encoding.h"
#include "storage/kv/descriptors.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

typedef struct profile_entry {
    bool is_service;
    const char *section;
    const char *key; /* NULL for the section's heading */
    const char *value;
} profile_entry;

static char *after_word(char *text, const char *word)
{
    size_t length = strlen(word);
    if (strncmp(text, word, length) != 0 || !text[length] || !strchr(BLANKS, text[length]))
        return NULL;
    return trim_blanks(text + length);
}

/* The section is NULL for one that holds no profile or service. */
static profile_entry parse_heading(char *heading, bool is_config)
{
    heading[strcspn(heading, "]")] = '\0';
    heading = trim_blanks(heading);
    if (!is_config || strcmp(heading, "default") == 0)
        return (profile_entry){.section = heading, .value = heading};
    char *service = after_word(heading, "services");
    char *name = service ? service : after_word(heading, "profile");
    if (name && (*name == '"' || *name == '\'')) {
        const char quote[] = {*name++, '\0'};
        name[strcspn(name, quote)] = '\0';
    }
    return (profile_entry){service != NULL, name, NULL, heading};
}

/* A command is left whole, for the shell to read. */
static char *without_comment(const char *key, char *value)
{
    for (char *at = value; ascii_casecmp(key, "credential_process") != 0 && *at; at++) {
        if (strchr(BLANKS, at[0]) && (at[1] == '#' || at[1] == ';')) {
            *at = '\0';
            break;
        }
    }
    return trim_blanks(value);
}

typedef struct file_parser {
    aws_profiles *profiles;
    bool is_config;
    profile_entry entry; /* the last heading or setting */
    const char *parent;  /* the key with no value that settings are nested under */
    size_t indent;       /* of the last setting that is not nested */
} file_parser;

/* The message quotes nothing, since the line may hold a secret. */
static int parse_line(file_parser *parser, char *line, error_report *error)
{
    aws_profiles *profiles = parser->profiles;
    profile_entry *entry = &parser->entry;
    size_t indent = strspn(line, BLANKS);
    line = trim_blanks(line);
    char *separator = strpbrk(line, "=:");
    if (!*line || *line == '#' || *line == ';')
        return 0;
    if (*line == '[') {
        *entry = parse_heading(line + 1, parser->is_config);
        parser->parent = NULL;
    } else if (!separator) {
        bool continues_value = entry->key && indent > parser->indent;
        return continues_value
                   ? 0
                   : error_set(error, ERROR_INVALID, "it is neither [NAME] nor KEY = VALUE");
    } else if (!entry->value) {
        return error_set(error, ERROR_INVALID, "it comes before any heading, such as [default]");
    } else {
        *separator = '\0';
        entry->key = trim_blanks(line);
        entry->value = without_comment(entry->key, separator + 1);
        if (parser->parent && indent > parser->indent) {
            entry->key = pool_keep(&profiles->texts,
                                   text_format(error, "%s.%s", parser->parent, entry->key));
        } else {
            parser->parent = *entry->value ? NULL : entry->key;
            parser->indent = indent;
        }
    }
    if (array_reserve(&profiles->entries, &profiles->entry_capacity, profiles->entry_count + 1,
                      sizeof *entry, error) < 0)
        return -1;
    if (entry->section && *entry->value)
        profiles->entries[profiles->entry_count++] = *entry;
    return 0;
}

static int parse_file(file_parser *parser, char *text, const char *path, error_report *error)
{
    for (size_t number = 1; text; number++) {
        char *line = text, *end = line + strcspn(line, "\r\n");
        text = !*end ? NULL : end + 1 + (end[0] == '\r' && end[1] == '\n');
        *end = '\0';
        if (parse_line(parser, line, error) < 0)
            return error_wrap(error, "cannot read line %zu of %s", number, path);
    }
    return 0;
}

/* As in botocore, a file that cannot be read counts as absent. */
static int load_file(aws_profiles *profiles, const char *variable, const char *usual,
                     bool is_config, error_report *error)
{
    const char *path = pool_path(&profiles->texts, variable, usual);
    if (!path)
        return 0;
    byte_buffer text = {0};
    char *content = read_text_file(path, &text, error);
    if (!content) {
        buffer_free(&text);
        if (error->system_code == 0 || error->system_code == ENOMEM || descriptors_ran_out(error))
            return -1;
        if (error->system_code != ENOENT && error->system_code != ENOTDIR)
            profiles->unread = pool_keep(&profiles->texts, strdup(error->message));
        return 0;
    }
    if (!pool_keep(&profiles->texts, (char *)text.data))
        return error_no_memory(error);
    return parse_file(&(file_parser){profiles, .is_config = is_config}, content, path, error);
}

int profiles_load(aws_profiles *profiles, error_report *error)
{
    if (load_file(profiles, "AWS_CONFIG_FILE", "~/.aws/config", true, error) < 0)
        return -1;
    profiles->config_count = profiles->entry_count;
    return load_file(profiles, "AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", false, error);
}

/* The last entry wins, and so the credentials file. */
static const char *look_up(const profile_entry *entries, size_t first, size_t end, bool is_service,
                           const char *section, const char *key)
{
    for (size_t i = end; section && i-- > first;) {
        const profile_entry *entry = &entries[i];
        if (entry->is_service == is_service && strcmp(entry->section, section) == 0 &&
            (!key || (entry->key && ascii_casecmp(entry->key, key) == 0)))
            return entry->value;
    }
    return NULL;
}

const char *profiles_get(const aws_profiles *profiles, const char *profile, const char *key)
{
    return look_up(profiles->entries, 0, profiles->entry_count, false, profile, key);
}

const char *profiles_get_in(const aws_profiles *profiles, bool is_config, const char *profile,
                            const char *key)
{
    size_t border = profiles->config_count;
    return look_up(profiles->entries, is_config ? 0 : border,
                   is_config ? border : profiles->entry_count, false, profile, key);
}

const char *profiles_get_service(const aws_profiles *profiles, const char *name, const char *key)
{
    return look_up(profiles->entries, 0, profiles->entry_count, true, name, key);
}

void profiles_free(aws_profiles *profiles)
{
    pool_free(&profiles->texts);
    free(profiles->entries);
    *profiles = (aws_profiles){0};
}
