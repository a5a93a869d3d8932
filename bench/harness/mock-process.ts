// The model server, in a process of its own so that its CPU and memory are not counted against a subject.
import { setTimeout as sleep } from 'node:timers/promises';
import { type Mock, type MockReply, type MockRequest, startMock } from 'rookery/testing';
import { ownerIn, promptFor, REPLY_CHUNKS, replyChunks, TOOL_CALL, TOOL_NAMES, TOOL_RESULT } from '../workload.ts';
import { cpuMs } from './measure.ts';

interface Behaviour {
  latencyMs?: number;
  chunkDelayMs?: number;
  chunks?: number;
  /** Keeps each turn waiting for its second model call, until the mock is next configured. */
  hold?: boolean;
  /** Answers every request with text, and checks none. */
  textOnly?: boolean;
}

const tally = { toolCalls: 0, replies: 0, faults: 0, firstFault: '' };
const held: (() => void)[] = [];
let holding = false;
let isTextOnly = false;
let limited: Mock;
let toolCall: MockReply = { toolCalls: [TOOL_CALL] };
let reply: MockReply = { text: REPLY_CHUNKS };

function faultIn({ body, lastUserText }: MockRequest, toolResults: string[]): string | undefined {
  const [system] = body.messages ?? [];
  if (system?.content !== promptFor(ownerIn(lastUserText))) return "did not begin with its agent's prompt";
  if (body.tools?.map((tool) => tool.function.name).join() !== TOOL_NAMES.join()) return 'did not offer the five tools';
  if (toolResults.some((result) => !result.includes(TOOL_RESULT))) return 'had the wrong tool result';
  return body.stream ? undefined : 'was not streamed';
}

function script(request: MockRequest): MockReply | Promise<MockReply> {
  if (isTextOnly) return reply;
  const { toolResults } = request;
  const fault = faultIn(request, toolResults);
  if (fault && tally.faults++ === 0) tally.firstFault = `A request ${fault}: ${JSON.stringify(request.body)}`;
  if (toolResults.length === 0) {
    tally.toolCalls++;
    return toolCall;
  }
  tally.replies++;
  return holding ? new Promise((resolve) => held.push(() => resolve(reply))) : reply;
}

const commands = {
  configure({
    latencyMs,
    chunkDelayMs,
    chunks = REPLY_CHUNKS.length,
    hold = false,
    textOnly = false,
  }: Behaviour): void {
    toolCall = { toolCalls: [TOOL_CALL], latencyMs, chunkDelayMs };
    reply = { text: replyChunks(chunks), latencyMs, chunkDelayMs };
    holding = hold;
    isTextOnly = textOnly;
    for (const release of held.splice(0)) release();
  },
  async waitUntilHeld(count: number): Promise<void> {
    while (held.length < count) await sleep(2);
  },
  /** A second server with the same script, which enforces a limit. Resolves to its base URL. */
  async startLimited(requestsPerMinute: number): Promise<string> {
    limited = await startMock({ script, record: false, rateLimit: { requestsPerMinute } });
    return limited.baseUrl;
  },
  async stopLimited() {
    await limited.close();
    return limited.stats();
  },
  tally: () => ({ ...tally, ...mock.stats(), cpuMs: cpuMs() }),
};

export type MockCommands = typeof commands;

export interface MockCall {
  command: keyof MockCommands;
  argument: never;
}

const mock = await startMock({ script, record: false });
process.on('message', async ({ command, argument }: MockCall) => {
  process.send?.({ result: await commands[command](argument) });
});
process.on('disconnect', () => process.exit());
process.send?.(mock.baseUrl);
