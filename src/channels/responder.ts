import { setMaxListeners } from 'node:events';
import pLimit from 'p-limit';
import { accessUnder } from '../access/access-under.js';
import { type ErrorCode, messageOf, RookeryError } from '../protocol/errors.js';
import type { Agent } from '../supervisor/agent.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import type { Binding, ChannelContext } from './binding.js';
import { ChannelError, type ChannelReply } from './channel.js';
import type { Entry, Inbox } from './inbox.js';
import type { Monitor } from './monitor.js';
import { retry } from './retry.js';
import { splitReply } from './split.js';

const FAILURE_REPLY = 'Sorry, I could not answer that. Please try again later.';
const NOT_TEXT_REPLY = 'Sorry, I can only read text.';
const DAY_MS = 86_400_000;
const SENDS_AT_ONCE = 256;

function hasCode(thrown: unknown, ...codes: ErrorCode[]): boolean {
  return thrown instanceof RookeryError && codes.includes(thrown.code);
}

/** For each stage: which failures are waited out, for how long, and how many pass before the operator is told. */
const PATIENCE = {
  store: { mayPass: () => true, forMs: Infinity, quietFailures: 0 },
  // A host often registers its agents a moment after its channels have started.
  agent: {
    mayPass: (thrown: unknown) => hasCode(thrown, 'AGENT_NOT_FOUND', 'RESOLVE_FAILED', 'MAILBOX_FULL'),
    forMs: DAY_MS,
    quietFailures: 2,
  },
  sending: {
    mayPass: (thrown: unknown) => !(thrown instanceof ChannelError && thrown.isFinal),
    forMs: DAY_MS,
    quietFailures: 0,
  },
};

interface ResponderHost extends Pick<ModuleHost, 'runtime' | 'closing'> {
  /** Throws, and aborts `closing`, once another runtime may have taken the channel. */
  checkLease(): void;
}

interface Job {
  readonly entry: Entry;
  /** An earlier shift stored it, and may have taken any of its steps. */
  readonly isResumed: boolean;
  isPurged(): boolean;
}

/** Takes a stored message to its end: a turn, and then each part of the reply. Every step can be taken up after a crash. */
export class Responder {
  readonly #name: string;
  readonly #binding: Binding;
  readonly #host: ResponderHost;
  readonly #inbox: Inbox;
  readonly #monitor: Monitor;
  readonly #sending = pLimit(SENDS_AT_ONCE);
  readonly #halt = new AbortController();

  constructor(name: string, binding: Binding, host: ResponderHost, inbox: Inbox, monitor: Monitor) {
    this.#name = name;
    this.#binding = binding;
    this.#host = host;
    this.#inbox = inbox;
    this.#monitor = monitor;
    // Each chat at work listens to these.
    setMaxListeners(0, this.#halt.signal, host.closing);
  }

  /** Rejects only if the shift is ending, and then the entry stays in the store. */
  async respond(job: Job): Promise<void> {
    const { entry, isResumed } = job;
    const { key } = entry;
    // Another runtime on the store may have purged the agent while this waited.
    if (!(await this.#persist(job, 'store', () => this.#inbox.has(key)))) return;
    if (!entry.parts) {
      entry.parts = splitReply(await this.#replyTo(job), this.#binding.channel.maxReplyLength);
      const answered = { ...entry, message: { ...entry.message, text: '' } };
      await this.#persist(job, 'store', async () => job.isPurged() || this.#inbox.save(answered));
    }
    const sentParts = (isResumed && (await this.#persist(job, 'store', () => this.#inbox.sentParts(key)))) || 0;
    await this.#deliver(job, entry.parts, sentParts);
    await this.#persist(job, 'store', () => this.#inbox.remove(key));
  }

  /** Cuts off the turns and sends that are under way. */
  halt(): void {
    this.#halt.abort();
  }

  async #replyTo(job: Job): Promise<string> {
    if (job.entry.message.text.trim() === '') return NOT_TEXT_REPLY;
    const { runtime, closing } = this.#host;
    const { agent: agentId, failureReply = FAILURE_REPLY } = this.#binding;
    const ask = async (): Promise<string> => {
      const agent = job.isPurged() ? undefined : await runtime.loadAgent(agentId);
      this.#host.checkLease();
      // A load waits for any purge that is under way.
      return agent && !job.isPurged() ? this.#runTurn(agent, job) : '';
    };
    try {
      return await this.#persist(job, 'agent', ask);
    } catch (thrown) {
      closing.throwIfAborted();
      this.#monitor.noteLoss('failedTurns', 'could not answer a message', thrown);
      return failureReply;
    }
  }

  async #runTurn(agent: Agent, { entry, isResumed }: Job): Promise<string> {
    const { chat, sender, text } = entry.message;
    const access = accessUnder(this.#binding.access ?? 'readonly', agent.access);
    const canWrite = access.tier !== 'readonly';
    let mayHaveWritten = canWrite && isResumed;
    try {
      const { reply } = await agent.run(text, {
        id: `${entry.key}.${entry.reruns}`,
        takeOver: isResumed,
        session: `channel:${this.#name}:${chat}`,
        origin: 'channel',
        access,
        context: { channel: this.#name, chat, sender } satisfies ChannelContext,
        timeoutMs: this.#binding.timeoutMs,
        signal: this.#halt.signal,
        onProgress: canWrite ? ({ type }) => (mayHaveWritten ||= type === 'tool-call') : undefined,
      });
      return reply;
    } catch (thrown) {
      // Under its old id, the turn would only give this failure again: right for one that must not run twice.
      if (this.#host.closing.aborted && hasCode(thrown, 'RUNTIME_CLOSED', 'CANCELLED') && !mayHaveWritten) {
        entry.reruns++;
        await this.#inbox.save(entry);
      }
      throw thrown;
    }
  }

  async #deliver(job: Job, parts: readonly string[], from: number): Promise<void> {
    const { key, message } = job.entry;
    const noteSent = (count: number) => this.#persist(job, 'store', () => this.#inbox.noteSent(key, count));
    try {
      for (let at = from; at < parts.length; at++) {
        if (at > from) await noteSent(at);
        const reply = {
          id: `${this.#name}_${key}_${at}`,
          chat: message.chat,
          replyTo: message.id,
          text: parts[at] as string,
        };
        await this.#persist(job, 'sending', () => this.#sending(() => job.isPurged() || this.#send(reply)));
      }
      if (!job.isPurged()) this.#monitor.counts.answered++;
    } catch (thrown) {
      this.#host.closing.throwIfAborted();
      this.#monitor.noteLoss('undelivered', 'gave up on a reply', thrown);
    }
    await noteSent(parts.length);
  }

  #send(reply: ChannelReply): unknown {
    const { signal } = this.#halt;
    signal.throwIfAborted();
    this.#host.checkLease();
    return this.#binding.channel.send(reply, signal);
  }

  /** Takes one step, trying for as long as its stage allows. */
  #persist<Result>(
    { entry: { key } }: Job,
    stage: keyof typeof PATIENCE,
    step: () => Promise<Result>,
  ): Promise<Result> {
    const { mayPass, forMs, quietFailures } = PATIENCE[stage];
    const deadline = Date.now() + forMs;
    return retry(step, {
      signal: this.#host.closing,
      onFailure: (thrown, earlier) => {
        if (!mayPass(thrown) || Date.now() > deadline) throw thrown;
        if (earlier >= quietFailures) this.#monitor.report(key, stage, messageOf(thrown));
      },
    }).finally(() => this.#monitor.clear(key));
  }
}
