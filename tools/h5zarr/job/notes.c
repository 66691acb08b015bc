#include "job/notes.h"

#include "core/command.h"
#include "core/progress.h"
#include "storage/kv/resolver/resolver.h"

#include <stdlib.h>
#include <unistd.h>

/* Where HDF5 looks for the file of an external link that lies in `parent`. NULL after a failure. */
static char *linked_location(const convert_job *job, const char *parent, const char *name)
{
    kv_settings settings = options_store_settings(&job->options);
    if (resolver_is_url(name) || (*name == '/' && access(name, F_OK) == 0))
        return text_format(ERROR_IGNORED, "%s", name);
    char *location = resolver_locate(parent, &settings, ERROR_IGNORED);
    char *linked = location ? resolver_beside(location, *name == '/' ? kv_last_name(name) : name,
                                              ERROR_IGNORED)
                            : NULL;
    free(location);
    return linked;
}

/* A URL is not asked, so it counts only where the source's link led there too. */
static bool still_leads_somewhere(const convert_job *job, const char *destination, const char *name)
{
    char *before = linked_location(job, job->first.name, name);
    char *after = linked_location(job, destination, name);
    bool leads = before && after &&
                 (resolver_is_url(after) ? strcmp(before, after) == 0 : access(after, F_OK) == 0);
    free(before);
    free(after);
    return leads;
}

void notes_add_link(const convert_job *job, convert_notes *notes, const char *path, hid_t group,
                    const char *name)
{
    H5L_info2_t link;
    if (!job->to_native)
        name_list_add(&notes->unseen, path);
    if (H5Lget_info2(group, name, &link, H5P_DEFAULT) < 0 || link.type != H5L_TYPE_EXTERNAL)
        return;
    const char *file = NULL;
    void *value = malloc(link.u.val_size);
    if (!value || H5Lget_val(group, name, value, link.u.val_size, H5P_DEFAULT) < 0 ||
        H5Lunpack_elink_val(value, link.u.val_size, NULL, &file, NULL) < 0 ||
        !still_leads_somewhere(job, notes->destination, file)) {
        char *text = text_format(ERROR_IGNORED, "%s (%s)", path, file ? file : "?");
        name_list_add(&notes->broken, text ? text : path);
        free(text);
    }
    free(value);
}

static void print_note(const char *format, const name_list *list, const char *advice)
{
    if (list->count == 0)
        return;
    progress_clear();
    fflush(stdout);
    fputs("h5zarr: note: ", stderr);
    fprintf(stderr, format, list->count, list->count == 1 ? "" : "s");
    command_print(stderr, list->text);
    fprintf(stderr, "%s\n", advice);
}

void notes_print(const convert_notes *notes)
{
    print_note("Zarr readers will not see %zu link%s: ", &notes->unseen,
               "; --plain makes copies in place of links");
    print_note("%zu external link%s will lead nowhere from the result: ", &notes->broken,
               "; put the files beside the result");
    print_note(
        "--plain leaves out the comment, user block or names of enum values of %zu object%s: ",
        &notes->simplified, "");
}
