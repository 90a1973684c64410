-- As sqlite/rollback.py.

CREATE FUNCTION stored_generation() RETURNS bigint LANGUAGE sql STABLE
AS $$ SELECT max(epoch) / limit_of('epochs_per_generation') FROM regions $$;

-- The answer to a commit that knows of something that the database does not have.
CREATE FUNCTION fence_all(its_epoch bigint, ticks_behind bigint) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    generation bigint := its_epoch / limit_of('epochs_per_generation') + 1;
    stored bigint;
BEGIN
    PERFORM FROM world FOR UPDATE;  -- so that only one writer starts the generation
    stored := stored_generation();
    IF generation <= stored THEN
        RETURN '["RolledBack", null]';
    END IF;
    UPDATE regions SET epoch = generation * limit_of('epochs_per_generation'), nonce = NULL;
    UPDATE world SET next_id = next_id + (generation - stored) * limit_of('ids_per_generation'),
        origin = origin - ticks_behind / tick_rate;
    RETURN json_build_array('RolledBack', generation);
END $$;
