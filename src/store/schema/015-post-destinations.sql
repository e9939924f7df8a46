-- The announcement's `to`, each name between commas. NULL for every destination.
ALTER TABLE post ADD COLUMN destinations TEXT;
