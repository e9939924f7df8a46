-- Halts every publishing relay in a store that may be older than what its channels show.
-- `keepwatch backup` runs this on its copy; after restoring PostgreSQL, run it yourself.
DELETE FROM halt WHERE kind = 'restored';
UPDATE deployment SET halt_count = halt_count + 1;
INSERT INTO halt (state_id, id, kind, detail, at_ms)
SELECT state_id, halt_count, 'restored',
       'this store is a backup, which does not know what was posted after it was taken',
       started_ms
FROM state JOIN deployment USING (deployment) JOIN relay_cursor USING (state_id)
WHERE live = 1;
