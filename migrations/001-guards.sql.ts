/** The SQLSTATE with which the database refuses an unsafe order of upgrade. */
export const UNSAFE_UPGRADE = 'CY001';
/** The same, for the outcome of a transactional step that fails the fence. */
export const LEASE_GONE = 'CY002';

/**
 * A migration records itself first, and a worker joins by inserting its row. The lock on the workers' table puts
 * the two in order, so whichever comes second sees the other, by whatever means the migration is run.
 */
export const GUARD_FUNCTIONS = `
CREATE FUNCTION cyclone_guard_migration() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  workers text := format('%I.cyclone_workers', TG_TABLE_SCHEMA);
  older text;
BEGIN
  EXECUTE format('LOCK TABLE %s IN EXCLUSIVE MODE', workers);
  -- A late heartbeat must not revive a lease that this takes for ended.
  EXECUTE format('UPDATE %s SET expired = true WHERE NOT expired AND expires_at <= clock_timestamp()', workers);
  EXECUTE format($query$
    SELECT string_agg(format('worker %%s (%%s, pid %%s%%s)', id, host, pid, ', build ' || build), ', ' ORDER BY id)
    FROM %s WHERE NOT expired AND schema_version < $1$query$, workers) INTO older USING NEW.compatible_from;
  IF older IS NOT NULL THEN
    RAISE 'Migration % needs a drain, and older workers are alive: %. Stop them, then migrate again.',
      NEW.version, older USING ERRCODE = '${UNSAFE_UPGRADE}';
  END IF;
  RETURN NEW;
END $$;

CREATE FUNCTION cyclone_guard_worker() RETURNS trigger LANGUAGE plpgsql AS $$
DECLARE
  needed integer;
BEGIN
  EXECUTE format('SELECT max(compatible_from) FROM %I.cyclone_schema_version', TG_TABLE_SCHEMA) INTO needed;
  IF NEW.schema_version < needed THEN
    RAISE 'Builds before schema version % cannot work on this schema, and this one has %. Upgrade nestjs-cyclone.',
      needed, NEW.schema_version USING ERRCODE = '${UNSAFE_UPGRADE}';
  END IF;
  RETURN NEW;
END $$;

-- The COMMIT is already on its way when the fence is checked, and only an error stops it.
CREATE FUNCTION cyclone_lease_gone() RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RAISE 'The lease of a transactional step has ended, so its writes are rolled back.' USING ERRCODE = '${LEASE_GONE}';
END $$;
`;

export const GUARDS = `
CREATE TRIGGER cyclone_guard_migration BEFORE INSERT ON cyclone_schema_version
  FOR EACH ROW WHEN (NEW.compatible_from = NEW.version) EXECUTE FUNCTION cyclone_guard_migration();
CREATE TRIGGER cyclone_guard_worker BEFORE INSERT ON cyclone_workers
  FOR EACH ROW EXECUTE FUNCTION cyclone_guard_worker();

-- One row, which each retirement updates, so that a snapshot from before one can be told.
CREATE TABLE cyclone_retirements (count bigint NOT NULL);
INSERT INTO cyclone_retirements VALUES (0);

-- The engine features that stored work may need. An old build learns here of those that it has never heard of.
CREATE VIEW cyclone_features AS
SELECT feature, 'graph' AS needed_by, EXISTS (
  SELECT FROM cyclone_definitions d WHERE f.feature = ANY (d.features) AND EXISTS (
    SELECT FROM cyclone_workflow_runs r
    WHERE r.state IN ('running', 'paused', 'compensating') AND r.workflow = d.workflow AND r.definition = d.hash)
) AS in_use
FROM (SELECT DISTINCT unnest(features) AS feature FROM cyclone_definitions) f
UNION ALL
SELECT 'pause', 'action', EXISTS (SELECT FROM cyclone_workflow_runs WHERE state = 'paused')
  OR EXISTS (SELECT FROM cyclone_live_steps WHERE halt = 'pause');
`;
