-- As sqlite/accounts.py.

CREATE FUNCTION wake(player bigint, at_tick bigint) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
    here bigint;
BEGIN
    UPDATE entities SET owner = home_for(id, home), arrives = at_tick, hop = hop + 1
    WHERE id = player RETURNING owner INTO here;
    UPDATE mail SET owner = here WHERE target = player;
    PERFORM place_member(player, here, at_tick, NULL);
    RETURN here;
END $$;

CREATE FUNCTION logged_out(player bigint, known_session bigint, admitted boolean, at_tick bigint)
RETURNS void LANGUAGE plpgsql AS $$
BEGIN
    IF (SELECT session FROM accounts WHERE entity = player) > known_session THEN
        PERFORM wake(player, at_tick);  -- it logged in again before its region knew
    ELSIF admitted THEN
        UPDATE mail SET owner = NULL WHERE target = player;
        PERFORM turn_back(player, false);
    ELSE
        DELETE FROM entities WHERE id = player;
        PERFORM forget_names(ARRAY[player]);
    END IF;
END $$;

CREATE FUNCTION with_nonce(nonces bytea[], nonce bytea) RETURNS bytea[] LANGUAGE sql STABLE
AS $$ SELECT (nonce || nonces)[:limit_of('remembered_connections')] $$;

CREATE FUNCTION login(account text, nonce bytea, digest bytea, unvetted boolean, at_tick bigint)
RETURNS json LANGUAGE plpgsql AS $$
DECLARE
    a accounts;
    here bigint;
BEGIN
    SELECT * INTO a FROM accounts WHERE name = account;
    IF NOT FOUND THEN
        INSERT INTO accounts VALUES (new_entity(), account, 0, 0, '', '{}') RETURNING * INTO a;
    END IF;
    SELECT owner INTO here FROM entities WHERE id = a.entity;
    IF a.secret <> digest THEN
        IF nonce = ANY(a.nonces) THEN
            RETURN json_build_array('LoginDenied', base64(nonce), 'replaced');
        ELSIF unvetted AND here IS NOT NULL THEN
            RETURN json_build_array('Occupied', base64(nonce), a.entity, here);
        END IF;
        UPDATE accounts SET session = greatest(ticket + 1, at_tick),
            ticket = greatest(ticket + 1, at_tick), secret = digest, nonces = with_nonce(nonces, nonce)
        WHERE entity = a.entity RETURNING * INTO a;
    ELSIF here IS NULL THEN
        RETURN json_build_array('LoginDenied', base64(nonce), 'expired');
    END IF;
    here := coalesce(here, wake(a.entity, at_tick));
    RETURN json_build_array('LoggedIn', base64(nonce), a.entity, a.session, a.session, here);
END $$;

CREATE FUNCTION resume(player bigint, nonce bytea, digest bytea, at_tick bigint) RETURNS json
LANGUAGE plpgsql AS $$
DECLARE
    a accounts;
    here bigint;
BEGIN
    SELECT * INTO a FROM accounts WHERE entity = player;
    SELECT owner INTO here FROM entities WHERE id = a.entity;
    IF here IS NULL THEN
        RETURN json_build_array('LoginDenied', base64(nonce), 'expired');
    ELSIF a.secret <> digest THEN
        RETURN json_build_array('LoginDenied', base64(nonce), 'replaced');
    ELSIF nonce <> ALL(a.nonces) THEN
        UPDATE accounts SET ticket = greatest(ticket + 1, at_tick), nonces = with_nonce(nonces, nonce)
        WHERE entity = player RETURNING * INTO a;
    ELSIF nonce <> a.nonces[1] THEN
        RETURN json_build_array('LoginDenied', base64(nonce), 'superseded');
    END IF;
    RETURN json_build_array('LoggedIn', base64(nonce), player, a.session, a.ticket, here);
END $$;

CREATE FUNCTION locate(claims jsonb) RETURNS json LANGUAGE plpgsql AS $$
BEGIN
    RETURN (
        SELECT json_build_array('Located', coalesce(json_agg(json_build_array(
            c->0, c->2, CASE WHEN ending IS NULL THEN e.owner END, ending) ORDER BY n), '[]'))
        FROM jsonb_array_elements(claims) WITH ORDINALITY AS listed(c, n)
        LEFT JOIN LATERAL (SELECT * FROM accounts WHERE entity = (c->0)::bigint OFFSET 0) a ON true
        LEFT JOIN LATERAL (SELECT owner FROM entities WHERE id = a.entity OFFSET 0) e ON true
        CROSS JOIN LATERAL (SELECT CASE
            WHEN e.owner IS NULL OR a.ticket < (c->2)::numeric THEN 'expired'
            WHEN a.session <> (c->1)::numeric THEN 'replaced'
            WHEN a.ticket <> (c->2)::numeric THEN 'superseded' END) endings(ending));
END $$;
