-- The scan's tables serve any state, with one cursor for each of its consumers.
CREATE TABLE scan_cursor (
    state_id BIGINT NOT NULL,
    consumer TEXT NOT NULL,
    start_block BIGINT NOT NULL, -- The first block whose logs the consumer wants.
    block BIGINT NOT NULL,
    hash TEXT, -- NULL until a block has been read.
    settled_block BIGINT NOT NULL, -- Later blocks are read again, in case a backend lagged.
    topics_digest BIGINT NOT NULL, -- Of the kinds of events that they were read for; 0 if unknown.
    final_block BIGINT NOT NULL, -- The newest block that was finalized when it was read.
    children_block BIGINT NOT NULL, -- Children are known up to here.
    PRIMARY KEY (state_id, consumer)
) {without_rowid};

-- Recent blocks that a reorg can be traced back to.
CREATE TABLE scan_checkpoint (
    state_id BIGINT NOT NULL,
    consumer TEXT NOT NULL,
    block BIGINT NOT NULL,
    hash TEXT NOT NULL,
    PRIMARY KEY (state_id, consumer, block)
) {without_rowid};

-- Contracts that a factory created, each followed from its creating transaction.
CREATE TABLE scan_child (
    state_id BIGINT NOT NULL,
    consumer TEXT NOT NULL,
    address TEXT NOT NULL,
    block BIGINT NOT NULL,
    tx_index BIGINT NOT NULL,
    kind TEXT NOT NULL,
    facts TEXT,
    PRIMARY KEY (state_id, consumer, address)
) {without_rowid};

-- A relay's totals and identity. They commit together with its cursor and posts.
CREATE TABLE relay_summary (
    state_id BIGINT PRIMARY KEY,
    deployment TEXT NOT NULL,
    head BIGINT NOT NULL, -- The newest block that counted as final, and since when.
    head_moved_ms BIGINT NOT NULL,
    last_seq BIGINT NOT NULL,
    post_count BIGINT NOT NULL,
    withdrawn_count BIGINT NOT NULL,
    undecodable_count BIGINT NOT NULL,
    revision TEXT NOT NULL,
    modules TEXT NOT NULL,
    changed_block BIGINT NOT NULL -- Where other modules were first seen since; else 0.
);

INSERT INTO scan_cursor
SELECT state_id, 'posts', start_block, block, hash, block, 0, final_block, children_block
FROM relay_cursor;
INSERT INTO scan_checkpoint SELECT state_id, 'posts', block, hash FROM relay_checkpoint;
INSERT INTO scan_child
SELECT state_id, 'posts', address, block, tx_index, kind, facts FROM relay_child;
INSERT INTO relay_summary
SELECT state_id, deployment, head, head_moved_ms, last_seq, post_count, withdrawn_count,
       undecodable_count, revision, modules, changed_block
FROM relay_cursor;

DROP TABLE relay_cursor;
DROP TABLE relay_checkpoint;
DROP TABLE relay_child;

-- The items of a keeper's sets, and the logs that its actions with `on` have yet to serve. They
-- commit together with the cursor of the same consumer.
CREATE TABLE feed_item (
    state_id BIGINT NOT NULL,
    consumer TEXT NOT NULL,
    item TEXT NOT NULL,
    block BIGINT NOT NULL, -- In which it was added.
    cells TEXT NOT NULL,
    PRIMARY KEY (state_id, consumer, item)
) {without_rowid};

-- What an item was before a recent block changed it. `cells` is NULL if it did not exist.
CREATE TABLE feed_undo (
    state_id BIGINT NOT NULL,
    consumer TEXT NOT NULL,
    changed_block BIGINT NOT NULL,
    item TEXT NOT NULL,
    block BIGINT NOT NULL,
    cells TEXT,
    PRIMARY KEY (state_id, consumer, changed_block, item)
) {without_rowid};

-- Each name and call under which an action with `on` has run. `id` names its cursor and starts the
-- ids of its jobs, and passes on to the action that renames it or edits its call.
CREATE TABLE log_action (
    deployment TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    id TEXT NOT NULL,
    seen_ms BIGINT NOT NULL,
    first_block BIGINT NOT NULL, -- An operator has said that earlier logs count as served.
    PRIMARY KEY (deployment, name, digest)
) {without_rowid};
