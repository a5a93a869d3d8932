import { type AppendedMessage, type Operation, operation, type SessionInfo, type Sessions } from '../index.js';
import { about, is, objectSchema, required } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import { NEXT, type Paging } from './paging.js';
import type { Roster } from './roster.js';
import { AGENT, count, listOf, PAGING, pageOf, SESSION, SESSION_INFO, yesOrNo } from './shapes.js';

interface Place {
  agent: string;
  session: string;
}

const MESSAGES = required(about(`Each has a 'role' (user, assistant or tool) and 'content'.`, is.arrayOf(is.object)));

export type SessionOrder = 'id' | 'recent';

const SESSIONS_A_READ = 1000;

/** Text that sorts the session that changed last first. */
const recencyOf = ({ id, updatedAt }: SessionInfo): string => `${Number.MAX_SAFE_INTEGER - updatedAt} ${id}`;

/** A store lists sessions only by id, so this reads them all, and holds no more than a page of the best. */
async function mostRecent(sessions: Sessions, paging: Paging): Promise<{ items: SessionInfo[]; next?: string }> {
  const { items, next } = await pageOf(paging, async ({ after = '', limit }) => {
    let best: { id: string; session: SessionInfo }[] = [];
    let read: SessionInfo[] = [];
    do {
      read = await sessions.list({ after: read.at(-1)?.id, limit: SESSIONS_A_READ });
      const later = read.map((session) => ({ id: recencyOf(session), session })).filter(({ id }) => id > after);
      best = [...best, ...later].sort((a, b) => (a.id < b.id ? -1 : 1)).slice(0, limit);
    } while (read.length === SESSIONS_A_READ);
    return best;
  });
  return { items: items.map(({ session }) => session), next };
}

/** Like the operations on turns, each awaits its agent and nothing else first, so calls reach a mailbox in their order. */
export function sessionOperations(roster: () => Roster): Operation[] {
  return [
    operation({
      name: 'session.list',
      description: `List an agent's sessions.`,
      effect: 'read',
      input: schemaOf<Paging & { agent: string; order?: SessionOrder }>('session.list', {
        agent: AGENT,
        order: about(
          `'recent' starts with the one that changed last, and reads the whole list. Default: 'id'.`,
          is.oneOf('id', 'recent'),
        ),
        ...PAGING,
      }),
      output: objectSchema({ sessions: listOf(SESSION_INFO), next: NEXT }),
      async handle({ agent, order, ...paging }) {
        const { sessions } = await roster().find(agent);
        const { items, next } = await (order === 'recent'
          ? mostRecent(sessions, paging)
          : pageOf(paging, (page) => sessions.list(page)));
        return { sessions: items, next };
      },
    }),
    operation({
      name: 'session.messages',
      description: `Read a session's transcript, oldest first.`,
      effect: 'read',
      input: schemaOf<Place & { last?: number }>('session.messages', {
        agent: AGENT,
        session: SESSION,
        last: about('Only this many, from the end.', is.integer(1)),
      }),
      output: objectSchema({ messages: MESSAGES, hasEarlier: about(`Whether 'last' left any out.`, yesOrNo) }),
      async handle({ agent, session, last }) {
        const { sessions } = await roster().find(agent);
        const messages = await sessions.messages(session, { last: last && last + 1 });
        const hasEarlier = messages.length > (last ?? Infinity);
        return { messages: hasEarlier ? messages.slice(1) : messages, hasEarlier };
      },
    }),
    operation({
      name: 'session.append',
      description: 'Add messages to a session, without running a turn.',
      effect: 'write',
      input: schemaOf<Place & { messages: AppendedMessage[] }>('session.append', {
        agent: AGENT,
        session: SESSION,
        messages: MESSAGES,
      }),
      output: objectSchema({ appended: count }),
      async handle({ agent, session, messages }) {
        const { sessions } = await roster().find(agent);
        await sessions.append(session, messages);
        return { appended: messages.length };
      },
    }),
    operation({
      name: 'session.delete',
      description: 'Delete a session, after the turns already sent to it.',
      effect: 'write',
      input: schemaOf<Place>('session.delete', { agent: AGENT, session: SESSION }),
      output: objectSchema({ deleted: about('Whether there was such a session.', yesOrNo) }),
      async handle({ agent, session }) {
        const { sessions } = await roster().find(agent);
        return { deleted: await sessions.delete(session) };
      },
    }),
  ];
}
