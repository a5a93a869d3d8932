import { join } from 'node:path';
import Database from 'better-sqlite3';
import { Workspace } from 'rookery';
import { expect } from 'vitest';
import { startFleet } from '../support/fleet.js';

export const contentsOf = async (agent, session) =>
  (await agent.sessions.messages(session)).map(({ content }) => content);
export const exchanges = (count) => Array.from({ length: count }, (_, turn) => [`${turn}`, `re: ${turn}`]).flat();

export async function reopen(dir) {
  const { runtime } = await startFleet({ workspace: Workspace.dir(dir) });
  return runtime.agent({ id: 'ann' });
}

/** A host's body: 32 sessions take turns, and each outcome is printed as it is delivered. One stops when a turn fails. */
export const chatter = (prefix) => `
  await Promise.all(Array.from({ length: 32 }, async (_, lane) => {
    const session = '${prefix}-' + lane;
    try {
      for (let turn = 0; ; turn++) {
        await agent.run(String(turn), { session });
        console.log(session, turn + 1);
      }
    } catch ({ code }) {
      console.error(code);
    }
  }));`;

/** How many outcomes of each session `chatter` was given. */
export function deliveriesIn(stdout) {
  return new Map(Array.from(stdout.matchAll(/^(\S+) (\d+)\n/gm), ([, session, turns]) => [session, Number(turns)]));
}

/** Each session has what was delivered, and at most one whole turn more. SQLite finds no damage in the file. */
export async function expectKept(dir, delivered) {
  expect(delivered.size).toBeGreaterThan(0);
  const { runtime } = await startFleet({ workspace: Workspace.dir(dir) });
  const agent = runtime.agent({ id: 'ann' });
  for (const [session, turns] of delivered) {
    expect(await contentsOf(agent, session), session).toBeOneOf([exchanges(turns), exchanges(turns + 1)]);
  }
  await runtime.close();
  const db = new Database(join(dir, 'rookery.db'));
  expect(db.pragma('integrity_check', { simple: true })).toBe('ok');
  db.close();
  const outcomes = [...delivered.values()].reduce((sum, turns) => sum + turns);
  if (process.env.KILLS) console.log(`All ${outcomes} delivered outcomes are there, in ${delivered.size} sessions.`);
}
