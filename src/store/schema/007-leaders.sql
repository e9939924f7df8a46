-- Grows before each post is sent. It is also kept outside the store, to show one that has gone back.
ALTER TABLE state ADD COLUMN send_mark BIGINT NOT NULL DEFAULT 0;

-- Under PostgreSQL: -1 while the leader reaches no node, then the instance of a standby that does.
-- That one has the first turn once the lease has been given back.
ALTER TABLE state ADD COLUMN handover BIGINT NOT NULL DEFAULT 0;
ALTER TABLE state ADD COLUMN given_back_ms BIGINT NOT NULL DEFAULT 0;

-- Where a publishing relay last found its store. A migration must not rewrite these rows.
CREATE TABLE origin (
    state_id BIGINT PRIMARY KEY,
    -- What no copy shares: the birth of the mark file, or the transaction that wrote this row.
    stamp TEXT NOT NULL,
    timeline BIGINT NOT NULL, -- PostgreSQL's, which grows with each promotion; else 0.
    synchronous BIGINT NOT NULL -- Commits waited for a replica.
) {without_rowid};

-- Of the files that the leader runs, for `status`.
ALTER TABLE state ADD COLUMN fingerprints TEXT NOT NULL DEFAULT '';

-- The last leader's alerts, so that the next one can end them. Used only under PostgreSQL.
CREATE TABLE alert_book (state_id BIGINT PRIMARY KEY, book TEXT NOT NULL) {without_rowid};
