-- The coin that a call carries. A receipt has it only if the call did not revert.
ALTER TABLE attempt ADD COLUMN value TEXT NOT NULL DEFAULT '0';
ALTER TABLE receipt ADD COLUMN value TEXT NOT NULL DEFAULT '0';
ALTER TABLE keeper ADD COLUMN value_paid TEXT NOT NULL DEFAULT '0';

-- What went into a call that its block does not show, such as an API's answers: JSON, or empty.
ALTER TABLE attempt ADD COLUMN inputs TEXT NOT NULL DEFAULT '';
