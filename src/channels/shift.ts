import { RookeryError } from '../protocol/errors.js';
import { inMiB } from '../protocol/limits.js';
import { ignore } from '../protocol/rejections.js';
import { endsWithin } from '../protocol/waits.js';
import { warn } from '../protocol/warn.js';
import type { Lease } from '../store/leases.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import type { Binding } from './binding.js';
import { type ChannelMessage, checkMessage, type Receipt } from './channel.js';
import type { Doorkeeper } from './doorkeeper.js';
import { type Entry, Inbox, keyOf } from './inbox.js';
import type { Monitor } from './monitor.js';
import { Responder } from './responder.js';

/** What stays the same from one shift to the next. */
export interface Post {
  readonly name: string;
  readonly binding: Binding;
  readonly host: ModuleHost;
  readonly doorkeeper: Doorkeeper;
  readonly monitor: Monitor;
}

const MAX_TEXT_SIZE = 2 ** 20;
const MAX_PENDING = 10_000;
const MAX_PENDING_SIZE = 64 * 2 ** 20;
const RECEIVING = 'receiving';
const SWEEP_INTERVAL_MS = 86_400_000;
/** How long a stop waits for the turns and sends that are under way, and then for those that it has cut off. */
const GRACE_MS = 10_000;
const HALT_MS = 2000;

/**
 * One spell of serving a channel, until the module closes or the lease is lost. It stores each message that it lets in,
 * and has each chat's answered in order.
 */
export class Shift {
  readonly #post: Post;
  readonly #lease: Lease | undefined;
  readonly #ended = new AbortController();
  readonly #closing: AbortSignal;
  readonly #inbox: Inbox;
  readonly #responder: Responder;
  /** By key, whether the message was new, which is known once it is stored. */
  readonly #pending = new Map<string, Promise<boolean>>();
  /** By chat, the end of the work on its latest message. A chat with none is not here. */
  readonly #chats = new Map<string, Promise<void>>();
  readonly #canSend = Promise.withResolvers<void>();
  #pendingSize = 0;
  #nextPlace = 0;
  #purgedBefore = 0;
  #isStarted = false;
  #sweep: Promise<void> | undefined;
  #sweepTimer: NodeJS.Timeout | undefined;

  constructor(post: Post, lease?: Lease) {
    const { name, binding, host, monitor } = post;
    const checkLease = () => this.#checkLease();
    this.#post = post;
    this.#lease = lease;
    this.#closing = AbortSignal.any([host.closing, this.#ended.signal]);
    this.#inbox = new Inbox(host.store, name, binding.agent, checkLease);
    const responderHost = { runtime: host.runtime, closing: this.#closing, checkLease };
    this.#responder = new Responder(name, binding, responderHost, this.#inbox, monitor);
  }

  get pending(): number {
    return this.#pending.size;
  }

  /** Once it is found to have lapsed, the shift is over. */
  hasLease(): boolean {
    if (this.#lease?.isHeld === false) this.#ended.abort();
    return !this.#ended.signal.aborted;
  }

  /** Queues what an earlier shift left unanswered. Nothing is done with it until `start`. */
  async load(): Promise<void> {
    for (const entry of await this.#inbox.entries()) {
      this.#nextPlace = entry.place + 1;
      this.#queue(entry, Promise.resolve(true), true);
    }
  }

  async start(): Promise<void> {
    this.#isStarted = true;
    const { binding, monitor } = this.#post;
    await binding.channel.start({
      receive: (message) => this.#receive(message),
      closing: this.#closing,
      report: (problem) => (problem ? monitor.report(RECEIVING, 'receiving', problem) : monitor.clear(RECEIVING)),
    });
    this.#canSend.resolve();
    this.#startSweep();
    this.#sweepTimer = setInterval(() => this.#startSweep(), SWEEP_INTERVAL_MS).unref();
  }

  purge(): void {
    this.#purgedBefore = this.#nextPlace;
  }

  /** Never rejects. What has not been answered stays in the store. */
  async stop(): Promise<void> {
    const { name, binding, host, monitor } = this.#post;
    clearInterval(this.#sweepTimer);
    // Turns are left to run once the lease is lost: to cancel one would store that end for the next holder to find.
    if (host.closing.aborted && this.hasLease()) await this.#drain();
    this.#ended.abort();
    try {
      if (this.#isStarted) await binding.channel.stop?.();
    } catch (thrown) {
      warn(`Channel '${name}' did not stop`, thrown);
    }
    monitor.clear(RECEIVING);
    await this.#lease?.release();
  }

  async #drain(): Promise<void> {
    this.#canSend.resolve();
    const work = Promise.all([...this.#chats.values(), this.#sweep]);
    await endsWithin(work, GRACE_MS);
    this.#responder.halt();
    await endsWithin(work, HALT_MS);
  }

  #checkLease(): void {
    if (!this.hasLease()) throw this.#closed();
  }

  #closed(): RookeryError {
    return new RookeryError('RUNTIME_CLOSED', `Channel '${this.#post.name}' is no longer served by this runtime.`);
  }

  async #receive(message: ChannelMessage): Promise<Receipt> {
    checkMessage(message);
    if (this.#closing.aborted) throw this.#closed();
    const { doorkeeper, monitor } = this.#post;
    const { counts } = monitor;
    if (!doorkeeper.admits(message)) {
      doorkeeper.noteRefusal(message);
      counts.refused++;
      return 'refused';
    }
    const key = keyOf(message);
    const earlier = this.#pending.get(key);
    const isNew = earlier ? await earlier.then(() => false) : await this.#takeIn(key, message);
    // The next holder may have read the inbox before this was in it, so it must not be acknowledged.
    this.#checkLease();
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
        `Channel '${this.#post.name}' has too much to answer. Offer the message again later.`,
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
      // A failure to store goes to the channel, and any other means that the shift is ending.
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
    if (!this.#post.doorkeeper.admits(entry.message)) return this.#inbox.remove(entry.key);
    await this.#responder.respond({ entry, isResumed, isPurged: () => entry.place < this.#purgedBefore });
  }

  #startSweep(): void {
    this.#sweep = this.#inbox
      .sweep((key) => this.#pending.get(key), this.#closing)
      .catch((thrown) => warn(`Channel '${this.#post.name}' could not forget old messages`, thrown));
  }
}
