-- Of the files that the leader runs, for `status`.
ALTER TABLE state ADD COLUMN fingerprints TEXT NOT NULL DEFAULT '';
