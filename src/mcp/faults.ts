import type { JSONRPCMessage, RequestId } from '@modelcontextprotocol/client';
import { inMiB, LIMITS } from '../protocol/limits.js';

/** A request failed on its way, so the server's own answer to it is not known. The message is a clause. */
export class Fault extends Error {
  readonly status: number | undefined;

  constructor(message: string, status?: number) {
    super(message);
    this.status = status;
  }
}

/** The request did not run. */
export class Refused extends Fault {}

/** The request did not run, and no other will in this session. */
export class Expired extends Refused {}

export class Overdue extends Fault {}

export class TooLarge extends Fault {
  constructor() {
    super(`its reply was over ${inMiB(LIMITS.frameBytes)}`);
  }
}

/** How a transport fails one request and spares the rest. The SDK hands `data` on as it is, and no server can forge it. */
export function faultReply(id: RequestId, fault: Fault): JSONRPCMessage {
  return { jsonrpc: '2.0', id, error: { code: -32603, message: fault.message, data: fault } };
}
