/* What Azure's replies mean. */
#include "storage/kv/cloud/azure/internal.h"

#include <errno.h>
#include <string.h>

static bool is_signed(const http_call *call)
{
    return ((const azure_store *)call->store)->sas || cloud_header_sent(call, "Authorization");
}

/* To those who sign nothing, Azure may deny that a private container is there. */
static bool is_denied(const http_call *call, const char *code)
{
    return call->status == 401 || call->status == 403 ||
           (!is_signed(call) &&
            (is_word(code, "ResourceNotFound") || is_word(code, "PublicAccessNotPermitted")));
}

static const char *advice_on_denial(const http_call *call)
{
    const azure_store *store = (const azure_store *)call->store;
    if (store->key.size > 0)
        return "check the account's name, its key and its firewall, and this machine's clock";
    if (store->sas)
        return "check that the SAS token is for this container and has not expired; it needs the "
               "permissions rl to read, and rcwdl to write";
    if (is_signed(call) || store->access == ACCESS_UNSIGNED)
        return "the identity needs the role Storage Blob Data Reader, or Storage Blob Data "
               "Contributor to write";
    if (store->bucket.cloud.http.base.settings.anonymous)
        return "the request was unsigned, as the option anonymous=on asks";
    return "the request was unsigned, because no Azure credentials were found: set "
           "AZURE_STORAGE_CONNECTION_STRING, AZURE_STORAGE_KEY or AZURE_STORAGE_SAS_TOKEN";
}

static void advance(azure_store *store, azure_access from, azure_access to)
{
    atomic_compare_exchange_strong(&store->access, &from, to);
}

/* A reader whose first token is refused tries without. If that fails too, it sends the token again,
 * so that the error is about the token. */
static bool try_other_access(http_call *call)
{
    azure_store *store = (azure_store *)call->store;
    if (!is_signed(call)) {
        advance(store, ACCESS_TRYING_UNSIGNED, ACCESS_BY_TOKEN);
        return store->access == ACCESS_BY_TOKEN;
    }
    if (!oauth_token_sent(call))
        return false;
    advance(store, ACCESS_UNKNOWN,
            call->store->base.is_writable ? ACCESS_BY_TOKEN : ACCESS_TRYING_UNSIGNED);
    return store->access != ACCESS_BY_TOKEN ||
           (call->status == 401 && credentials_distrust(&store->supply));
}

static http_outcome classify_denial(http_call *call)
{
    const azure_store *store = (const azure_store *)call->store;
    call->error.system_code = EACCES;
    error_advise(&call->error, advice_on_denial(call));
    if (!is_signed(call))
        credentials_explain(&store->supply, &call->error);
    return try_other_access(call) ? HTTP_CORRECTED : HTTP_FINAL;
}

static http_refusal refusal_of(long status, const char *code)
{
    if (is_word(code, "BlobNotFound"))
        return REFUSED_ABSENT;
    if (is_word(code, "BlobAlreadyExists") || (status == 412 && is_word(code, "ConditionNotMet")))
        return REFUSED_CONDITION;
    /* Another program has left uncommitted blocks, whose IDs have another length than ours. */
    if (is_word(code, "InvalidBlobOrBlock"))
        return REFUSED_UNSUPPORTED;
    /* Another writer's put discards the blocks that are not yet committed. */
    return is_word(code, "InvalidBlockList") ? REFUSED_COLLISION : REFUSED_OTHERWISE;
}

static http_outcome classify_refusal(http_call *call)
{
    const azure_store *store = (const azure_store *)call->store;
    char code[REFUSAL_CODE_SIZE];
    /* A SAS token may be quoted in part or unescaped, but not without its "sig". */
    cloud_read_refusal(call, store->sas ? "sig=" : oauth_token_sent(call), code);
    if (is_denied(call, code))
        return classify_denial(call);
    call->refusal = refusal_of(call->status, code);
    if (is_word(code, "ContainerNotFound"))
        error_advise(&call->error, "check the names of the container and the account, or make the "
                                   "container with az storage container create");
    return http_status_is_transient(call->status) ? HTTP_RETRY : HTTP_FINAL;
}

/* Azure may go on copying after it has answered. */
static http_outcome classify_copy(http_call *call)
{
    char origin[ORIGIN_SIZE];
    const char *state = call_header(call, "x-ms-copy-status");
    call->is_pending = is_word(state, "pending");
    if (call->is_pending || is_word(state, "success"))
        return HTTP_ACCEPTED;
    error_format(&call->error, ERROR_IO, "%s did not finish the copy to %s (%s): try again",
                 call_origin(call, origin), call->key, either(state, "it was replaced"));
    return HTTP_FINAL;
}

http_outcome azure_classify(http_call *call)
{
    azure_store *store = (azure_store *)call->store;
    cloud_note_reply(call);
    if (call->status / 100 != 2)
        return classify_refusal(call);
    if (oauth_token_sent(call))
        advance(store, ACCESS_UNKNOWN, ACCESS_BY_TOKEN);
    else
        advance(store, ACCESS_TRYING_UNSIGNED, ACCESS_UNSIGNED);
    if (strcmp(call->method, "HEAD") == 0 || cloud_header_sent(call, "x-ms-copy-source"))
        return classify_copy(call);
    /* An account with a hierarchical namespace shows each directory as an empty blob. */
    if (call->get && is_word(call_header(call, "x-ms-meta-hdi_isfolder"), "true")) {
        error_format(&call->error, ERROR_IO, "it is a directory");
        call->refusal = REFUSED_ABSENT;
        return HTTP_FINAL;
    }
    return cloud_check_reply(call);
}
