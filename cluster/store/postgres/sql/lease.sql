-- What a schema holds beside the world. A restore keeps these.

CREATE TABLE format (version integer NOT NULL);

CREATE TABLE lease (
    holder text NOT NULL,        -- the application_name of the one process that may write
    run text NOT NULL,
    machine text NOT NULL,
    renewed timestamptz,         -- NULL once it is given up
    batches bigint NOT NULL,     -- raised by each renewal, which shows another run that this is alive
    past_runs text[] NOT NULL    -- none of these may take it again
) WITH (fillfactor = 10, vacuum_truncate = false);
INSERT INTO lease VALUES ('', '', '', NULL, 0, '{}');
