import type { Tool } from '@modelcontextprotocol/server';
import type { Agent, Operation } from '../../index.js';

export const ASK = 'ask_';
/** The parameters of `turn.run` that an agent's tool has. Many clients take only the simplest schemas. */
const ASK_PROPERTIES = {
  message: { type: 'string', description: 'What to say to the agent.' },
  session: { type: 'string', description: 'The conversation to continue. Default: a new one.' },
};
export const ASK_PARAMETERS = Object.keys(ASK_PROPERTIES);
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

/** `turn.run`, for one agent. */
export function agentTool(agent: Agent): Tool {
  const { id, systemPrompt, access } = agent.describe();
  const about = systemPrompt ? ` It is told: ${systemPrompt.slice(0, LONGEST_DESCRIPTION).toWellFormed()}` : '';
  return {
    name: ASK + id,
    description: `Sends a message to the agent '${id}', and gives its reply.${about}`,
    inputSchema: {
      type: 'object',
      properties: ASK_PROPERTIES,
      required: ['message'],
      additionalProperties: false,
    },
    annotations: { readOnlyHint: access === 'readonly' },
  };
}
