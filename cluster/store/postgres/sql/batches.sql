-- The one call that a running store makes. wire.py writes the requests and reads the answers.

CREATE FUNCTION answer(r jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    CASE r->>0
    WHEN 'commit' THEN
        RETURN commit_tick(
            (r->1)::bigint, (r->2)::bigint, (r->3)::bigint, (r->4)::bigint, (r->5)::boolean, r->6,
            bytes(r->7->>0), (r->7->>1)::bigint, (r->7->>2)::bigint, (r->8)::boolean, (r->9)::bigint);
    WHEN 'open' THEN
        RETURN open_region((r->1)::bigint, bytes(r->>2));
    WHEN 'login' THEN
        RETURN login(r->>1, bytes(r->>2), bytes(r->>3), (r->4)::boolean, (r->5)::bigint);
    WHEN 'resume' THEN
        RETURN resume((r->1)::bigint, bytes(r->>2), bytes(r->>3), (r->4)::bigint);
    WHEN 'locate' THEN
        RETURN locate(r->1);
    WHEN 'change_map' THEN
        RETURN change_map((r->1)::bigint, bytes(r->>2), numbers(r->3), numbers(r->4),
            (r->5)::bigint, (r->6)::bigint);
    WHEN 'set_goal' THEN
        UPDATE world SET goal = bytes(r->>2);
        RETURN map_state((r->1)::bigint, false);
    WHEN 'ask_map' THEN
        RETURN map_state((r->1)::bigint, false);
    END CASE;
END $$;

-- Only a fault of the request itself is caught. Any other, such as a full disk, fails the batch.
CREATE FUNCTION answer_alone(request text) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    RETURN answer(request::jsonb);
EXCEPTION
    WHEN SQLSTATE 'WS001' THEN
        RETURN '["NotOwned"]';
    WHEN data_exception OR integrity_constraint_violation OR program_limit_exceeded THEN
        RETURN json_build_array('Unstorable', SQLERRM);
END $$;

-- `requests` has one on each line, and `homes` are the regions that take new entities.
-- Returns [dropped mail, answers], or NULL to a process that has lost the lease.
CREATE FUNCTION serve(process text, homes text, requests text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
    lines text[] := string_to_array(requests, E'\n');
    answers json;
BEGIN
    UPDATE lease SET batches = batches + 1, renewed = CASE WHEN run <> '' THEN now() END
    WHERE holder = process;
    IF NOT FOUND THEN
        RETURN NULL;
    END IF;
    PERFORM set_config('worldshard.homes', homes, true),
        set_config('worldshard.dropped', '[0, 0, []]', true);
    BEGIN  -- A savepoint for each request would use up a transaction id for each.
        SELECT json_agg(answer(line::jsonb)) INTO answers FROM unnest(lines) line;
    EXCEPTION
        WHEN SQLSTATE 'WS001' OR data_exception OR integrity_constraint_violation
            OR program_limit_exceeded
        THEN SELECT json_agg(answer_alone(line)) INTO answers FROM unnest(lines) line;
    END;
    RETURN json_build_array(current_setting('worldshard.dropped')::json, coalesce(answers, '[]'));
END $$;
