import type { TurnJob } from '../mail/turn-job.js';
import type { Callable } from '../tools/callable.js';
import { compileSchema } from '../tools/schema.js';
import type { ToolRun } from '../tools/tool-run.js';
import { askPeer, delegate, tellPeer } from './messaging.js';

/** The asked turn has deadlines of its own. This one only bounds its wait in a mailbox. */
const TIMEOUT_MS = 3_600_000;

const schema = compileSchema('A messaging tool', {
  type: 'object',
  properties: { agent: { type: 'string', description: 'Its id.' }, message: { type: 'string' } },
  required: ['agent', 'message'],
});

function messagingTool(
  name: string,
  description: string,
  send: (run: ToolRun, agent: string, message: string) => Promise<string>,
): Callable {
  // A message sent again after a crash could make its receiver repeat a `write`.
  return {
    name,
    description,
    effect: 'read',
    isNeverRepeated: true,
    schema,
    timeoutMs: TIMEOUT_MS,
    execute: ({ agent, message }: { agent: string; message: string }, run) => send(run, agent, message),
  };
}

const PEER_TOOLS = [
  messagingTool('ask_agent', 'Sends another agent a message, and waits for its reply.', (...sending) =>
    askPeer(...sending).then(({ reply }) => reply),
  ),
  messagingTool('tell_agent', 'Sends another agent a message, and does not wait.', (...sending) =>
    tellPeer(...sending).then(() => 'Sent.'),
  ),
];

const DELEGATE = messagingTool(
  'delegate',
  'Hands a task to a sub-agent, and waits for its result. It sees only the message. Calls made together run in parallel.',
  (...sending) => delegate(...sending).then(({ reply }) => reply),
);

/** The ids go in the prompt and not in the schema, so that all agents share these tools. */
export function messaging({ settings: { outfit }, lineage }: TurnJob): { tools: Callable[]; prompt: string }[] {
  if (!outfit?.domains.includes('agents')) return [];
  const parts = [];
  if (outfit.options.peers?.length) {
    const sender = lineage ? ` This conversation is with the agent ${lineage.sender}.` : '';
    parts.push({
      tools: PEER_TOOLS,
      prompt: `Agents that you can message: ${outfit.options.peers.join(', ')}.${sender}`,
    });
  }
  if (outfit.subagents.size > 0) {
    const lines = Array.from(
      outfit.subagents,
      ([id, { description }]) => `\n- ${id}${description ? `: ${description}` : ''}`,
    );
    parts.push({ tools: [DELEGATE], prompt: `Sub-agents that you can delegate to:${lines.join('')}` });
  }
  return parts;
}
