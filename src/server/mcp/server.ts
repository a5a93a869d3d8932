import { type CallToolResult, ProtocolError, ProtocolErrorCode, Server } from '@modelcontextprotocol/server';
import manifest from '../../../package.json' with { type: 'json' };
import type { Approval, Operation, OperationCall, Outcome, Runtime } from '../../index.js';
import { failureOf } from '../../operations/failure.js';
import { invalidOption, isObject } from '../../protocol/options.js';
import { ignore } from '../../protocol/rejections.js';
import { askClient } from './approvals.js';
import { ASK, ASK_PARAMETERS, agentTool, operationTool, toolNameOf } from './tools.js';

/** Which operations are tools, besides the one that asks each agent. */
export type Exposure = 'none' | 'read' | 'all';

const AGENTS_A_PAGE = 500;
const PROGRESS_EVERY_MS = 1000;

const textPart = (text: string) => ({ type: 'text' as const, text });

async function ask(
  run: Operation,
  agent: string,
  given: Record<string, unknown>,
  call: OperationCall,
): Promise<CallToolResult> {
  const stray = Object.keys(given).find((name) => !ASK_PARAMETERS.includes(name));
  if (stray) throw invalidOption(ASK + agent, `it takes ${ASK_PARAMETERS.join(' and ')}, and no '${stray}'.`);
  const { reply, sessionId, finishReason } = (await run.call({ ...given, agent }, call)) as Outcome;
  const note = `${finishReason === 'stop' ? '' : `The reply was cut short (${finishReason}). `}To go on, pass session: ${sessionId}`;
  return { content: [textPart(reply), textPart(note)], structuredContent: { reply, sessionId, finishReason } };
}

async function perform(operation: Operation, given: object, call: OperationCall): Promise<CallToolResult> {
  const result = await operation.call(given, call);
  return { content: [textPart(JSON.stringify(result))], ...(isObject(result) && { structuredContent: result }) };
}

/** Serves a runtime's agents and operations as MCP tools. The runtime has `fleetOperations`. */
export function mcpServerFor(runtime: Runtime, exposure: Exposure): Server {
  const server = new Server(
    { name: 'rookery', version: manifest.version },
    {
      capabilities: { tools: { listChanged: true } },
      debouncedNotificationMethods: ['notifications/tools/list_changed'],
    },
  );
  const [run, list] = ['turn.run', 'agent.list'].map((name) => runtime.operations.get(name)) as [Operation, Operation];
  // A model must never decide an approval.
  const offered = [...runtime.operations.values()].filter(
    ({ name, effect }) => name !== 'approval.decide' && (exposure === 'all' || exposure === effect),
  );

  server.setRequestHandler('tools/list', async ({ params }, { mcpReq: { signal } }) => {
    const page = await list.call({ after: params?.cursor, limit: AGENTS_A_PAGE }, { runtime, signal });
    const { agents, next } = page as { agents: { id: string }[]; next?: string };
    const tools = agents.flatMap(({ id }) => runtime.getAgent(id) ?? []).map(agentTool);
    return { tools: params?.cursor ? tools : [...tools, ...offered.map(operationTool)], nextCursor: next };
  });

  server.setRequestHandler('tools/call', async ({ params }, { mcpReq: { signal, notify } }) => {
    const { name, arguments: given = {}, _meta: { progressToken } = {} } = params;
    const operation = offered.find((each) => toolNameOf(each) === name);
    if (!operation && !name.startsWith(ASK))
      throw new ProtocolError(ProtocolErrorCode.InvalidParams, `There is no tool '${name}'.`);
    // Progress is what keeps a client waiting for a long turn.
    let progress = 0;
    const report = () =>
      progressToken !== undefined &&
      notify({ method: 'notifications/progress', params: { progressToken, progress: ++progress } }).catch(ignore);
    const reporter = setInterval(report, PROGRESS_EVERY_MS);
    try {
      const call = { runtime, signal };
      return await (operation ? perform(operation, given, call) : ask(run, name.slice(ASK.length), given, call));
    } catch (thrown) {
      const { code, message } = failureOf(thrown);
      return { isError: true, content: [textPart(`${code}: ${message}`)] };
    } finally {
      clearInterval(reporter);
    }
  });

  const asking = new Map<string, AbortController>();
  const decide = async (approval: Approval): Promise<void> => {
    const settled = new AbortController();
    asking.set(approval.id, settled);
    const decision = await askClient(server, approval, settled.signal).catch(() => 'deny' as const);
    if (asking.delete(approval.id)) await runtime.getAgent(approval.agentId)?.approvals.decide(approval.id, decision);
  };
  const withdraw = ({ id }: Approval): void => {
    asking.get(id)?.abort();
    asking.delete(id);
  };
  const announce = () => server.sendToolListChanged().catch(ignore);
  runtime.events
    .on('approval-requested', decide)
    .on('approval-decided', withdraw)
    .on('agent-created', announce)
    .on('agent-removed', announce);
  return server;
}
