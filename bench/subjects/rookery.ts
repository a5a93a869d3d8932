import { type Agent, Provider, Runtime, tool } from 'rookery';
import { TOOLS } from '../tools.ts';
import { API_KEY, MODEL } from '../workload.ts';
import type { Subject, SubjectOptions } from './index.ts';

const DEFAULT_MAX_ACTIVE_TURNS = 1024;

export const tools = TOOLS.map((definition) => tool({ ...definition, effect: 'read' }));

export function startRuntime(baseUrl: string, maxActiveTurns?: number): Promise<Runtime> {
  const provider = Provider.openaiCompatible({ baseUrl, apiKey: API_KEY, model: MODEL });
  return Runtime.start({ provider, maxActiveTurns });
}

export async function start({ baseUrl, concurrency }: SubjectOptions): Promise<Subject<Agent, string>> {
  const runtime = await startRuntime(baseUrl, concurrency > DEFAULT_MAX_ACTIVE_TURNS ? concurrency : undefined);
  return {
    createAgent: (id, systemPrompt) => runtime.agent({ id, systemPrompt, tools }),
    async turn(agent, message, onText) {
      const turn = agent.turn(message);
      for await (const event of turn) if (event.type === 'text') onText(event.text);
      return (await turn.outcome).sessionId;
    },
    storedReply: async (agent, session) => (await agent.sessions.messages(session)).at(-1)?.content,
    close: () => runtime.close(),
  };
}
