import { type Agent, RookeryError, type Runtime, type TurnEvent } from '../../index.js';
import { toCompletion } from '../../openai/completion.js';
import { failureOf } from '../../operations/failure.js';
import { sseFrame } from '../../protocol/sse.js';
import { RetryFilter } from '../../supervisor/response/retry-filter.js';
import type { Exchange } from '../exchange.js';
import { ProgressStream } from '../progress-stream.js';
import type { Reply } from '../reply.js';
import { type ChatRequest, readChatRequest } from './chat-request.js';
import { Chunks, type Delta } from './chunks.js';
import { failureBody, sendFailure } from './errors.js';

async function findAgent(runtime: Runtime, id: string): Promise<Agent> {
  try {
    return runtime.getAgent(id) ?? (await runtime.loadAgent(id));
  } catch (error) {
    if (!['INVALID_ID', 'AGENT_NOT_FOUND'].includes((error as RookeryError).code)) throw error;
    throw new RookeryError(
      'AGENT_NOT_FOUND',
      `There is no such agent. 'model' is an agent's id, and /v1/models lists them.`,
    );
  }
}

function streamChat(reply: Reply, agent: Agent, { message, options, includesUsage }: ChatRequest): Promise<Response> {
  const chunks = new Chunks(agent.id);
  const retries = new RetryFilter('fail');
  const stream = new ProgressStream<Delta>(reply, (delta) => chunks.ofDelta(delta));
  const stop = new AbortController();
  if (options.signal?.aborted) stop.abort();
  options.signal?.addEventListener('abort', () => stop.abort());
  let spoiledBy: unknown;
  // Not `agent.turn`: a turn that can be steered makes one more trip between threads.
  const outcome = agent.run(message, {
    ...options,
    signal: stop.signal,
    onProgress(event: TurnEvent) {
      // With a schema, the reply must be its JSON alone.
      if (spoiledBy || (options.output && event.type !== 'done')) return;
      try {
        for (const passed of retries.pass(event)) if ('text' in passed) stream.push(passed);
      } catch (thrown) {
        spoiledBy = thrown;
        stop.abort();
      }
    },
  });
  const fail = (thrown: unknown): void => {
    const failure = failureOf(spoiledBy ?? thrown);
    stream.end(
      () => sseFrame(failureBody(failure)),
      () => sendFailure(reply, failure),
    );
  };
  outcome.then((ended) => (spoiledBy ? fail(spoiledBy) : stream.end(() => chunks.ofEnd(ended, includesUsage))), fail);
  return stream.response;
}

/** `POST /v1/chat/completions`. */
export async function chatRoute(exchange: Exchange): Promise<Response> {
  const { runtime, request, reply } = exchange;
  const chat = await readChatRequest(exchange);
  const agent = await findAgent(runtime, chat.agentId);
  // A caller that gave a key means to come back for the result.
  if (!chat.options.id) chat.options.signal = request.raw.signal;
  if (chat.isStreamed) return streamChat(reply, agent, chat);
  return reply.json(200, toCompletion(await agent.run(chat.message, chat.options), agent.id));
}

function toModel({ id }: Agent): object {
  return { id, object: 'model', created: Math.floor(performance.timeOrigin / 1000), owned_by: 'rookery' };
}

/** `GET /v1/models`. */
export function modelsRoute({ runtime, reply }: Exchange): Response {
  return reply.json(200, { object: 'list', data: Array.from(runtime.agents(), toModel) });
}

/** `GET /v1/models/:id`. */
export async function modelRoute({ runtime, request, reply }: Exchange): Promise<Response> {
  return reply.json(200, toModel(await findAgent(runtime, request.param('id') ?? '')));
}
