import { printable } from '../protocol/printable.js';
import { warn } from '../protocol/warn.js';
import type { Terms } from './binding.js';
import type { ChannelMessage } from './channel.js';

/** Someone whose messages were turned away. */
export interface RefusedSender {
  sender: string;
  /** Chosen by the sender, so it proves nothing. */
  senderName?: string | undefined;
  group?: string | undefined;
  /** Of the latest message, in milliseconds since the epoch. */
  at: number;
}

const REMEMBERED = 100;
const NAME_LENGTH = 100;

function matcher(ids: Terms['allow'] = []): (id: string) => boolean {
  const listed = new Set(ids.map(String));
  return (id) => listed.has('*') || listed.has(id);
}

function quoted(text: string): string {
  return printable(JSON.stringify(text));
}

/** Holds a channel's allow-lists, and shows the operator who was turned away. The senders are told nothing. */
export class Doorkeeper {
  readonly #name: string;
  readonly #hasSender: (id: string) => boolean;
  readonly #hasGroup: (id: string) => boolean;
  /** Oldest first. */
  readonly #refused = new Map<string, RefusedSender>();

  constructor(name: string, { allow, groups }: Terms) {
    this.#name = name;
    this.#hasSender = matcher(allow);
    this.#hasGroup = matcher(groups);
  }

  /** Latest first. */
  get refused(): RefusedSender[] {
    return [...this.#refused.values()].reverse();
  }

  admits({ sender, group }: ChannelMessage): boolean {
    return this.#hasSender(sender) && (group === undefined || this.#hasGroup(group));
  }

  noteRefusal({ sender, group, senderName }: ChannelMessage): void {
    const key = JSON.stringify([sender, group]);
    const refused = { sender, senderName: senderName?.slice(0, NAME_LENGTH).toWellFormed(), group, at: Date.now() };
    const isNew = !this.#refused.delete(key);
    this.#refused.set(key, refused);
    // Once the list is full it stays full, so strangers cannot flood the log.
    if (this.#refused.size > REMEMBERED) this.#refused.delete(this.#refused.keys().next().value as string);
    else if (isNew) this.#warnOf(refused);
  }

  #warnOf({ sender, senderName, group }: RefusedSender): void {
    const missing = [];
    if (!this.#hasSender(sender)) missing.push(`${quoted(sender)} to 'allow'`);
    if (group !== undefined && !this.#hasGroup(group)) missing.push(`${quoted(group)} to 'groups'`);
    warn(
      `Channel '${this.#name}' refused a message from ${quoted(senderName ?? sender)}`,
      `to answer the next, add ${missing.join(' and ')}.`,
    );
  }
}
