import { refusePlainHttp } from '../../access/plain-http.js';
import { messageOf } from '../../protocol/errors.js';
import { about, is, optionChecker, type Rules, required, rule } from '../../protocol/options.js';
import { isPlainUrl } from '../../protocol/plain-url.js';
import { ignore } from '../../protocol/rejections.js';
import type { Channel, ChannelHost } from '../channel.js';
import { retry } from '../retry.js';
import type { BotApi } from './bot-api.js';
import { addressOf, messageIn } from './updates.js';

export interface TelegramOptions {
  /** From BotFather. */
  token: string;
  /** A Bot API server of your own. Default: Telegram's. */
  apiRoot?: string | undefined;
  /** Lets the token go to a public `apiRoot` over plain HTTP. */
  allowInsecureHttp?: boolean | undefined;
}

const isToken = rule(
  `a bot's token from BotFather: digits, a colon, and then letters, digits, '_' and '-'`,
  (token) => typeof token === 'string' && /^\d{1,20}:[\w-]+$/.test(token.trim()),
  { type: 'string' },
);

/** @internal */
export const TELEGRAM_RULES: Rules<TelegramOptions> = {
  token: required(about(`The bot's token, from BotFather.`, isToken)),
  apiRoot: about(`A Bot API server of your own. Default: Telegram's.`, isPlainUrl),
  allowInsecureHttp: about('Lets the token go to a public apiRoot over plain HTTP.', is.boolean),
};

const checkOptions = optionChecker('telegram', TELEGRAM_RULES);

/** Ends only by rejecting, when the channel closes. An update is confirmed once it is stored, and never before. */
async function pollUpdates(api: BotApi, botId: string, host: ChannelHost): Promise<never> {
  let offset: number | undefined;
  const takeBatch = async (): Promise<void> => {
    const updates = await api.poll(offset, host.closing);
    // That offset has done its work. After a quiet week Telegram numbers its updates afresh, perhaps from below it.
    offset = undefined;
    for (const update of updates) {
      const message = messageIn(update, botId);
      if (message) await host.receive(message);
      offset = update.update_id + 1;
    }
  };
  for (;;) {
    await retry(takeBatch, { signal: host.closing, onFailure: (thrown) => host.report(messageOf(thrown)) });
    host.report();
  }
}

/** A Telegram bot, by long polling. */
export function telegram(options: TelegramOptions): Channel {
  checkOptions(options);
  const token = options.token.trim();
  const apiRoot = new URL(options.apiRoot ?? 'https://api.telegram.org');
  refusePlainHttp('telegram', apiRoot, options.allowInsecureHttp);
  let api: BotApi;
  let polling: Promise<void> | undefined;
  return {
    kind: 'telegram',
    maxReplyLength: 4096,
    async check(signal) {
      const { BotApi } = await import('./bot-api.js');
      api = new BotApi(token, apiRoot.href.replace(/\/$/, ''));
      await api.check(signal);
    },
    start(host) {
      polling = pollUpdates(api, token.slice(0, token.indexOf(':')), host).catch(ignore);
    },
    send({ chat, text }, signal) {
      const [chatId, topicId] = addressOf(chat);
      return api.send(chatId, topicId, text, signal);
    },
    stop: () => polling,
  };
}
