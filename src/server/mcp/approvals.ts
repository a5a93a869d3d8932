import type { Server } from '@modelcontextprotocol/server';
import type { Approval, Decision } from '../../index.js';
import { spelledOut } from '../../protocol/printable.js';

/** Puts an approval to the client's user. It is never put to the client's model, and with nobody to ask it is denied. */
export async function askClient(
  server: Server,
  { agentId, tool, input, expiresAt }: Approval,
  signal: AbortSignal,
): Promise<Decision> {
  if (!server.getClientCapabilities()?.elicitation) return 'deny';
  const { action, content } = await server.elicitInput(
    {
      message: spelledOut(`Agent '${agentId}' asks to call ${tool} with ${JSON.stringify(input)}`),
      requestedSchema: {
        type: 'object',
        properties: { approve: { type: 'boolean', title: 'Allow this call', default: false } },
        required: ['approve'],
      },
    },
    { timeout: expiresAt - Date.now(), signal },
  );
  return action === 'accept' && content?.approve === true ? 'approve' : 'deny';
}
