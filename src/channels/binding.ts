import { TIERS, type Tier } from '../access/access.js';
import { isAgentId } from '../protocol/ids.js';
import {
  about,
  either,
  invalidOption,
  is,
  isObject,
  optionChecker,
  type Rules,
  required,
  rule,
} from '../protocol/options.js';
import { type Channel, isChannel, isChatId } from './channel.js';

/** Who may talk through a channel, to which agent, and what their turns may do. */
export interface Terms {
  /** The id of the agent that answers. */
  agent: string;
  /** The ids of the senders who are answered, or `*` for anyone. Default: nobody. */
  allow?: readonly (string | number)[] | undefined;
  /** The ids of the groups in which they are answered, or `*` for any. Default: none. */
  groups?: readonly (string | number)[] | undefined;
  /** The most that a turn may do. It never has more than its agent. Default: `readonly`. */
  access?: Tier | undefined;
  /** For each turn. */
  timeoutMs?: number | undefined;
  /** What the sender is told when a turn fails. */
  failureReply?: string | undefined;
  /** Lets it run on an ephemeral workspace, where messages that it has acknowledged end with the process. */
  allowEphemeral?: boolean | undefined;
  /** On a shared store: how long a runtime may be silent before another takes the channel over. Default: 20,000. */
  leaseMs?: number | undefined;
}

export interface Binding extends Terms {
  channel: Channel;
}

/** By name. A name is part of its sessions' ids, so a channel that is renamed starts its chats afresh. */
export type Bindings = Readonly<Record<string, Binding>>;

/** What tools get as `context` in a turn from a channel. */
export interface ChannelContext {
  channel: string;
  chat: string;
  sender: string;
}

/** It has no colon, so that no name and chat make the session id of another. */
const NAME = /^[a-z0-9][a-z0-9_-]{0,63}$/;

const ids = is.arrayOf(either(isChatId, rule('a whole number', Number.isSafeInteger, { type: 'integer' })));

/** @internal */
export const TERMS_RULES: Rules<Terms> = {
  agent: required(about('The agent that answers.', isAgentId)),
  allow: about(`The ids of the senders who are answered, or '*' for anyone. Default: nobody.`, ids),
  groups: about(`The ids of the groups in which they are answered, or '*' for any. Default: none.`, ids),
  access: about('The most that a turn may do. Default: readonly.', is.oneOf(...TIERS)),
  timeoutMs: about('The deadline of each turn.', is.delay()),
  failureReply: about('What the sender is told when a turn fails.', is.text),
  allowEphemeral: about('Lets it run where unanswered messages end with the process.', is.boolean),
  leaseMs: about('How long a replica may be silent before the channel is taken over. Default: 20,000.', is.delay(100)),
};

export function checkBindings(bindings: Bindings): void {
  if (!isObject(bindings)) throw invalidOption('channels', 'it takes an object of bindings, by name.');
  const bound = new Set<Channel>();
  for (const [name, binding] of Object.entries(bindings)) {
    if (!NAME.test(name)) {
      throw invalidOption('channels', `'${name}' is no name. Use 1 to 64 lower-case letters, digits, '_' and '-'.`);
    }
    const where = `Channel '${name}'`;
    optionChecker<Binding>(where, { channel: required(isChannel), ...TERMS_RULES })(binding);
    if (bound.has(binding.channel)) throw invalidOption(where, `'channel' is bound already. Make one for each name.`);
    bound.add(binding.channel);
  }
}
