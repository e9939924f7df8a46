#include "outbox/destinations/destination.h"

#include <ctype.h>
#include <string.h>

#include "base/clock.h"
#include "base/setting_table.h"
#include "net/http.h"

enum {
    TIMEOUT_MS_MAX = 10 * MS_PER_MINUTE,
    PAUSE_MS_MAX = MS_PER_MINUTE,
    LOOKUP_PAGES_MAX = 30,           /* X's timeline ends, without a sign, after 32. */
    CLOCK_SKEW_MS_MAX = MS_PER_HOUR, /* Between this machine and a service. */
};

static const struct destination_kind *const KINDS[] = {
    &webhook_kind, &x_kind,       &telegram_kind, &discord_webhook_kind, &discord_bot_kind,
    &slack_kind,   &bluesky_kind, &mastodon_kind, &pagerduty_kind,       &email_kind,
};

static bool choose_kind(struct destination *destination, const char *name, struct error *err) {
    struct text_list names = text_split(&destination->arena, PUBLISH_DESTINATIONS);
    bool is_known = destination->source.is_for_alerts || text_list_find(&(size_t){0}, names, name);
    for (size_t i = 0; is_known && i < COUNT_OF(KINDS); i++) {
        const struct destination_kind *kind = KINDS[i];
        if (strcasecmp(kind->name, name) != 0) continue;
        const char *choice = "";
        if (kind->chosen_by &&
            !settings_text(destination->source.settings, &choice,
                           destination_setting(destination, kind->chosen_by), err))
            return false;
        if (!choice) continue;
        destination->kind = kind;
        return true;
    }
    return failure(err, ERROR_USAGE, "%s names \"%s\", which is no destination%s",
                   destination->source.list, name, text_suggest(&destination->arena, name, names));
}

bool destination_open(struct destination *out, struct destination_source source, const char *name,
                      bool publishing, struct error *err) {
    struct settings *settings = source.settings;
    *out = (struct destination){.source = source, .ca_file = http_ca_file(settings), .target = ""};
    if (!choose_kind(out, name, err)) return false;
    size_t policy = UNCLEAR_HOLD;
    if (out->kind->policy_setting && !source.is_for_alerts &&
        !settings_choice(settings, &policy, destination_setting(out, out->kind->policy_setting),
                         "hold, resend, skip", err))
        return false;
    out->policy = (enum unclear_policy)policy;
    if (out->kind->pause_setting &&
        !settings_integer(settings, &out->pause_ms,
                          destination_setting(out, out->kind->pause_setting), 0, PAUSE_MS_MAX, err))
        return false;
    const char *timeout = source.is_for_alerts ? "ALERT_TIMEOUT_MS" : "PUBLISH_TIMEOUT_MS";
    return settings_integer(settings, &out->timeout_ms, timeout, 1, TIMEOUT_MS_MAX, err) &&
           (!publishing || out->kind->configure(out, err));
}

void destination_close(struct destination *destination) {
    if (destination->http) destination->http->destroy(destination->http);
    arena_free(&destination->arena);
}

const char *destination_setting(struct destination *destination, const char *name) {
    return arena_printf(&destination->arena, "%s%s", destination->source.prefix, name);
}

bool destination_read(struct destination *destination, const char **out, const char *name,
                      struct error *err) {
    return settings_require(destination->source.settings, out,
                            destination_setting(destination, name), err);
}

bool destination_read_url(struct destination *destination, const char *name, struct error *err) {
    return destination_read(destination, &destination->url, name, err) &&
           url_check(destination->url, destination_setting(destination, name), "http, https", err);
}

bool destination_read_base_url(struct destination *destination, const char *name,
                               struct error *err) {
    if (!destination_read_url(destination, name, err)) return false;
    size_t size = strlen(destination->url);
    while (destination->url[size - 1] == '/') size--;
    destination->url = arena_copy(&destination->arena, destination->url, size);
    return true;
}

