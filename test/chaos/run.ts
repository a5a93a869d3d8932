import { setTimeout as sleep } from 'node:timers/promises';
import { Access, type Turn, Workspace } from 'rookery';
import { diceFor } from '../support/dice.js';
import { breakThreads, gate, simpleTool, startFleet } from '../support/fleet.js';
import { tempFolder } from '../support/process.js';
import { mark, unreliableModel } from './model.js';

/** After this long with no outcome at all, the run ends, and the oracle names the messages that have none. */
const PATIENCE_MS = 60_000;
const THREAD_FAULTS = {
  shard: ['exit', 'throw', 'exit', 'throw', 'hang', 'heap'],
  store: ['exit', 'throw', 'exitAfterCommit', 'exitAfterCommit'],
};
/** Whose threads are killed, round by round. Shards that die back to back put most turns in quarantine. */
const VICTIMS = ['store', 'shard', 'store', undefined];

/**
 * An agent id, through its removals. Its `owner` changes with each purge: until then a new agent inherits the sessions
 * of the last, and afterwards it must see nothing of them, though their ids are used again.
 */
class Seat {
  id;
  owner;
  agent;
  sessions = 0;
  /** Resolves once `agent` is registered. */
  ready = Promise.resolve();
  #purges = 0;
  #runtime;
  #note;
  #provider;

  constructor(id, runtime, provider, note) {
    this.#provider = provider;
    this.id = id;
    this.#runtime = runtime;
    this.#note = note;
    this.#register();
  }

  replace(purge) {
    this.ready = this.ready.then(async () => {
      this.#note({ type: 'fault', fault: purge ? 'agent purged' : 'agent removed', owner: this.owner });
      await this.#runtime.removeAgent(this.id, { purge });
      if (purge) {
        this.#purges++;
        this.sessions = 0;
      }
      this.#register();
    });
  }

  #register() {
    const owner = `${this.id}.${this.#purges}`;
    const tools = ['read', 'write'].map((effect) => {
      const execute = async ({ job }) => {
        this.#note({ type: 'tool', effect, owner, job });
        await sleep(diceFor('tool', job).below(10));
        return `Done for ${mark(owner)}: ${job}`;
      };
      return simpleTool(effect, execute, { effect });
    });
    this.owner = owner;
    this.agent = this.#runtime.agent({
      id: this.id,
      provider: this.#provider,
      systemPrompt: mark(owner),
      tools,
      access: Access.full(),
    });
  }
}

/** What a reader is left with once it has obeyed each `retry`. */
async function readText(turn) {
  let texts = [];
  for await (const event of turn) {
    if (event.type === 'text') texts.push(event);
    if (event.type === 'retry') texts = texts.filter(({ step }) => step < event.step);
  }
  return texts.map(({ text }) => text).join('');
}

