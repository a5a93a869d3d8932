import { Api, GrammyError, HttpError } from 'grammy';
import type { Update } from 'grammy/types';
import { messageOf } from '../../protocol/errors.js';
import { masker } from '../../protocol/masking.js';
import { ChannelError } from '../channel.js';

/** grammy's types name a stand-in for `AbortSignal`, and its code takes the real one. */
type Signal = Parameters<Api['getMe']>[0];

const POLL_SECONDS = 30;
const TIMEOUT_SECONDS = POLL_SECONDS + 15;
const MAX_RESPONSE_BYTES = 16 * 2 ** 20;

const ADVICE: Record<number, string> = {
  401: `Check 'token' against the one that BotFather gave.`,
  404: `Check 'token', and 'apiRoot' if you set it.`,
  409: 'Another program is taking the messages of this bot. Stop it, or use another bot.',
};

/** The calls that the channel makes. Each fails with a `ChannelError` that has no token in it, and no cause that would. */
export class BotApi {
  readonly #api: Api;
  readonly #host: string;
  readonly #mask: (text: string) => string;

  constructor(token: string, apiRoot: string) {
    const baseFetchConfig = { redirect: 'error', size: MAX_RESPONSE_BYTES } as const;
    this.#api = new Api(token, { apiRoot, timeoutSeconds: TIMEOUT_SECONDS, baseFetchConfig });
    this.#host = new URL(apiRoot).host;
    this.#mask = masker([token, token.slice(token.indexOf(':') + 1)]);
  }

  /** Throws unless the token is good, and the bot can be polled. */
  async check(signal: AbortSignal): Promise<void> {
    const { url } = await this.#explained(this.#api.getWebhookInfo(signal as Signal));
    if (!url) return;
    throw new ChannelError(
      `Telegram sends this bot's messages to a webhook, so it cannot be polled. Call the Bot API's deleteWebhook, or use another bot.`,
    );
  }

  /** Telegram forgets every update before `offset`. */
  poll(offset: number | undefined, signal: AbortSignal): Promise<Update[]> {
    return this.#explained(
      this.#api.getUpdates({ offset, timeout: POLL_SECONDS, allowed_updates: ['message'] }, signal as Signal),
    );
  }

  /** With no parse mode, and no preview, for which Telegram would fetch whatever link the model wrote. */
  async send(chatId: number, topicId: number | undefined, text: string, signal: AbortSignal): Promise<void> {
    const options = { message_thread_id: topicId, link_preview_options: { is_disabled: true } };
    await this.#explained(this.#api.sendMessage(chatId, text, options, signal as Signal));
  }

  async #explained<Result>(call: Promise<Result>): Promise<Result> {
    try {
      return await call;
    } catch (thrown) {
      if (!(thrown instanceof GrammyError && thrown.error_code)) {
        const why = messageOf(thrown instanceof HttpError ? thrown.error : thrown);
        throw new ChannelError(this.#mask(`No Bot API answered at ${this.#host}: ${why}`));
      }
      const { method, error_code: status, description, parameters } = thrown;
      const message = `Telegram answered ${method} with ${status} (${description}). ${ADVICE[status] ?? ''}`;
      throw new ChannelError(this.#mask(message.trim()), {
        status,
        retryAfterMs: parameters.retry_after && parameters.retry_after * 1000,
        isFinal: status === 400 || status === 403,
      });
    }
  }
}
