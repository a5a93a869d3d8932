// Judges a run from what its caller, its tools and its model server saw. It calls nothing of Rookery's.
import { assertSendable } from '../support/fleet.js';
import { marksIn } from './model.js';

const turnsIn = (messages) =>
  messages.filter(({ role }) => role === 'user').map(({ content }) => marksIn(content)[0].turn);

function isSubsequence(part, whole) {
  let at = 0;
  for (const item of whole) if (item === part[at]) at++;
  return at === part.length;
}

/** Each makes a handler for the facts that it needs. `sends` has the `accepted` facts, by number. */
const INVARIANTS = {
  'one outcome'(fail, sends) {
    const waiting = new Set();
    /** Outcomes that the runtime has announced, less those that callers were given. */
    const unmatched = new Map();
    const replies = new Map();
    const faulted = new Set();
    function count(outcome, change) {
      const sum = (unmatched.get(outcome) ?? 0) + change;
      if (sum === 0) unmatched.delete(outcome);
      else unmatched.set(outcome, sum);
    }
    const hasCause = (code, { owner, turn }) =>
      ({
        CANCELLED: faulted.has(`cancel ${turn}`),
        AGENT_REMOVED: faulted.has(owner),
        PROVIDER_ERROR: faulted.has(turn),
        WORKER_CRASHED: faulted.has('shard died'),
        TIMEOUT: faulted.has(`timeout ${turn}`) || faulted.has(turn),
      })[code];
    const failures = [];
    return {
      fault: ({ fault, owner, turn }) => faulted.add(owner ?? turn ?? fault),
      accepted({ send, stop, turn }) {
        waiting.add(send);
        if (stop) faulted.add(`${stop} ${turn}`);
      },
      ended: ({ key, reply, code }) => count(`${key}: ${reply ?? code}`, 1),
      settled({ send, reply, code, message, streamed = reply }) {
        const { key, turn } = sends.get(send);
        waiting.delete(send);
        count(`${key}: ${reply ?? code}`, -1);
        if (code) return void failures.push({ send, code, message });
        if (marksIn(reply)[0]?.turn !== turn) fail(`Turn ${turn} got the reply '${reply}'.`);
        if (streamed !== reply) fail(`Turn ${turn} streamed '${streamed}' and replied '${reply}'.`);
        if ((replies.get(turn) ?? reply) !== reply) fail(`A repeat of turn ${turn} got another reply.`);
        replies.set(turn, reply);
      },
      transcript({ session, messages }) {
        for (const turn of turnsIn(messages).filter((turn) => replies.has(turn))) {
          const stored = messages.filter(({ content }) => content === replies.get(turn)).length;
          if (stored !== 1) fail(`The reply to turn ${turn} is in ${session} ${stored} times.`);
        }
      },
      over() {
        for (const send of waiting) fail(`No outcome for ${JSON.stringify(sends.get(send))}.`);
        for (const [outcome, surplus] of unmatched) fail(`'turn-ended' is out by ${surplus} for ${outcome}.`);
        for (const { send, code, message } of failures) {
          if (!hasCause(code, sends.get(send))) fail(`Nothing explains ${code} for ${sends.get(send).key}: ${message}`);
        }
      },
    };
  },

  'no write twice'(fail) {
    const done = new Set();
    return {
      tool({ effect, job }) {
        if (effect !== 'write') return;
        if (done.has(job)) fail(`The write ${job} ran twice.`);
        done.add(job);
      },
    };
  },

  'sessions in order'(fail, sends) {
    /** By session: its turns as they were sent, repeats included, and those that were answered. */
    const sessions = new Map();
    const sessionOf = new Map();
    function check(what, turns, { sent, answered }, upTo) {
      const isInOrder = new Set(turns).size === turns.length && isSubsequence(turns, sent);
      const due = answered.filter(({ send }) => send < upTo).map(({ turn }) => turn);
      if (isInOrder && due.every((turn) => turns.includes(turn))) return;
      fail(`${what} has turns ${turns}, where ${sent} were sent and ${due} answered.`);
    }
    return {
      accepted({ send, turn, session }) {
        const name = session || turn;
        if (!sessions.has(name)) sessions.set(name, { sent: [], answered: [] });
        sessions.get(name).sent.push(turn);
        if (!sessionOf.has(turn)) sessionOf.set(turn, { send, session: sessions.get(name) });
      },
      settled({ send, code }) {
        if (!code) sessionOf.get(sends.get(send).turn).session.answered.push(sends.get(send));
      },
      request({ messages }) {
        const turns = turnsIn(messages);
        const { send, session } = sessionOf.get(turns.at(-1));
        check('A request', turns, session, send);
      },
      transcript: ({ session, messages }) => check(session, turnsIn(messages), sessions.get(session), Infinity),
    };
  },

  'no foreign text'(fail, sends) {
    function check(what, seen, owner) {
      const text = JSON.stringify(seen);
      if (marksIn(text).some((mark) => mark.owner !== owner)) fail(`${what} of ${owner} has another's text: ${text}`);
    }
    return {
      request: ({ messages }) => check('A request', messages, marksIn(messages[0].content)[0].owner),
      tool: ({ owner, job }) => check('A tool call', job, owner),
      settled: (outcome) => check('An outcome', outcome, sends.get(outcome.send).owner),
      transcript: ({ owner, messages }) => check('A transcript', messages, owner),
    };
  },

  'transcripts can be sent'(fail) {
    return {
      request({ messages }) {
        try {
          assertSendable(messages);
        } catch ({ message }) {
          fail(message);
        }
      },
      transcript({ session, messages }) {
        if (!/^Reply .*>\.$/.test(messages.at(-1)?.content)) fail(`${session} could not go on to a last reply.`);
      },
    };
  },
};

/** Give `note` every fact of a run. `breaches` then has what went wrong, by invariant, and `tally` what happened. */
export function startOracle() {
  const sends = new Map();
  const breaches = {};
  const tally = {};
  const handlers = Object.entries(INVARIANTS).map(([name, make]) =>
    make((breach) => {
      breaches[name] ??= [];
      if (breaches[name].length < 5) breaches[name].push(breach);
    }, sends),
  );
  function note(fact) {
    if (fact.type === 'accepted') sends.set(fact.send, fact);
    for (const handler of handlers) handler[fact.type]?.(fact);
    const kind = fact.type === 'settled' ? (fact.code ?? 'answered') : (fact.fault ?? fact.effect ?? fact.type);
    tally[kind] = (tally[kind] ?? 0) + 1;
  }
  return { note, breaches, tally };
}
