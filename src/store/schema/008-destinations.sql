-- Sign-ins are rationed across restarts, since the session's token is not stored.
ALTER TABLE outbox_queue ADD COLUMN sign_ins_spent_ms BIGINT NOT NULL DEFAULT 0;
-- Four hex digits of a digest of the credentials that were last refused, to tell when they change.
ALTER TABLE outbox_queue ADD COLUMN refused_credentials TEXT;

-- When and why the relay skipped a post by itself. NULL where an operator did, or it was posted.
ALTER TABLE outbox_delivery ADD COLUMN skipped_ms BIGINT;
ALTER TABLE outbox_delivery ADD COLUMN skip_reason TEXT;
CREATE INDEX outbox_delivery_by_skip ON outbox_delivery (state_id, destination, skipped_ms)
    WHERE skipped_ms IS NOT NULL;

-- The announcement's `to`, each name between commas. NULL for every destination.
ALTER TABLE post ADD COLUMN destinations TEXT;
