-- A job's identity: a digest of its call, and its key. Older rows are known by the very call that
-- was sent, after an @.
ALTER TABLE attempt ADD COLUMN job_id TEXT NOT NULL DEFAULT '';
ALTER TABLE receipt ADD COLUMN job_id TEXT NOT NULL DEFAULT '';
UPDATE attempt SET job_id = '@' || target || substr(calldata, 1, 1000);
UPDATE receipt SET job_id = COALESCE((SELECT a.job_id FROM attempt a
    WHERE a.state_id = receipt.state_id AND a.nonce = receipt.nonce AND a.hash = receipt.hash
    ORDER BY a.ordinal LIMIT 1), '@');
-- These cover their queries. Else SQLite would rather walk the whole journal by its key.
CREATE INDEX receipt_by_job_id ON receipt (state_id, job_id, nonce, outcome);
DROP INDEX receipt_by_job;
CREATE INDEX receipt_by_job ON receipt (state_id, job, nonce, outcome);
CREATE INDEX old_receipt_by_job ON receipt (state_id, job, nonce, outcome, job_id)
    WHERE job_id LIKE '@%';

-- The coin that a call carries. A receipt has it only if the call did not revert.
ALTER TABLE attempt ADD COLUMN value TEXT NOT NULL DEFAULT '0';
ALTER TABLE receipt ADD COLUMN value TEXT NOT NULL DEFAULT '0';
ALTER TABLE keeper ADD COLUMN value_paid TEXT NOT NULL DEFAULT '0';

-- What went into a call that its block does not show, such as an API's answers: JSON, or empty.
ALTER TABLE attempt ADD COLUMN inputs TEXT NOT NULL DEFAULT '';

-- The least tip that a node's pool has asked for, and when that is forgotten.
ALTER TABLE keeper ADD COLUMN tip_floor TEXT NOT NULL DEFAULT '0';
ALTER TABLE keeper ADD COLUMN tip_floor_end_ms BIGINT NOT NULL DEFAULT 0;
ALTER TABLE keeper DROP COLUMN passed_on_block;

-- Last runs that the operator has given, since something else made them.
CREATE TABLE given_run (
    deployment TEXT NOT NULL,
    job_id TEXT NOT NULL,
    block BIGINT NOT NULL,
    block_time BIGINT NOT NULL,
    PRIMARY KEY (deployment, job_id)
) {without_rowid};

-- Each job's present state.
CREATE TABLE job (
    state_id BIGINT NOT NULL,
    job TEXT NOT NULL,
    action TEXT NOT NULL,
    urgency BIGINT NOT NULL, -- The state as a number, in the order in which jobs are listed.
    reason TEXT NOT NULL,
    block BIGINT NOT NULL, -- Where the row was written. The figures in its reason are that block's.
    since_ms BIGINT NOT NULL,
    undone_ms BIGINT NOT NULL, -- Since when it has been due and undone, or 0.
    overdue_after_ms BIGINT NOT NULL,
    was_due BIGINT NOT NULL,
    -- The last and the next run of a job that runs by time; 0 where there is none.
    last_block BIGINT NOT NULL,
    last_time BIGINT NOT NULL,
    next_block BIGINT NOT NULL,
    next_time BIGINT NOT NULL,
    PRIMARY KEY (state_id, job)
) {without_rowid};
-- Shorter names first puts job 2 before job 10.
CREATE INDEX job_by_urgency ON job (state_id, urgency, action, length(job), job);

-- The newest changes of those states. A missed run is a change to the state 'missed'.
CREATE TABLE job_change (
    state_id BIGINT NOT NULL,
    id BIGINT NOT NULL,
    job TEXT NOT NULL,
    action TEXT NOT NULL,
    state TEXT NOT NULL,
    reason TEXT NOT NULL,
    block BIGINT NOT NULL,
    at_ms BIGINT NOT NULL,
    PRIMARY KEY (state_id, id)
) {without_rowid};
CREATE INDEX job_change_by_job ON job_change (state_id, job, id);

CREATE TABLE job_count (
    state_id BIGINT NOT NULL PRIMARY KEY,
    changes BIGINT NOT NULL,
    missed BIGINT NOT NULL,
    nonce BIGINT NOT NULL -- The states take in the receipts of all nonces below it.
) {without_rowid};
