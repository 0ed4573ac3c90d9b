-- A digest of the reply, which shows whether a later version would have given the same. 0 is unknown.
ALTER TABLE journal ADD COLUMN answer INTEGER NOT NULL DEFAULT 0;
ALTER TABLE kept ADD COLUMN answer INTEGER NOT NULL DEFAULT 0;
