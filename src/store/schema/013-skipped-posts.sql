-- When and why the relay skipped a post by itself. NULL where an operator did, or it was posted.
ALTER TABLE outbox_delivery ADD COLUMN skipped_ms BIGINT;
ALTER TABLE outbox_delivery ADD COLUMN skip_reason TEXT;
