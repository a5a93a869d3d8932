import { unescape as percentDecode } from 'node:querystring';
import type { Address } from '../protocol/endpoint.js';
import { masker } from '../protocol/masking.js';

const MAX_SHOWN = 600;

function basicCredentials({ username, password }: URL): string {
  return Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString('base64');
}

export function proxyAuthorization(proxy: URL): string | undefined {
  return proxy.username || proxy.password ? `Basic ${basicCredentials(proxy)}` : undefined;
}

function secretsOf({ baseUrl, proxyUrl, headers, query }: Address, key: string | undefined): string[] {
  const values = [key ?? '', ...Object.values(query ?? {})];
  // A server may quote "Bearer abc" without its scheme.
  for (const value of Object.values(headers ?? {})) values.push(value, value.replace(/^\w+ +/, ''));
  for (const text of [baseUrl, proxyUrl]) {
    const url = URL.parse(text ?? '');
    if (!url) continue;
    values.push(...url.searchParams.values(), percentDecode(url.username), percentDecode(url.password));
    if (url.username || url.password) values.push(basicCredentials(url));
  }
  return values;
}

/** Makes the function that fits a server's words for an error message: one short line, with no secret in it. */
export function redactor(endpoint: Address, key: string | undefined): (text: string) => string {
  const mask = masker(secretsOf(endpoint, key));
  return (text) => {
    const line = mask(text)
      .replace(/[\s\p{Cc}]+/gu, ' ')
      .trim();
    return (line.length > MAX_SHOWN ? `${line.slice(0, MAX_SHOWN)}…` : line).toWellFormed();
  };
}
