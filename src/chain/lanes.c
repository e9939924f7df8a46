#include "chain/lanes.h"

/* One request: copies of its calls, and where they came from. */
struct trip {
    struct lane lane;
    struct rpc_call *calls;
    struct rpc_call **origins;
    size_t count;
};

struct trips {
    struct trip *items;
    size_t count;
};

/* Takes calls of that lane, as many as fit a request, and gives where it stopped. */
static struct rpc_call *add_trip(struct arena *arena, struct trips *trips, struct lane lane,
                                 struct rpc_call *call, const struct rpc_call *end, size_t limit) {
    struct trip trip = {.lane = lane};
    size_t copies = 0;
    for (; call < end && trip.count < limit; call++) {
        if (call->lane.number != lane.number && lane.number) break;
        if (call->lane.number != lane.number) continue;
        *ARENA_PUSH(arena, trip.calls, copies) = *call;
        *ARENA_PUSH(arena, trip.origins, trip.count) = call;
    }
    if (!trip.count) return call;
    trip.count = wire_count_fitting(trip.calls, trip.count);
    *ARENA_PUSH(arena, trips->items, trips->count) = trip;
    return trip.origins[trip.count - 1] + 1;
}

static struct trips plan_trips(struct arena *arena, struct rpc_call *calls, size_t count,
                               size_t limit) {
    struct trips trips = {0};
    const struct rpc_call *end = calls + count;
    add_trip(arena, &trips, (struct lane){0}, calls, end, limit);
    for (struct rpc_call *call = calls; call < end;)
        call = call->lane.number ? add_trip(arena, &trips, call->lane, call, end, limit) : call + 1;
    return trips;
}

/* Gives whether the endpoint should get more requests at the same time. */
static bool take_answers(struct arena *arena, const struct trip *trip, struct wire_verdict verdict,
                         bool node_works) {
    bool is_whole = true;
    for (size_t i = 0; i < trip->count; i++) {
        struct rpc_call *call = &trip->calls[i];
        if (call->status == RPC_NO_ANSWER && !verdict.try_fewer && trip->lane.may_hang &&
            node_works)
            wire_mark(call, 1, RPC_TIMED_OUT,
                      arena_printf(arena, "the node answers other calls, but not this one (%s)",
                                   call->message));
        bool may_repeat = call->status == RPC_THROTTLED || verdict.try_fewer;
        is_whole &= rpc_is_answered(call);
        if (!rpc_is_answered(call) && may_repeat && !trip->lane.number) break;
        if (rpc_is_answered(call) || !may_repeat) *trip->origins[i] = *call;
    }
    return is_whole;
}

static bool send_wave(struct rpc *rpc, struct endpoint *endpoint, struct arena *arena,
                      const struct trip *trips, size_t count, bool *node_works) {
    struct http_request requests[LANES_IN_FLIGHT_MAX] = {0};
    struct http_response responses[LANES_IN_FLIGHT_MAX];
    struct wire_verdict verdicts[LANES_IN_FLIGHT_MAX];
    for (size_t i = 0; i < count; i++) {
        requests[i] = endpoint_request(rpc, endpoint, arena, trips[i].calls, trips[i].count);
        requests[i].patience_ms = trips[i].lane.patience_ms;
    }
    rpc->http->send(rpc->http, arena, responses, requests, count);
    for (size_t i = 0; i < count; i++) {
        rpc_count_reply(rpc, &requests[i], &responses[i]);
        verdicts[i] = endpoint_read(rpc->pool, endpoint, arena, trips[i].calls, trips[i].count,
                                    &responses[i]);
        *node_works |= rpc_is_answered(trips[i].calls);
    }
    bool is_whole = true;
    for (size_t i = 0; i < count; i++)
        is_whole &= take_answers(arena, &trips[i], verdicts[i], *node_works);
    return is_whole;
}

void lanes_send(struct rpc *rpc, struct endpoint *endpoint, struct arena *arena,
                struct rpc_call *calls, size_t count) {
    struct trips trips = plan_trips(arena, calls, count, endpoint_batch_limit(rpc->pool, endpoint));
    bool node_works = false;
    for (size_t at = 0, size; at < trips.count; at += size) {
        size = trips.count - at < LANES_IN_FLIGHT_MAX ? trips.count - at : LANES_IN_FLIGHT_MAX;
        if (endpoint_wait_ms(rpc->pool, endpoint) > 0 ||
            !send_wave(rpc, endpoint, arena, trips.items + at, size, &node_works))
            break;
    }
}
