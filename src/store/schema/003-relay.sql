-- How far a relay has read. It commits together with the posts, and carries the totals so that
-- nothing needs to count them.
CREATE TABLE relay_cursor (
    state_id BIGINT PRIMARY KEY,
    deployment TEXT NOT NULL,
    start_block BIGINT NOT NULL, -- The first block that is announced.
    block BIGINT NOT NULL,
    hash TEXT, -- NULL until a block has been read.
    final_block BIGINT NOT NULL, -- The newest block that was finalized when it was read.
    children_block BIGINT NOT NULL, -- Children are known up to here.
    head BIGINT NOT NULL, -- The newest block that counted as final, and since when.
    head_moved_ms BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    post_count BIGINT NOT NULL,
    withdrawn_count BIGINT NOT NULL,
    undecodable_count BIGINT NOT NULL,
    revision TEXT NOT NULL,
    modules TEXT NOT NULL,
    changed_block BIGINT NOT NULL DEFAULT 0 -- Where other modules were first seen since.
);

-- Written in key order and without a second index, which keeps a backfill fast.
CREATE TABLE post (
    state_id BIGINT NOT NULL,
    seq BIGINT NOT NULL,
    key TEXT NOT NULL,
    block BIGINT NOT NULL,
    block_time BIGINT NOT NULL, -- In seconds; estimated where the node's logs carry none.
    stored_ms BIGINT NOT NULL,
    fingerprint BIGINT NOT NULL, -- Of the event: the same after a reorg.
    event TEXT NOT NULL,
    text TEXT NOT NULL,
    brief TEXT,
    link TEXT,
    payload TEXT, -- NULL where there was no destination to read it.
    first_seq BIGINT NOT NULL DEFAULT 0,
    plot_name TEXT,
    plot_value TEXT,
    withdrawn BIGINT NOT NULL DEFAULT 0,
    PRIMARY KEY (state_id, seq)
) {without_rowid};

-- Events whose post was withdrawn. Any later block may bring them back.
CREATE TABLE relay_orphan (
    state_id BIGINT NOT NULL,
    fingerprint BIGINT NOT NULL,
    first_seq BIGINT NOT NULL,
    key TEXT NOT NULL,
    PRIMARY KEY (state_id, fingerprint)
) {without_rowid};

-- Recent blocks that a reorg can be traced back to.
CREATE TABLE relay_checkpoint (
    state_id BIGINT NOT NULL,
    block BIGINT NOT NULL,
    hash TEXT NOT NULL,
    last_seq BIGINT NOT NULL, -- Posts of later blocks come after this one.
    PRIMARY KEY (state_id, block)
) {without_rowid};

-- Contracts that a factory created, each followed from its creating transaction.
CREATE TABLE relay_child (
    state_id BIGINT NOT NULL,
    address TEXT NOT NULL,
    block BIGINT NOT NULL,
    tx_index BIGINT NOT NULL,
    kind TEXT NOT NULL,
    facts TEXT,
    PRIMARY KEY (state_id, address)
) {without_rowid};

-- The newest logs that had an announced topic but could not be decoded or worded.
CREATE TABLE relay_undecodable (
    state_id BIGINT NOT NULL,
    number BIGINT NOT NULL,
    key TEXT NOT NULL,
    block BIGINT NOT NULL,
    reason TEXT NOT NULL,
    PRIMARY KEY (state_id, number)
) {without_rowid};
