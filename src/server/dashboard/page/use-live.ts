import { createContext } from 'preact';
import { useContext, useLayoutEffect, useState } from 'preact/hooks';
import { type Call, type Method, type Params, Refused, type Result } from './rpc.js';

export const Server = createContext<Call>(() => Promise.reject(new Error('There is no token yet.')));

export interface Live<Value> {
  /** The last answer. It stays while the next is awaited, even when the parameters have changed. */
  value?: Value | undefined;
  /** Why the server refused the last call. */
  refusal?: string;
  isUnreachable?: boolean;
}

const POLL_MS = 1000;
/** These may read a great deal, so the longer that one takes, the less often it is called. */
const GROWS_WITH_DATA: Method[] = ['agent.list', 'session.list', 'session.messages'];
const REST_FOR_EACH_MS = 10;
const LONGEST_REST_MS = 30_000;

/**
 * The result of a method, asked for again and again. Polling costs the same however busy the fleet is, which its
 * events do not, and leaves nothing to catch up on after a restart.
 */
export function useLive<Name extends Method>(method: Name, params: Params<Name>): Live<Result<Name>> {
  const call = useContext(Server);
  const [live, setLive] = useState<Live<Result<Name>>>({});
  useLayoutEffect(() => {
    const ended = new AbortController();
    let timer: number | undefined;
    const poll = async (): Promise<void> => {
      const startedAt = performance.now();
      const news: Live<Result<Name>> = await call(method, params, ended.signal).then(
        (value) => ({ value }),
        (thrown) => (thrown instanceof Refused ? { refusal: thrown.message } : { isUnreachable: true }),
      );
      if (ended.signal.aborted) return;
      setLive(({ value }) => ({ value, ...news }));
      const restMs = news.value ? (performance.now() - startedAt) * REST_FOR_EACH_MS : 0;
      timer = window.setTimeout(
        poll,
        Math.max(POLL_MS, GROWS_WITH_DATA.includes(method) ? Math.min(restMs, LONGEST_REST_MS) : 0),
      );
    };
    void poll();
    return () => {
      ended.abort();
      clearTimeout(timer);
    };
  }, [call, method, JSON.stringify(params)]);
  return live;
}
