import { text } from 'node:stream/consumers';
import { request } from 'undici';
import { refusePlainHttp } from '../access/plain-http.js';
import { asRookeryError, type ErrorCode, RookeryError } from '../protocol/errors.js';
import { badUsage } from './exit.js';

const CODES: Record<string, ErrorCode> = { TOO_LARGE: 'TOO_LARGE', RUNTIME_CLOSED: 'RUNTIME_CLOSED' };

function parse(body: string): { result?: unknown; error?: Record<string, never> } {
  try {
    return Object(JSON.parse(body));
  } catch {
    return {};
  }
}

/** Calls a method of a running server. */
export async function remoteCall(base: string, token: string, method: string, params: unknown): Promise<unknown> {
  if (!/^https?:\/\//.test(base) || !URL.canParse(base)) throw badUsage('--url must be an http:// or https:// URL.');
  const url = new URL(`${base.replace(/\/(rpc)?\/*$/, '')}/rpc`);
  refusePlainHttp('--url', url, false);
  // A turn may take any time, and `fetch` gives up after five minutes.
  const [status, body] = await request(url, {
    method: 'POST',
    headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
    body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
    headersTimeout: 0,
    reset: true,
  })
    .then(async (response) => [response.statusCode, await text(response.body)] as const)
    .catch((thrown) => {
      throw asRookeryError(thrown, 'SERVER_UNREACHABLE', `No answer came from ${url.origin}`);
    });

  const { result, error } = parse(body);
  if (result !== undefined) return result;
  if (status === 401) throw badUsage(`${url.origin} refused the token. Set ROOKERY_TOKEN to the server's.`);
  if (!error?.message)
    throw new RookeryError('SERVER_UNREACHABLE', `${url} gave status ${status}, and no JSON-RPC answer.`);
  const { code, ...details } = error.data ?? { code: CODES[String(error.code)] ?? 'INVALID_OPTION' };
  throw new RookeryError(code, error.message, details);
}
