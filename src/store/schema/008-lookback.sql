-- A node that lags leaves the newest events out, so the blocks after this one are read again.
ALTER TABLE relay_cursor ADD COLUMN settled_block BIGINT NOT NULL DEFAULT 0;
-- A hash of the kinds of events that they were read for; 0 if it is not known yet.
ALTER TABLE relay_cursor ADD COLUMN sought BIGINT NOT NULL DEFAULT 0;
UPDATE relay_cursor SET settled_block = block;
