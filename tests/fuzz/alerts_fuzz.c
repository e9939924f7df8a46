/* The alerts that a restart reads from its file, and a new leader from the store. */
#include <string.h>

#include "base/clock.h"
#include "fuzz.h"
#include "monitor/alerts.h"

static struct alert_book empty_book(struct arena *arena) {
    struct alert_book book = {arena, "keeper", .is_live = true};
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++) book.sends_to[i] = true;
    return book;
}

/* Delivers all that is due, and gives how many destinations heard of a new problem. */
static size_t deliver(struct alert_book *book) {
    size_t woken = 0;
    for (size_t i = 0; i < ALERT_DESTINATION_COUNT; i++) {
        size_t messages = 0;
        bool is_woken = false;
        for (struct due_alert due; alerts_next(book, book->arena, &due, i);) {
            INVARIANT(++messages <= 2 * book->count && !strpbrk(due.message.title, "\r\n"));
            is_woken |= due.message.is_firing && strstr(due.message.text, "a new problem");
            alerts_told(book, &due, i);
        }
        woken += is_woken;
    }
    return woken;
}

static void check_book(struct alert_book *book) {
    struct health health = {book->arena, .now_ms = MS_PER_DAY};
    for (int hour = 0; hour < 2; hour++, health.now_ms += MS_PER_HOUR)
        alerts_note(book, &health, true);
    for (size_t i = 0; i < book->count; i++) INVARIANT(!alert_is_firing(&book->alerts[i]));
    deliver(book);
    health_add(&health, PROBLEM_HALTED, NULL, "a new problem");
    alerts_note(book, &health, true);
    INVARIANT(deliver(book) == ALERT_DESTINATION_COUNT && !alerts_any_unheard(book));
}

static const char *saved_again(struct arena *arena, const char *saved) {
    struct alert_book book = empty_book(arena);
    INVARIANT(alerts_load(&book, arena, saved));
    return alerts_save(&book, arena);
}

static void fuzz(struct arena *arena, struct bytes input) {
    const char *text = (const char *)input.data;
    struct alert_book book = empty_book(arena), successor = empty_book(arena);
    if (!alerts_load(&book, arena, text)) return;
    const char *saved = alerts_save(&book, arena);
    INVARIANT(strcmp(saved_again(arena, saved), saved) == 0);
    check_book(&book);
    alerts_inherit(&successor, arena, text);
    check_book(&successor);
}