/** Sends at least `size` messages to a fleet while it is being broken, and tells `note` each fact that a user could see. */
export async function runChaos(size, note) {
  const { runtime, mock } = await startFleet({
    script: unreliableModel(note),
    mock: { record: false },
    workspace: Workspace.dir(tempFolder()),
    workers: 2,
    supervision: { hangTimeoutMs: 1000, shardHeapMb: 64 },
  });
  const timeouts = { firstTokenMs: 1500, silenceMs: 1000 };
  // Each refusal slows down a provider that heeds push-back, so most agents are on one that does not.
  const heedful = mock.provider({ timeouts, model: 'heedful' });
  const heedless = mock.provider({ timeouts, rateLimit: false });
  /** How many conversations run at once, and how many messages make a round of faults. */
  const width = size < 10_000 ? 96 : 384;
  const seats = Array.from(
    { length: width / 4 },
    (_, at) => new Seat(`agent${at}`, runtime, at % 8 ? heedless : heedful, note),
  );
  const gaveUp = gate();
  const patience = setTimeout(gaveUp.open, PATIENCE_MS);
  let sends = 0;
  let turns = 0;

  runtime.events.on('shard-crashed', () => note({ type: 'fault', fault: 'shard died' }));
  runtime.events.on('store-restarted', () => note({ type: 'fault', fault: 'store died' }));
  runtime.events.on('turn-ended', ({ agentId, sessionId, turnId, outcome, error }) => {
    note({ type: 'ended', key: `${agentId} ${sessionId} ${turnId}`, reply: outcome?.reply, code: error?.code });
    patience.refresh();
  });

  function dealFaults(round) {
    const dice = diceFor('faults', round);
    dice.pick(seats).replace(round % 4 < 2);
    const victim = VICTIMS[round % VICTIMS.length];
    if (victim) setTimeout(breakThreads, dice.below(20), victim, dice.pick(THREAD_FAULTS[victim]));
  }

  /** Resolves to whether it was answered. */
  async function send({ agent, owner }, { turn: number, session, id, isPoisoned }, dice) {
    const stop = dice?.chance(0.08) ? dice.pick(['cancel', 'cancel', 'timeout']) : undefined;
    const timeoutMs = stop === 'timeout' ? 1 + dice.below(200) : undefined;
    let turn: Turn;
    try {
      turn = agent.turn(mark(owner, number) + (isPoisoned ? ' POISON:exit' : ''), { session, id, timeoutMs });
    } catch (error) {
      if (error.code === 'AGENT_REMOVED') return false;
      throw error;
    }
    const send = ++sends;
    const key = `${agent.id} ${turn.sessionId} ${turn.id}`;
    note({ type: 'accepted', send, key, owner, turn: number, session: session && `${owner} ${session}`, stop });
    if (stop === 'cancel') setTimeout(() => turn.cancel(), dice.below(200));
    if (send % width === 0) dealFaults(send / width);
    try {
      const streamed = dice?.chance(0.5) ? await readText(turn) : undefined;
      note({ type: 'settled', send, reply: (await turn.outcome).reply, streamed });
      return true;
    } catch ({ code, message }) {
      note({ type: 'settled', send, code, message });
      return false;
    }
  }

  /** A few turns of one session, some sent without waiting. It ends early if its agent is purged. */
  async function converse(dice) {
    const seat = dice.pick(seats);
    await seat.ready;
    const { owner } = seat;
    const session = dice.chance(0.1) ? false : `s${seat.sessions++}`;
    const isOver = () => seat.ready.then(() => seat.owner !== owner);
    const sent = [];
    const named = [];
    for (let left = 1 + dice.below(8); left > 0 && !(await isOver()); left--) {
      const id = session && dice.chance(0.3) ? `turn${left}` : undefined;
      const isRepeat = named.length > 0 && dice.chance(0.2);
      const message = isRepeat ? dice.pick(named) : { turn: ++turns, session, id, isPoisoned: dice.chance(0.0002) };
      if (message.id && !isRepeat) named.push(message);
      sent.push(send(seat, message, dice));
      if (dice.chance(0.5)) await Promise.all(sent);
    }
    await Promise.all(sent);
    if (!session) return;

    // Whatever was done to it, the session must be able to go on. This turn's request shows the whole transcript.
    for (let tries = 0; tries < 10 && !(await isOver()); tries++) {
      if (await send(seat, { turn: ++turns, session })) break;
    }
    while (!(await isOver())) {
      const { agent, ready } = seat;
      const messages = await agent.sessions.messages(session).catch((error) => {
        if (error.code !== 'AGENT_REMOVED') throw error;
      });
      if (messages && ready === seat.ready)
        return note({ type: 'transcript', owner, session: `${owner} ${session}`, messages });
    }
  }

  let conversations = 0;
  const lanes = Array.from({ length: width }, async () => {
    while (sends < size) await converse(diceFor('conversation', conversations++));
  });
  const finished = Promise.all(lanes).then(async () => {
    await Promise.all(seats.map(({ ready }) => ready));
    await runtime.close();
    return true;
  });
  const hasFinished = await Promise.race([finished, gaveUp.passed]).finally(() => clearTimeout(patience));
  note({ type: 'over' });
  return hasFinished === true;
}
