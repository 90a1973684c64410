-- As sqlite/inboxes.py. The purposes are 0 message, 1 request, 2 reply, 3 event and 4 lookup.

-- `reason` names one that the connection has set. The row is as format.stored_handler has it.
CREATE FUNCTION turned_back(m mail, reason text) RETURNS mail LANGUAGE sql STABLE AS $$
    SELECT CASE WHEN m.returned THEN m ELSE (
        NULL, NULL, m.target, m.sender, m.handler || E'\n' || current_setting('worldshard.' || reason),
        m.arguments, m.purpose, m.sequel, m.name, true)::mail END
$$;

-- Returns those that are refused, turned back. An inbox that has refused one for want of room stays
-- full, so a letter's place among those that it would otherwise take decides.
CREATE FUNCTION deliver(letters mail[]) RETURNS mail[] LANGUAGE plpgsql AS $$
DECLARE
    refused mail[];
BEGIN
    WITH sorted AS (
        SELECT l.*, l.returned OR l.purpose = 2 AS urgent
        FROM unnest(letters) WITH ORDINALITY l
    ), inboxes AS MATERIALIZED (
        SELECT e.id, e.owner, (SELECT count(*) FROM mail WHERE target = e.id) AS held,
            limit_of(CASE WHEN e.owner IS NULL THEN 'offline_inbox' ELSE 'inbox' END) AS room
        FROM entities e
        WHERE e.id = ANY(ARRAY(SELECT target FROM sorted)) AND octet_length(e.state) > 0
    ), matched AS (
        SELECT s.*, i.owner AS region, i.room - i.held AS room, i.id IS NULL AS absent,
            i.id IS NOT NULL AND (urgent OR i.owner IS NOT NULL OR purpose NOT IN (1, 3)) AS fit
        FROM sorted s FULL JOIN inboxes i ON i.id = s.target  -- FULL, so that it is never a loop
    ), judged AS (
        SELECT *, fit AND (urgent OR room >= count(*) FILTER (WHERE fit)
            OVER (PARTITION BY target ORDER BY ordinality)) AS taken
        FROM matched
    ), stored AS (
        INSERT INTO mail (owner, sender, target, handler, arguments, purpose, sequel, name, returned)
        SELECT region, sender, target, handler, arguments, purpose, sequel, name, returned
        FROM judged WHERE taken ORDER BY ordinality
    )
    SELECT array_agg(turned_back(
        (NULL, NULL, sender, target, handler, arguments, purpose, sequel, name, returned)::mail,
        CASE
            WHEN fit THEN 'inbox_full'
            WHEN NOT absent THEN 'logged_out'
            WHEN target <> 0 OR name = '' THEN 'gone'
            WHEN purpose = 3 THEN 'no_members'
            ELSE 'no_such_name'
        END) ORDER BY ordinality)
    INTO refused FROM judged WHERE NOT taken;
    RETURN refused;
END $$;

-- Notes [messages, events, an example of each kind] in a setting, which is rolled back with a request.
CREATE FUNCTION drop_mail(letters mail[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    earlier jsonb := current_setting('worldshard.dropped');
    events bigint := (SELECT count(*) FROM unnest(letters) WHERE purpose = 3);
BEGIN
    PERFORM set_config('worldshard.dropped', jsonb_build_array(
        (earlier->0)::bigint + cardinality(letters) - events,
        (earlier->1)::bigint + events,
        (SELECT jsonb_agg(example) FROM (
            SELECT DISTINCT ON (example->2, example->4) example FROM (
                SELECT jsonb_array_elements(earlier->2)
                UNION ALL
                SELECT jsonb_build_array(sender, target, handler, '', purpose, '', name, true)
                FROM unnest(letters)) AS every(example)
            LIMIT limit_of('dropped_examples')) kinds))::text, true);
END $$;

-- They have been turned back. Events go no further, and nor does mail whose sender is gone.
CREATE FUNCTION send_back(letters mail[]) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    lost mail[];
BEGIN
    IF letters IS NULL THEN
        RETURN;
    END IF;
    lost := ARRAY(SELECT l FROM unnest(letters) l WHERE purpose = 3)
        || deliver(ARRAY(SELECT l FROM unnest(letters) l WHERE purpose <> 3));
    IF cardinality(lost) > 0 THEN
        PERFORM drop_mail(lost);
    END IF;
END $$;

-- Returns the inbox of an entity that is no more, or just what needs a player who is online.
CREATE FUNCTION turn_back(entity bigint, everything boolean) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
    letters mail[];
BEGIN
    WITH taken AS (
        DELETE FROM mail WHERE target = entity AND (everything OR NOT returned AND purpose IN (1, 3))
        RETURNING mail AS letter, number)
    SELECT array_agg(
        turned_back(letter, CASE WHEN everything THEN 'gone' ELSE 'logged_out' END) ORDER BY number)
    INTO letters FROM taken;
    PERFORM send_back(letters);
END $$;

CREATE FUNCTION post(sent jsonb, new_services jsonb, at_tick bigint) RETURNS void
LANGUAGE plpgsql AS $$
DECLARE
    letters mail[] := ARRAY(
        SELECT (NULL, NULL, (m->0)::bigint, (m->1)::bigint, concat_ws(E'\n', m->>2, m->>9),
            bytes(m->>3), (m->4)::bigint, bytes(m->>5), m->>6, (m->7)::boolean)::mail
        FROM jsonb_array_elements(sent) m);
BEGIN
    IF EXISTS (SELECT FROM unnest(letters) WHERE target = 0 AND name <> '' AND NOT returned) THEN
        letters := addressed(letters, new_services, at_tick);
    END IF;
    PERFORM send_back(deliver(letters));
END $$;

-- The mail with ids in place of names.
CREATE FUNCTION addressed(letters mail[], new_services jsonb, at_tick bigint) RETURNS mail[]
LANGUAGE plpgsql AS $$
DECLARE
    address text;
BEGIN
    FOR address IN
        SELECT name FROM unnest(letters) WITH ORDINALITY
        WHERE target = 0 AND name <> '' AND NOT returned AND purpose <> 3 AND new_services ? name
        GROUP BY name ORDER BY min(ordinality)
    LOOP
        PERFORM ensure_service(address, bytes(new_services->>address), at_tick);
    END LOOP;
    RETURN ARRAY(
        SELECT CASE WHEN way = 'lookup'
            THEN (NULL, NULL, 0, l.sender, '', '\x92c0'::bytea || msgpack_id(player_named(l.name)),
                2, l.sequel, '', false)::mail
            ELSE (NULL, NULL, l.sender,
                CASE way
                    WHEN 'id' THEN l.target
                    WHEN 'group' THEN coalesce(m.entity, 0)
                    WHEN 'service' THEN (SELECT s.entity FROM services s WHERE s.name = l.name)
                    ELSE coalesce(player_named(l.name), 0)
                END, l.handler, l.arguments, l.purpose, l.sequel, l.name, l.returned)::mail
            END
        FROM unnest(letters) WITH ORDINALITY l
        CROSS JOIN LATERAL (SELECT CASE
            WHEN l.target <> 0 OR l.name = '' OR l.returned THEN 'id'
            WHEN l.purpose = 3 THEN 'group'
            WHEN new_services ? l.name THEN 'service'
            WHEN l.purpose = 4 THEN 'lookup'
            ELSE 'player' END) ways(way)
        LEFT JOIN LATERAL (
            SELECT * FROM members_of(l.name) WHERE way = 'group' AND region IS NOT NULL OFFSET 0
        ) m ON true
        ORDER BY l.ordinality, m.region, m.entity);
END $$;
