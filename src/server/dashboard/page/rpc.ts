import type { Approval, Decision, Message, SessionInfo } from '../../../index.js';
import type { Paging } from '../../../operations/paging.js';
import type { SessionOrder } from '../../../operations/sessions.js';
import type { AgentSummary } from '../../../operations/shapes.js';
import type { FleetStats } from '../../../operations/stats.js';

/** The server's methods that the page calls. */
interface Methods {
  'stats.get'(params: object): FleetStats;
  'agent.list'(params: Paging & { search: string }): { agents: AgentSummary[]; total: number; next?: string };
  'session.list'(params: Paging & { agent: string; order: SessionOrder }): { sessions: SessionInfo[]; next?: string };
  'session.messages'(params: { agent: string; session: string; last: number }): {
    messages: Message[];
    hasEarlier: boolean;
  };
  'approval.list'(params: { limit: number }): { approvals: Approval[]; total: number };
  'approval.decide'(params: { agent: string; id: string; decision: Decision }): object;
}

export type Method = keyof Methods;
export type Params<Name extends Method> = Parameters<Methods[Name]>[0];
export type Result<Name extends Method> = ReturnType<Methods[Name]>;
export type Call = <Name extends Method>(
  method: Name,
  params: Params<Name>,
  signal?: AbortSignal,
) => Promise<Result<Name>>;

/** The script's own address shows where the app is mounted. */
export const RPC_URL = new URL('../rpc', import.meta.url).href;

const PATIENCE_MS = 10_000;

/** The server answered, and said no. Any other failure is of the connection. */
export class Refused extends Error {}

export function caller(token: string, onWrongToken: () => void): Call {
  return async (method, params, signal) => {
    const timeout = AbortSignal.timeout(PATIENCE_MS);
    const response = await fetch(RPC_URL, {
      method: 'POST',
      headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json' },
      body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
      signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    });
    if (response.status === 401) onWrongToken();
    if (response.status >= 500) throw new Error(`The server answered ${response.status}.`);
    const { result, error } = await response.json();
    if (error) throw new Refused(error.message);
    return result;
  };
}
