-- What happened to each episode, from the differences between one partition's successive builds.

CREATE VIEW episode_changes AS
WITH
    builds AS (
        SELECT
            record, asset, finished_at, excluded, edits,
            lead(record) OVER (PARTITION BY asset, partition_key ORDER BY finished_at) AS successor
        FROM stored.materializations
        WHERE variant = '' AND record NOT IN (SELECT materialization_id FROM stored.borrowed)
    ),
    -- Two assets can read one recording, and hash it differently. The first speaks for it.
    listed AS (
        SELECT
            record, episode_id, status, reason,
            -- An excluded recording may not have been read.
            coalesce(last_value(content_hash IGNORE NULLS) OVER own, '') AS content_hash
        FROM stored.episodes JOIN builds USING (record)
        WINDOW own AS (PARTITION BY episode_id, asset ORDER BY finished_at)
        QUALIFY asset = first_value(asset) OVER (PARTITION BY episode_id ORDER BY finished_at)
    ),
    facts (record, episode_id, kind, value) AS (
        SELECT record, episode_id, 'recording', content_hash FROM listed
        UNION ALL
        SELECT record, episode_id, 'quarantine', coalesce(reason, '')
        FROM listed WHERE status = 'quarantined'
        UNION ALL
        SELECT record, unnest(map_keys(excluded)), 'exclusion', unnest(map_values(excluded))
        FROM builds
        UNION ALL
        SELECT record, unnest(map_keys(edits)), 'edit', unnest(map_values(edits)) FROM builds
    ),
    earlier AS (
        SELECT successor AS record, episode_id, kind, value
        FROM facts JOIN builds USING (record) WHERE successor IS NOT NULL
    ),
    ended AS (FROM earlier ANTI JOIN facts USING (record, episode_id, kind)),
    steps (episode_id, kind, value, changed_at) AS (
        SELECT episode_id, kind, value, finished_at
        FROM (FROM facts EXCEPT FROM earlier) JOIN builds USING (record)
        UNION ALL
        SELECT episode_id, kind, NULL, finished_at
        FROM ended e JOIN builds USING (record)
        -- A decision or a quarantine also ends when its episode goes, which is no change of its own.
        WHERE kind = 'recording' OR EXISTS (
            FROM stored.origins o WHERE o.record = e.record AND o.episode_id = e.episode_id
        )
        -- Decisions that no build has followed yet.
        UNION ALL
        SELECT episode_id, 'exclusion', reason, saved_at FROM stored.exclusions
        UNION ALL
        SELECT episode_id, 'edit', words, saved_at FROM stored.edits WHERE NOT is_outdated
    ),
    changes AS (
        SELECT *, lag(value) OVER (PARTITION BY episode_id, kind ORDER BY changed_at) AS was
        FROM steps WHERE episode_id IS NOT NULL
    )
SELECT
    changed_at,
    CASE kind
        WHEN 'recording' THEN IF(was IS NULL, 'arrived', IF(value IS NULL, 'removed', 'changed'))
        WHEN 'quarantine' THEN IF(value IS NULL, 'mended', 'quarantined')
        WHEN 'exclusion' THEN IF(value IS NULL, 'included', 'excluded')
        ELSE IF(value IS NULL, 'restored', 'edited')
    END AS change,
    episode_id,
    IF(kind = 'recording', NULL, value) AS reason
FROM changes WHERE value IS DISTINCT FROM was;
