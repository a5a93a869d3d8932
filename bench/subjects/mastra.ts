import { randomUUID } from 'node:crypto';
import { Agent } from '@mastra/core/agent';
import { InMemoryStore } from '@mastra/core/storage';
import { createTool } from '@mastra/core/tools';
import { Memory } from '@mastra/memory';
import { TOOLS } from '../tools.ts';
import { API_KEY, MODEL } from '../workload.ts';
import type { Subject, SubjectOptions } from './index.ts';

const tools = Object.fromEntries(
  TOOLS.map(({ name, description, input, execute }) => [
    name,
    createTool({ id: name, description, inputSchema: input, execute }),
  ]),
);

export function start({ baseUrl }: SubjectOptions): Subject<Agent, string> {
  const model = { providerId: 'bench', modelId: MODEL, url: baseUrl, apiKey: API_KEY };
  const memory = new Memory({ storage: new InMemoryStore() });
  return {
    createAgent: (id, instructions) => new Agent({ id, name: id, instructions, model, tools, memory }),
    async turn(agent, message, onText) {
      const thread = randomUUID();
      const result = await agent.stream(message, { memory: { resource: agent.id, thread } });
      for await (const delta of result.textStream) onText(delta);
      if (result.error) throw result.error;
      return thread;
    },
    async storedReply(agent, threadId) {
      const { messages } = await memory.recall({ threadId, resourceId: agent.id });
      return messages.at(-1)?.content.parts.findLast((part) => part.type === 'text')?.text;
    },
  };
}
