import { createOpenAICompatible } from '@ai-sdk/openai-compatible';
import { type ModelMessage, ToolLoopAgent, type ToolSet, tool } from 'ai';
import { TOOLS } from '../tools.ts';
import { API_KEY, MODEL } from '../workload.ts';
import type { Subject, SubjectOptions } from './index.ts';

const telemetry = { isEnabled: false };
const tools: ToolSet = Object.fromEntries(
  TOOLS.map(({ name, description, input, execute }) => [name, tool({ description, inputSchema: input, execute })]),
);

export function start({ baseUrl }: SubjectOptions): Subject<ToolLoopAgent<never, ToolSet>, ModelMessage[]> {
  const model = createOpenAICompatible({ name: 'bench', baseURL: baseUrl, apiKey: API_KEY, includeUsage: true })(MODEL);
  return {
    createAgent: (id, instructions) => new ToolLoopAgent({ id, instructions, model, tools, telemetry }),
    async turn(agent, content, onText) {
      const messages: ModelMessage[] = [{ role: 'user', content }];
      const result = await agent.stream({ messages });
      for await (const delta of result.textStream) onText(delta);
      return messages.concat(await result.responseMessages);
    },
    async storedReply(_agent, messages) {
      const last = messages.at(-1);
      if (last?.role !== 'assistant' || typeof last.content === 'string') return last?.content;
      return last.content.find((part) => part.type === 'text')?.text;
    },
  };
}
