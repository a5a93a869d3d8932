import { NEXT, type Paging, pageByKey, pagingRules } from '../operations/paging.js';
import { about, is, nested, objectSchema, required } from '../protocol/options.js';
import { schemaOf } from '../protocol/rule-schema.js';
import { type Operation, operation } from '../supervisor/modules/operation.js';
import type { ChannelInfo } from './bound-channel.js';
import type { RefusedSender } from './doorkeeper.js';
import type { ChannelsView } from './module.js';

const DEFAULT_PAGE = 100;
const text = required(is.string);
const count = required(is.integer(0));

const PAGING = pagingRules(DEFAULT_PAGE, 1000);

const isChannelInfo = nested<ChannelInfo>('A channel', {
  name: text,
  kind: text,
  agent: text,
  access: text,
  status: required(is.oneOf('running', 'standby', 'failing', 'stopped')),
  problem: is.string,
  pending: count,
  accepted: count,
  duplicates: count,
  refused: count,
  answered: count,
  failedTurns: count,
  undelivered: count,
});

const isRefusedSender = nested<RefusedSender>('A sender', {
  sender: text,
  senderName: is.string,
  group: is.string,
  at: count,
});

const senderKey = ({ sender, group }: RefusedSender): string => JSON.stringify([sender, group]);

export function channelOperations(view: ChannelsView): Operation[] {
  return [
    operation({
      name: 'channel.list',
      description: 'Lists the channels, each with its status and its counts since it started.',
      effect: 'read',
      input: schemaOf<Paging>('channel.list', PAGING),
      output: objectSchema({ channels: required(is.arrayOf(isChannelInfo)), next: NEXT }),
      handle({ after, limit = DEFAULT_PAGE }) {
        const { items, next } = pageByKey(view.list(), { after, limit }, ({ name }) => name);
        return { channels: items, next };
      },
    }),
    operation({
      name: 'channel.refused',
      description: 'Lists the latest senders whom a channel turned away, with the ids that would let them in.',
      effect: 'read',
      input: schemaOf<Paging & { name: string }>('channel.refused', {
        name: required(about(`The channel's name.`, is.text)),
        ...PAGING,
      }),
      output: objectSchema({ senders: required(is.arrayOf(isRefusedSender)), next: NEXT }),
      handle({ name, after, limit = DEFAULT_PAGE }) {
        const { items, next } = pageByKey(view.refused(name), { after, limit }, senderKey);
        return { senders: items, next };
      },
    }),
  ];
}
