-- Times are Unix milliseconds.

CREATE TABLE runs (
    id            TEXT PRIMARY KEY,
    name          TEXT NOT NULL,
    strategy      TEXT NOT NULL,
    started       INTEGER NOT NULL,
    updated       INTEGER NOT NULL,
    finished      INTEGER NOT NULL DEFAULT FALSE,
    -- Whether a server journals the run, and so can carry it on.
    served        INTEGER NOT NULL,
    setup_edn     TEXT NOT NULL,
    -- Both formats, because JSON can't tell a keyword from a string.
    document_json TEXT NOT NULL DEFAULT '{}',
    document_edn  TEXT NOT NULL DEFAULT '{}'
);

CREATE TABLE steps (
    run    TEXT NOT NULL REFERENCES runs (id),
    number INTEGER NOT NULL,
    json   TEXT NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE windows (
    run    TEXT NOT NULL REFERENCES runs (id),
    number INTEGER NOT NULL,
    json   TEXT NOT NULL,
    PRIMARY KEY (run, number)
);

CREATE TABLE traces (
    run     TEXT NOT NULL REFERENCES runs (id),
    finding TEXT NOT NULL,
    json    TEXT NOT NULL,
    PRIMARY KEY (run, finding)
);

-- AUTOINCREMENT: a number that pruning frees must not fall behind a checkpoint again.
CREATE TABLE journal (
    seq    INTEGER PRIMARY KEY AUTOINCREMENT,
    run    TEXT NOT NULL REFERENCES runs (id),
    at     INTEGER NOT NULL,
    kind   TEXT NOT NULL,
    batch  INTEGER NOT NULL,
    format INTEGER NOT NULL,
    body   BLOB
);

-- A checkpoint holds the effect of its campaign's journal up to seq = through.
CREATE TABLE checkpoints (
    name     TEXT NOT NULL,
    strategy TEXT NOT NULL,
    through  INTEGER NOT NULL,
    PRIMARY KEY (name, strategy)
);

-- Its bytes, in parts, so that they are never all in memory.
CREATE TABLE checkpoint_parts (
    name     TEXT NOT NULL,
    strategy TEXT NOT NULL,
    number   INTEGER NOT NULL,
    bytes    BLOB NOT NULL,
    PRIMARY KEY (name, strategy, number)
);

-- When each run gained a finding.
CREATE TABLE marks (
    run TEXT NOT NULL REFERENCES runs (id),
    at  INTEGER NOT NULL,
    PRIMARY KEY (run, at)
);

-- The ops and events that were near a mark when they left the journal.
CREATE TABLE kept (
    seq    INTEGER PRIMARY KEY,
    run    TEXT NOT NULL REFERENCES runs (id),
    at     INTEGER NOT NULL,
    kind   TEXT NOT NULL,
    batch  INTEGER NOT NULL,
    format INTEGER NOT NULL,
    body   BLOB
);
CREATE INDEX kept_by_run ON kept (run);
