#include "job/rules.h"

#include "job/axes.h"
#include "vol/core/id.h"

#include <stdlib.h>
#include <string.h>

static int parse_rule(const char *flag, const char *text, size_t length, length_rule *rule,
                      error_report *error)
{
    const char *equals = memrchr(text, '=', length), *stop = text + length;
    char *end = NULL;
    long long number = equals ? strtoll(equals + 1, &end, 10) : 0;
    if ((number < 1 && number != -1) || number > UINT32_MAX || end + strspn(end, " ") != stop)
        return error_set(error, ERROR_INVALID,
                         "%s takes NAME=LENGTH, with -1 for a whole axis, not \"%.*s\"", flag,
                         (int)length, text);
    text += strspn(text, " ");
    while (equals > text && equals[-1] == ' ')
        equals--;
    *rule = (length_rule){text_format(error, "%.*s", (int)(equals - text), text), (hsize_t)number};
    return rule->dimension ? 0 : -1;
}

int rules_parse(const char *flag, const char *text, length_rules *rules, error_report *error)
{
    do {
        size_t length = strcspn(text, ",");
        if (array_reserve(&rules->items, &rules->capacity, rules->count + 1, sizeof *rules->items,
                          error) < 0 ||
            parse_rule(flag, text, length, &rules->items[rules->count], error) < 0)
            return -1;
        rules->count++;
        text += length;
    } while (*(text += strspn(text, ", ")));
    return 0;
}

void rules_free(length_rules *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        free(rules->items[i].dimension);
    free(rules->items);
}

bool rules_apply(const length_rules *rules, const convert_source *source, hid_t dataset,
                 unsigned rank, hsize_t *lengths)
{
    axis_name names[MAX_RANK];
    bool applied = false;
    if (rules->count == 0 || source_axis_names(source, dataset, names) != rank)
        return false;
    for (const length_rule *rule = rules->items; rule < rules->items + rules->count; rule++)
        for (unsigned axis = 0; axis < rank; axis++)
            if (source_axis_answers_to(source, dataset, axis, &names[axis], rule->dimension)) {
                lengths[axis] = rule->length;
                applied = true;
            }
    return applied;
}

static bool is_used(length_rule *rule, const convert_source *source)
{
    bool used = false;
    for (size_t i = 0; i < source->count && !used; i++) {
        hsize_t lengths[MAX_RANK];
        if (source->is_one_step && source_is_scalar_named(&source->datasets[i], rule->dimension))
            return true;
        hid_t id = H5Dopen2(source->file, source->datasets[i].path, H5P_DEFAULT);
        used = rules_apply(&(length_rules){rule, 1, 1}, source, id, source->datasets[i].whole.rank,
                           lengths);
        id_close(id);
    }
    return used;
}

int rules_check(const length_rules *rules, const convert_source *source, error_report *error)
{
    for (length_rule *rule = rules->items; rule && rule < rules->items + rules->count; rule++)
        if (!is_used(rule, source)) {
            (void)!source_lacks_dimension(source, rule->dimension, error);
            return error_wrap(error, "%s", source->name);
        }
    return 0;
}
