-- Every nonce below `nonce` is closed; it is -1 until the first attempt.
CREATE TABLE keeper (
    state_id BIGINT NOT NULL PRIMARY KEY,
    nonce BIGINT NOT NULL,
    final_block BIGINT NOT NULL,
    paused_ms BIGINT NOT NULL,
    passed_on_block BIGINT NOT NULL DEFAULT 0,
    receipts BIGINT NOT NULL,
    gas_paid TEXT NOT NULL,
    bounties TEXT NOT NULL
) {without_rowid};

-- Signed bytes, committed before they are sent. Any attempt at a nonce may be the one that is mined.
CREATE TABLE attempt (
    state_id BIGINT NOT NULL,
    nonce BIGINT NOT NULL,
    ordinal BIGINT NOT NULL,
    kind TEXT NOT NULL,
    action TEXT NOT NULL,
    job TEXT NOT NULL,
    target TEXT NOT NULL,
    calldata TEXT NOT NULL,
    gas BIGINT NOT NULL,
    fee_cap TEXT NOT NULL,
    tip TEXT NOT NULL,
    extra_fee TEXT NOT NULL,
    bounty TEXT NOT NULL,
    block BIGINT NOT NULL,
    at_ms BIGINT NOT NULL,
    hash TEXT NOT NULL,
    raw TEXT NOT NULL,
    PRIMARY KEY (state_id, nonce, ordinal)
) {without_rowid};

-- What closed a nonce. `income` is the part of the bounty that arrived in the chain's own coin.
-- `peak_before` is its spend row's earlier peak, which a reorg restores.
CREATE TABLE receipt (
    state_id BIGINT NOT NULL,
    nonce BIGINT NOT NULL,
    hash TEXT NOT NULL,
    action TEXT NOT NULL,
    job TEXT NOT NULL,
    outcome TEXT NOT NULL,
    failures BIGINT NOT NULL,
    block BIGINT NOT NULL,
    block_hash TEXT NOT NULL,
    block_time BIGINT NOT NULL,
    gas_used BIGINT NOT NULL,
    cost TEXT NOT NULL,
    bounty TEXT NOT NULL,
    income TEXT NOT NULL,
    at_ms BIGINT NOT NULL,
    peak_before TEXT NOT NULL,
    PRIMARY KEY (state_id, nonce)
) {without_rowid};
CREATE INDEX receipt_by_job ON receipt (state_id, job, nonce);

-- The last day's spending by period, so that no start has to read a day of receipts.
CREATE TABLE spend (
    state_id BIGINT NOT NULL,
    period BIGINT NOT NULL,
    net TEXT NOT NULL,
    peak TEXT NOT NULL,
    PRIMARY KEY (state_id, period)
) {without_rowid};
