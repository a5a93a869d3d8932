import type { Rule } from '../protocol/options.js';
import { isSection } from './declared.js';

export type { Binding, Bindings, ChannelContext } from './binding.js';
export type { ChannelInfo } from './bound-channel.js';
export {
  type Channel,
  ChannelError,
  type ChannelErrorDetails,
  type ChannelHost,
  type ChannelMessage,
  type ChannelReply,
  type Receipt,
} from './channel.js';
export { declaredChannels as default } from './declared.js';
export type { RefusedSender } from './doorkeeper.js';
export { type Channels, channels, startChannels } from './module.js';
export { type TelegramOptions, telegram } from './telegram/telegram.js';
export { type WebhookChannel, type WebhookOptions, webhook } from './webhook/webhook.js';

/** @internal */
export const declaration: Rule = isSection;