bool destination_read_word(struct destination *destination, const char **out, const char *name,
                           struct error *err) {
    if (!destination_read(destination, out, name, err)) return false;
    for (const char *character = *out; *character; character++)
        if (*character <= ' ' || *character > '~')
            return failure(
                err, ERROR_USAGE,
                "%s holds a space or a character that is not ASCII; give the value alone",
                destination_setting(destination, name));
    return true;
}

bool destination_read_token(struct destination *destination, const char *scheme, const char *name,
                            struct error *err) {
    const char *token;
    if (!destination_read_word(destination, &token, name, err)) return false;
    destination->authorization = arena_printf(&destination->arena, "%s %s", scheme, token);
    return true;
}

bool destination_compose(const struct destination *destination, struct arena *arena,
                         const char **out, const struct post *post, const char *token) {
    struct draft draft = {destination, post, token,
                          wording_fit(arena, &destination->kind->wording, post)};
    struct buffer body = {.arena = arena};
    json_open(&body, NULL, '{');
    destination->kind->compose(&body, &draft);
    json_close(&body, '}');
    *out = buffer_text(&body);
    return draft.wording.fits;
}

void destination_pause(struct destination *destination, int64_t elapsed_ms) {
    if (elapsed_ms < 0) elapsed_ms = 0; /* The wall clock has been set back. */
    /* The clock reads up to a millisecond short. */
    if (destination->pause_ms)
        destination->paused_until_ms = clock_steady_ms() + 1 + destination->pause_ms - elapsed_ms;
}

struct send_result destination_send(struct destination *destination, struct arena *arena,
                                    const char *token, const char *body) {
    struct send_result result =
        destination->kind->send(destination, arena, (struct message){token, body});
    destination_pause(destination, 0);
    if (result.outcome != SEND_FAILED && result.outcome != SEND_GONE) return result;
    for (size_t i = 0; i < COUNT_OF(destination->kind->advice); i++) {
        const struct advice *advice = &destination->kind->advice[i];
        if (!advice->phrases || !text_mentions(result.detail, advice->phrases)) continue;
        const char *prefix = isupper(*advice->subject) ? destination->source.prefix : "";
        result.detail =
            arena_printf(arena, "check %s%s: %s", prefix, advice->subject, result.detail);
        break;
    }
    return result;
}

struct send_result destination_send_alert(struct destination *destination, struct arena *arena,
                                          const struct alert_message *alert) {
    const char *body;
    struct post post = {.key = alert->token, .text = alert->text, .brief = alert->title};
    if (destination->kind->compose_alert)
        body = destination->kind->compose_alert(destination, arena, alert);
    else
        destination_compose(destination, arena, &body, &post, alert->token);
    return destination_send(destination, arena, alert->token, body);
}

int64_t destination_wait_ms(const struct destination *destination) {
    int64_t pause_ms = destination->paused_until_ms - clock_steady_ms();
    int64_t asked_ms = destination->not_before_ms - clock_wall_ms();
    int64_t wait_ms = pause_ms > asked_ms ? pause_ms : asked_ms;
    return wait_ms > 0 ? wait_ms : 0;
}

struct lookup destination_look_up(struct destination *destination, struct arena *arena,
                                  const char *token, int64_t sent_ms, const char *newest_id) {
    struct search search = {token, wording_marker(arena, token), sent_ms - CLOCK_SKEW_MS_MAX,
                            .newest_id = newest_id};
    for (int pages = 0; pages < LOOKUP_PAGES_MAX; pages++) {
        struct page page = destination->kind->read_page(destination, arena, &search);
        if (page.lookup.outcome != LOOKUP_MISSING) return page.lookup;
        if (page.is_far_enough || !page.next) return (struct lookup){LOOKUP_MISSING, ""};
        search.cursor = page.next;
    }
    return (struct lookup){LOOKUP_UNREADABLE, "too many messages have followed it"};
}
