/* The REST API's POST /v1/records, through libcurl. */
#include "output/carrier.h"
#include "program/library.h"
#include "program/message.h"

#ifndef HAVE_CURL

bool api_carrier(struct carrier *carrier, const char *url)
{
    (void)carrier;
    (void)url;
    library_not_built("--output https://", "libcurl4-openssl-dev");
    return false;
}

#else

#include "record/json.h"

/* Its type checks are macros with the functions' names, which the table below needs. */
#define CURL_DISABLE_TYPECHECK
#include <curl/curl.h>
#undef curl_easy_setopt
#undef curl_easy_getinfo
#include <stdio.h>
#include <stdlib.h>

#define ROUTE "/v1/records"
#define CONTENT_TOO_LARGE 413

/* clang-format off */
#define FUNCTIONS(X) \
    X(curl_easy_init) X(curl_easy_setopt) X(curl_easy_perform) X(curl_easy_getinfo) \
    X(curl_easy_strerror) X(curl_easy_cleanup) X(curl_slist_append) X(curl_slist_free_all)
/* clang-format on */

static struct {
    FUNCTIONS(LIBRARY_MEMBER)
} api;

struct poster {
    CURL *curl;
    struct curl_slist *headers;
    char error[CURL_ERROR_SIZE];
    char reply[200]; /* its beginning, for messages */
};

static size_t on_reply(const char *bytes, size_t size, size_t count, void *state)
{
    struct poster *poster = state;
    size_t at = strlen(poster->reply);
    snprintf(poster->reply + at, sizeof poster->reply - at, "%.*s", (int)(size * count), bytes);
    return size * count;
}

static int on_progress(void *abandon, curl_off_t to_receive, curl_off_t received,
                       curl_off_t to_send, curl_off_t sent)
{
    (void)to_receive, (void)received, (void)to_send, (void)sent;
    return *(const atomic_bool *)abandon;
}

/* The reply is cut short, so the token's beginning is enough. */
static bool quotes_token(const char *reply)
{
    const char *token = getenv("PQMETER_TOKEN");
    return token && *token && memmem(reply, strlen(reply), token, strnlen(token, 4));
}

static enum delivery api_send(void *state, const char *lines, size_t bytes,
                              const atomic_bool *abandon, char problem[PROBLEM_BYTES])
{
    struct poster *poster = state;
    poster->error[0] = poster->reply[0] = '\0';
    api.curl_easy_setopt(poster->curl, CURLOPT_POSTFIELDS, lines);
    api.curl_easy_setopt(poster->curl, CURLOPT_POSTFIELDSIZE, (long)bytes);
    api.curl_easy_setopt(poster->curl, CURLOPT_XFERINFODATA, abandon);
    CURLcode result = api.curl_easy_perform(poster->curl);
    long status = 0;
    api.curl_easy_getinfo(poster->curl, CURLINFO_RESPONSE_CODE, &status);
    /* This comes first, since a proxy may answer and hang up while the body is still being sent. */
    if (status == CONTENT_TOO_LARGE) {
        snprintf(
            problem, PROBLEM_BYTES,
            "HTTP 413, even for a single record (raise the proxy's limit on a request's body)");
        return TOO_LARGE_TO_DELIVER;
    }
    if (result != CURLE_OK) {
        snprintf(problem, PROBLEM_BYTES, "%s",
                 poster->error[0] ? poster->error : api.curl_easy_strerror(result));
        return NOT_DELIVERED;
    }
    /* The page that refuses a token may quote it. */
    if (status == 401 || status == 403)
        snprintf(problem, PROBLEM_BYTES, "HTTP %ld (set PQMETER_TOKEN to a token that may write)",
                 status);
    else
        snprintf(problem, PROBLEM_BYTES, "HTTP %ld %s", status,
                 is_plain_text(poster->reply) && !quotes_token(poster->reply) ? poster->reply : "");
    /* A login page or a captive portal answers 200 too, and stores nothing. */
    return status / 100 == 2 && strstr(poster->reply, "\"accepted\"") ? DELIVERED : NOT_DELIVERED;
}

static void api_close(void *state)
{
    struct poster *poster = state;
    api.curl_easy_cleanup(poster->curl);
    api.curl_slist_free_all(poster->headers);
    free(poster);
}

static void set_url(CURL *curl, const char *url)
{
    const char *host = strstr(url, "://") + strlen("://");
    if (!*host || *host == '/' || strpbrk(host, " ?#"))
        die_usage("--output %s must be the API's address, such as https://HOST:PORT", url);
    size_t length = strlen(url);
    while (url[length - 1] == '/')
        length--;
    if (length > strlen(ROUTE) && strncmp(url + length - strlen(ROUTE), ROUTE, strlen(ROUTE)) == 0)
        length -= strlen(ROUTE);
    char *full = allocate(length + sizeof ROUTE);
    snprintf(full, length + sizeof ROUTE, "%.*s" ROUTE, (int)length, url);
    api.curl_easy_setopt(curl, CURLOPT_URL, full);
    free(full);
}

static void set_credentials(CURL *curl)
{
    /* From the environment, since any user of the machine can read a command line. */
    const char *token = getenv("PQMETER_TOKEN");
    if (token && !is_plain_text(token))
        die_usage("PQMETER_TOKEN holds a line break or another control character; remove it");
    if (token && *token) {
        api.curl_easy_setopt(curl, CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
        api.curl_easy_setopt(curl, CURLOPT_XOAUTH2_BEARER, token);
    }
    const char *authorities = getenv("SSL_CERT_FILE");
    if (authorities && *authorities)
        api.curl_easy_setopt(curl, CURLOPT_CAINFO, authorities);
}

bool api_carrier(struct carrier *carrier, const char *url)
{
    void *library = library_open("libcurl.so.4", "--output https://", "libcurl4");
    FUNCTIONS(LIBRARY_LOAD)
    if (!library)
        return false;

    CURL *curl = api.curl_easy_init();
    if (!curl)
        return fail("libcurl could not start");
    struct poster *poster = allocate(sizeof *poster);
    poster->curl = curl;
    set_url(curl, url);
    set_credentials(curl);
    poster->headers = api.curl_slist_append(NULL, "Content-Type: application/x-ndjson");
    api.curl_easy_setopt(curl, CURLOPT_HTTPHEADER, poster->headers);
    api.curl_easy_setopt(curl, CURLOPT_USERAGENT, "pqmeter/" PQMETER_VERSION);
    api.curl_easy_setopt(curl, CURLOPT_ERRORBUFFER, poster->error);
    api.curl_easy_setopt(curl, CURLOPT_WRITEFUNCTION, on_reply);
    api.curl_easy_setopt(curl, CURLOPT_WRITEDATA, poster);
    api.curl_easy_setopt(curl, CURLOPT_XFERINFOFUNCTION, on_progress);
    api.curl_easy_setopt(curl, CURLOPT_NOPROGRESS, 0L);
    api.curl_easy_setopt(curl, CURLOPT_NOSIGNAL, 1L);
    api.curl_easy_setopt(curl, CURLOPT_CONNECTTIMEOUT, 10L);
    api.curl_easy_setopt(curl, CURLOPT_TIMEOUT, 120L);
    *carrier = (struct carrier){"the API", poster, api_send, api_close};
    return true;
}

#endif
