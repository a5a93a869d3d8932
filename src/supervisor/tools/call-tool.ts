import { resolve } from 'node:path';
import type { Questions } from '../../protocol/link.js';
import type { ToolResult } from '../../protocol/tool.js';
import type { TurnJob } from '../mail/turn-job.js';
import { HostCall } from './host-call.js';
import type { HostTool } from './tool.js';

/** Runs one of a turn's tool calls. The shard has checked that the tool exists. */
export function callTool(job: TurnJob, call: Questions['tool']['ask']): Promise<ToolResult> {
  const { tools, actionDir } = job.settings;
  const { context, cwd } = job.request.options;
  const site = {
    agentId: job.agent.id,
    sessionId: job.sessionId,
    turnId: job.id,
    toolCallId: call.id,
    cwd: actionDir && cwd ? resolve(actionDir, cwd) : actionDir,
    context,
  };
  const run = (): Promise<ToolResult> => job.run(new HostCall(tools.find(call.name) as HostTool, call.arguments, site));
  return job.trace ? job.trace.withTool(call, run) : run();
}
