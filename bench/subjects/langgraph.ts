import { randomUUID } from 'node:crypto';
import { SystemMessage } from '@langchain/core/messages';
import { tool } from '@langchain/core/tools';
import { END, MemorySaver, MessagesAnnotation, START, StateGraph } from '@langchain/langgraph';
import { ToolNode, toolsCondition } from '@langchain/langgraph/prebuilt';
import { ChatOpenAI } from '@langchain/openai';
import { z } from 'zod';
import { TOOLS } from '../tools.ts';
import { API_KEY, MODEL } from '../workload.ts';
import type { Subject, SubjectOptions } from './index.ts';

const tools = TOOLS.map(({ name, description, input, execute }) => tool(execute, { name, description, schema: input }));
const Context = z.object({ prompt: z.string() });

/** One graph serves the whole fleet, so an agent is only the context that it runs with. */
export function start({ baseUrl }: SubjectOptions): Subject<z.infer<typeof Context>, string> {
  const model = new ChatOpenAI({ model: MODEL, apiKey: API_KEY, configuration: { baseURL: baseUrl } }).bindTools(tools);
  const graph = new StateGraph(MessagesAnnotation, Context)
    .addNode('model', async ({ messages }, { context }) => ({
      messages: [await model.invoke([new SystemMessage(context?.prompt ?? ''), ...messages])],
    }))
    .addNode('tools', new ToolNode(tools))
    .addEdge(START, 'model')
    .addConditionalEdges('model', toolsCondition, ['tools', END])
    .addEdge('tools', 'model')
    .compile({ checkpointer: new MemorySaver() });

  return {
    createAgent: (_id, prompt) => ({ prompt }),
    async turn(context, content, onText) {
      const thread = randomUUID();
      const stream = await graph.stream(
        { messages: [{ role: 'user', content }] },
        { streamMode: 'messages', context, configurable: { thread_id: thread } },
      );
      for await (const [chunk, { langgraph_node }] of stream) if (langgraph_node === 'model') onText(chunk.text);
      return thread;
    },
    async storedReply(_agent, thread) {
      const { values } = await graph.getState({ configurable: { thread_id: thread } });
      return (values as typeof MessagesAnnotation.State).messages.at(-1)?.text;
    },
  };
}
