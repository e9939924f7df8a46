#include "net/transport.h"

#include <pthread.h>

#include "base/secret.h"
#include "base/text.h"

static void start_libcurl(void) {
    INVARIANT(curl_global_init(CURL_GLOBAL_DEFAULT) == CURLE_OK);
}

static pthread_once_t once = PTHREAD_ONCE_INIT;

CURLM *transport_create_multi(void) {
    pthread_once(&once, start_libcurl);
    CURLM *multi = curl_multi_init();
    INVARIANT(multi);
    return multi;
}

CURL *transport_create(const char *url, const char *ca_file, char details[CURL_ERROR_SIZE]) {
    pthread_once(&once, start_libcurl);
    CURL *easy = curl_easy_init();
    INVARIANT(easy);
    curl_easy_setopt(easy, CURLOPT_URL, url);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "http,https");
    curl_easy_setopt(easy, CURLOPT_ERRORBUFFER, details);
    curl_easy_setopt(easy, CURLOPT_NOSIGNAL, 1L);
    curl_easy_setopt(easy, CURLOPT_TCP_KEEPALIVE, 1L);
    /* With HTTP/2, a connection that has gone dead would stay in use after a time-out. */
    curl_easy_setopt(easy, CURLOPT_HTTP_VERSION, (long)CURL_HTTP_VERSION_1_1);
    /* A name look-up that hangs is left behind; otherwise it would outlast every time-out. */
    curl_easy_setopt(easy, CURLOPT_QUICK_EXIT, 1L);
    /* A bundle is parsed whole, at 25 ms and 1 MiB for each client; a folder is read as needed. */
    const char *folder = NULL;
    curl_easy_getinfo(easy, CURLINFO_CAPATH, &folder);
    if (ca_file) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, ca_file);
        curl_easy_setopt(easy, CURLOPT_CAPATH, NULL); /* Else it is parsed for each connection. */
    } else if (folder) {
        curl_easy_setopt(easy, CURLOPT_CAINFO, NULL);
    }
    return easy;
}

const char *transport_problem(struct arena *arena, CURLcode code, const char *details) {
    char *problem = text_printable(arena, *details ? details : curl_easy_strerror(code));
    secret_scrub(problem);
    if (code != CURLE_PEER_FAILED_VERIFICATION) return problem;
    return arena_printf(arena, "%s (SSL_CERT_FILE can name your own CA)", problem);
}
