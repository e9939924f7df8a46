-- A job's state as a number, in the order in which jobs are listed.
ALTER TABLE job ADD COLUMN urgency BIGINT NOT NULL DEFAULT 0;
UPDATE job SET urgency = CASE state WHEN 'failing' THEN 0 WHEN 'held back' THEN 1
    WHEN 'resting' THEN 2 WHEN 'open' THEN 3 WHEN 'due' THEN 4 ELSE 5 END;
ALTER TABLE job DROP COLUMN state;

-- The last and the next run of a job that runs by time; 0 where there is none.
ALTER TABLE job ADD COLUMN last_block BIGINT NOT NULL DEFAULT 0;
ALTER TABLE job ADD COLUMN last_time BIGINT NOT NULL DEFAULT 0;
ALTER TABLE job ADD COLUMN next_block BIGINT NOT NULL DEFAULT 0;
ALTER TABLE job ADD COLUMN next_time BIGINT NOT NULL DEFAULT 0;
-- Where the row was written. The figures in its reason are that block's.
ALTER TABLE job ADD COLUMN block BIGINT NOT NULL DEFAULT 0;

-- Shorter names first puts job 2 before job 10.
CREATE INDEX job_by_urgency ON job (state_id, urgency, action, length(job), job);
CREATE INDEX job_change_by_job ON job_change (state_id, job, id);
