import { invalidOption, is, optionChecker, required, rule } from '../protocol/options.js';

export interface PostgresOptions {
  /** `postgres://user:password@host:port/database`. What it leaves out is taken from `PGPASSWORD` and the like. */
  url: string;
  /** Where the tables are. It is made if it is missing. The default is the URL's `schema` parameter, or `rookery`. */
  schema?: string | undefined;
  /** The most connections to hold: one for writes, and the rest for reads. The default is 4. */
  connections?: number | undefined;
  /** How long a call waits for a server that is down or silent. The default is 45 s, inside a runtime's own 60 s. */
  timeoutMs?: number | undefined;
}

export type Settings = { [Name in keyof PostgresOptions]-?: NonNullable<PostgresOptions[Name]> };

export const WHERE = 'postgresStore';

/** An '@' past the host means a password with a bare '/', '?' or '#', part of which would be taken for the host. */
const isUrl = (value: unknown) => typeof value === 'string' && /^postgres(ql)?:\/\/[^/?#]*([/?][^@#]*)?$/.test(value);

const SCHEMA_NAME = rule(
  "1 to 63 lower-case letters, digits and '_', with no digit first",
  (value) => typeof value === 'string' && /^[a-z_][a-z0-9_]{0,62}$/.test(value),
);

const check = optionChecker<PostgresOptions>(WHERE, {
  url: required(rule("a postgres:// URL, with any '@', '/', '?' or '#' in its parts percent-encoded", isUrl)),
  schema: SCHEMA_NAME,
  connections: is.integer(2, 100),
  timeoutMs: is.delay(100),
});

export function settingsOf(options: PostgresOptions): Settings {
  check(options);
  const { url, connections = 4, timeoutMs = 45_000 } = options;
  const schema = options.schema ?? new URLSearchParams(url.split('?')[1]).get('schema') ?? 'rookery';
  if (!SCHEMA_NAME.test(schema)) throw invalidOption(WHERE, `the URL's 'schema' must be ${SCHEMA_NAME.expected}.`);
  return { url, schema, connections, timeoutMs };
}
