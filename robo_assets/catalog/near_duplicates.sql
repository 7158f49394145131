-- Run after schema.sql. `find_copies` in checks/near_duplicates.py does the same for a set.

CREATE VIEW near_duplicates AS
WITH
    same AS (
        SELECT episode_id, first_episode_id AS original_id, 1::DOUBLE AS share
        FROM main.duplicates WHERE episode_id <> first_episode_id
    ),
    signatures AS (
        SELECT s.episode_id, s.signature
        FROM stored.episodes s JOIN stored.present p USING (record)
        WHERE s.signature IS NOT NULL
        QUALIFY row_number() OVER (
            PARTITION BY s.episode_id ORDER BY NOT p.published, p.variant, p.finished_at DESC
        ) = 1
    ),
    ranked AS MATERIALIZED (
        SELECT
            episode_id, string_split(signature, ' ') AS hashes,
            row_number() OVER (ORDER BY length(signature) DESC, num_frames DESC, episode_id) AS rank
        FROM signatures JOIN main.episodes USING (episode_id)
        WHERE status = 'ok' AND episode_id NOT IN (SELECT episode_id FROM same)
    ),
    -- Only with each hash's first holder, or a hash that all share would pair all with all.
    compared AS (
        SELECT DISTINCT rank, min(rank) OVER (PARTITION BY hash) AS holder
        FROM (SELECT rank, unnest(hashes) AS hash FROM ranked)
        QUALIFY holder < rank
    ),
    scored AS (
        SELECT
            c.episode_id, o.episode_id AS original_id, holder, len(c.hashes) AS hashes,
            len(c.hashes) + len(o.hashes) - list_unique(c.hashes || o.hashes) AS shared
        FROM compared JOIN ranked c USING (rank) JOIN ranked o ON o.rank = holder
    ),
    copies AS (
        SELECT episode_id, original_id, shared / hashes AS share
        FROM scored WHERE shared >= 2 AND shared / hashes >= 0.8
        QUALIFY row_number() OVER (PARTITION BY episode_id ORDER BY shared DESC, holder) = 1
    )
SELECT episode_id, original_id, share FROM copies
UNION ALL
SELECT episode_id, original_id, share FROM same;
