import type { Webhook } from 'standardwebhooks';
import { ChannelError, type ChannelReply } from '../channel.js';

const TIMEOUT_MS = 30_000;
/** The receiver has read this reply and will not have it. Others, such as 401 and 404, may pass when it is mended. */
const FINAL_STATUSES = [400, 410, 413, 422];

/** Its errors name the URL's host alone, since the rest may hold a secret. */
export async function postReply(
  url: string,
  signer: Webhook,
  { id, ...reply }: ChannelReply,
  halt: AbortSignal,
): Promise<void> {
  const body = JSON.stringify(reply);
  const now = new Date();
  const headers = {
    'content-type': 'application/json',
    'webhook-id': id,
    'webhook-timestamp': `${Math.floor(now.getTime() / 1000)}`,
    'webhook-signature': signer.sign(id, now, body),
  };
  const { host } = new URL(url);
  const request = new AbortController();
  const abort = (): void => request.abort();
  const timer = setTimeout(abort, TIMEOUT_MS);
  halt.addEventListener('abort', abort);
  let response: Response;
  try {
    response = await fetch(url, { method: 'POST', headers, body, redirect: 'manual', signal: request.signal });
    await response.body?.cancel();
  } catch (thrown) {
    const { code = 'no answer' } = Object((thrown as Error).cause) as NodeJS.ErrnoException;
    throw new ChannelError(`'replyUrl' could not be reached at ${host}: ${code}.`);
  } finally {
    clearTimeout(timer);
    halt.removeEventListener('abort', abort);
  }
  const { ok, status } = response;
  if (ok) return;
  throw new ChannelError(`'replyUrl' at ${host} answered with ${status}.`, {
    status,
    retryAfterMs: Number(response.headers.get('retry-after')) * 1000,
    isFinal: FINAL_STATUSES.includes(status),
  });
}
