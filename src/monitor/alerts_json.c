/* A book of alerts as JSON, for its file and for the store. */
#include <string.h>

#include "monitor/alerts.h"
#include "monitor/result.h"

char *alerts_save(const struct alert_book *book, struct arena *arena) {
    struct fields list = {0};
    for (const struct alert *it = book->alerts; it < book->alerts + book->count; it++) {
        if (!*it->name) continue;
        struct fields fields = fields_keep(
            arena,
            FIELDS(TEXT_FIELD("name", it->name), TEXT_FIELD("subject", it->subject),
                   TEXT_FIELD("text", it->text), TEXT_FIELD("source", it->source),
                   BOOL_FIELD("inherited", it->is_inherited),
                   BOOL_FIELD("handedOver", it->is_handed_over), BOOL_FIELD("live", it->is_live),
                   BOOL_FIELD("critical", it->is_critical),
                   INTEGER_FIELD("createdMs", it->created_ms),
                   INTEGER_FIELD("beganMs", it->began_ms), INTEGER_FIELD("changes", it->changes)));
        for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++)
            fields_add(arena, &fields, FIELDS(INTEGER_FIELD(ALERT_DESTINATIONS[i], it->told[i])));
        struct fields parts = {0};
        for (size_t i = 0; i < book->part_count; i++)
            if (book->parts[i].key && &book->alerts[book->parts[i].alert] == it)
                fields_add_object(arena, &parts, FIELDS(INTEGER_FIELD("key", book->parts[i].key)));
        fields_add(arena, &fields, FIELDS(ARRAY_FIELD("parts", parts)));
        fields_add_object(arena, &list, fields);
    }
    return fields_json(arena, FIELDS(INTEGER_FIELD("id", book->id & ALERT_NUMBER_MAX),
                                     ARRAY_FIELD("alerts", list)));
}

static int64_t load_integer(const cJSON *item, const char *key) {
    double value = cJSON_GetNumberValue(json_member(item, key));
    return value >= 0 && value <= (double)ALERT_NUMBER_MAX ? (int64_t)value : 0;
}

static void load_text(struct arena *arena, char *out, size_t size, const cJSON *item,
                      const char *key) {
    const char *text = json_text(item, key);
    alert_copy_text(out, size, text_valid(arena, text ? text : ""));
}

bool alerts_load(struct alert_book *book, struct arena *arena, const char *text) {
    const cJSON *json = json_parse(arena, text, strlen(text)), *item, *part;
    const cJSON *list = json_member(json, "alerts");
    if (!cJSON_IsArray(list)) return false;
    book->id = load_integer(json, "id");
    cJSON_ArrayForEach(item, list) {
        struct alert alert = {.is_live = cJSON_IsTrue(json_member(item, "live")),
                              .is_critical = cJSON_IsTrue(json_member(item, "critical")),
                              .is_inherited = cJSON_IsTrue(json_member(item, "inherited")),
                              .is_handed_over = cJSON_IsTrue(json_member(item, "handedOver")),
                              .created_ms = load_integer(item, "createdMs"),
                              .began_ms = load_integer(item, "beganMs"),
                              .changes = load_integer(item, "changes")};
        load_text(arena, alert.name, sizeof alert.name, item, "name");
        load_text(arena, alert.subject, sizeof alert.subject, item, "subject");
        load_text(arena, alert.source, sizeof alert.source, item, "source");
        load_text(arena, alert.text, sizeof alert.text, item, "text");
        for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++) {
            int64_t told = load_integer(item, ALERT_DESTINATIONS[i]);
            /* A larger count would silence the alert's next beginnings. */
            alert.told[i] = told < alert.changes ? told : alert.changes;
        }
        if (!*alert.name) continue;
        const cJSON *parts = alert_is_firing(&alert) ? json_member(item, "parts") : NULL;
        cJSON_ArrayForEach(part, parts) {
            *ARENA_PUSH(book->arena, book->parts, book->part_count) =
                (struct alert_part){load_integer(part, "key"), .alert = book->count};
        }
        *ARENA_PUSH(book->arena, book->alerts, book->count) = alert;
    }
    return true;
}
