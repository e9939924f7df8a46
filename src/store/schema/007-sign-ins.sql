-- Sign-ins are rationed across restarts, since the session's token is not stored.
ALTER TABLE outbox_queue ADD COLUMN sign_ins_spent_ms BIGINT NOT NULL DEFAULT 0;
-- Four hex digits of a digest of the credentials that were last refused, to tell when they change.
ALTER TABLE outbox_queue ADD COLUMN refused_credentials TEXT;
