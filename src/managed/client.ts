import { RookeryError } from '../protocol/errors.js';
import { isObject } from '../protocol/options.js';
import { objectIn, stringIn } from '../provider/json.js';
import { type JsonAnswer, requestJson } from '../search/http/request-json.js';
import { keyring } from '../supervisor/providers/keyring.js';
import type { ManagedSettings } from './options.js';

const SERVER = 'The managed backend';

const ADVICE: Partial<Record<number, string>> = {
  401: ` Check 'apiKey'.`,
  403: ' The key may lack the scope for this: give it that scope, or use another key.',
};

export interface CallOptions {
  signal?: AbortSignal | undefined;
}

function refusal(route: string, { status, json, complaint }: JsonAnswer): RookeryError {
  const { errorCode } = objectIn(json);
  const code = stringIn(errorCode).replace(/\W/g, '').slice(0, 64);
  const said = complaint();
  const statement = `${SERVER} refused ${route} (${`${status} ${code}`.trim()})${said && `: ${said}`}.`;
  if (status === 402 || `${code} ${said}`.includes('USER_INSUFFICIENT_CREDITS')) {
    return new RookeryError('QUOTA_EXHAUSTED', `${statement} Add credits to the account.`, { status });
  }
  const isBarredSearch = route.endsWith('/search') && [401, 403, 404].includes(status);
  const advice = (ADVICE[status] ?? '') + (isBarredSearch ? ` The other 'searchRoute' may accept the key.` : '');
  return new RookeryError('BACKEND_FAILED', statement + advice, { status });
}

/** Opens the envelope, `{ success, data }`. A failure can come under any status. */
function payloadOf(route: string, answer: JsonAnswer): unknown {
  const { status, json } = answer;
  if (status >= 400 || objectIn(json).success === false) throw refusal(route, answer);
  if (!isObject(json)) return json;
  // The result of a tool has a `data` of its own, which is no envelope when that result comes inline.
  return 'data' in json && !('successful' in json) ? json.data : json;
}

export function malformed(what: string): RookeryError {
  return new RookeryError('BACKEND_FAILED', `${SERVER} answered without ${what}. Check 'baseUrl'.`);
}

/** A list that is the payload itself, or is under `name` in it. */
export function listOf(payload: unknown, name: string): unknown[] {
  const list = Array.isArray(payload) ? payload : objectIn(payload)[name];
  if (!Array.isArray(list)) throw malformed(`a list of ${name}`);
  return list;
}

/** The backend's routes, but for chat completions. Each call is sent once. */
export class Client {
  /** What the backend has said that these calls cost. */
  costUsd = 0;
  readonly #settings: ManagedSettings;

  constructor(settings: ManagedSettings) {
    this.#settings = settings;
  }

  /** Calls a route under `/agent-integrations`, and gives its payload. */
  async call(route: string, body: object | undefined, { signal }: CallOptions): Promise<unknown> {
    const payload = await this.#send(`/agent-integrations${route}`, (key) => ({ 'x-api-key': key }), body, signal);
    const { costUsd } = objectIn(payload);
    if (typeof costUsd === 'number') this.costUsd += costUsd;
    return payload;
  }

  async models({ signal }: CallOptions): Promise<string[]> {
    const payload = await this.#send(
      '/openai/v1/models',
      (key) => ({ authorization: `Bearer ${key}` }),
      undefined,
      signal,
    );
    return listOf(payload, 'data').flatMap((model) => stringIn(objectIn(model).id) || []);
  }

  async #send(
    path: string,
    headersFor: (key: string) => Record<string, string>,
    body: object | undefined,
    signal: AbortSignal | undefined,
  ): Promise<unknown> {
    const { provider, baseUrl, timeoutMs } = this.#settings;
    const { endpoint, key } = keyring.credentials(provider);
    const address = { ...endpoint, baseUrl, headers: headersFor(key as string) };
    return payloadOf(path, await requestJson(address, { server: SERVER, path, body, timeoutMs, signal }));
  }
}
