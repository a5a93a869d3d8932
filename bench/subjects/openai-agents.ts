import { Agent, MemorySession, OpenAIChatCompletionsModel, Runner, setTracingDisabled, tool } from '@openai/agents';
import OpenAI from 'openai';
import { TOOLS } from '../tools.ts';
import { API_KEY, MODEL } from '../workload.ts';
import type { Subject, SubjectOptions } from './index.ts';

setTracingDisabled(true);

const tools = TOOLS.map(({ name, description, input, execute }) =>
  tool({ name, description, parameters: input, execute }),
);

export function start({ baseUrl }: SubjectOptions): Subject<Agent, MemorySession> {
  const model = new OpenAIChatCompletionsModel(new OpenAI({ baseURL: baseUrl, apiKey: API_KEY }), MODEL);
  const runner = new Runner({ tracingDisabled: true });
  return {
    createAgent: (name, instructions) => new Agent({ name, instructions, model, tools }),
    async turn(agent, message, onText) {
      const session = new MemorySession();
      const result = await runner.run(agent, message, { stream: true, session });
      for await (const delta of result.toTextStream()) onText(delta);
      await result.completed;
      return session;
    },
    async storedReply(_agent, session) {
      const [last] = await session.getItems(1);
      if (last?.type !== 'message' || last.role !== 'assistant') return undefined;
      return last.content.find((part) => part.type === 'output_text')?.text;
    },
  };
}
