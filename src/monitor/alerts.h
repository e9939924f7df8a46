/* Decides when a problem begins and ends as an alert, and what each destination has yet to hear.
 * Problems of one name that begin together make one alert, and later ones make another after an
 * ever longer pause. An alert that keeps coming back takes ever longer to end. Stamps are by the
 * wall clock. No I/O. */
#pragma once

#include "monitor/health.h"
#include "outbox/destinations/destination.h"

enum {
    ALERT_DESTINATION_COUNT = 6,
    ALERT_NAME_BYTES_MAX = 128,
    ALERT_SOURCE_BYTES_MAX = 256,
    ALERT_TEXT_BYTES_MAX = 720, /* With its title, it fits every destination even when escaped. */
};

/* The largest whole number that JSON keeps exactly. */
#define ALERT_NUMBER_MAX ((INT64_C(1) << 53) - 1)

/* A destination's index here is its number below. */
extern const char *const ALERT_DESTINATIONS[ALERT_DESTINATION_COUNT];

struct alert {
    char name[ALERT_NAME_BYTES_MAX];
    char subject[ALERT_NAME_BYTES_MAX];
    char text[ALERT_TEXT_BYTES_MAX]; /* The cause and the command, when it last began. */
    char source[ALERT_SOURCE_BYTES_MAX];
    bool is_live;
    bool is_critical;
    bool is_inherited;   /* From another leader, only to be ended. */
    bool is_handed_over; /* A change of leader has ended it, so its problem may last. */
    int64_t created_ms;  /* No other alert of its source and name has the same. */
    int64_t began_ms;
    int64_t clear_ms;                      /* Since when it has been seen not to fire, or 0. */
    int64_t changes;                       /* Its beginnings and ends so far: odd while it fires. */
    int64_t told[ALERT_DESTINATION_COUNT]; /* How many of those each destination has had. */
    /* When each last failed to take it, by the book's count of failures, or 0. It is not saved. */
    int64_t failed_at[ALERT_DESTINATION_COUNT];
};

static inline bool alert_is_firing(const struct alert *alert) {
    return alert->changes % 2 == 1;
}

/* Cuts between characters, so that a text, and an incident's id with it, survives being saved. */
void alert_copy_text(char *out, size_t size, const char *text);

/* Something that a firing alert has told of. The alert ends with its last part. */
struct alert_part {
    int64_t key; /* 0 for a free place. */
    size_t alert;
    int64_t clear_ms; /* Since when it has been absent; 0 while it is there. */
};

/* Set the first group, and leave the rest zeroed. */
struct alert_book {
    struct arena *arena;
    const char *source; /* The service, deployment and machine, in words. */
    bool is_live;
    bool sends_to[ALERT_DESTINATION_COUNT];
    int64_t id; /* Tells it from other instances' books. */

    struct alert *alerts;
    size_t count;
    struct alert_part *parts;
    size_t part_count;
    int64_t failures;
};

/* Unless `is_complete`, health may lack problems that it cannot see now, so few alerts can end. */
void alerts_note(struct alert_book *book, const struct health *health, bool is_complete);

struct due_alert {
    struct alert_message message;
    size_t index; /* It holds until alerts_told or alerts_failed. */
    int64_t change;
};

/* The oldest message that the destination lacks. False if it has had all. While sends fail, the
 * alerts take turns, so one that is refused for its text holds back no other. */
MUST_USE bool alerts_next(const struct alert_book *book, struct arena *arena, struct due_alert *out,
                          size_t destination);
void alerts_told(struct alert_book *book, const struct due_alert *due, size_t destination);
void alerts_failed(struct alert_book *book, const struct due_alert *due, size_t destination);
/* Whether some alert is firing that no destination has taken. */
bool alerts_any_unheard(const struct alert_book *book);

char *alerts_save(const struct alert_book *book, struct arena *arena);
/* Into an empty book. False if the text is not what alerts_save gives. */
MUST_USE bool alerts_load(struct alert_book *book, struct arena *arena, const char *text);
/* For a new leader, with the text that the last one saved: that one's alerts are to be ended. */
void alerts_inherit(struct alert_book *book, struct arena *arena, const char *text);
