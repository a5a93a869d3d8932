import { Provider, Runtime, tool } from 'rookery';
import { startMock } from 'rookery/testing';
import { onTestFinished } from 'vitest';

export const echo = ({ lastUserText }) => `re: ${lastUserText}`;

/** A mock and a runtime on it, both closed when the test ends. */
export async function startFleet({
  script = echo,
  mock: mockOptions = {},
  provider: providerOptions = {},
  ...options
} = {}) {
  const mock = await startMock({ script, ...mockOptions });
  onTestFinished(() => mock.close());
  const provider = Provider.openaiCompatible({ baseUrl: mock.baseUrl, model: 'mock', ...providerOptions });
  const runtime = await Runtime.start({ provider, ...options });
  onTestFinished(() => runtime.close({ drainMs: 0 }));
  return { mock, provider, runtime };
}

/** Holds whoever awaits `passed` until `open` is called. */
export function gate() {
  let open = (_value?: unknown) => {};
  const passed = new Promise((resolve) => {
    open = resolve;
  });
  return { passed, open };
}

/** Echoes, but holds each message that starts with `hold` until the gate opens. */
export function holding({ passed }) {
  return async (request) => {
    if (request.lastUserText.startsWith('hold')) await passed;
    return echo(request);
  };
}

/** Calls these tools, and then replies with their results. */
export function calling(...toolCalls) {
  return ({ toolResults }) => (toolResults.length > 0 ? toolResults.join(' | ') : { toolCalls });
}

export function simpleTool(name, execute, options = {}) {
  return tool({ name, description: name, input: { type: 'object' }, effect: 'read', execute, ...options });
}

/** The error that a promise rejects with, or that a function throws. */
export async function failure(work) {
  try {
    await (typeof work === 'function' ? work() : work);
  } catch (error) {
    return error;
  }
  throw new Error('It did not fail.');
}

export async function collect(turn) {
  const events = [];
  for await (const event of turn) events.push(event);
  return events;
}

export function textOf(events) {
  return events.reduce((text, event) => (event.type === 'text' ? text + event.text : text), '');
}

export function roles(messages) {
  return messages.map(({ role }) => role);
}

/** Throws unless a strict server would accept these Chat Completions messages. */
export function assertSendable(messages) {
  let open = new Set();
  messages.forEach((message, at) => {
    const refuse = (why) => {
      throw new Error(`Message ${at} ${why}: ${JSON.stringify(messages)}`);
    };
    if (message.role === 'tool') {
      if (!open.delete(message.tool_call_id)) refuse('answers no call');
      return;
    }
    if (open.size > 0) refuse('comes before a result');
    if (message.role === 'user' && messages[at - 1]?.role === 'tool') refuse('follows a result');
    if (message.role === 'assistant' && !message.content && !message.tool_calls?.length) refuse('is empty');
    open = new Set(message.tool_calls?.map(({ id }) => id));
  });
  if (open.size > 0) throw new Error(`A call has no result: ${JSON.stringify(messages)}`);
}

/** shard-faults.cjs and store-faults.cjs turn this into a fault inside every thread of that kind. */
export function breakThreads(kind, fault) {
  const channel = new BroadcastChannel(`${kind}-faults`);
  channel.postMessage(fault);
  channel.close();
}
