-- As sqlite/store.py.
--
-- Rows are found by "= ANY(ids)" and never by a join, which may be planned as a scan while a table
-- is small. "owner IS NOT DISTINCT FROM" keeps a search by id off the index of owners.

CREATE FUNCTION open_region(here bigint, process bytea) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    ids json := reserve_ids();
BEGIN
    UPDATE regions SET epoch = epoch + 1, nonce = process
    WHERE id = here AND nonce IS DISTINCT FROM process;
    IF FOUND THEN
        PERFORM restate_links(here);
    END IF;
    RETURN (
        SELECT json_build_array('Loaded', r.epoch, r.tick, ids, w.populated, (
            SELECT coalesce(json_agg(json_build_array(
                e.id, e.owner, e.hop, coalesce((SELECT session FROM accounts WHERE entity = e.id), 0),
                base64(e.leg), base64(e.state)
            ) ORDER BY e.id), '[]')
            FROM entities e WHERE e.owner = here AND e.arrives IS NULL))
        FROM regions r, world w WHERE r.id = here);
END $$;

CREATE FUNCTION require_owned(written bigint, wanted bigint) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF written <> wanted THEN
        RAISE EXCEPTION 'not owned' USING ERRCODE = 'WS001';
    END IF;
END $$;

-- `records` has [id, owner, hop, session, leg, state] by id.
CREATE FUNCTION write_records(here bigint, at_tick bigint, records jsonb, staying boolean)
RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    ids bigint[] := keys_of(records);
    updated bigint;
    inserted bigint;
BEGIN
    IF staying THEN
        UPDATE entities SET leg = bytes(records->id::text->>4), state = bytes(records->id::text->>5)
        WHERE id = ANY(ids) AND owner IS NOT DISTINCT FROM here;
    ELSE
        UPDATE entities SET (owner, home, arrives, hop, leg, state) = (
            SELECT (r->>1)::bigint, here, CASE WHEN r->>1 IS NOT NULL THEN at_tick END,
                (r->2)::bigint, bytes(r->>4), bytes(r->>5)
            FROM (SELECT records->id::text) AS record(r))
        WHERE id = ANY(ids) AND owner IS NOT DISTINCT FROM here;
    END IF;
    GET DIAGNOSTICS updated = ROW_COUNT;
    IF updated < cardinality(ids) THEN
        INSERT INTO entities
        SELECT (r->0)::bigint, (r->>1)::bigint, here,
            CASE WHEN (r->>1)::bigint <> here THEN at_tick END,
            (r->2)::bigint, bytes(r->>4), bytes(r->>5)
        FROM jsonb_each(records) AS listed(key, r)
        ON CONFLICT DO NOTHING;
        GET DIAGNOSTICS inserted = ROW_COUNT;
        PERFORM require_owned(updated + inserted, cardinality(ids));
    END IF;
END $$;

