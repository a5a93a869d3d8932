import type { Webhook } from 'standardwebhooks';
import { about, invalidOption, is, optionChecker, type Rules, required, rule } from '../../protocol/options.js';
import { isPlainUrl } from '../../protocol/plain-url.js';
import type { Channel, ChannelHost } from '../channel.js';
import type { Listener } from './listener.js';
import { postReply } from './replies.js';
import { answerRequest, unavailable } from './requests.js';

export interface WebhookOptions {
  /** `whsec_` and then 24 or more random bytes in base64. It signs both messages and replies. */
  secret: string;
  /** Where replies are posted. With none, they are only kept in the session. */
  replyUrl?: string | undefined;
  /** Listens on this port, or for 0 on a free one. With none, give requests to `fetch`. */
  port?: number | undefined;
  /** The address to listen on. Default: `127.0.0.1`. */
  host?: string | undefined;
  /** In UTF-16 units. A longer reply is posted in parts. Default: no limit. */
  maxReplyLength?: number | undefined;
}

export interface WebhookChannel extends Channel {
  /** Answers one request, whose body must not have been read. It needs no `this`. */
  readonly fetch: (request: Request) => Promise<Response>;
  /** Where it listens, while it does. */
  readonly url: string | undefined;
}

const SECRET = /^(whsec_)?([A-Za-z0-9+/]{4}){8,}([A-Za-z0-9+/]{2}==|[A-Za-z0-9+/]{3}=)?$/;

const isSecret = rule(
  `'whsec_' and then 24 or more random bytes in base64, as \`openssl rand -base64 32\` gives them`,
  (secret) => typeof secret === 'string' && SECRET.test(secret.trim()),
  { type: 'string' },
);

/** @internal */
export const WEBHOOK_RULES: Rules<WebhookOptions> = {
  secret: required(about('Signs messages and replies, by the Standard Webhooks scheme.', isSecret)),
  replyUrl: about('Where replies are posted. With none, they are only kept in the session.', isPlainUrl),
  port: about('The port to listen on.', is.integer(0, 65_535)),
  host: about('The address to listen on. Default: 127.0.0.1.', is.text),
  maxReplyLength: about('A longer reply is posted in parts.', is.integer(2)),
};

const checkOptions = optionChecker('webhook', WEBHOOK_RULES);

/** Takes messages, and posts replies, as JSON signed by the Standard Webhooks scheme. */
export function webhook(options: WebhookOptions): WebhookChannel {
  checkOptions(options);
  const { secret, replyUrl, port, host: address, maxReplyLength } = options;
  if (address !== undefined && port === undefined)
    throw invalidOption('webhook', `'host' needs a 'port' to listen on.`);
  let signer: Webhook;
  let host: ChannelHost | undefined;
  let listener: Listener | undefined;
  const handle = async (request: Request) => (host ? answerRequest(request, signer, host) : unavailable());
  return {
    kind: 'webhook',
    maxReplyLength,
    fetch: handle,
    get url() {
      return listener?.url;
    },
    async start(given) {
      const { Webhook } = await import('standardwebhooks');
      signer = new Webhook(secret.trim());
      host = given;
      if (port === undefined) return;
      const { listen } = await import('./listener.js');
      listener = await listen(handle, port, address ?? '127.0.0.1');
    },
    send: (reply, signal) => replyUrl && postReply(replyUrl, signer, reply, signal),
    async stop() {
      await listener?.close();
      listener = undefined;
    },
  };
}
