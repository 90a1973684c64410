-- As sqlite/layout.py. The map itself is opaque here: the caller works out what it changes.

CREATE FUNCTION map_state(version bigint, changed boolean) RETURNS json LANGUAGE sql AS $$
    SELECT json_build_array(
        'MapState', changed, NOT EXISTS (SELECT FROM regions WHERE settled <> version), base64(goal),
        stored_generation())
    FROM world
$$;

CREATE FUNCTION change_map(
    version bigint, packed bytea, added bigint[], retired bigint[], successor bigint, at_tick bigint
) RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    gone bigint;
    left_behind bigint[];
BEGIN
    IF EXISTS (SELECT FROM regions WHERE settled <> version) THEN
        RETURN map_state(version, false);
    END IF;
    UPDATE world SET regions = packed;
    INSERT INTO regions
    SELECT id, stored_generation() * limit_of('epochs_per_generation'), NULL, at_tick, 0
    FROM unnest(added) id;
    FOREACH gone IN ARRAY retired LOOP
        left_behind := ARRAY(SELECT id FROM entities WHERE owner = gone ORDER BY id);
        UPDATE entities SET owner = successor, arrives = at_tick, hop = hop + 1 WHERE owner = gone;
        UPDATE mail SET owner = successor WHERE target = ANY(left_behind);
        PERFORM place_member(id, successor, at_tick, NULL) FROM unnest(left_behind) id;
        DELETE FROM group_links WHERE region = gone;
        DELETE FROM regions WHERE id = gone;
    END LOOP;
    RETURN map_state(version + 1, true);
END $$;
