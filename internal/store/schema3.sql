-- What a campaign's totals need of a run. A document that isn't JSON gives nothing but its id.
CREATE VIEW summarised AS
SELECT id AS run, name, strategy, started, updated,
    document ->> 'verdict' AS verdict, document ->> 'duration' AS duration,
    document ->> 'faults' AS faults, document ->> 'new-states' AS new_states,
    (SELECT json_group_array(json_object('id', value -> 'id', 'kind', value -> 'kind', 'signature', value -> 'signature',
            'summary', value -> 'summary', 'explanation', value -> 'explanation', 'time', value -> 'time', 'count', value -> 'count'))
        FROM json_each(document, '$.findings') WHERE type = 'object') AS findings,
    finished
FROM (SELECT *, iif(json_valid(document_json), document_json, '{}') AS document FROM runs);

-- The same for each finished run, since reading thousands of documents takes seconds.
CREATE TABLE summaries (
    run TEXT PRIMARY KEY REFERENCES runs (id),
    name, strategy, started, updated, verdict, duration, faults, new_states, findings, finished
);
-- fillSummaries does the rest, so that a document that can't be read doesn't fail the upgrade.
INSERT INTO summaries (run, name, strategy, finished) SELECT id, name, strategy, finished FROM runs WHERE finished AND id IS NOT NULL;
CREATE INDEX blank_summaries ON summaries (run) WHERE findings IS NULL;
CREATE INDEX summaries_by_campaign ON summaries (name, strategy);
CREATE INDEX open_runs ON runs (name, strategy) WHERE NOT finished;

CREATE TRIGGER summarise AFTER UPDATE ON runs WHEN OLD.finished OR NEW.finished BEGIN
    DELETE FROM summaries WHERE run = OLD.id;
    INSERT INTO summaries SELECT * FROM summarised WHERE run = NEW.id AND finished;
END;
