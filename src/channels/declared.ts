import { about, invalidOption, is, nested, type Rule, required } from '../protocol/options.js';
import type { Module, ModuleContext } from '../supervisor/modules/module.js';
import { type Binding, TERMS_RULES, type Terms } from './binding.js';
import { assemble } from './module.js';
import { TELEGRAM_RULES, type TelegramOptions, telegram } from './telegram/telegram.js';
import { WEBHOOK_RULES, type WebhookOptions, webhook } from './webhook/webhook.js';

/** One channel in `rookery.yaml`. It has `telegram` or `webhook`. */
export interface DeclaredChannel extends Terms {
  telegram?: TelegramOptions | undefined;
  webhook?: WebhookOptions | undefined;
}

export const isSection: Rule = about(
  'Chat services that agents answer, by name.',
  is.mapOf(
    nested<DeclaredChannel>('A channel', {
      ...TERMS_RULES,
      telegram: about('A Telegram bot.', nested('telegram', TELEGRAM_RULES)),
      webhook: about(
        'A signed webhook, on a port of its own.',
        nested('webhook', { ...WEBHOOK_RULES, port: required(about('The port to listen on.', is.integer(1, 65_535))) }),
      ),
    }),
  ),
);

function bindingOf(name: string, { telegram: bot, webhook: hook, ...terms }: DeclaredChannel): Binding {
  if (bot && !hook) return { ...terms, channel: telegram(bot) };
  if (hook && !bot) return { ...terms, channel: webhook(hook) };
  throw invalidOption('channels', `'${name}' must have either 'telegram' or 'webhook'.`);
}

/** The module for the `channels` section of `rookery.yaml`. */
export function declaredChannels(declared: Record<string, DeclaredChannel>, { isOneShot }: ModuleContext): Module {
  if (!isSection.test(declared)) throw invalidOption('rookery.yaml', `'channels' must be ${isSection.expected}.`);
  const bindings = Object.entries(declared).map(([name, each]) => [name, bindingOf(name, each)]);
  return assemble(Object.fromEntries(bindings), { hasAgents: true, isDormant: isOneShot }).module;
}
