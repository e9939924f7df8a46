-- One destination's place in the posts.
CREATE TABLE outbox_queue (
    state_id BIGINT NOT NULL,
    destination TEXT NOT NULL,
    active BIGINT NOT NULL, -- It was in PUBLISH_TO at the last start.
    start_seq BIGINT NOT NULL, -- Events first stored up to here came before its time.
    start_block BIGINT NOT NULL, -- So did those of blocks up to here; -2 until a node has told.
    taken_seq BIGINT NOT NULL, -- Posts up to here are pending, delivered or passed over.
    posted BIGINT NOT NULL DEFAULT 0,
    newest_id TEXT, -- The service's id for the last post; a lookup need not read past it.
    not_before_ms BIGINT NOT NULL DEFAULT 0, -- The service asked for no request until then.
    problem TEXT,
    PRIMARY KEY (state_id, destination)
) {without_rowid};

-- Posts that a destination has taken and not finished. Each is committed before it is sent.
CREATE TABLE outbox_pending (
    state_id BIGINT NOT NULL,
    destination TEXT NOT NULL,
    event_seq BIGINT NOT NULL, -- The seq of the event's first post, which a reorg leaves alone.
    seq BIGINT NOT NULL,
    key TEXT NOT NULL,
    token TEXT NOT NULL, -- What the service knows it by.
    body TEXT NOT NULL,
    target TEXT NOT NULL, -- A digest of the channel or account that it was sent to.
    status TEXT NOT NULL,
    attempts BIGINT NOT NULL, -- Sends that may have arrived.
    first_sent_ms BIGINT NOT NULL,
    contested BIGINT NOT NULL, -- A leader that fell silent may still send it.
    reason TEXT NOT NULL,
    waiting_since_ms BIGINT NOT NULL,
    PRIMARY KEY (state_id, destination, event_seq)
) {without_rowid};

CREATE INDEX outbox_pending_by_status ON outbox_pending (state_id, destination, status);

-- Events that a destination is done with.
CREATE TABLE outbox_delivery (
    state_id BIGINT NOT NULL,
    event_seq BIGINT NOT NULL,
    destination TEXT NOT NULL,
    posted_ms BIGINT, -- NULL if it was skipped.
    service_id TEXT,
    PRIMARY KEY (state_id, event_seq, destination)
) {without_rowid};

CREATE INDEX outbox_delivery_by_time ON outbox_delivery (state_id, destination, posted_ms);
