import type { Database, Patience } from './database.js';
import { MIGRATIONS } from './migrations.js';

/** Undefined if there is no such schema. */
async function versionOf(db: Database, patience: Patience): Promise<number | undefined> {
  const table = `${db.schema}.rookery_migrations`;
  const [found] = await db.query<{ schema: string | null; table: string | null }>(
    'SELECT to_regnamespace($1)::text AS schema, to_regclass($2)::text AS table',
    [db.schema, table],
    patience,
  );
  if (!found?.table) return found?.schema ? 0 : undefined;
  const [row] = await db.query<{ version: number }>(`SELECT max(version) AS version FROM ${table}`, [], patience);
  return row?.version ?? 0;
}

/**
 * Sent whole, so it is one transaction, which a paused replica cannot hold open. Of replicas that send it at once, the
 * first to commit wins, and the others fail on what it made.
 */
function stepFrom(version: number | undefined, schema: string): string {
  return `
    ${version === undefined ? `CREATE SCHEMA ${schema};` : ''}
    SET LOCAL search_path = ${schema}, pg_temp;
    CREATE TABLE IF NOT EXISTS rookery_migrations (version integer PRIMARY KEY, applied_at timestamptz DEFAULT now());
    INSERT INTO rookery_migrations VALUES (${(version ?? 0) + 1});
    ${MIGRATIONS[version ?? 0]}`;
}

/** Brings the schema up to date. One that is so already needs no right to change it. */
export async function migrate(db: Database, patience: Patience): Promise<void> {
  let version = await versionOf(db, patience);
  while ((version ?? 0) < MIGRATIONS.length) {
    const before = version;
    let failure: unknown;
    try {
      await db.query(stepFrom(before, db.schema), [], patience);
    } catch (thrown) {
      failure = thrown;
    }
    version = await versionOf(db, patience);
    if (version === before) throw failure;
  }
  if (version === MIGRATIONS.length) return;
  throw db.failure(
    `the schema ${db.schema} has version ${version}, and this Rookery reads version ${MIGRATIONS.length}. ` +
      'Upgrade Rookery, or use another schema.',
  );
}
