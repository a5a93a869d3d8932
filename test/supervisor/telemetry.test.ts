import { SpanKind, SpanStatusCode, trace } from '@opentelemetry/api';
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from '@opentelemetry/sdk-trace-node';
import { beforeEach, expect, test } from 'vitest';
import { failure, simpleTool, startFleet } from '../support/fleet.js';

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({ spanProcessors: [new SimpleSpanProcessor(exporter)] }).register();
const tracer = trace.getTracer('host');
beforeEach(() => exporter.reset());

async function tracedTurn(telemetry) {
  const usage = { inputTokens: 7, outputTokens: 3 };
  const script = [
    { status: 503 },
    { toolCalls: [{ name: 'look', input: { q: 'private input' } }], usage },
    { text: 'private reply', usage },
  ];
  const { runtime } = await startFleet({ script, telemetry });
  const look = simpleTool('look', () => tracer.startSpan('query').end() ?? 'private result');
  const agent = runtime.agent({ id: 'a', systemPrompt: 'private prompt', tools: [look] });
  await tracer.startActiveSpan('request', (span) =>
    agent.run('private message', { session: 's' }).then(() => span.end()),
  );
  return exporter.getFinishedSpans();
}

test('is off by default', async () => {
  expect((await tracedTurn(undefined)).map(({ name }) => name)).toEqual(['query', 'request']);
});

test("joins the caller's trace, and holds no content", async () => {
  const spans = await tracedTurn(true);
  const nameOf = (id) => spans.find((span) => span.spanContext().spanId === id)?.name;

  expect(spans.map(({ name, parentSpanContext }) => `${name} < ${nameOf(parentSpanContext?.spanId)}`)).toEqual([
    'chat mock < invoke_agent a',
    'chat mock < invoke_agent a',
    'query < execute_tool look',
    'execute_tool look < invoke_agent a',
    'chat mock < invoke_agent a',
    'invoke_agent a < request',
    'request < undefined',
  ]);
  expect(spans[0]).toMatchObject({
    status: { code: SpanStatusCode.ERROR },
    attributes: { 'error.type': 'PROVIDER_ERROR' },
  });
  expect(spans[1]).toMatchObject({
    kind: SpanKind.CLIENT,
    attributes: { 'gen_ai.request.model': 'mock', 'gen_ai.usage.input_tokens': 7 },
  });
  expect(spans[5].attributes).toMatchObject({ 'gen_ai.conversation.id': 's', 'gen_ai.usage.output_tokens': 6 });
  expect(Math.abs(spans[1].startTime[0] - spans[6].startTime[0])).toBeLessThan(60);
  expect(JSON.stringify(spans.map(({ attributes, status, events }) => [attributes, status, events]))).not.toContain(
    'private',
  );
});

test('holds content when asked', async () => {
  const text = JSON.stringify((await tracedTurn({ captureContent: true })).map(({ attributes }) => attributes));
  for (const part of ['prompt', 'message', 'input', 'result', 'reply']) expect(text).toContain(`private ${part}`);
});

test('marks a turn that failed', async () => {
  const { runtime } = await startFleet({ telemetry: true });
  await failure(runtime.agent({ id: 'a' }).run('hi', { signal: AbortSignal.abort() }));
  expect(exporter.getFinishedSpans()).toMatchObject([{ attributes: { 'error.type': 'CANCELLED' } }]);
});
