-- The `stored` tables hold the records as they are, and are no interface. `record` is the key of
-- the record that a row came from: for a manifest, its materialization id. Users query the views,
-- which comments.toml describes. DuckDB 1.x must be able to run every view. A `stored` view says
-- `main.` where it uses a public one, or it fails when the file is attached beside another.

CREATE TABLE stored.records (record VARCHAR);

-- What each built-in asset declares of itself: see `Recipe`. Users' own assets have no row.
CREATE TABLE stored.assets (
    record VARCHAR, asset VARCHAR, source VARCHAR, is_episode_table BOOLEAN,
    read_in_place VARCHAR[], copies_demos BOOLEAN,
    splits_by_folder BOOLEAN, why_not_excludable VARCHAR, honours_edits VARCHAR[]
);

CREATE VIEW stored.unexcludable AS
SELECT source, any_value(why_not_excludable) AS why
FROM stored.assets WHERE why_not_excludable <> '' GROUP BY source;

CREATE TABLE stored.materializations (
    record VARCHAR, asset VARCHAR, partition_key VARCHAR, variant VARCHAR, run_id VARCHAR,
    finished_at TIMESTAMPTZ, settings JSON, code_version VARCHAR, data_version VARCHAR,
    retired BOOLEAN, folder VARCHAR, parents VARCHAR[], summary JSON, edits MAP(VARCHAR, VARCHAR),
    excluded MAP(VARCHAR, VARCHAR), layout VARCHAR[], unchosen_tables VARCHAR[]
);

-- Manifests that this home has only from the lineage of a snapshot.
CREATE TABLE stored.borrowed (record VARCHAR, materialization_id VARCHAR);

-- Each partition's last manifest. While it is `changing`, a commit is replacing its files.
CREATE TABLE stored.heads (record VARCHAR, materialization_id VARCHAR, changing BOOLEAN);

-- Attempts that published nothing. One that is `held` did not fail: it waits for a person.
CREATE TABLE stored.setbacks (
    record VARCHAR, asset VARCHAR, partition_key VARCHAR, variant VARCHAR, held BOOLEAN
);

CREATE TABLE stored.files (record VARCHAR, path VARCHAR, bytes BIGINT, hash VARCHAR);

CREATE TABLE stored.inputs (record VARCHAR, path VARCHAR, bytes BIGINT, hash VARCHAR);

CREATE TABLE stored.origins (
    record VARCHAR, output_path VARCHAR, episode_id VARCHAR, source_path VARCHAR
);

CREATE TABLE stored.frames (
    record VARCHAR, output_path VARCHAR, stream VARCHAR, output_start BIGINT, "count" BIGINT,
    episode_id VARCHAR, source_path VARCHAR, source_start BIGINT, positions INTEGER[], topic VARCHAR,
    segment INTEGER
);

CREATE TABLE stored.held_out (record VARCHAR, episode_id VARCHAR);

CREATE TABLE stored.set_entries (
    record VARCHAR, episode_id VARCHAR, reason VARCHAR, "position" BIGINT, split VARCHAR,
    first_step BIGINT, num_steps BIGINT, weight DOUBLE, idle_steps_before BIGINT,
    idle_steps_after BIGINT
);

-- `stored.episodes` is made before this file runs, with the columns of table/columns.py.

CREATE TABLE stored.findings (
    record VARCHAR, episode_id VARCHAR, path VARCHAR, rule VARCHAR, severity VARCHAR,
    message VARCHAR, camera VARCHAR, frames BIGINT[], rows BIGINT[], measure DOUBLE
);

-- `episode_id` is the episode that the line stands for now. The last four are a finding about it.
CREATE TABLE stored.exclusions (
    record VARCHAR, episode_id VARCHAR, reason VARCHAR, path VARCHAR, listed_as VARCHAR,
    trajectory_hash VARCHAR, rule VARCHAR, severity VARCHAR, cause VARCHAR, remedy VARCHAR,
    saved_at TIMESTAMPTZ, has_files BOOLEAN
);

