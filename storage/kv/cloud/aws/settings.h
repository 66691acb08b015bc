/* AWS's settings, from the environment and the shared config and credentials files, with the
 * precedence that AWS's own tools give them. They are read once, and loading sends no request. */
#ifndef STORAGE_KV_CLOUD_AWS_SETTINGS_H
#define STORAGE_KV_CLOUD_AWS_SETTINGS_H

#include "storage/kv/cloud/aws/profile.h"
#include "storage/kv/http/http.h"

typedef enum source_kind {
    SOURCE_NONE,
    SOURCE_KEYS,
    SOURCE_LOGIN, /* what `aws login` has left in a file */
    SOURCE_PROCESS,
    SOURCE_ROLE,
    SOURCE_WEB_IDENTITY,
    SOURCE_CONTAINER,
    SOURCE_INSTANCE
} source_kind;

/* Where credentials come from. What a kind does not use is NULL. */
typedef struct credential_source {
    source_kind kind;
    const char *key_id;
    const char *secret;
    const char *token; /* a session's, or the one that a container's service asks for */
    const char *token_file;
    const char *command;
    const char *url;
    const char *role;
    const char *session_name;
    const char *external_id;
    const char *refusal; /* of SOURCE_NONE: why the profile's own source cannot be used */
    unsigned patience;   /* of an instance's service, in seconds */
    bool needs_session;  /* there, so no IMDSv1 */
} credential_source;

enum {
    MAX_ROLE_CHAIN = 4
};

typedef struct aws_settings {
    aws_profiles profiles; /* owns every string */
    const char *region;    /* this and the next two are NULL when not set */
    const char *endpoint;
    const char *addressing_style;
    bool requester_pays;
    http_settings http;
    /* A role is assumed with the credentials of the source after it. */
    credential_source sources[MAX_ROLE_CHAIN + 1];
} aws_settings;

/* Where to look for credentials. */
typedef enum credential_search {
    SEARCH_NOWHERE,
    SEARCH_KEYS, /* those written out in the environment or the profile */
    SEARCH_ALL
} credential_search;

/* Free the settings after a failure too. */
MUST_CHECK int aws_settings_load(aws_settings *settings, credential_search search,
                                 error_report *error);
void aws_settings_free(aws_settings *settings);

/* Fit to be part of a host's name. */
bool aws_region_is_valid(const char *region);
const char *aws_domain(const char *region);

#endif
