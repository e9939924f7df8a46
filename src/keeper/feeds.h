/* All that a keeper keeps from logs: its sets, its children, and the logs that await their calls.
 * The feeds share one log query, which travels in a pass's first request, and which the head's
 * bloom spares for most blocks. A feed's trouble is in its supply, and stops only its own jobs. */
#pragma once

#include "chain/log_hints.h"
#include "deployment/deployment.h"
#include "keeper/candidates.h"
#include "profile/feed.h"

struct feeds;

enum feeds_mode {
    FEEDS_RUN,  /* A long catch-up goes on beside the passes. */
    FEEDS_ONCE, /* A pass waits until every feed has caught up. */
    FEEDS_PAST, /* It waits too. The first head's own logs count, and a due log is done with. */
};

struct feeds *feeds_create(const struct profile *profile, struct state *state, struct rpc *rpc,
                           enum feeds_mode mode);
void feeds_destroy(struct feeds *feeds);

/* The logs that are worth a subscription, or NULL. It holds until the next pass. */
const struct log_filter *feeds_racing_filter(const struct feeds *feeds);

/* A pass calls these in turn. The first comes before its plan is opened. */
void feeds_ask_ahead(struct feeds *feeds, struct arena *arena, struct reader *reader,
                     int64_t now_ms);
/* Until feeds_end_hints, the supplies include what the hints would add. A plan that is made of
 * those may only ask questions, and feeds_follow calls it outdated. */
void feeds_try_hints(struct feeds *feeds, const struct log_hints *hints,
                     const struct deployment *deployment, struct reader *reader,
                     struct arena *arena);
void feeds_end_hints(struct feeds *feeds);
/* Asks what choosing will ask about the logs that are just ripe, to spare its round trip. */
void feeds_ask_calls(struct feeds *feeds, const struct candidates *candidates,
                     const struct pricing *pricing, size_t places);
/* Brings the feeds up to the reader's block. True if a supply from before is outdated. */
bool feeds_follow(struct feeds *feeds, const struct deployment *deployment, struct reader *reader,
                  struct arena *arena);
/* For a scope: one for each of the profile's feeds. */
const struct supply *feeds_supplies(struct feeds *feeds, struct arena *arena);
/* Notes which logs are done with. */
void feeds_conclude(struct feeds *feeds, const struct candidates *candidates);
/* Off the race's path. Calls up to `final_block` stay mined. */
void feeds_tidy(struct feeds *feeds, const struct header *head, int64_t final_block);

/* Call when a settlement may have been taken back. */
void feeds_doubt_calls(struct feeds *feeds);
/* Whether one has raised a halt. That feed serves nothing until feeds_close. */
bool feeds_have_halted(const struct feeds *feeds);
/* Forgets all that is in memory, as an operator may change the store. A later pass loads it. */
void feeds_close(struct feeds *feeds);
/* Whether another pass at the same block may find more. */
bool feeds_are_catching_up(const struct feeds *feeds);
