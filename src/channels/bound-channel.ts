import type { Tier } from '../access/access.js';
import { endsWithin } from '../protocol/ends-within.js';
import { messageOf, RookeryError } from '../protocol/errors.js';
import { inMiB } from '../protocol/limits.js';
import { deferred, ignore } from '../supervisor/deferred.js';
import { warn } from '../supervisor/event-bus.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import type { Binding } from './binding.js';
import { type ChannelMessage, checkMessage, type Receipt } from './channel.js';
import { Doorkeeper, type RefusedSender } from './doorkeeper.js';
import { type Entry, Inbox, keyOf } from './inbox.js';
import { type ChannelCounts, Monitor } from './monitor.js';
import { Responder } from './responder.js';

export interface ChannelInfo extends ChannelCounts {
  name: string;
  kind: string;
  agent: string;
  access: Tier;
  status: 'running' | 'failing' | 'stopped';
  /** Why it is failing. */
  problem?: string | undefined;
  /** Messages that are stored, and not yet answered. */
  pending: number;
}

const MAX_TEXT_SIZE = 2 ** 20;
const MAX_PENDING = 10_000;
const MAX_PENDING_SIZE = 64 * 2 ** 20;
const SWEEP_INTERVAL_MS = 86_400_000;
/** How long a stop waits for the turns and sends that are under way, and then for those that it has cut off. */
const GRACE_MS = 10_000;
const HALT_MS = 2000;

/** A channel at work for an agent. It stores each message that it lets in, and has each chat's answered in order. */
export class BoundChannel {
  readonly name: string;
  readonly #binding: Binding;
  readonly #closing: AbortSignal;
  readonly #inbox: Inbox;
  readonly #doorkeeper: Doorkeeper;
  readonly #monitor: Monitor;
  readonly #responder: Responder;
  /** By key, whether the message was new, which is known once it is stored. */
  readonly #pending = new Map<string, Promise<boolean>>();
  /** By chat, the end of the work on its latest message. A chat with none is not here. */
  readonly #chats = new Map<string, Promise<void>>();
  readonly #canSend = deferred();
  #pendingSize = 0;
  #nextPlace = 0;
  #purgedBefore = 0;
  #isStarted = false;
  #sweep: Promise<void> | undefined;
  #sweepTimer: NodeJS.Timeout | undefined;

  constructor(name: string, binding: Binding, host: ModuleHost) {
    this.name = name;
    this.#binding = binding;
    this.#closing = host.closing;
    this.#inbox = new Inbox(host.store, name, binding.agent);
    this.#doorkeeper = new Doorkeeper(name, binding);
    this.#monitor = new Monitor(name);
    this.#responder = new Responder(name, binding, host, this.#inbox, this.#monitor);
  }

  get refused(): RefusedSender[] {
    return this.#doorkeeper.refused;
  }

