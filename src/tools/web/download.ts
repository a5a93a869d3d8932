import { get as getHttp, type IncomingMessage } from 'node:http';
import { get as getHttps } from 'node:https';
import { readCapped } from '../capped-bytes.js';
import { guardedLookup } from './destination.js';
import { type Download, MAX_BODY_BYTES, TOO_LARGE } from './page.js';

const MAX_REDIRECTS = 5;
const REDIRECTS = [301, 302, 303, 307, 308];
const HEADERS = {
  accept: 'text/markdown, text/html;q=0.9, text/*;q=0.8, application/json;q=0.8, */*;q=0.1',
  'accept-encoding': 'gzip, br',
  'user-agent': 'Rookery',
};

function request(url: URL, allowHosts: readonly string[], signal: AbortSignal): Promise<IncomingMessage> {
  return new Promise((resolve, reject) => {
    const get = url.protocol === 'https:' ? getHttps : getHttp;
    // With no agent there is no shared socket, which might have been opened under another agent's allowHosts.
    get(url, { agent: false, lookup: guardedLookup(url, allowHosts), headers: HEADERS, signal }, resolve)
      // When several addresses all fail, the error that holds theirs has no message.
      .on('error', (error) => reject(error instanceof AggregateError ? error.errors[0] : error))
      .on('close', () => reject(new Error(`${url.host} closed the connection and gave no page.`)));
  });
}

async function readBody(response: IncomingMessage): Promise<Uint8Array> {
  if (Number(response.headers['content-length']) > MAX_BODY_BYTES) throw new Error(TOO_LARGE);
  const { bytes, isCut } = await readCapped(response, MAX_BODY_BYTES).catch(() => {
    throw new Error('The connection was lost before the page ended.');
  });
  if (isCut) throw new Error(TOO_LARGE);
  return bytes;
}

/** Gets a URL. Each redirect is checked as the first request is. */
export async function download(first: URL, allowHosts: readonly string[], signal: AbortSignal): Promise<Download> {
  let url = first;
  for (let redirects = 0; redirects <= MAX_REDIRECTS; redirects++) {
    const response = await request(url, allowHosts, signal);
    const { statusCode: status = 0, headers } = response;
    try {
      if (!REDIRECTS.includes(status) || !headers.location) {
        const body = await readBody(response);
        return { url: url.href, status, type: headers['content-type'], encoding: headers['content-encoding'], body };
      }
    } finally {
      response.destroy();
    }
    // Node gives a header's bytes as Latin-1.
    const location = Buffer.from(headers.location, 'latin1').toString();
    if (!URL.canParse(location, url.href)) throw new Error(`${url.href} redirects to something that is not a URL.`);
    url = new URL(location, url);
  }
  throw new Error(`The URL redirects more than ${MAX_REDIRECTS} times.`);
}
