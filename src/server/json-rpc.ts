import { type ErrorCode, type Operation, type OperationCall, RookeryError } from '../index.js';
import { type Failure, failureOf } from '../operations/failure.js';
import { openRpcOf, parametersOf } from '../operations/open-rpc.js';
import { hintFor, invalidOption, isObject } from '../protocol/options.js';
import { BACKEND } from '../supervisor/modules/agent-rules.js';

type Id = string | number | null;

export interface RpcError {
  code: number;
  message: string;
  data?: Omit<Failure, 'message'>;
}

export interface RpcResponse {
  jsonrpc: '2.0';
  /** Undefined for a notification, whose response is not sent. */
  id: Id | undefined;
  result?: unknown;
  error?: RpcError;
}

export const PARSE_ERROR = -32700;
export const INVALID_REQUEST = -32600;
const METHOD_NOT_FOUND = -32601;
/** The groups of methods that only a backend has. */
const HOSTED = /^(backend|integration)\./;
const SERVER_ERROR = -32000;
const INVALID_PARAMS = -32602;

const STANDARD_CODES: Partial<Record<ErrorCode, number>> = {
  INVALID_OPTION: INVALID_PARAMS,
  INVALID_ID: INVALID_PARAMS,
  TOO_LARGE: INVALID_PARAMS,
  INTERNAL: -32603,
};

export function rejection(id: Id | undefined, code: number, message: string): RpcResponse {
  return { jsonrpc: '2.0', id, error: { code, message } };
}

function failed(id: Id | undefined, thrown: unknown): RpcResponse {
  const { message, ...data } = failureOf(thrown);
  return { jsonrpc: '2.0', id, error: { code: STANDARD_CODES[data.code] ?? SERVER_ERROR, message, data } };
}

/** A module's result that JSON cannot hold fails its own call, and no other. */
export function encode(response: RpcResponse): string {
  try {
    return JSON.stringify(response);
  } catch (thrown) {
    return JSON.stringify(failed(response.id, thrown));
  }
}

/** A larger number was rounded when it was parsed, and would come back as the id of another request. */
function isId(id: unknown): id is Id {
  return id === null || typeof id === 'string' || (typeof id === 'number' && Math.abs(id) <= Number.MAX_SAFE_INTEGER);
}

function flawIn({ jsonrpc, method, params, id }: Record<string, unknown>): string | undefined {
  if (jsonrpc !== '2.0') return `'jsonrpc' must be "2.0".`;
  if (typeof method !== 'string') return `'method' must be a string.`;
  if (params !== undefined && (typeof params !== 'object' || params === null))
    return `'params' must be an object or an array.`;
  return id === undefined || isId(id) ? undefined : `'id' must be a string, a number below 2^53, or null.`;
}

function byName(operation: Operation, params: unknown): unknown {
  if (!Array.isArray(params)) return params;
  const parameters = parametersOf(operation);
  if (params.length > parameters.length) throw invalidOption(operation.name, `it has ${parameters.length} parameters.`);
  return Object.fromEntries(params.map((value, at) => [parameters[at]?.name, value]));
}

/** Answers one JSON-RPC 2.0 request, or one member of a batch. Never rejects. */
export async function answer(request: unknown, call: OperationCall): Promise<RpcResponse> {
  if (!isObject(request)) return rejection(null, INVALID_REQUEST, 'A request must be an object.');
  const flaw = flawIn(request);
  if (flaw) return rejection(isId(request.id) ? request.id : null, INVALID_REQUEST, flaw);

  const { id, method, params } = request as { id?: Id; method: string; params?: object };
  const { operations } = call.runtime;
  if (method === 'rpc.discover') return { jsonrpc: '2.0', id, result: openRpcOf(operations.values()) };
  const operation = operations.get(method);
  if (!operation && HOSTED.test(method) && !operations.has('backend.models')) {
    return failed(id, new RookeryError('BACKEND_UNAVAILABLE', `That method is hosted. Give the runtime ${BACKEND}.`));
  }
  if (!operation) {
    return rejection(
      id,
      METHOD_NOT_FOUND,
      `There is no such method. ${hintFor(method, [...operations.keys()], 'methods')}`,
    );
  }
  try {
    return { jsonrpc: '2.0', id, result: await operation.call(byName(operation, params), call) };
  } catch (thrown) {
    return failed(id, thrown);
  }
}
