/**
 * The schema's history: migration `n` takes it from version `n` to `n + 1`. One that has been released never changes.
 *
 * Text is kept as `bytea`, which holds NUL, and compares byte by byte whatever the database's encoding and collation.
 * The work is done in functions because Postgres keeps their plans, behind a pooler too. Their settings stop it from
 * keeping a plan that suited a table while it was empty.
 */

const PLANNING = `
  SET search_path FROM CURRENT SET plan_cache_mode = force_generic_plan SET jit = off
  SET enable_seqscan = off SET enable_bitmapscan = off SET enable_hashjoin = off SET enable_mergejoin = off`;

const TABLES = `
  CREATE TABLE sessions (
    agent bytea NOT NULL,
    id bytea NOT NULL,
    key bigint GENERATED ALWAYS AS IDENTITY,
    length integer NOT NULL,
    created_at bigint NOT NULL,
    updated_at bigint NOT NULL,
    PRIMARY KEY (agent, id)
  );
  CREATE INDEX sessions_by_age ON sessions (updated_at);
  CREATE TABLE transcripts (
    session bigint NOT NULL,
    seq integer NOT NULL,
    size integer NOT NULL,
    record bytea NOT NULL,
    PRIMARY KEY (session, seq)
  );
  CREATE TABLE keyed_records (
    owner bytea NOT NULL,
    collection bytea NOT NULL,
    key bytea NOT NULL,
    value bytea NOT NULL,
    PRIMARY KEY (owner, collection, key)
  );
  CREATE TABLE writers (id uuid PRIMARY KEY, batch bigint NOT NULL, outcomes jsonb, seen_at timestamptz NOT NULL);
  CREATE TYPE request AS (
    n integer, op text, owner bytea, collection bytea, key bytea, seq bigint, take bigint,
    starts integer[], lengths integer[], sizes integer[], created_at bigint, updated_at bigint
  );`;

/** A request's texts are the parts of `texts` that its `starts` and `lengths` mark out. */
const WRITE_ONE = `
  CREATE FUNCTION write_one(r request, texts bytea) RETURNS integer LANGUAGE plpgsql AS $$
  DECLARE
    now_ms bigint := floor(extract(epoch FROM clock_timestamp()) * 1000);
    target bigint;
    doomed bigint[];
    changed integer := 0;
  BEGIN
    CASE r.op
    WHEN 'append' THEN
      IF cardinality(r.sizes) = 0 THEN
        RETURN (coalesce((SELECT length FROM sessions WHERE agent = r.owner AND id = r.key), 0) = r.seq)::integer;
      ELSIF r.seq = 0 THEN
        INSERT INTO sessions (agent, id, length, created_at, updated_at)
        VALUES (r.owner, r.key, cardinality(r.sizes), coalesce(r.created_at, now_ms), coalesce(r.updated_at, now_ms))
        ON CONFLICT DO NOTHING RETURNING key INTO target;
      ELSE
        UPDATE sessions SET length = length + cardinality(r.sizes), updated_at = coalesce(r.updated_at, now_ms)
        WHERE agent = r.owner AND id = r.key AND length = r.seq RETURNING key INTO target;
      END IF;
      IF target IS NULL THEN RETURN 0; END IF;
      INSERT INTO transcripts SELECT target, r.seq + t.n - 1, t.size, substr(texts, t.start, t.length)
      FROM unnest(r.starts, r.lengths, r.sizes) WITH ORDINALITY t (start, length, size, n);
      RETURN 1;
    WHEN 'putRecord' THEN
      INSERT INTO keyed_records VALUES (r.owner, r.collection, r.key, substr(texts, r.starts[1], r.lengths[1]))
      ON CONFLICT (owner, collection, key) DO UPDATE SET value = excluded.value;
      RETURN 1;
    WHEN 'addRecord' THEN
      INSERT INTO keyed_records VALUES (r.owner, r.collection, r.key, substr(texts, r.starts[1], r.lengths[1]))
      ON CONFLICT DO NOTHING;
      RETURN FOUND::integer;
    WHEN 'deleteRecord' THEN
      DELETE FROM keyed_records WHERE owner = r.owner AND collection = r.collection AND key = r.key;
      RETURN FOUND::integer;
    WHEN 'deleteSession' THEN
      WITH gone AS (DELETE FROM sessions WHERE agent = r.owner AND id = r.key RETURNING key)
      SELECT array_agg(key) INTO doomed FROM gone;
    WHEN 'expireSessions' THEN
      WITH old AS MATERIALIZED (
        SELECT agent, id FROM sessions WHERE updated_at < r.updated_at
        ORDER BY updated_at LIMIT r.take FOR UPDATE SKIP LOCKED
      ), gone AS (DELETE FROM sessions s USING old WHERE (s.agent, s.id) = (old.agent, old.id) RETURNING s.key)
      SELECT array_agg(key) INTO doomed FROM gone;
    WHEN 'purge' THEN
      WITH gone AS (
        DELETE FROM sessions WHERE agent = r.owner
        AND id = ANY (ARRAY(SELECT id FROM sessions WHERE agent = r.owner ORDER BY id LIMIT r.take FOR UPDATE))
        RETURNING key
      ) SELECT array_agg(key) INTO doomed FROM gone;
      WITH owned AS MATERIALIZED (
        SELECT collection, key FROM keyed_records WHERE owner = r.owner ORDER BY collection, key LIMIT r.take FOR UPDATE
      ) DELETE FROM keyed_records k USING owned o WHERE (k.owner, k.collection, k.key) = (r.owner, o.collection, o.key);
      GET DIAGNOSTICS changed = ROW_COUNT;
    END CASE;
    DELETE FROM transcripts WHERE session = ANY (doomed);
    RETURN changed + coalesce(cardinality(doomed), 0);
  END $$;`;

