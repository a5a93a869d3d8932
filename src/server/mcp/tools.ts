import type { Tool } from '@modelcontextprotocol/sdk/types.js';
import type { Agent, JsonSchema, Operation } from '../../index.js';

export const ASK = 'ask_';
/** The parameters of `turn.run` that an agent's tool has. */
export const ASK_PARAMETERS = ['message', 'session'];
const LONGEST_DESCRIPTION = 300;

export function toolNameOf({ name }: Operation): string {
  return name.replace('.', '_');
}

export function operationTool(operation: Operation): Tool {
  return {
    name: toolNameOf(operation),
    description: operation.description,
    inputSchema: { ...operation.input, type: 'object' },
    annotations: { readOnlyHint: operation.effect === 'read' },
  };
}

/** `turn.run`, for one agent. Many clients take only the simplest schemas, so each parameter is a string. */
export function agentTool(agent: Agent, run: Operation): Tool {
  const { id, systemPrompt, access } = agent.describe();
  const about = systemPrompt ? ` It is told: ${systemPrompt.slice(0, LONGEST_DESCRIPTION).toWellFormed()}` : '';
  const described = run.input.properties as Record<string, JsonSchema>;
  const properties = ASK_PARAMETERS.map((name) => [
    name,
    { type: 'string', description: described[name]?.description },
  ]);
  return {
    name: ASK + id,
    description: `Sends a message to the agent '${id}', and gives its reply.${about}`,
    inputSchema: {
      type: 'object',
      properties: Object.fromEntries(properties),
      required: ['message'],
      additionalProperties: false,
    },
    annotations: { readOnlyHint: access === 'readonly' },
  };
}
