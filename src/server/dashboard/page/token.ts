import { useEffect, useState } from 'preact/hooks';
import { RPC_URL } from './rpc.js';

/** What a header can carry. */
export const TOKEN_PATTERN = String.raw`\s*[!-~]+\s*`;

/** One site may mount several apps, each with its own token. */
const KEY = `token for ${RPC_URL}`;

/** Moves a token from `#token=...` to storage, and gives the stored one. */
function currentToken(): string | null {
  // A `+` is part of a base64 token, and no space.
  const given = new URLSearchParams(location.hash.slice(1).replaceAll('+', '%2B')).get('token');
  if (given !== null) history.replaceState(null, '', location.pathname + location.search);
  if (given?.match(`^${TOKEN_PATTERN}$`)) sessionStorage.setItem(KEY, given.trim());
  return sessionStorage.getItem(KEY);
}

/** The token, which lasts as long as the tab. */
export function useToken(): [string | null, (token: string | null) => void] {
  const [token, setToken] = useState(currentToken);
  useEffect(() => {
    const read = (): void => setToken(currentToken());
    addEventListener('hashchange', read);
    return () => removeEventListener('hashchange', read);
  }, []);
  const keep = (next: string | null): void => {
    if (next === null) sessionStorage.removeItem(KEY);
    else sessionStorage.setItem(KEY, next);
    setToken(next);
  };
  return [token, keep];
}