/**
 * Each outcome is a count, or an error's message. A writer numbers its batches and sends one at a time, so its row in
 * `writers` tells a batch that is sent again, which gets its first outcomes, and one that arrives late, which does
 * nothing. All writers lock rows in one order, so none can deadlock with another.
 */
const WRITE_BATCH = `
  CREATE FUNCTION write_batch(writer uuid, number bigint, batch jsonb, texts bytea)
  RETURNS jsonb LANGUAGE plpgsql AS $$
  DECLARE
    requests request[] := ARRAY(
      SELECT q FROM jsonb_populate_recordset(NULL::request, batch) q
      ORDER BY q.owner, q.collection NULLS FIRST, q.key, q.n
    );
    results jsonb[] := array_fill(NULL::jsonb, ARRAY[cardinality(requests)]);
    r request;
  BEGIN
    INSERT INTO writers VALUES (writer, number, NULL, now())
    ON CONFLICT (id) DO UPDATE SET batch = number, seen_at = now() WHERE writers.batch < number;
    IF NOT FOUND THEN RETURN (SELECT outcomes FROM writers WHERE id = writer); END IF;
    BEGIN
      FOREACH r IN ARRAY requests LOOP results[r.n + 1] := to_jsonb(write_one(r, texts)); END LOOP;
    EXCEPTION WHEN OTHERS THEN
      -- A subtransaction for each write is costly, so it is only for finding the writes at fault.
      FOREACH r IN ARRAY requests LOOP
        BEGIN
          results[r.n + 1] := to_jsonb(write_one(r, texts));
        EXCEPTION
          WHEN transaction_rollback OR lock_not_available THEN RAISE;
          WHEN OTHERS THEN results[r.n + 1] := to_jsonb(SQLERRM);
        END;
      END LOOP;
    END;
    UPDATE writers SET outcomes = to_jsonb(results) WHERE id = writer;
    RETURN to_jsonb(results);
  END $$ ${PLANNING};`;

/**
 * Being STABLE, it reads one snapshot. A `read` gives a row with its first sequence number and its size, and then its
 * records, unless they are over `largest`.
 */
const READ_BATCH = `
  CREATE FUNCTION read_batch(batch jsonb, largest bigint)
  RETURNS TABLE (n integer, a float8, b float8, name bytea, body bytea) LANGUAGE plpgsql STABLE AS $$
  #variable_conflict use_column
  DECLARE
    r request;
    target bigint;
    total bigint;
    head bigint;
    tail bigint;
  BEGIN
    FOR r IN SELECT * FROM jsonb_populate_recordset(NULL::request, batch) LOOP
      CASE r.op
      WHEN 'read' THEN
        SELECT key, length INTO target, total FROM sessions WHERE agent = r.owner AND id = r.key;
        total := coalesce(total, 0);
        head := CASE WHEN r.seq < 0 THEN greatest(total + r.seq, 0) ELSE least(r.seq, total) END;
        tail := least(head + r.take, total);
        n := r.n; a := head; b := 0;
        IF head < tail THEN
          SELECT sum(size) INTO b FROM transcripts WHERE session = target AND seq >= head AND seq < tail;
        END IF;
        RETURN NEXT;
        CONTINUE WHEN head >= tail OR b > largest;
        RETURN QUERY SELECT r.n, NULL::float8, NULL::float8, NULL::bytea, record FROM transcripts
        WHERE session = target AND seq >= head AND seq < tail ORDER BY seq;
      WHEN 'listSessions' THEN
        RETURN QUERY SELECT r.n, created_at::float8, updated_at::float8, id, NULL::bytea FROM sessions
        WHERE agent = r.owner AND id >= r.key ORDER BY id LIMIT r.take;
      WHEN 'getRecord' THEN
        RETURN QUERY SELECT r.n, NULL::float8, NULL::float8, NULL::bytea, value FROM keyed_records
        WHERE owner = r.owner AND collection = r.collection AND key = r.key;
      WHEN 'listRecords' THEN
        RETURN QUERY SELECT r.n, NULL::float8, NULL::float8, key, value FROM keyed_records
        WHERE owner = r.owner AND collection = r.collection AND key >= r.key ORDER BY key LIMIT r.take;
      END CASE;
    END LOOP;
  END $$ ${PLANNING};`;

export const MIGRATIONS: readonly string[] = [TABLES + WRITE_ONE + WRITE_BATCH + READ_BATCH];
