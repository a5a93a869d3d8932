import { Readable } from 'node:stream';
import type { Webhook } from 'standardwebhooks';
import { type ErrorCode, messageOf, RookeryError } from '../../protocol/errors.js';
import { inMiB } from '../../protocol/limits.js';
import { is, optionChecker, required } from '../../protocol/options.js';
import { readCapped } from '../../tools/capped-bytes.js';
import { type ChannelHost, isChatId } from '../channel.js';

interface Payload {
  sender: string;
  text: string;
  chat?: string | undefined;
}

const MAX_BODY_BYTES = 2 ** 20;
const RETRY_LATER = { 'retry-after': '5' };

/** A reply has no `sender`, so although it is signed with the same secret, it cannot be sent back in as a message. */
const checkPayload = optionChecker<Payload>('The body', {
  sender: required(isChatId),
  text: required(is.text),
  chat: isChatId,
});

function refusal(status: number, error: string, headers?: Record<string, string>): Response {
  return Response.json({ error }, { status, headers });
}

export function unavailable(): Response {
  return refusal(503, 'The message was not taken. Send it again later.', RETRY_LATER);
}

const FAILURES: Partial<Record<ErrorCode, (message: string) => Response>> = {
  INVALID_OPTION: (message) => refusal(400, message),
  MAILBOX_FULL: (message) => refusal(429, message, RETRY_LATER),
};

/** Undefined if it is too large. */
async function bodyOf({ headers, body }: Request): Promise<Uint8Array | undefined> {
  if (Number(headers.get('content-length')) > MAX_BODY_BYTES) return undefined;
  const { bytes, isCut } = await readCapped(Readable.from(body ?? []), MAX_BODY_BYTES);
  return isCut ? undefined : bytes;
}

/** Nothing of the body is parsed until its signature has been checked. */
export async function answerRequest(request: Request, signer: Webhook, host: ChannelHost): Promise<Response> {
  if (request.method !== 'POST') return refusal(405, 'Send a POST.', { allow: 'POST' });
  let body: Uint8Array | undefined;
  try {
    body = await bodyOf(request);
  } catch {
    return refusal(400, 'The body was cut off, or had been read before it reached the channel.');
  }
  if (!body) return refusal(413, `The body may be ${inMiB(MAX_BODY_BYTES)} at most.`);

  let payload: Payload;
  try {
    payload = signer.verify(body, Object.fromEntries(request.headers), { jsonParse: true }) as Payload;
  } catch (thrown) {
    if (thrown instanceof SyntaxError) return refusal(400, 'The body must be JSON.');
    return refusal(401, `The signature was refused: ${messageOf(thrown)}.`);
  }

  try {
    checkPayload(payload);
    const { sender, text, chat = sender } = payload;
    const status = await host.receive({ id: request.headers.get('webhook-id') as string, chat, sender, text });
    if (status === 'refused') return refusal(403, `The sender is not on the channel's 'allow' list.`);
    return Response.json({ status }, { status: 202 });
  } catch (thrown) {
    return (thrown instanceof RookeryError && FAILURES[thrown.code]?.(thrown.message)) || unavailable();
  }
}
