import { about, is, nested, objectSchema, required } from '../protocol/options.js';
import type { ListOptions } from '../protocol/paging.js';
import { schemaOf } from '../protocol/rule-schema.js';
import { type Operation, operation } from '../supervisor/modules/operation.js';
import type { ChannelInfo } from './bound-channel.js';
import type { RefusedSender } from './doorkeeper.js';
import type { ChannelsView } from './module.js';

const DEFAULT_PAGE = 100;
const text = required(is.string);
const count = required(is.integer(0));

const PAGE_RULES = {
  after: about(`The 'next' of the page before.`, is.string),
  limit: about(`How many at most. Default: ${DEFAULT_PAGE}.`, is.integer(1, 1000)),
};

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

function pageOf<Item>(items: Item[], keyOf: (item: Item) => string, { after = '', limit = DEFAULT_PAGE }: ListOptions) {
  const rest = items.filter((item) => keyOf(item) > after).sort((a, b) => (keyOf(a) < keyOf(b) ? -1 : 1));
  return { items: rest.slice(0, limit), next: rest.length > limit ? keyOf(rest[limit - 1] as Item) : undefined };
}

export function channelOperations(view: ChannelsView): Operation[] {
  return [
    operation({
      name: 'channel.list',
      description: 'Lists the channels, each with its status and its counts since it started.',
      effect: 'read',
      input: schemaOf<ListOptions>('channel.list', PAGE_RULES),
      output: objectSchema({ channels: required(is.arrayOf(isChannelInfo)), next: is.string }),
      handle(page) {
        const { items, next } = pageOf(view.list(), ({ name }) => name, page);
        return { channels: items, next };
      },
    }),
    operation({
      name: 'channel.refused',
      description: 'Lists the latest senders whom a channel turned away, with the ids that would let them in.',
      effect: 'read',
      input: schemaOf<ListOptions & { name: string }>('channel.refused', {
        name: required(about(`The channel's name.`, is.text)),
        ...PAGE_RULES,
      }),
      output: objectSchema({ senders: required(is.arrayOf(isRefusedSender)), next: is.string }),
      handle({ name, ...page }) {
        const { items, next } = pageOf(
          view.refused(name),
          ({ sender, group }) => JSON.stringify([sender, group]),
          page,
        );
        return { senders: items, next };
      },
    }),
  ];
}
