/* How each format spells consolidated metadata. Does no I/O.
 *
 * The "holder" is the object whose member "metadata" has the entries: v3's "consolidated_metadata",
 * or all of v2's .zmetadata. We put all else on the first line, and then each member of "metadata"
 * on a line of its own, in order. So a reader of the group can stop at the first newline, and a
 * writer can find and replace lines without parsing any. */
#ifndef STORAGE_ZARR_CONSOLIDATED_FORM_H
#define STORAGE_ZARR_CONSOLIDATED_FORM_H

#include "storage/zarr/node.h"

/* The size of the group's own fields in a zarr.json that we consolidated, or else 0. The text may
 * end after its first line. */
size_t holder_head_size(byte_view text);
/* Parses a zarr.json but for its holder, which is empty where there is none. With a head size, the
 * text may end after its first line, and then so does the holder. */
MUST_CHECK int holder_split(byte_view text, const char *key, json **document, byte_view *holder,
                            error_report *error);
/* A zarr.json that another program consolidated, with no entries. Any other gives no text. */
MUST_CHECK int holder_empty(byte_view text, byte_buffer *rest, error_report *error);
/* `mark` is the group's ZARR_WITHDRAWN_ATTRIBUTE, or NULL. The holder may be cut short. A copy that
 * another program made beside a mark may lack that writer's changes, so it counts as withdrawn,
 * with no nonce. */
consolidated_version holder_version(byte_view holder, int format, const json *mark);
/* The entries, or NULL where they cannot be parsed. With `as_text`, those of v3 are left printed,
 * for holder_parse_entry. */
MUST_CHECK int holder_entries(byte_view holder, int format, bool as_text, json **entries,
                              error_report *error);
/* Gives NULL for an entry that cannot be parsed. */
MUST_CHECK int holder_parse_entry(const json *entry, json **document, error_report *error);

/* "Lines" are the text of those lines, with a comma between any two. "Edits" are a JSON object from
 * the start of a line to its printed value, or to null, which removes every line that starts so. */

/* False for a holder that another program wrote. */
bool holder_find_lines(byte_view holder, int format, byte_view *lines);
/* Lines for such a holder. Fails with ERROR_CORRUPT where it cannot be parsed. */
MUST_CHECK int holder_make_lines(byte_view holder, byte_buffer *lines, error_report *error);
/* Appends the whole of a .zmetadata, or of the zarr.json of `group`. */
MUST_CHECK int holder_print(const json *group, int format, const char *nonce, byte_view lines,
                            const json *edits, byte_buffer *text, error_report *error);

/* The printed values that list a node. NULL when out of memory. */
json *entry_new(const json *document, int format);
uint64_t entry_size(const json *entry);
/* Owns the entry, even when it fails. */
MUST_CHECK int edits_put(json *edits, const char *path, json *entry, error_report *error);
/* Removes the node and all below it, but not what is put after this. */
MUST_CHECK int edits_remove_tree(json *edits, const char *path, error_report *error);
MUST_CHECK int lines_have_group(byte_view lines, int format, const char *path, bool *found,
                                error_report *error);
/* Whether they list the node, and with this document. */
MUST_CHECK int lines_match(byte_view lines, int format, const char *path, const json *document,
                           bool *matches, error_report *error);

#endif
