import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import { type Subject, startSubject } from '../subjects/index.ts';
import { toolRuns } from '../tools.ts';
import { messageFor, promptFor, REPLY } from '../workload.ts';
import { deadline } from './measure.ts';
import { callMock } from './mock-control.ts';
import type { Job } from './scenario.ts';

/** How many turns run at once, unless a scenario says otherwise. */
export const LANES = 64;
const STORED_SAMPLE = 100;
const SHARED_OWNER = 'support';

const idOf = (index: number): string => `agent-${index}`;

/** Runs `work` on `count` lanes at once. */
export async function inLanes(count: number, work: (lane: number) => Promise<unknown>): Promise<void> {
  await Promise.all(Array.from({ length: count }, (_, lane) => work(lane)));
}

/** A subject's agents, by index, with the checks that their work was really done. */
export class Fleet {
  turns = 0;
  readonly #subject: Subject;
  readonly #sharedPrompt: string | undefined;
  readonly #agents: unknown[] = [];
  /** Each agent's latest conversation. */
  readonly #conversations = new Map<number, unknown>();

  private constructor(subject: Subject, sharePrompt: boolean) {
    this.#subject = subject;
    this.#sharedPrompt = sharePrompt ? promptFor(SHARED_OWNER) : undefined;
  }

  static async start({ subject, baseUrl }: Job, { concurrency = LANES, sharePrompt = false } = {}): Promise<Fleet> {
    return new Fleet(await startSubject(subject, { baseUrl, concurrency }), sharePrompt);
  }

  get size(): number {
    return this.#agents.length;
  }

  /** Returns the new agent's index. */
  add(): number {
    const id = idOf(this.size);
    return this.#agents.push(this.#subject.createAgent(id, this.#sharedPrompt ?? promptFor(id))) - 1;
  }

  growTo(size: number): void {
    while (this.size < size) this.add();
  }

  async turn(index: number): Promise<void> {
    let received = 0;
    const message = messageFor(this.#sharedPrompt ? SHARED_OWNER : idOf(index));
    const conversation = await this.#subject.turn(this.#agents[index], message, (delta) => {
      received = REPLY.startsWith(delta, received) ? received + delta.length : Number.NaN;
    });
    assert.equal(received, REPLY.length, 'The streamed text was not the reply that the mock sent.');
    this.#conversations.set(index, conversation);
    this.turns++;
  }

  /** Gives `count` agents, evenly spread over the fleet, a turn each. */
  async sample(count: number, lanes = LANES): Promise<void> {
    let taken = 0;
    await inLanes(lanes, async () => {
      while (taken < count) await this.turn(Math.ceil((++taken * this.size) / count) - 1);
    });
  }

  /** Keeps the first `lanes` agents busy for `ms`, starting them over `rampMs`, and lets their last turns finish. */
  async keepBusy(ms: number, lanes = LANES, rampMs = 0): Promise<void> {
    const isOver = deadline(ms);
    this.growTo(lanes);
    await inLanes(lanes, async (lane) => {
      if (rampMs > 0) await sleep((lane * rampMs) / lanes);
      do await this.turn(lane);
      while (!isOver());
    });
  }

  /** Loads lazy code and lets the JIT settle. */
  warmUp({ quick }: Job, ms = 1500): Promise<void> {
    return quick ? this.keepBusy(0, 4) : this.keepBusy(ms);
  }

  /** Throws unless every turn made its two requests and ran its tool, and a sample of them can be read back. */
  async verifyAndClose(): Promise<void> {
    await verifyTurns(this.turns);
    const stride = Math.ceil(this.#conversations.size / STORED_SAMPLE);
    for (const [index, conversation] of this.#conversations.entries().filter((_, at) => at % stride === 0)) {
      const stored = await this.#subject.storedReply(this.#agents[index], conversation);
      assert.equal(stored, REPLY, `The conversation of ${idOf(index)} was not kept.`);
    }
    await this.#subject.close?.();
  }
}

export async function verifyTurns(turns: number): Promise<void> {
  const { toolCalls, replies, faults, firstFault } = await callMock('tally');
  assert.equal(faults, 0, firstFault);
  assert.deepEqual({ toolCalls, toolRuns, replies }, { toolCalls: turns, toolRuns: turns, replies: turns });
}