-- Each is [id, owner, session, whether it has a state, its groups if they changed]. Only those
-- that log out or are in groups are taken one by one, because there the order matters.
CREATE FUNCTION follow_moves(at_tick bigint, moves jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    move jsonb;
BEGIN
    FOR move IN
        SELECT m FROM jsonb_array_elements(moves) m
        WHERE m->>1 IS NULL OR m->4 <> 'null'
            OR (SELECT true FROM members WHERE entity = (m->0)::bigint LIMIT 1)
    LOOP
        PERFORM place_member((move->0)::bigint, (move->>1)::bigint, at_tick,
            CASE WHEN move->4 <> 'null' THEN ARRAY(SELECT jsonb_array_elements_text(move->4)) END);
        IF move->>1 IS NULL THEN
            PERFORM logged_out((move->0)::bigint, (move->2)::bigint, (move->3)::boolean, at_tick);
        END IF;
    END LOOP;
END $$;

CREATE FUNCTION destroy(here bigint, at_tick bigint, ids bigint[]) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    strangers bigint;
BEGIN
    WITH gone AS (DELETE FROM entities WHERE id = ANY(ids) RETURNING owner)
    SELECT count(*) INTO strangers FROM gone WHERE owner IS DISTINCT FROM here;
    PERFORM require_owned(strangers, 0);
    PERFORM forget_names(ids);
    PERFORM place_member(id, NULL, at_tick, '{}') FROM unnest(ids) id
    WHERE (SELECT true FROM members WHERE entity = id LIMIT 1);
    PERFORM turn_back(id, true) FROM unnest(ids) id
    WHERE (SELECT true FROM mail WHERE target = id LIMIT 1);
END $$;

-- A part that is empty is left out of `c`.
CREATE FUNCTION apply_changes(here bigint, at_tick bigint, c jsonb) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    written bigint;
    part jsonb;
    ids bigint[];
BEGIN
    IF c ? 'adopted' THEN
        ids := numbers(c->'adopted');
        UPDATE entities SET arrives = NULL WHERE id = ANY(ids) AND owner IS NOT DISTINCT FROM here;
        GET DIAGNOSTICS written = ROW_COUNT;
        PERFORM require_owned(written, cardinality(ids));
    END IF;
    IF c ? 'walks' THEN
        part := c->'walks';
        ids := keys_of(part);
        UPDATE entities SET leg = bytes(part->>id::text)
        WHERE id = ANY(ids) AND owner IS NOT DISTINCT FROM here;
        GET DIAGNOSTICS written = ROW_COUNT;
        PERFORM require_owned(written, cardinality(ids));
    END IF;
    IF c ? 'consumed' THEN
        ids := numbers(c->'consumed');
        DELETE FROM mail WHERE number = ANY(ids) AND owner IS NOT DISTINCT FROM here;
        GET DIAGNOSTICS written = ROW_COUNT;
        PERFORM require_owned(written, cardinality(ids));
    END IF;
    IF c ? 'followed' THEN
        ids := numbers(c->'followed');
        DELETE FROM group_links WHERE number = ANY(ids);
    END IF;
    IF c ? 'staying' THEN
        PERFORM write_records(here, at_tick, c->'staying', true);
    END IF;
    IF c ? 'leaving' THEN
        part := c->'leaving';
        ids := keys_of(part);
        PERFORM write_records(here, at_tick, part, false);
        UPDATE mail SET owner = (part->target::text->>1)::bigint
        WHERE target = ANY(ids) AND part->target::text->>1 IS NOT NULL;
    END IF;
    IF c ? 'moves' THEN
        PERFORM follow_moves(at_tick, c->'moves');
    END IF;
    IF c ? 'destroyed' THEN
        PERFORM destroy(here, at_tick, numbers(c->'destroyed'));
    END IF;
    IF c ? 'sent' THEN
        PERFORM post(c->'sent', coalesce(c->'services', '{}'), at_tick);
    END IF;
    IF c ? 'populated' THEN
        UPDATE world SET populated = true;
    END IF;
END $$;

CREATE FUNCTION arrivals_of(here bigint, most bigint) RETURNS TABLE (arrivals json)
LANGUAGE sql STABLE AS $$
    SELECT coalesce(json_agg(json_build_array(json_build_array(
        id, owner, hop, coalesce((SELECT session FROM accounts WHERE entity = id), 0),
        base64(leg), base64(state)), arrives) ORDER BY arrives, id), '[]')
    FROM (
        SELECT * FROM entities WHERE owner = here AND arrives IS NOT NULL
        ORDER BY arrives, id LIMIT most) e
$$;

-- `process`, `last_tick` and `ids_end` are what was last acknowledged to the region, or NULL.
CREATE FUNCTION commit_tick(
    here bigint, its_epoch bigint, at_tick bigint, settled_in bigint, want_ids boolean, c jsonb,
    process bytea, last_tick bigint, ids_end bigint, proves_loss boolean, ticks_behind bigint
) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    ids json;
    stored regions;
    most_arrivals bigint := limit_of('arrivals_per_commit');
    most_mail bigint := limit_of('mail_per_commit');
    held bigint[] := CASE WHEN c ? 'held' THEN numbers(c->'held') ELSE '{}' END;
BEGIN
    IF ids_end > 0 THEN
        proves_loss := proves_loss OR ids_end > (SELECT next_id FROM world);
    END IF;
    IF proves_loss THEN
        RETURN fence_all(its_epoch, ticks_behind);
    END IF;
    UPDATE regions SET tick = at_tick, settled = settled_in
    WHERE id = here AND epoch = its_epoch AND tick < at_tick
        AND (process IS NULL OR nonce = process AND tick >= last_tick);
    IF NOT FOUND THEN
        SELECT * INTO stored FROM regions WHERE id = here;
        IF NOT FOUND OR its_epoch > stored.epoch OR last_tick > stored.tick
            OR its_epoch = stored.epoch AND process IS NOT NULL
                AND process IS DISTINCT FROM stored.nonce
            OR its_epoch / limit_of('epochs_per_generation') < stored_generation()
        THEN
            RETURN fence_all(its_epoch, ticks_behind);
        ELSIF its_epoch <> stored.epoch THEN
            RETURN '["TakenOver"]';
        END IF;
    ELSIF c <> '{}' THEN
        PERFORM apply_changes(here, at_tick, c);
    END IF;
    IF want_ids THEN
        ids := reserve_ids();
    END IF;
    RETURN json_build_array('Stored', ids,
        (SELECT arrivals FROM arrivals_of(here, most_arrivals)),
        (SELECT coalesce(json_agg(json_build_array(
                sender, target, handler, base64(arguments), purpose, base64(sequel), name, returned,
                number) ORDER BY number), '[]')
            FROM (
                SELECT *, sum(octet_length(arguments) + octet_length(sequel)) OVER (
                    ORDER BY number + 0 ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS ahead
                FROM mail WHERE owner = here AND target <> ALL(held)
                ORDER BY number + 0 LIMIT most_mail) m
            WHERE coalesce(ahead, 0) <= limit_of('bytes_per_commit')),
        (SELECT coalesce(json_agg(
                json_build_array(name, peer, linked, tick, number) ORDER BY number), '[]')
            FROM group_links WHERE region = here));
END $$;
