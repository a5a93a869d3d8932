import { RookeryError } from '../protocol/errors.js';
import { is, isObject, optionChecker, required, rule } from '../protocol/options.js';

/** Carries text between a chat service and Rookery, which does the rest: who is let in, storage, order and retries. */
export interface Channel {
  /** For listings, such as `telegram`. */
  readonly kind?: string | undefined;
  /** In UTF-16 units. A longer reply is sent in parts. Default: no limit. */
  readonly maxReplyLength?: number | undefined;
  /** Tries its settings, and takes no messages. It is called once, even on a runtime that will only stand by. */
  check?(signal: AbortSignal): unknown;
  /**
   * Connects, and returns once messages can come. A throw fails the set-up. `stop` is still called. On a shared store it
   * is called each time that this runtime takes the channel over, with a `stop` in between.
   */
  start(host: ChannelHost): unknown;
  /** Called for one part of a chat at a time. After a throw it is called again, as a `ChannelError` may direct. */
  send(reply: ChannelReply, signal: AbortSignal): unknown;
  /** Called after the last `send`. */
  stop?(): unknown;
}

/** What a channel has of Rookery. */
export interface ChannelHost {
  /**
   * Resolves once the message is stored or turned away: only then acknowledge it to the service. After a rejection,
   * offer it again later. A chat's messages are answered in the order of these calls.
   */
  receive(message: ChannelMessage): Promise<Receipt>;
  /** Aborted when it is time to stop taking in messages. */
  readonly closing: AbortSignal;
  /** Tells the operator why messages cannot come. With no argument, that they can again. */
  report(problem?: string): void;
}

export interface ChannelMessage {
  /** Unique within its chat, and the same each time that the message is delivered. */
  id: string;
  /** The conversation, which replies go to. */
  chat: string;
  /** An id that the service vouches for, and that nobody else can take. */
  sender: string;
  /** Only for the operator to read. */
  senderName?: string | undefined;
  /** Set if others can read the chat: the id that the binding's `groups` must have. */
  group?: string | undefined;
  /** Blank for a message that is not text, whose sender is told so. */
  text: string;
}

export type Receipt = 'accepted' | 'duplicate' | 'refused';

export interface ChannelReply {
  /** The same each time that this part is tried. */
  id: string;
  chat: string;
  /** The id of the message that it answers. */
  replyTo: string;
  text: string;
}

export interface ChannelErrorDetails {
  status?: number | undefined;
  /** How long the service asked to be left alone. */
  retryAfterMs?: number | undefined;
  /** Trying again would not help. */
  isFinal?: boolean | undefined;
}

/** A service failed or refused. */
export class ChannelError extends RookeryError {
  readonly retryAfterMs: number | undefined;
  readonly isFinal: boolean;

  constructor(message: string, { status, retryAfterMs, isFinal = false }: ChannelErrorDetails = {}) {
    super('CHANNEL_FAILED', message, { status });
    this.retryAfterMs = retryAfterMs;
    this.isFinal = isFinal;
  }
}

export const isChannel = rule(
  `a channel: an object with 'start' and 'send', whose 'maxReplyLength', if it has one, is 2 or more`,
  (value) =>
    isObject(value) &&
    [value.start, value.send].every(is.function.test) &&
    is.integer(2).test(value.maxReplyLength ?? 2),
);

export const isChatId = rule(
  'a string of 1 to 256 characters, with no control characters',
  (id) => typeof id === 'string' && /^[^\p{Cc}\p{Cs}]+$/u.test(id) && id.length <= 256,
  { type: 'string' },
);

export const checkMessage = optionChecker<ChannelMessage>('The message', {
  id: required(isChatId),
  sender: required(isChatId),
  chat: required(isChatId),
  senderName: is.string,
  group: isChatId,
  text: required(is.string),
});
