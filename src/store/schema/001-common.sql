-- What the store itself needs, and what both services and their operator keep.

CREATE TABLE deployment (
    deployment TEXT PRIMARY KEY,
    halt_count BIGINT NOT NULL DEFAULT 0,
    history_count BIGINT NOT NULL DEFAULT 0,
    -- 'here', or during and after a move 'arriving' (the copy) and 'moved' (the original).
    presence TEXT NOT NULL DEFAULT 'here',
    move_token BIGINT NOT NULL DEFAULT 0,
    moved_to TEXT NOT NULL DEFAULT ''
) {without_rowid};

CREATE TABLE state (
    state_id BIGINT PRIMARY KEY,
    deployment TEXT NOT NULL,
    chain_id BIGINT NOT NULL,
    service TEXT NOT NULL,
    live BIGINT NOT NULL,
    wallet TEXT NOT NULL,
    holder TEXT NOT NULL,
    started_ms BIGINT NOT NULL,
    -- Drawn anew by each leader. A write that does not bear it is refused.
    token BIGINT NOT NULL,
    -- 1 from the replacement of a leader that may be alive until a successor has dealt with that.
    unsettled BIGINT NOT NULL DEFAULT 0,
    -- The lease, under PostgreSQL only. It ends by the database's clock, and is 0 once given back.
    lease_end_ms BIGINT NOT NULL DEFAULT 0,
    server_started_ms BIGINT NOT NULL DEFAULT 0,
    instance BIGINT NOT NULL DEFAULT 0,
    machine TEXT NOT NULL DEFAULT '',
    pid BIGINT NOT NULL DEFAULT 0
) {without_rowid};

CREATE TABLE acceptance (
    deployment TEXT NOT NULL,
    id BIGINT NOT NULL,
    revision TEXT NOT NULL,
    digest TEXT NOT NULL,
    modules TEXT NOT NULL,
    at_ms BIGINT NOT NULL,
    PRIMARY KEY (deployment, id)
) {without_rowid};

-- Only halts in force: the history has the others.
CREATE TABLE halt (
    state_id BIGINT NOT NULL,
    id BIGINT NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT NOT NULL,
    at_ms BIGINT NOT NULL,
    PRIMARY KEY (state_id, id)
) {without_rowid};

CREATE TABLE history (
    deployment TEXT NOT NULL,
    id BIGINT NOT NULL,
    state_id BIGINT NOT NULL,
    at_ms BIGINT NOT NULL,
    kind TEXT NOT NULL,
    detail TEXT,
    version TEXT NOT NULL,
    digest TEXT,
    revision TEXT,
    routine BIGINT NOT NULL,
    PRIMARY KEY (deployment, id)
) {without_rowid};
