-- Each name and call under which an action with `on` has run. `id` names its cursor and starts the
-- ids of its jobs, and passes on to the action that renames it or edits its call.
CREATE TABLE log_action (
    deployment TEXT NOT NULL,
    name TEXT NOT NULL,
    digest TEXT NOT NULL,
    id TEXT NOT NULL,
    seen_ms BIGINT NOT NULL,
    first_block BIGINT NOT NULL, -- An operator has said that earlier logs count as served.
    PRIMARY KEY (deployment, name, digest)
) {without_rowid};
