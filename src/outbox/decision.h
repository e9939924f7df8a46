/* What to do with the post at the head of a queue. No I/O. */
#pragma once

#include "outbox/destinations/destination.h"

enum pending_status {
    PENDING_UNSENT,    /* The service does not have it, or somebody has answered for that. */
    PENDING_UNCLEAR,   /* It is on its way, or was. */
    PENDING_DUPLICATE, /* The service said that it has the text, but gave no id. */
    PENDING_HELD,      /* Unclear, and left to the operator. */
    /* These two are out of the queue's way. */
    PENDING_PARKED,  /* Refused for its content. */
    PENDING_SHELVED, /* Unclear and withdrawn: if its event comes back, the same send goes on. */
};

/* What the last lookup since the last send came to, short of finding the post. */
enum finding {
    FINDING_NONE,
    FINDING_TOO_EARLY, /* It began while the send could still arrive. */
    FINDING_MISSING,
    FINDING_UNREADABLE,
};

struct pending_facts {
    enum pending_status status;
    int64_t attempts; /* Sends that may have arrived. */
    bool withdrawn;
    bool contested;  /* A leader that fell silent may still send it, at any time. */
    bool retargeted; /* The destination now points at another channel or account. */
    bool settled;    /* The last send can no longer arrive. */
    enum finding finding;
    int64_t age_ms; /* Since the first send, by the wall clock. */
    int64_t key_lifetime_ms;
    bool can_look_up;
    enum unclear_policy policy;
};

enum pending_action {
    ACTION_SEND,   /* Worded afresh. */
    ACTION_REPEAT, /* The same body under the same token. */
    ACTION_LOOK_UP,
    ACTION_SETTLE,
    ACTION_RELEASE, /* Count it as unsent. */
    ACTION_CREDIT,  /* Count it as posted. */
    ACTION_SKIP,
    ACTION_PARK,
    ACTION_DROP, /* Forget it: a later post of its event may go out. */
    ACTION_SHELVE,
    ACTION_HOLD,
    ACTION_AWAIT_OPERATOR,
};

enum pending_action pending_decide(const struct pending_facts *facts);

/* A refusal may leave open whether the post or the account is at fault. A later post is then sent
 * at once, as a probe. Only if that passes, and the first is refused again, is the first parked. */
enum doubt { DOUBT_NONE, DOUBT_PROBE_DUE, DOUBT_PROBE_LACKING, DOUBT_PROBE_PASSED };

/* Moves the doubt on after a send, and gives the send's outcome, which is never SEND_DOUBTED. */
enum send_outcome pending_weigh_doubt(enum doubt *doubt, bool is_probe, enum send_outcome outcome);

/* The pause after this many failures in a row. */
int64_t pending_backoff_ms(enum send_outcome last_outcome, int failures);
/* Whether `once` stops trying. */
bool pending_is_failing(enum send_outcome last_outcome, int failures);
