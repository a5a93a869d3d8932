import { isSpecType, type JSONRPCMessage } from '@modelcontextprotocol/client';
import { isObject } from '../protocol/options.js';
import { parseJson } from '../provider/json.js';
import { Fault, faultReply } from './faults.js';

/** The messages in a line, an event or a body. A malformed reply fails its request; other text is passed over. */
export function messagesIn(text: string): JSONRPCMessage[] {
  return [parseJson(text)].flat().flatMap((value) => {
    if (!isObject(value) || value.jsonrpc !== '2.0') return [];
    if (isSpecType.JSONRPCMessage(value)) return value;
    const isReply = Number.isSafeInteger(value.id) && !('method' in value);
    return isReply ? faultReply(value.id as number, new Fault('its reply was not valid JSON-RPC')) : [];
  });
}
