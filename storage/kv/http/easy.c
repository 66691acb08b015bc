#include "storage/kv/http/easy.h"

#include "storage/kv/descriptors.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

int easy_prepare_socket(void *context, curl_socket_t socket, curlsocktype purpose)
{
    (void)context;
    (void)purpose;
    return fcntl(socket, F_SETFD, FD_CLOEXEC) < 0 ? CURL_SOCKOPT_ERROR : CURL_SOCKOPT_OK;
}

/* A libcurl that was built on another system, as the wheel's is, names a bundle that is not here.
 */
static const char *find_system_bundle(void)
{
    const char *const places[] = {
        getenv("SSL_CERT_FILE"),
        "/etc/ssl/certs/ca-certificates.crt",                /* Debian, Ubuntu, Arch */
        "/etc/pki/tls/certs/ca-bundle.crt",                  /* Red Hat, Amazon Linux */
        "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem", /* Fedora */
        "/etc/ssl/ca-bundle.pem",                            /* SUSE */
        "/etc/ssl/cert.pem",
    };
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (places[i] && access(places[i], R_OK) == 0)
            return places[i];
    return NULL;
}

/* Where it has a directory of certificates as well as a bundle, as on Debian, libcurl parses the
 * bundle anew for each connection. It would also trust more than the bundle that the user named. */
static bool trust_one_bundle(CURL *easy, const char *ca_bundle)
{
    char *usual = NULL;
    struct stat status;
    /* Python's requests takes a directory for its bundle too. */
    if (ca_bundle && stat(ca_bundle, &status) == 0 && S_ISDIR(status.st_mode))
        return !curl_easy_setopt(easy, CURLOPT_CAPATH, ca_bundle) &&
               !curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    curl_easy_getinfo(easy, CURLINFO_CAINFO, &usual);
    if (!ca_bundle && usual && access(usual, R_OK) < 0)
        ca_bundle = find_system_bundle();
    if (ca_bundle || usual)
        (void)curl_easy_setopt(easy, CURLOPT_CAPATH, NULL); /* not every TLS library has one */
    return !ca_bundle || !curl_easy_setopt(easy, CURLOPT_CAINFO, ca_bundle);
}

int easy_configure(CURL *easy, const char *url, const char *ca_bundle, error_report *error)
{
    if (curl_easy_setopt(easy, CURLOPT_URL, url) ||
        curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https") ||
        curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L) ||
        curl_easy_setopt(easy, CURLOPT_SOCKOPTFUNCTION, easy_prepare_socket) ||
        curl_easy_setopt(easy, CURLOPT_USERAGENT, "vol-zarr/" VOL_ZARR_VERSION) ||
        !trust_one_bundle(easy, ca_bundle))
        return error_set(error, ERROR_IO, "libcurl refused an option");
    return 0;
}

/* libcurl has no code for this, and gives that of whichever step was short of a descriptor. */
bool easy_lacked_descriptors(CURL *easy, CURLcode result, error_report *error)
{
    long code = 0;
    if (result == CURLE_OK || result == CURLE_OPERATION_TIMEDOUT ||
        result == CURLE_ABORTED_BY_CALLBACK)
        return false;
    curl_easy_getinfo(easy, CURLINFO_OS_ERRNO, &code);
    if (code != EMFILE && code != ENFILE && (code != 0 || !descriptors_are_short()))
        return false;
    error_format_system(error, code ? (int)code : EMFILE, "%s", curl_easy_strerror(result));
    return true;
}

int header_add(struct curl_slist **headers, error_report *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *line = text_vformat(error, format, arguments);
    va_end(arguments);
    if (!line)
        return -1;
    struct curl_slist *longer = NULL;
    if (strpbrk(line, "\r\n"))
        error_format(error, ERROR_INVALID, "the value for %.*s has a line break in it",
                     (int)strcspn(line, ":"), line);
    else if ((longer = curl_slist_append(*headers, line)))
        *headers = longer;
    else
        error_no_memory(error);
    free(line);
    return longer ? 0 : -1;
}
