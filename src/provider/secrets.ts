import { unescape as percentDecode } from 'node:querystring';
import type { Endpoint } from '../protocol/endpoint.js';

const MAX_SHOWN = 600;
/** A shorter value, such as "1" or "dev", is hidden only where it stands as a word. */
const SHORT = 8;

function basicCredentials({ username, password }: URL): string {
  return Buffer.from(`${percentDecode(username)}:${percentDecode(password)}`).toString('base64');
}

export function proxyAuthorization(proxy: URL): string | undefined {
  return proxy.username || proxy.password ? `Basic ${basicCredentials(proxy)}` : undefined;
}

function secretsOf({ baseUrl, proxyUrl, headers, query }: Endpoint, key: string | undefined): string[] {
  const values = [key ?? '', ...Object.values(query ?? {})];
  // A server may quote "Bearer abc" without its scheme.
  for (const value of Object.values(headers ?? {})) values.push(value, value.replace(/^\w+ +/, ''));
  for (const text of [baseUrl, proxyUrl]) {
    if (!text || !URL.canParse(text)) continue;
    const url = new URL(text);
    values.push(...url.searchParams.values(), percentDecode(url.username), percentDecode(url.password));
    if (url.username || url.password) values.push(basicCredentials(url));
  }
  const forms = values.flatMap((value) => {
    const bare = value.trim().toWellFormed();
    const formEncoded = new URLSearchParams({ v: bare }).toString().slice(2);
    return [
      bare,
      encodeURIComponent(bare),
      formEncoded,
      JSON.stringify(bare).slice(1, -1),
      bare.replaceAll('/', '\\/'),
    ];
  });
  return [...new Set(forms)].filter((form) => form !== '').sort((a, b) => b.length - a.length);
}

/** Makes the function that fits a server's words for an error message: one short line, with no secret in it. */
export function redactor(endpoint: Endpoint, key: string | undefined): (text: string) => string {
  const patterns = secretsOf(endpoint, key).map((secret) => {
    const literal = secret.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&');
    return secret.length < SHORT ? `(?<![A-Za-z0-9])${literal}(?![A-Za-z0-9])` : literal;
  });
  const secrets = patterns.length > 0 ? new RegExp(patterns.join('|'), 'g') : undefined;
  return (text) => {
    const hidden = secrets ? text.replace(secrets, '[redacted]') : text;
    const line = hidden.replace(/[\s\p{Cc}]+/gu, ' ').trim();
    return (line.length > MAX_SHOWN ? `${line.slice(0, MAX_SHOWN)}…` : line).toWellFormed();
  };
}