CREATE TABLE stored.edits (
    record VARCHAR, episode_id VARCHAR, keep_from BIGINT, keep_to BIGINT, task VARCHAR,
    labels MAP(VARCHAR, VARCHAR), is_outdated BOOLEAN, listed_as VARCHAR, trajectory_hash VARCHAR,
    line BIGINT, words VARCHAR, path VARCHAR, rule VARCHAR, severity VARCHAR, cause VARCHAR,
    remedy VARCHAR, saved_at TIMESTAMPTZ, has_files BOOLEAN,
    ranges STRUCT(first_step BIGINT, end_step BIGINT)[],
    subtasks STRUCT(first_step BIGINT, end_step BIGINT, text VARCHAR)[]
);

CREATE TABLE stored.snapshots (
    record VARCHAR, snapshot VARCHAR, path VARCHAR, created_at TIMESTAMPTZ
);

CREATE TABLE stored.snapshot_files (
    record VARCHAR, snapshot VARCHAR, path VARCHAR, output_path VARCHAR,
    materialization_id VARCHAR, bytes BIGINT, hash VARCHAR
);

-- The materializations whose files are in place.
CREATE VIEW stored.served AS
SELECT m.record, m.asset, m.partition_key
FROM stored.materializations m JOIN stored.heads h ON h.materialization_id = m.record
WHERE NOT m.retired AND NOT h.changing;

-- The records that speak for the present. One that retires a partition can still say why.
CREATE VIEW stored.present AS
SELECT m.record, m.asset, m.partition_key, m.variant, m.finished_at, true AS published
FROM stored.materializations m JOIN stored.heads h ON h.materialization_id = m.record
UNION ALL
SELECT record, asset, partition_key, variant, NULL, false FROM stored.setbacks;

-- Each materialization with itself and all that it was built from.
CREATE VIEW stored.ancestors AS
WITH RECURSIVE
    edges AS (SELECT record, unnest(parents) AS parent FROM stored.materializations),
    found (record, ancestor) AS (
        SELECT record, record FROM stored.materializations
        UNION
        SELECT f.record, e.parent FROM found f JOIN edges e ON e.record = f.ancestor
    )
SELECT record, ancestor FROM found;

CREATE VIEW materializations AS
SELECT
    record AS materialization_id, asset, partition_key, run_id, finished_at, settings,
    code_version, data_version,
    NOT retired AND record IN (SELECT materialization_id FROM stored.heads) AS is_current,
    variant, folder, parents, retired, summary
FROM stored.materializations;

CREATE VIEW files AS
SELECT f.path, m.asset, m.partition_key, f.record AS materialization_id, f.bytes, f.hash
FROM stored.files f JOIN stored.served m ON m.record = f.record;

CREATE VIEW raw_files AS
SELECT i.path, m.asset, m.partition_key, i.record AS materialization_id, i.bytes, i.hash
FROM (SELECT DISTINCT * FROM stored.inputs) i JOIN stored.served m ON m.record = i.record;

CREATE VIEW lineage_history AS
SELECT
    o.record AS materialization_id, m.asset, m.partition_key, o.output_path, o.episode_id,
    o.source_path
FROM stored.origins o JOIN stored.materializations m ON m.record = o.record;

CREATE VIEW lineage AS
SELECT * FROM lineage_history WHERE materialization_id IN (SELECT record FROM stored.served);

CREATE VIEW frame_lineage_history AS
SELECT
    record AS materialization_id, output_path, stream,
    unnest(range(output_start, output_start + "count")) AS output_frame, episode_id, source_path,
    unnest(coalesce(positions, range(source_start, source_start + "count"))) AS source_frame,
    nullif(topic, '') AS source_topic
FROM stored.frames;

-- Not a view of the one above, so that old ranges are dropped before they are expanded.
CREATE VIEW frame_lineage AS
SELECT
    record AS materialization_id, output_path, stream,
    unnest(range(output_start, output_start + "count")) AS output_frame, episode_id, source_path,
    unnest(coalesce(positions, range(source_start, source_start + "count"))) AS source_frame,
    nullif(topic, '') AS source_topic
FROM stored.frames WHERE record IN (SELECT record FROM stored.served);

CREATE VIEW demo_lineage_history AS
SELECT DISTINCT
    f.record AS materialization_id, f.output_path, f.stream AS demo, f.episode_id,
    f.source_path AS worker_path, nullif(split_part(f.episode_id, '#', -1), '') AS worker_demo,
    e.source_path, e.source_demo, e.source_object
