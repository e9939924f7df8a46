/* E-mail through an SMTP server, for alerts only. */
#include <string.h>
#include <time.h>

#include "base/clock.h"
#include "net/http.h"
#include "net/smtp.h"
#include "outbox/destinations/destination.h"

enum { LINE_LENGTH_MAX = 72 };

static bool check_address(struct destination *destination, const char *address, const char *name,
                          struct error *err) {
    const char *at = strchr(address, '@');
    bool ok = at && at > address && at[1] && !strpbrk(address, "<>;,\"");
    for (const char *it = address; *it; it++) ok &= *it > ' ' && *it <= '~';
    return ok || failure(err, ERROR_USAGE,
                         "%s holds \"%s\"; expected a bare address such as ops@example.org",
                         destination_setting(destination, name), address);
}

static bool configure(struct destination *destination, struct error *err) {
    struct mail *mail = destination->own = ARENA_NEW(&destination->arena, struct mail, 1);
    *mail = (struct mail){.ca_file = destination->ca_file, .timeout_ms = destination->timeout_ms};
    const char *to;
    if (!destination_read(destination, &mail->url, "SMTP_URL", err) ||
        !url_check(mail->url, destination_setting(destination, "SMTP_URL"), "smtp, smtps", err) ||
        !destination_read(destination, &mail->from, "EMAIL_FROM", err) ||
        !check_address(destination, mail->from, "EMAIL_FROM", err) ||
        !destination_read(destination, &to, "EMAIL_TO", err))
        return false;
    mail->to = text_split(&destination->arena, to);
    for (size_t i = 0; i < mail->to.count; i++)
        if (!check_address(destination, mail->to.items[i], "EMAIL_TO", err)) return false;
    return mail->to.count || check_address(destination, to, "EMAIL_TO", err);
}

static void put_quoted_printable(struct buffer *out, const char *text) {
    for (size_t line_start = out->size; *text; text++) {
        if (*text == '\n' || out->size - line_start >= LINE_LENGTH_MAX) {
            buffer_puts(out, *text == '\n' ? "\r\n" : "=\r\n");
            line_start = out->size;
        }
        if (*text >= ' ' && *text <= '~' && *text != '=')
            buffer_char(out, *text);
        else if (*text != '\n')
            buffer_printf(out, "=%02X", (unsigned char)*text);
    }
}

static const char *compose_alert(const struct destination *destination, struct arena *arena,
                                 const struct alert_message *alert) {
    const struct mail *mail = destination->own;
    char date[sizeof "Mon, 01 Jan 2000 00:00:00 +0000"];
    time_t now = clock_wall_ms() / MS_PER_SECOND;
    strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S +0000", gmtime_r(&now, &(struct tm){0}));
    struct buffer out = {.arena = arena};
    buffer_printf(&out, "Date: %s\r\nFrom: keepwatch <%s>\r\nTo: %s\r\nMessage-ID: <%s%s>\r\n",
                  date, mail->from, text_join(arena, mail->to, ",\r\n "), alert->token,
                  strchr(mail->from, '@'));
    buffer_puts(&out, "Subject: ");
    for (const char *it = alert->title; *it; it++)
        buffer_append(&out, *it >= ' ' && *it <= '~' ? it : "?", 1);
    buffer_puts(&out, "\r\nAuto-Submitted: auto-generated\r\nMIME-Version: 1.0\r\n"
                      "Content-Type: text/plain; charset=utf-8\r\n"
                      "Content-Transfer-Encoding: quoted-printable\r\n\r\n");
    put_quoted_printable(&out, arena_printf(arena, "%s\n", alert->text));
    return buffer_text(&out);
}

static struct send_result send_mail(struct destination *destination, struct arena *arena,
                                    struct message message) {
    struct mail mail = *(struct mail *)destination->own;
    mail.message = message.body;
    struct error err;
    if (smtp_send(arena, &mail, &err)) return (struct send_result){SEND_POSTED, ""};
    return (struct send_result){SEND_FAILED, arena_strdup(arena, err.message)};
}

const struct destination_kind email_kind = {
    .name = "email",
    .advice = {{"RCPT", "EMAIL_TO, and that the server may send there"},
               {"MAIL failed", "EMAIL_FROM, and whether the server wants a password"},
               {"login|auth|TLS|connect|resolve", "SMTP_URL"}},
    .configure = configure,
    .compose_alert = compose_alert,
    .send = send_mail,
};
