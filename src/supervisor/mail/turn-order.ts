import type { TurnOrder } from '../../protocol/turn.js';
import type { TurnJob } from './turn-job.js';

/** What a shard is told of a turn. Fields that few turns have are left out, since each costs time to clone. */
export function orderOf({
  id,
  fleet,
  agent,
  sessionId,
  request,
  settings,
  stream,
  ledgers,
  trace,
}: TurnJob): TurnOrder {
  const { content, history, sampling, output, options } = request;
  const order: TurnOrder = {
    id,
    agentId: agent.id,
    sessionId,
    session: options.session === false ? 'unstored' : options.session || options.id ? 'stored' : 'new',
    content,
    model: options.model ?? settings.model,
    sampling,
    maxSteps: options.maxSteps ?? settings.maxSteps,
    maxRepeats: settings.maxRepeats,
    streamed: stream !== undefined || options.onProgress !== undefined,
    steerable: stream !== undefined,
  };
  if (output) order.output = { schema: output.schema.json, maxRepairs: options.maxRepairs ?? 2 };
  if (history) order.history = history;
  if (options.instructions) order.instructions = options.instructions;
  if (options.id) order.isNamed = true;
  if (fleet.workspace.replica && options.session !== false) order.isShared = true;
  if (options.takeOver) order.takesOver = true;
  if (ledgers.length > 0) order.budgeted = true;
  if (options.timeChunks) order.timeChunks = true;
  if (trace?.detail) order.traced = trace.detail;
  return order;
}