  describe(): ChannelInfo {
    const { channel, agent, access = 'readonly' } = this.#binding;
    const { counts, problem } = this.#monitor;
    const status = !this.#isStarted || this.#closing.aborted ? 'stopped' : problem ? 'failing' : 'running';
    const { kind = 'custom' } = channel;
    return { name: this.name, kind, agent, access, status, problem, pending: this.#pending.size, ...counts };
  }

  /** Queues what an earlier process left unanswered. Nothing is done with it until `start`. */
  async load(): Promise<void> {
    for (const entry of await this.#inbox.entries()) {
      this.#nextPlace = entry.place + 1;
      this.#queue(entry, Promise.resolve(true), true);
    }
  }

  async start(): Promise<void> {
    this.#isStarted = true;
    try {
      await this.#binding.channel.start({
        receive: (message) => this.#receive(message),
        closing: this.#closing,
        report: (problem) =>
          problem ? this.#monitor.report(this.name, 'receiving', problem) : this.#monitor.clear(this.name),
      });
    } catch (thrown) {
      const { code = 'CHANNEL_FAILED', status } = thrown instanceof RookeryError ? thrown : {};
      throw new RookeryError(code, `Channel '${this.name}' did not start: ${messageOf(thrown)}`, {
        status,
        cause: thrown,
      });
    }
    this.#canSend.resolve();
    this.#startSweep();
    this.#sweepTimer = setInterval(() => this.#startSweep(), SWEEP_INTERVAL_MS).unref();
  }

  purge(agentId: string): void {
    if (agentId === this.#binding.agent) this.#purgedBefore = this.#nextPlace;
  }

  /** Never rejects. What has not been answered stays in the store. */
  async stop(): Promise<void> {
    clearInterval(this.#sweepTimer);
    this.#canSend.resolve();
    const work = Promise.all([...this.#chats.values(), this.#sweep]);
    await endsWithin(work, GRACE_MS);
    this.#responder.halt();
    await endsWithin(work, HALT_MS);
    try {
      if (this.#isStarted) await this.#binding.channel.stop?.();
    } catch (thrown) {
      warn(`Channel '${this.name}' did not stop`, thrown);
    }
  }

  async #receive(message: ChannelMessage): Promise<Receipt> {
    checkMessage(message);
    if (this.#closing.aborted) throw new RookeryError('RUNTIME_CLOSED', `Channel '${this.name}' is closing.`);
    const { counts } = this.#monitor;
    if (!this.#doorkeeper.admits(message)) {
      this.#doorkeeper.noteRefusal(message);
      counts.refused++;
      return 'refused';
    }
    const key = keyOf(message);
    const earlier = this.#pending.get(key);
    const isNew = earlier ? await earlier.then(() => false) : await this.#takeIn(key, message);
    counts[isNew ? 'accepted' : 'duplicates']++;
    return isNew ? 'accepted' : 'duplicate';
  }

  /** The message has its place in its chat from this call, however long the store takes. */
  #takeIn(key: string, message: ChannelMessage): Promise<boolean> {
    const { length } = message.text;
    if (length > MAX_TEXT_SIZE) {
      throw new RookeryError('TOO_LARGE', `A channel's message may have ${inMiB(MAX_TEXT_SIZE)} of text at most.`);
    }
    if (this.#pending.size >= MAX_PENDING || this.#pendingSize + length > MAX_PENDING_SIZE) {
      throw new RookeryError(
        'MAILBOX_FULL',
        `Channel '${this.name}' has too much to answer. Offer the message again later.`,
      );
    }
    const entry: Entry = {
      key,
      place: this.#nextPlace++,
      message: { ...message, senderName: undefined },
      reruns: 0,
    };
    const isNew = this.#inbox.sentParts(key).then(async (sent) => {
      if (sent === undefined) await this.#inbox.save(entry);
      return sent === undefined;
    });
    this.#queue(entry, isNew, false);
    return isNew;
  }

  #queue(entry: Entry, isNew: Promise<boolean>, isResumed: boolean): void {
    const { chat, text } = entry.message;
    const before = this.#chats.get(chat) ?? this.#canSend.promise;
    this.#pending.set(entry.key, isNew);
    this.#pendingSize += text.length;
    const handled = isNew
      .then((isStored) => (isStored ? before.then(() => this.#answer(entry, isResumed)) : undefined))
      // A failure to store goes to the channel, and any other means that the module is closing.
      .catch(ignore)
      .then(() => {
        this.#pending.delete(entry.key);
        this.#pendingSize -= text.length;
      });
    const end = Promise.all([before, handled]).then(() => {
      if (this.#chats.get(chat) === end) this.#chats.delete(chat);
    });
    this.#chats.set(chat, end);
  }

  async #answer(entry: Entry, isResumed: boolean): Promise<void> {
    if (this.#closing.aborted) return;
    // The sender of a stored message may have been taken off the list since.
    if (!this.#doorkeeper.admits(entry.message)) return this.#inbox.remove(entry.key);
    await this.#responder.respond({ entry, isResumed, isPurged: () => entry.place < this.#purgedBefore });
  }

  #startSweep(): void {
    this.#sweep = this.#inbox
      .sweep((key) => this.#pending.get(key), this.#closing)
      .catch((thrown) => warn(`Channel '${this.name}' could not forget old messages`, thrown));
  }
}
