import { Agent, type AgentMessage, type AgentTool } from '@earendil-works/pi-agent-core';
import type { Model } from '@earendil-works/pi-ai';
import { openAICompletionsApi } from '@earendil-works/pi-ai/api/openai-completions.lazy';
import { createModels, createProvider } from '@earendil-works/pi-ai/models';
import { z } from 'zod';
import { TOOLS } from '../tools.ts';
import { API_KEY, MODEL } from '../workload.ts';
import type { Subject, SubjectOptions } from './index.ts';

// pi takes JSON Schema, and validates against it.
const tools = TOOLS.map(
  ({ name, description, input, execute }): AgentTool => ({
    name,
    label: name,
    description,
    parameters: z.toJSONSchema(input),
    execute: async (_id, params) => ({ content: [{ type: 'text', text: await execute(params) }], details: undefined }),
  }),
);

export function start({ baseUrl }: SubjectOptions): Subject<Agent, readonly AgentMessage[]> {
  const model: Model<'openai-completions'> = {
    id: MODEL,
    name: MODEL,
    api: 'openai-completions',
    provider: 'bench',
    baseUrl,
    reasoning: false,
    input: ['text'],
    cost: { input: 0, output: 0, cacheRead: 0, cacheWrite: 0 },
    contextWindow: 128_000,
    maxTokens: 32_000,
  };
  const auth = { apiKey: { name: 'bench', resolve: async () => ({ auth: { apiKey: API_KEY } }) } };
  const models = createModels();
  models.setProvider(createProvider({ id: 'bench', auth, models: [model], api: openAICompletionsApi() }));
  const streamFn = models.streamSimple.bind(models);

  return {
    createAgent: (_id, systemPrompt) => new Agent({ initialState: { systemPrompt, model, tools }, streamFn }),
    async turn(agent, message, onText) {
      // An agent holds one conversation. Resetting it keeps the prompt and tools.
      if (agent.state.messages.length > 1) agent.reset();
      const unsubscribe = agent.subscribe((event) => {
        if (event.type === 'message_update' && event.assistantMessageEvent.type === 'text_delta') {
          onText(event.assistantMessageEvent.delta);
        }
      });
      await agent.prompt(message);
      unsubscribe();
      if (agent.state.errorMessage) throw new Error(agent.state.errorMessage);
      return agent.state.messages;
    },
    async storedReply(_agent, messages) {
      const last = messages.at(-1);
      return last?.role === 'assistant' && last.content.find((part) => part.type === 'text')?.text;
    },
  };
}
