import { type AppendedMessage, type Operation, operation } from '../index.js';
import { about, is, objectSchema, required } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import type { Roster } from './roster.js';
import { AGENT, count, listOf, NEXT, PAGING, type Paging, pageOf, SESSION, SESSION_INFO, yesOrNo } from './shapes.js';

interface Place {
  agent: string;
  session: string;
}

const MESSAGES = required(about(`Each has a 'role' (user, assistant or tool) and 'content'.`, is.arrayOf(is.object)));

/** Like the operations on turns, each awaits its agent and nothing else first, so calls reach a mailbox in their order. */
export function sessionOperations(roster: () => Roster): Operation[] {
  return [
    operation({
      name: 'session.list',
      description: `List an agent's sessions, by id.`,
      effect: 'read',
      input: schemaOf<Paging & { agent: string }>('session.list', { agent: AGENT, ...PAGING }),
      output: objectSchema({ sessions: listOf(SESSION_INFO), next: NEXT }),
      async handle({ agent, ...paging }) {
        const { sessions } = await roster().find(agent);
        const { items, next } = await pageOf(paging, (page) => sessions.list(page));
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
      output: objectSchema({ messages: MESSAGES, total: about('How many the session has.', count) }),
      async handle({ agent, session, last = Infinity }) {
        const { sessions } = await roster().find(agent);
        const messages = await sessions.messages(session);
        return { messages: messages.slice(-last), total: messages.length };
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
