-- The PostgreSQL store's format 1, which postgres_format_2.sql adds to.
-- Each write is one statement, so a client that freezes never holds a row lock, and each can be
-- sent again after a lost connection without taking effect twice. Writers lock a run's row first, which makes its
-- positions rise in the order of their commits.
CREATE SCHEMA IF NOT EXISTS flowdeck;
SET LOCAL search_path = flowdeck;

CREATE TABLE about (format integer NOT NULL, id uuid NOT NULL DEFAULT gen_random_uuid());
INSERT INTO about (format) VALUES (1);

CREATE TABLE runs (
    number integer GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    id text COLLATE "C" NOT NULL UNIQUE,
    summary bytea,
    length bigint NOT NULL DEFAULT 1,
    commands integer NOT NULL DEFAULT 0,
    -- What all its workers have spent, for the budget.
    calls bigint NOT NULL DEFAULT 0,
    tokens bigint NOT NULL DEFAULT 0,
    cost float8 NOT NULL DEFAULT 0
);

-- `part` says whose replay needs the event: '' the runner's alone, a batch's name that batch's too, null everyone's.
CREATE TABLE events (
    run integer NOT NULL,
    position bigint NOT NULL,
    data bytea NOT NULL,
    part text,
    command uuid,
    stream bytea,
    PRIMARY KEY (run, position)
);
CREATE INDEX from_others ON events (run, position) WHERE command IS NOT NULL OR (part <> '' AND stream IS NULL);
CREATE INDEX of_batches ON events (run, part, position) WHERE part <> '';
CREATE INDEX for_everyone ON events (run, position) WHERE part IS NULL;
CREATE INDEX commands ON events (command) WHERE command IS NOT NULL;
CREATE INDEX streams ON events (run) WHERE stream IS NOT NULL;

CREATE TABLE pauses (
    id text COLLATE "C" PRIMARY KEY,
    number bigint GENERATED ALWAYS AS IDENTITY,
    run integer NOT NULL REFERENCES runs ON DELETE CASCADE,
    part text NOT NULL,
    state text NOT NULL,
    data bytea NOT NULL
);
CREATE INDEX pauses_of_run ON pauses (run);
CREATE INDEX open_pauses ON pauses (number) WHERE state = 'open';

-- Who may write: one row for each run, with the part '', and one for each batch of loop items that is on offer.
CREATE TABLE leases (
    run integer NOT NULL REFERENCES runs ON DELETE CASCADE,
    part text NOT NULL,
    holder uuid,
    -- When Temporal gave the work to its latest worker; null for a runner that holds an advisory lock instead.
    granted float8,
    appends bigint NOT NULL DEFAULT 0,
    calls_in_flight integer NOT NULL DEFAULT 0,
    batch bytea,
    winding_down boolean NOT NULL DEFAULT false,
    -- Why the batch's worker could not run it.
    refusal text,
    PRIMARY KEY (run, part)
);

-- What a loop's batches start from: its variables, and the like.
CREATE TABLE settings (
    run integer NOT NULL REFERENCES runs ON DELETE CASCADE,
    digest text NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (run, digest)
);

-- False: another run has this id.
CREATE FUNCTION create_run(_id text, _created bytea) RETURNS boolean LANGUAGE plpgsql SET search_path = flowdeck AS $$
DECLARE
    _run integer;
BEGIN
    INSERT INTO runs (id) VALUES (_id) ON CONFLICT DO NOTHING RETURNING number INTO _run;
    IF NOT FOUND THEN
        RETURN (SELECT data = _created FROM events JOIN runs ON number = run WHERE id = _id AND position = 1);
    END IF;
    INSERT INTO events (run, position, data) VALUES (_run, 1, _created);
    INSERT INTO leases (run, part) VALUES (_run, '');
    RETURN true;
END $$;

-- False: the pause is no longer open. Null: the run is gone.
CREATE FUNCTION send(_run integer, _command uuid, _data bytea, _pause text)
RETURNS boolean LANGUAGE plpgsql SET search_path = flowdeck AS $$
DECLARE
    _part text;
    _position bigint;
BEGIN
    PERFORM FROM runs WHERE number = _run FOR NO KEY UPDATE;
    IF NOT FOUND THEN
        RETURN NULL;
    ELSIF EXISTS (SELECT FROM events WHERE command = _command) THEN
        RETURN true;
    ELSIF _pause IS NOT NULL THEN
        UPDATE pauses SET state = 'answered' WHERE id = _pause AND state = 'open' RETURNING part INTO _part;
        IF NOT FOUND THEN
            RETURN false;
        END IF;
    END IF;
    UPDATE runs SET length = length + 1, commands = commands + 1, summary = NULL WHERE number = _run
        RETURNING length INTO _position;
    INSERT INTO events (run, position, data, part, command) VALUES (_run, _position, _data, _part, _command);
    PERFORM pg_notify('flowdeck_' || _run, '');
    RETURN true;
