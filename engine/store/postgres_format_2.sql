-- What format 2 adds to postgres.sql. It only adds, so that a runner of format 1 that holds a run can go on writing.
SET LOCAL search_path = flowdeck;

ALTER TABLE runs ADD COLUMN format integer NOT NULL DEFAULT 1;
CREATE INDEX runs_to_migrate ON runs (number) WHERE format = 1;
-- The eval that the run belongs to, or that it is.
ALTER TABLE runs ADD COLUMN eval text COLLATE "C" NOT NULL DEFAULT '';
CREATE INDEX runs_of_eval ON runs (eval, number);
CREATE INDEX evals ON runs (number) WHERE eval = id;

-- A run refers to blobs, and a blob is a list of chunks. Both go by digest.
CREATE TABLE run_blobs (run integer NOT NULL REFERENCES runs, blob bytea NOT NULL, PRIMARY KEY (run, blob));
CREATE INDEX runs_of_blob ON run_blobs (blob);
CREATE TABLE blob_chunks (blob bytea NOT NULL, place integer NOT NULL, chunk bytea NOT NULL, PRIMARY KEY (blob, place));
CREATE INDEX blobs_of_chunk ON blob_chunks (chunk);
CREATE TABLE chunks (digest bytea PRIMARY KEY, data bytea NOT NULL);

-- For `flowdeck serve`. A session holds the digest of the token that started it.
CREATE TABLE tokens (name text PRIMARY KEY, digest bytea NOT NULL UNIQUE);
CREATE TABLE sessions (digest bytea PRIMARY KEY, token bytea NOT NULL, expires double precision NOT NULL);

-- Stores the chunks given, and makes the run refer to those of `_blobs` that now exist, which it returns. Null: the
-- run is gone. Writers share a lock that `delete_run` takes alone, so nothing is freed as it is being referred to.
-- Rows go in by digest, so two writers cannot deadlock.
CREATE FUNCTION keep_blobs(
    _run integer, _blobs bytea[], _owners bytea[], _places integer[], _chunks bytea[], _data bytea[]
) RETURNS bytea[] LANGUAGE plpgsql SET search_path = flowdeck AS $$
DECLARE
    _kept bytea[];
BEGIN
    PERFORM pg_advisory_xact_lock_shared(x'666C6F77'::integer, -1);
    IF NOT EXISTS (SELECT FROM runs WHERE number = _run) THEN
        RETURN NULL;
    END IF;
    INSERT INTO chunks SELECT * FROM unnest(_chunks, _data) ORDER BY 1 ON CONFLICT DO NOTHING;
    INSERT INTO blob_chunks SELECT * FROM unnest(_owners, _places, _chunks) ORDER BY 1, 2 ON CONFLICT DO NOTHING;
    _kept = ARRAY(SELECT key FROM unnest(_blobs) AS key WHERE EXISTS (SELECT FROM blob_chunks WHERE blob = key));
    INSERT INTO run_blobs SELECT _run, unnest(_kept) ORDER BY 2 ON CONFLICT DO NOTHING;
    RETURN _kept;
END $$;

-- False: another run has this id.
CREATE FUNCTION create_run(
    _id text, _created bytea, _eval text,
    _blobs bytea[], _owners bytea[], _places integer[], _chunks bytea[], _data bytea[]
) RETURNS boolean LANGUAGE plpgsql SET search_path = flowdeck AS $$
DECLARE
    _run integer;
BEGIN
    PERFORM pg_advisory_xact_lock_shared(x'666C6F77'::integer, -1);
    IF NOT create_run(_id, _created) THEN
        RETURN false;
    END IF;
    UPDATE runs SET format = 2, eval = _eval WHERE id = _id RETURNING number INTO _run;
    PERFORM keep_blobs(_run, _blobs, _owners, _places, _chunks, _data);
    RETURN true;
END $$;

CREATE OR REPLACE FUNCTION delete_run(_run integer) RETURNS void LANGUAGE plpgsql SET search_path = flowdeck AS $$
DECLARE
    _blobs bytea[];
    _chunks bytea[];
BEGIN
    PERFORM pg_advisory_xact_lock(x'666C6F77'::integer, -1);
    WITH gone AS (DELETE FROM run_blobs WHERE run = _run RETURNING blob) SELECT array_agg(blob) INTO _blobs FROM gone;
    WITH gone AS (
        DELETE FROM blob_chunks WHERE blob = ANY (_blobs)
        AND NOT EXISTS (SELECT FROM run_blobs WHERE run_blobs.blob = blob_chunks.blob) RETURNING chunk
    ) SELECT array_agg(chunk) INTO _chunks FROM gone;
    DELETE FROM chunks WHERE digest = ANY (_chunks) AND NOT EXISTS (SELECT FROM blob_chunks WHERE chunk = digest);
    DELETE FROM runs WHERE number = _run;
    DELETE FROM events WHERE run = _run;
END $$;

-- The new tables get the owner and the grants of `events`, so every role can do what it could before.
DO $$
DECLARE
    _table text;
    _events pg_class;
    _grant record;
BEGIN
    SELECT * INTO _events FROM pg_class WHERE oid = 'events'::regclass;
    FOREACH _table IN ARRAY ARRAY['run_blobs', 'blob_chunks', 'chunks', 'tokens', 'sessions'] LOOP
        EXECUTE format('ALTER TABLE %I OWNER TO %s', _table, _events.relowner::regrole);
        FOR _grant IN SELECT * FROM aclexplode(_events.relacl) LOOP
            EXECUTE format('GRANT %s ON %I TO %s', _grant.privilege_type, _table,
                CASE WHEN _grant.grantee = 0 THEN 'PUBLIC' ELSE _grant.grantee::regrole::text END);
        END LOOP;
    END LOOP;
END $$;

UPDATE about SET format = 2;