FROM stored.frames f
JOIN stored.materializations m ON m.record = f.record
JOIN stored.assets declared ON declared.asset = m.asset AND declared.copies_demos
LEFT JOIN (
    SELECT a.record, e.episode_id, e.source_path, e.source_demo, e.source_object
    FROM stored.episodes e JOIN stored.ancestors a ON a.ancestor = e.record
) e ON e.record = f.record AND e.episode_id = f.episode_id;

CREATE VIEW demo_lineage AS
SELECT * FROM demo_lineage_history WHERE materialization_id IN (SELECT record FROM stored.served);

-- Where records differ on an episode, one that publishes it wins, then the one that sets read, then
-- the latest attempt. These are the others. Loading marks them, so that no query has to rank all.
CREATE VIEW stored.overruled AS
WITH listed AS MATERIALIZED (
    SELECT e.rowid AS row_id, e.episode_id, e.status, e.record
    FROM stored.episodes e SEMI JOIN stored.present USING (record)
)
SELECT e.row_id
FROM listed e JOIN stored.present p USING (record)
WHERE e.episode_id IN (SELECT episode_id FROM listed GROUP BY episode_id HAVING count(*) > 1)
QUALIFY row_number() OVER (
    PARTITION BY e.episode_id
    ORDER BY p.published AND e.status = 'ok' DESC, p.published, p.variant <> '',
        p.asset IN (SELECT asset FROM stored.assets WHERE is_episode_table) DESC,
        p.finished_at DESC, p.partition_key
) > 1;

-- Episodes that share their hash with another, whatever has been decided. Loading lists them too.
CREATE TABLE stored.twins (record VARCHAR, episode_id VARCHAR);

CREATE VIEW stored.chosen_episodes AS
SELECT p.asset, p.partition_key, e.* EXCLUDE (record, is_overruled)
FROM stored.episodes e JOIN stored.present p ON p.record = e.record
WHERE NOT e.is_overruled;

-- Exclusions and edits apply at once, before any build.
CREATE VIEW episodes AS
SELECT
    e.episode_id, e.source, coalesce(d.task, e.task) AS task, e.path, e.num_frames, e.content_hash,
    CASE
        WHEN x.episode_id IS NOT NULL THEN 'excluded'
        WHEN e.status = 'excluded' AND o.episode_id IS NULL THEN 'ok'
        ELSE e.status
    END AS status,
    CASE
        WHEN x.episode_id IS NOT NULL THEN x.reason
        WHEN e.status = 'excluded' AND o.episode_id IS NULL
        THEN 'Included again. The next build reads it.'
        ELSE e.reason
    END AS reason,
    e.* EXCLUDE (
        episode_id, source, task, path, num_frames, content_hash, status, reason, facts, metadata,
        trajectory_hash, first_seen_as, robot, signature, streams, topics, recorded_success,
        source_split, jitter, action_lag_s, tracking_error, pause_share, outlier
    ),
    e.facts::JSON AS facts, e.num_frames / nullif(e.fps, 0) AS duration_s, e.trajectory_hash,
    e.first_seen_as,
    map_concat(
        IF(e.recorded_success IS NULL, MAP {}, MAP {'success': e.recorded_success::VARCHAR}),
        coalesce(d.labels, MAP {})
    ) AS labels,
    e.robot, e.metadata::JSON AS metadata, e.source_split, e.jitter, e.action_lag_s,
    e.tracking_error, e.pause_share, e.outlier
FROM stored.chosen_episodes e
LEFT JOIN (FROM stored.edits WHERE NOT is_outdated) d ON d.episode_id = e.episode_id
LEFT JOIN (FROM stored.edits WHERE is_outdated) o ON o.episode_id = e.episode_id
LEFT JOIN stored.unexcludable u ON u.source = e.source
LEFT JOIN (SELECT episode_id, min(reason) AS reason FROM stored.exclusions GROUP BY episode_id) x
    ON x.episode_id = CASE WHEN u.source IS NULL THEN e.episode_id END;

CREATE VIEW stored.described_episodes AS
SELECT episode_id, streams, topics
FROM stored.episodes
WHERE rowid IN (
    SELECT e.rowid
    FROM stored.episodes e JOIN stored.present p USING (record)
    WHERE e.streams IS NOT NULL
    QUALIFY row_number() OVER (
        PARTITION BY e.episode_id ORDER BY e.status <> 'ok', p.variant, p.finished_at DESC
    ) = 1
);

