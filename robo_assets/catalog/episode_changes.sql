-- What happened to each episode, from the differences between one partition's successive builds.

CREATE VIEW episode_changes AS
WITH
    builds AS (
        SELECT
            record, (asset, variant) AS reader, variant, finished_at, excluded, edits,
            lead(record) OVER (PARTITION BY asset, partition_key ORDER BY finished_at) AS successor
        FROM stored.materializations
        WHERE record NOT IN (SELECT materialization_id FROM stored.borrowed)
    ),
    -- Several can read one recording, and hash it differently. The first speaks for it.
    listed AS (
        SELECT
            record, episode_id, status, reason,
            -- An excluded recording may not have been read.
            coalesce(last_value(content_hash IGNORE NULLS) OVER own, '') AS content_hash
        FROM stored.episodes JOIN builds USING (record)
        WINDOW own AS (PARTITION BY episode_id, reader ORDER BY finished_at)
        QUALIFY reader = first_value(reader) OVER (
            PARTITION BY episode_id ORDER BY variant <> '', finished_at
        )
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
    begun AS (FROM facts EXCEPT FROM earlier),
    -- As when lerobot deletes an episode, and those after it move up.
    moves AS (
        SELECT finished_at, begun.episode_id AS new_id, gone.episode_id AS old_id
        FROM begun JOIN (FROM earlier EXCEPT FROM facts) gone USING (record, kind, value)
            JOIN builds USING (record)
        WHERE kind = 'recording' AND value <> ''
    ),
    ended AS (FROM earlier ANTI JOIN facts USING (record, episode_id, kind)),
    steps (episode_id, kind, value, changed_at) AS (
        SELECT episode_id, kind, value, finished_at
        FROM begun JOIN builds USING (record)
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
    ),
    judged AS (
        SELECT
            *,
            value IS NOT NULL AND NOT EXISTS (
                FROM moves WHERE finished_at = changed_at AND new_id = episode_id
            ) AS came,
            was IS NOT NULL AND NOT EXISTS (
                FROM moves WHERE finished_at = changed_at AND old_id = episode_id
            ) AS went
        FROM changes WHERE value IS DISTINCT FROM was
    )
SELECT
    changed_at,
    CASE kind
        WHEN 'recording' THEN IF(came, IF(went, 'changed', 'arrived'), 'removed')
        WHEN 'quarantine' THEN IF(value IS NULL, 'mended', 'quarantined')
        WHEN 'exclusion' THEN IF(value IS NULL, 'included', 'excluded')
        ELSE IF(value IS NULL, 'restored', 'edited')
    END AS change,
    episode_id,
    IF(kind = 'recording', NULL, value) AS reason
FROM judged WHERE kind <> 'recording' OR came OR went
UNION ALL
SELECT finished_at, 'renumbered', new_id, 'It was ' || old_id || '.' FROM moves;
