import { UNSTORED } from '../job.js';
import type { Site } from './delivery.js';

/** Deletes the session that a turn with `session: false` was lent. `litter` is its agent and id, as JSON. */
export async function clearLitter({ connection, host }: Site, litter: string): Promise<void> {
  const [agent, session] = JSON.parse(litter);
  if (session.startsWith(UNSTORED)) await host.store.deleteSession(agent, session);
  await connection.redis.zrem(connection.key('litter'), litter);
}

/** Does what a client or a node had noted to do next, if it has been left undone for `ageMs`. */
export async function sweep(site: Site, ageMs: number, hasSharedStore: boolean): Promise<void> {
  const { connection } = site;
  await connection.ringFor(await connection.run<string[]>('overdue', 'unrung', ageMs));
  if (!hasSharedStore) return;
  const litter = await connection.run<string[]>('overdue', 'litter', ageMs);
  await Promise.all(litter.map((entry) => clearLitter(site, entry)));
}