CREATE VIEW streams AS
SELECT episode_id, unnest(streams, max_depth := 2) FROM stored.described_episodes;

CREATE VIEW topics AS
SELECT episode_id, unnest(topics, max_depth := 2) FROM stored.described_episodes;

CREATE VIEW exclusions AS
SELECT episode_id, reason, listed_as, trajectory_hash FROM stored.exclusions;

CREATE VIEW edits AS
SELECT
    episode_id, keep_from, keep_to, task, labels, is_outdated, listed_as, trajectory_hash, line,
    ranges, subtasks
FROM stored.edits;

CREATE VIEW subtasks AS
SELECT episode_id, unnest(subtasks, max_depth := 2) FROM stored.edits
WHERE NOT is_outdated AND episode_id IN (SELECT episode_id FROM stored.chosen_episodes);

CREATE VIEW set_episodes AS
WITH sets AS (SELECT * FROM stored.served WHERE record IN (SELECT record FROM stored.set_entries)),
unchosen AS (
    SELECT t.record, e.episode_id, 'not chosen by `where`' AS reason
    FROM (
        SELECT record, unnest(unchosen_tables) AS listing FROM stored.materializations
        WHERE record IN (SELECT record FROM sets)
    ) t
    JOIN stored.episodes e ON e.record = t.listing
),
entries AS (FROM stored.set_entries UNION ALL BY NAME FROM unchosen)
SELECT
    s.partition_key AS set_name, e.episode_id, e."position", e.split, e.first_step, e.num_steps,
    e.weight, e.reason, s.asset, e.idle_steps_before, e.idle_steps_after
FROM sets s JOIN entries e USING (record)
UNION ALL
SELECT
    s.partition_key, e.episode_id, NULL, NULL, NULL, NULL, NULL,
    CASE
        WHEN e.source IN (SELECT source FROM stored.assets WHERE is_episode_table)
        THEN 'not among the checked episodes that the set was built from'
        ELSE 'its source cannot be in a set'
    END,
    s.asset, NULL, NULL
FROM sets s CROSS JOIN stored.chosen_episodes e
ANTI JOIN entries known ON known.record = s.record AND known.episode_id = e.episode_id;

CREATE VIEW duplicates AS
SELECT
    content_hash, episode_id, min(episode_id) OVER copies AS first_episode_id, source, task,
    path, asset, partition_key, trajectory_hash
FROM episodes
WHERE status = 'ok' AND content_hash IS NOT NULL
    AND episode_id IN (SELECT episode_id FROM stored.twins)
WINDOW copies AS (PARTITION BY coalesce(trajectory_hash, content_hash))
QUALIFY count(*) OVER copies > 1;

-- Copies on two sides of a split: among a source's split folders, or within a training set.
CREATE VIEW stored.leaks AS
WITH sides AS (
    SELECT
        first_episode_id, episode_id, path, asset, partition_key,
        split_part(episode_id, '/', 1) AS within, regexp_replace(path, '/[^/]*$', '') AS side
    FROM main.duplicates WHERE asset IN (SELECT asset FROM stored.assets WHERE splits_by_folder)
    UNION ALL
    SELECT DISTINCT
        d.first_episode_id, d.episode_id, d.path, m.asset, m.partition_key, m.record,
        CASE WHEN v.episode_id IS NULL THEN 'the training share' ELSE 'the validation share' END
    FROM main.duplicates d
    JOIN stored.origins o ON o.episode_id = d.episode_id
    JOIN stored.served m ON m.record = o.record
    LEFT JOIN stored.held_out v ON v.record = m.record AND v.episode_id = d.episode_id
    WHERE m.record IN (SELECT record FROM stored.held_out)
)
SELECT
    *, first_value(episode_id) OVER alike AS other, first_value(side) OVER alike AS other_side
FROM sides
WINDOW alike AS (PARTITION BY within, first_episode_id ORDER BY side, episode_id)
QUALIFY side <> other_side;

-- Snapshots that outlived their manifests, or came from another home.
CREATE VIEW stored.untraced AS
SELECT
    snapshot, path,
    'This home has no record of the builds behind it, so its episodes and pins are unknown.'
        AS cause,
    'Ask in the home that made it, or restore .robo-assets/manifests.' AS remedy