END $$;

-- False: the lease has passed to another. `_count` numbers this holder's appends. Each event comes with its effect
-- on the other tables, in `_kinds`, and with what that needs to know, in `_keys`.
CREATE FUNCTION append(
    _run integer, _part text, _holder uuid, _count bigint, _events bytea[], _kinds text[], _keys bytea[],
    _summary bytea, _calls bigint, _tokens bigint, _cost float8
) RETURNS boolean LANGUAGE plpgsql SET search_path = flowdeck AS $$
DECLARE
    _before bigint;
    _appends bigint;
    _event record;
BEGIN
    SELECT length INTO _before FROM runs WHERE number = _run FOR NO KEY UPDATE;
    SELECT appends INTO _appends FROM leases WHERE run = _run AND part = _part AND holder = _holder FOR UPDATE;
    IF NOT FOUND OR _appends >= _count THEN
        RETURN FOUND;
    END IF;
    UPDATE leases SET appends = _count WHERE run = _run AND part = _part;
    UPDATE runs SET length = length + cardinality(_events), calls = calls + _calls, tokens = tokens + _tokens,
        cost = cost + _cost WHERE number = _run;
    INSERT INTO events (run, position, data, part, stream)
        SELECT _run, _before + place, data, _part, CASE WHEN kind = 'stream' THEN key END
        FROM unnest(_events, _kinds, _keys) WITH ORDINALITY AS given (data, kind, key, place);
    FOR _event IN
        SELECT data, kind, key, encode(key, 'escape') AS name, _before + place AS position
        FROM unnest(_events, _kinds, _keys) WITH ORDINALITY AS given (data, kind, key, place)
        WHERE kind NOT IN ('', 'stream')
    LOOP
        CASE _event.kind
        WHEN 'stream_end' THEN
            DELETE FROM events WHERE run = _run AND stream = _event.key AND position + 0 < _event.position;
        WHEN 'open' THEN
            INSERT INTO pauses (id, run, part, state, data) VALUES (_event.name, _run, _part, 'open', _event.data)
                ON CONFLICT (id) DO UPDATE SET state = 'open', part = _part, data = excluded.data
                WHERE pauses.state = 'withdrawn';
        WHEN 'withdraw' THEN
            UPDATE pauses SET state = 'withdrawn' WHERE id = _event.name AND state = 'open';
        WHEN 'start' THEN
            UPDATE runs SET summary = NULL WHERE number = _run;
        WHEN 'stop', 'end' THEN
            UPDATE runs SET summary = _summary WHERE number = _run AND commands = _event.name::integer;
            DELETE FROM leases WHERE run = _run AND part <> '';
            DELETE FROM settings WHERE run = _run;
            UPDATE pauses SET state = 'withdrawn' WHERE run = _run AND state = 'open' AND _event.kind = 'end';
        END CASE;
    END LOOP;
    -- Commits that notify take turns across the whole server, and streamed text can wait for a follower's next look.
    IF NOT _kinds <@ ARRAY['stream'] THEN
        PERFORM pg_notify('flowdeck_' || _run, '');
    END IF;
    RETURN true;
END $$;

-- Sets how many model calls the holder has in flight. Gives what the run has spent, and the calls that others have
-- in flight. No row: the lease has passed to another.
CREATE FUNCTION reserve(_run integer, _holder uuid, _calls integer)
RETURNS TABLE (calls bigint, tokens bigint, cost float8, elsewhere bigint) LANGUAGE sql SET search_path = flowdeck AS $$
    SELECT FROM runs WHERE number = _run FOR NO KEY UPDATE;
    UPDATE leases SET calls_in_flight = _calls FROM runs WHERE run = _run AND holder = _holder AND number = _run
        RETURNING runs.calls, runs.tokens, runs.cost,
            (SELECT coalesce(sum(calls_in_flight), 0) FROM leases WHERE run = _run AND holder <> _holder);
$$;

CREATE FUNCTION delete_run(_run integer) RETURNS void LANGUAGE sql SET search_path = flowdeck AS $$
    DELETE FROM runs WHERE number = _run;
    DELETE FROM events WHERE run = _run;
$$;
