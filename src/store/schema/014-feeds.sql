-- The items of a keeper's sets, and the logs that its actions with `on` have yet to serve. They
-- commit together with the cursor of the same consumer.
CREATE TABLE feed_item (
    state_id BIGINT NOT NULL,
    consumer TEXT NOT NULL,
    item TEXT NOT NULL,
    block BIGINT NOT NULL, -- In which it was added.
    cells TEXT NOT NULL,
    PRIMARY KEY (state_id, consumer, item)
) {without_rowid};

-- What an item was before a recent block changed it. `cells` is NULL if it did not exist.
CREATE TABLE feed_undo (
    state_id BIGINT NOT NULL,
    consumer TEXT NOT NULL,
    changed_block BIGINT NOT NULL,
    item TEXT NOT NULL,
    block BIGINT NOT NULL,
    cells TEXT,
    PRIMARY KEY (state_id, consumer, changed_block, item)
) {without_rowid};