FROM stored.snapshots
WHERE record IN (
    SELECT record FROM stored.snapshot_files
    WHERE materialization_id NOT IN (SELECT record FROM stored.materializations)
);

-- What no single partition can know.
CREATE VIEW stored.spanning_findings AS
SELECT
    asset, partition_key, episode_id, path, 'duplicate_episode' AS rule, 'info' AS severity,
    episode_id || ' has the same content as ' || first_episode_id
        || ', so a trainer can see it twice.' AS cause,
    '' AS remedy
FROM main.duplicates WHERE episode_id <> first_episode_id
UNION ALL
SELECT
    asset, partition_key, episode_id, path, 'split_leak', 'warning',
    episode_id || ' in ' || side || ' has the same content as ' || other || ' in ' || other_side
        || '.',
    'Remove one of them, or validation scores will be too good.'
FROM stored.leaks
UNION ALL
SELECT NULL, NULL, episode_id, path, rule, severity, cause, remedy
FROM stored.exclusions WHERE rule IS NOT NULL
UNION ALL
SELECT
    NULL, NULL, episode_id, x.path, 'exclusion_unmatched', 'warning',
    'No present episode has the id ' || episode_id || '.',
    'If it is misspelt or was renamed, the episode is still served: mend or delete the line.'
        || IF(episode_id LIKE 'bags%', ' If its bag is now split otherwise, all of that stays out.', '')
FROM stored.exclusions x LEFT JOIN stored.chosen_episodes e USING (episode_id)
WHERE rule IS NULL
    AND (e.asset IS NULL OR (NOT has_files AND e.trajectory_hash = x.trajectory_hash))
UNION ALL
SELECT
    NULL, NULL, episode_id, path, 'exclusion_refused', 'warning',
    episode_id || ' ' || why, 'It is still served: delete the line.'
FROM stored.exclusions
JOIN (SELECT DISTINCT episode_id, why FROM stored.episodes JOIN stored.unexcludable USING (source))
    USING (episode_id)
UNION ALL
SELECT
    NULL, NULL, x.episode_id, x.path, 'exclusion_pending', 'warning',
    x.episode_id || ' is excluded, but ' || min(l.output_path) || ' still holds it.',
    'Run `robo-assets build`, naming ' || arg_min(l.asset, l.output_path)
        || ' if it is built only when named. An orphaned output changes only when its raw data is back.'
FROM stored.exclusions x JOIN main.lineage l ON l.episode_id = x.episode_id
WHERE l.asset NOT IN (SELECT asset FROM stored.assets WHERE is_episode_table)
    AND x.episode_id NOT IN (
        SELECT episode_id FROM stored.episodes JOIN stored.unexcludable USING (source)
    )
GROUP BY x.episode_id, x.path
UNION ALL
SELECT NULL, NULL, episode_id, path, rule, severity, cause, remedy
FROM stored.edits WHERE rule IS NOT NULL
UNION ALL
SELECT
    NULL, NULL, episode_id, x.path, 'edit_unmatched', 'warning',
    'Line ' || line || ': no present episode has the id ' || episode_id || '.',
    'If it is misspelt or was renamed, the episode is served unedited: mend or delete the line.'
FROM stored.edits x LEFT JOIN stored.chosen_episodes e USING (episode_id)
WHERE rule IS NULL
    AND (e.asset IS NULL OR (NOT has_files AND e.trajectory_hash = x.trajectory_hash))
UNION ALL
SELECT
    NULL, NULL, episode_id, d.path, 'edit_without_hash', 'warning',
    'Line ' || line || ' has no trajectory_hash, so it could come to be applied to a new recording.',
    'The next `robo-assets edit` of any episode fills it in.'
FROM stored.edits d JOIN stored.chosen_episodes e USING (episode_id)
WHERE d.trajectory_hash IS NULL AND NOT is_outdated AND e.trajectory_hash IS NOT NULL
UNION ALL
SELECT
    l.asset, l.partition_key, min(d.episode_id), d.path, 'edit_not_honoured', 'warning',
    l.asset || ' cannot hold '
        || CASE d.kind
            WHEN 'keep' THEN 'a range of steps' WHEN 'task' THEN 'a task''s text' ELSE 'subtasks'
        END
        || ', so its partition ' || l.partition_key || ' lacks this edit in '
        || count(DISTINCT d.episode_id) || ' of its episodes. The first is on line '
        || min(d.line) || '.',
    'If that matters, exclude them, or train on a set.'
