-- The last leader's alerts, so that the next one can end them. Used only under PostgreSQL.
CREATE TABLE alert_book (state_id BIGINT PRIMARY KEY, book TEXT NOT NULL) {without_rowid};
