#include "net/smtp.h"

#include <stdio.h>
#include <string.h>

#include "net/transport.h"

/* A machine's own mail server seldom has a certificate that could be checked. */
static long tls_level(struct arena *arena, const char *url) {
    CURLU *parsed = url_parse(url);
    const char *host = url_part(arena, parsed, CURLUPART_HOST, 0);
    bool signs_in = url_part(arena, parsed, CURLUPART_USER, 0);
    curl_url_cleanup(parsed);
    if (!host || !text_list_has(text_split(arena, "localhost 127.0.0.1 [::1]"), host))
        return CURLUSESSL_ALL;
    return signs_in ? CURLUSESSL_TRY : CURLUSESSL_NONE;
}

bool smtp_send(struct arena *arena, const struct mail *mail, struct error *err) {
    char details[CURL_ERROR_SIZE] = "";
    FILE *message = fmemopen(arena_strdup(arena, mail->message), strlen(mail->message), "r");
    INVARIANT(message);
    struct curl_slist *recipients = NULL;
    for (size_t i = 0; i < mail->to.count; i++) {
        recipients = curl_slist_append(recipients, mail->to.items[i]);
        INVARIANT(recipients);
    }
    CURL *easy = transport_create(mail->url, mail->ca_file, details);
    curl_easy_setopt(easy, CURLOPT_PROTOCOLS_STR, "smtp,smtps");
    curl_easy_setopt(easy, CURLOPT_USE_SSL, tls_level(arena, mail->url));
    curl_easy_setopt(easy, CURLOPT_TIMEOUT_MS, (long)mail->timeout_ms);
    curl_easy_setopt(easy, CURLOPT_MAIL_FROM, mail->from);
    curl_easy_setopt(easy, CURLOPT_MAIL_RCPT, recipients);
    curl_easy_setopt(easy, CURLOPT_UPLOAD, 1L);
    curl_easy_setopt(easy, CURLOPT_READDATA, message);
    CURLcode code = curl_easy_perform(easy);
    curl_easy_cleanup(easy);
    curl_slist_free_all(recipients);
    fclose(message);
    return code == CURLE_OK ||
           failure(err, ERROR_FAULT, "%s", transport_problem(arena, code, details));
}