FROM (
    SELECT *, 'keep' AS kind FROM stored.edits WHERE len(ranges) > 0
    UNION ALL
    SELECT *, 'task' FROM stored.edits WHERE task IS NOT NULL
    UNION ALL
    SELECT *, 'subtasks' FROM stored.edits WHERE len(subtasks) > 0
) d
JOIN main.lineage l ON l.episode_id = d.episode_id
JOIN stored.assets a ON a.asset = l.asset
WHERE NOT a.is_episode_table AND NOT list_contains(a.honours_edits, d.kind)
GROUP BY l.asset, l.partition_key, d.path, d.kind
UNION ALL
SELECT NULL, NULL, NULL, path, 'snapshot_untraced', 'warning', cause, remedy FROM stored.untraced;

CREATE VIEW findings AS
SELECT DISTINCT
    p.asset, p.partition_key, f.episode_id, f.path, f.rule, f.severity, f.message, f.camera,
    f.frames[1] AS first_frame, f.frames[2] AS last_frame,
    f.rows[1] AS first_row, f.rows[2] AS last_row, f.measure
FROM stored.findings f LEFT JOIN stored.present p ON p.record = f.record
WHERE p.record IS NOT NULL OR f.rule IN ('snapshot_unreadable', 'snapshot_damaged')
UNION ALL BY NAME
SELECT
    asset, partition_key, episode_id, path, rule, severity,
    rtrim(path || ': ' || cause || ' ' || remedy) AS message
FROM stored.spanning_findings
UNION ALL BY NAME
SELECT
    episode_id, path, 'episode_edited' AS rule, 'info' AS severity,
    path || ': Line ' || line || ' edits ' || episode_id || ': ' || words || '.' AS message
FROM stored.edits WHERE NOT is_outdated;

CREATE VIEW snapshot_files AS
SELECT s.snapshot, s.path, s.materialization_id, s.hash, s.bytes, s.output_path
FROM stored.snapshot_files s;

CREATE VIEW snapshots AS
SELECT
    s.snapshot, s.path, s.created_at, list_sort(list_distinct(list(m.asset))) AS assets,
    count(f.path) AS files, coalesce(sum(f.bytes), 0)::BIGINT AS bytes
FROM stored.snapshots s
LEFT JOIN stored.snapshot_files f ON f.record = s.record
LEFT JOIN stored.materializations m ON m.record = f.materialization_id
GROUP BY s.snapshot, s.path, s.created_at;

CREATE VIEW stored.snapshot_origins AS
SELECT s.snapshot, l.*
FROM (SELECT DISTINCT snapshot, materialization_id FROM stored.snapshot_files) s
JOIN main.lineage_history l ON l.materialization_id = s.materialization_id;

CREATE VIEW snapshot_episodes AS
SELECT DISTINCT
    o.snapshot, o.asset, o.partition_key, o.materialization_id, o.episode_id, e.content_hash,
    e.trajectory_hash
FROM stored.snapshot_origins o
JOIN stored.ancestors a ON a.record = o.materialization_id
JOIN stored.episodes e ON e.record = a.ancestor AND e.episode_id = o.episode_id;

-- Each episode of a snapshot that has another id now, as it was renamed or renumbered since.
CREATE VIEW stored.moved_since_snapshot AS
SELECT DISTINCT s.materialization_id, s.episode_id AS former_id, e.episode_id
FROM main.snapshot_episodes s
ANTI JOIN main.episodes same USING (episode_id, trajectory_hash)
JOIN main.episodes e ON e.trajectory_hash = s.trajectory_hash;

-- A trainer reads these from the raw folders.
CREATE VIEW snapshot_pins AS
SELECT DISTINCT o.snapshot, i.path, i.bytes, i.hash
FROM stored.snapshot_origins o
JOIN stored.ancestors a ON a.record = o.materialization_id
JOIN stored.inputs i ON i.record = a.ancestor AND i.path = o.source_path
JOIN (SELECT asset, unnest(read_in_place) AS ending FROM stored.assets) declared
    ON declared.asset = o.asset AND ends_with(lower(i.path), declared.ending);
