import type * as Otel from '@opentelemetry/api';
import type { AttemptReport } from '../protocol/attempt.js';
import { RookeryError } from '../protocol/errors.js';
import type { Message, ToolCall } from '../protocol/message.js';
import { importPeer } from '../protocol/peer.js';
import type { ToolResult } from '../protocol/tool.js';
import type { Usage } from '../protocol/usage.js';
import type { TurnInfo } from './event-bus.js';
import type { TurnRequest } from './mail/turn-request.js';
import { keyring } from './providers/keyring.js';
import type { Provider } from './providers/provider.js';
import type { Settings } from './settings.js';
import type { TelemetryOptions } from './telemetry-options.js';
import type { Outcome } from './turn-options.js';

/** Makes spans in OpenTelemetry's GenAI conventions. All are made on the main thread, where the host's SDK is. */
export class Telemetry {
  /** @internal The package is optional, so no published type may name it. */
  readonly api: typeof Otel;
  /** @internal */
  readonly tracer: Otel.Tracer;
  readonly capturesContent: boolean;

  private constructor(api: typeof Otel, { captureContent = false }: TelemetryOptions) {
    this.api = api;
    this.tracer = api.trace.getTracer('rookery');
    this.capturesContent = captureContent;
  }

  static async load(options: TelemetryOptions | true): Promise<Telemetry> {
    const api = await importPeer(
      "Runtime.start: 'telemetry'",
      '@opentelemetry/api',
      () => import('@opentelemetry/api'),
    );
    return new Telemetry(api, options === true ? {} : options);
  }
}

/** One turn's span, under the span that was active when its message was sent, and the spans of its calls. */
export class TurnTrace {
  readonly #telemetry: Telemetry;
  readonly #span: Otel.Span;
  readonly #context: Otel.Context;
  readonly #sessionId: string;

  constructor(telemetry: Telemetry, { agentId, turnId, sessionId, origin }: TurnInfo, { provider, model }: Settings) {
    const { api, tracer } = telemetry;
    this.#telemetry = telemetry;
    this.#sessionId = sessionId;
    this.#span = tracer.startSpan(`invoke_agent ${agentId}`, {
      attributes: {
        'gen_ai.operation.name': 'invoke_agent',
        'gen_ai.provider.name': conventionalName(provider),
        'gen_ai.request.model': model ?? provider.model,
        'gen_ai.agent.id': agentId,
        'gen_ai.agent.name': agentId,
        'gen_ai.conversation.id': sessionId,
        'rookery.turn.id': turnId,
        'rookery.turn.origin': origin,
      },
    });
    this.#context = api.trace.setSpan(api.context.active(), this.#span);
  }

  /** What the shard should report of each request. A turn that is not sampled costs it nothing. */
  get detail(): 'timings' | 'content' | undefined {
    if (!this.#span.isRecording()) return undefined;
    return this.#telemetry.capturesContent ? 'content' : 'timings';
  }

  /** The request is over by now, so its span is given the times that the shard took. */
  addRequest(report: AttemptReport, provider: Provider, { sampling, output }: TurnRequest): void {
    const { model, startedAt, durationMs, usage, failure, content } = report;
    const { api, tracer } = this.#telemetry;
    const finishReason = report.finishReason && FINISH_REASONS[report.finishReason];
    const url = provider.baseUrl ? new URL(provider.baseUrl) : undefined;
    const attributes: Otel.Attributes = {
      'gen_ai.operation.name': 'chat',
      'gen_ai.provider.name': conventionalName(provider),
      'gen_ai.conversation.id': this.#sessionId,
      'gen_ai.request.model': model,
      'gen_ai.request.temperature': sampling?.temperature,
      'gen_ai.request.top_p': sampling?.topP,
      'gen_ai.request.max_tokens': sampling?.maxOutputTokens,
      'gen_ai.request.seed': sampling?.seed,
      'gen_ai.output.type': output && 'json',
      'gen_ai.response.finish_reasons': finishReason && [finishReason],
      'server.address': url?.hostname,
      'server.port': url && Number(url.port || (url.protocol === 'https:' ? 443 : 80)),
      'rookery.provider': provider.name,
      ...usageAttributes(usage),
    };
    if (content) {
      const { systemPrompt, messages, reply } = content;
      attributes['gen_ai.system_instructions'] =
        systemPrompt && JSON.stringify([{ type: 'text', content: systemPrompt }]);
      attributes['gen_ai.input.messages'] = JSON.stringify(messages.map(conventional));
      attributes['gen_ai.output.messages'] =
        reply && JSON.stringify([{ ...conventional(reply), finish_reason: finishReason }]);
    }
    const span = tracer.startSpan(
      `chat ${model}`,
      { kind: api.SpanKind.CLIENT, startTime: startedAt, attributes },
      this.#context,
    );
    this.#end(span, failure?.code, startedAt + durationMs);
  }

  /** The tool's span is the active one while `run` runs, so the host's own spans go under it. */
  async withTool(call: Omit<ToolCall, 'providerId'>, run: () => Promise<ToolResult>): Promise<ToolResult> {
    const { api, tracer, capturesContent } = this.#telemetry;
    const attributes = {
      'gen_ai.operation.name': 'execute_tool',
      'gen_ai.tool.name': call.name,
      'gen_ai.tool.type': 'function',
      'gen_ai.tool.call.id': call.id,
    };
    const span = tracer.startSpan(`execute_tool ${call.name}`, { attributes }, this.#context);
    const result = await api.context.with(api.trace.setSpan(this.#context, span), run);
    if (capturesContent) {
      span.setAttributes({ 'gen_ai.tool.call.arguments': call.arguments, 'gen_ai.tool.call.result': result.content });
    }
    this.#end(span, result.isError ? 'tool_error' : undefined);
    return result;
  }

  end(result: Outcome | RookeryError): void {
    this.#span.setAttributes(usageAttributes(result.usage));
    this.#end(this.#span, result instanceof RookeryError ? result.code : undefined);
  }

  /** An error's message may quote content, so only its code is recorded. */
  #end(span: Otel.Span, errorType: string | undefined, at?: number): void {
    if (errorType)
      span.setAttribute('error.type', errorType).setStatus({ code: this.#telemetry.api.SpanStatusCode.ERROR });
    span.end(at);
  }
}

const FINISH_REASONS = {
  stop: 'stop',
  length: 'length',
  'content-filter': 'content_filter',
  'tool-calls': 'tool_call',
};

/** The conventions name the API that is spoken, and `server.address` tells its servers apart. */
function conventionalName(provider: Provider): string {
  const { endpoint } = keyring.credentials(provider);
  if (!endpoint) return provider.name;
  return endpoint.azure ? 'azure.ai.openai' : 'openai';
}

function usageAttributes(usage: Usage | undefined): Otel.Attributes {
  return {
    'gen_ai.usage.input_tokens': usage?.inputTokens,
    'gen_ai.usage.output_tokens': usage?.outputTokens,
    'gen_ai.usage.cache_read.input_tokens': usage?.cachedInputTokens,
  };
}

function conventional(message: Message): { role: string; parts: object[] } {
  const { role, content } = message;
  if (role === 'tool')
    return { role, parts: [{ type: 'tool_call_response', id: message.toolCallId, response: content }] };
  const given = typeof content === 'string' ? [{ type: 'text', text: content } as const] : content;
  const parts = given.flatMap((part): object[] => {
    if (part.type === 'image') return [{ type: 'image' }];
    return part.text ? [{ type: 'text', content: part.text }] : [];
  });
  const calls = role === 'assistant' ? (message.toolCalls ?? []) : [];
  return {
    role,
    parts: [
      ...parts,
      ...calls.map((call) => ({ type: 'tool_call', id: call.id, name: call.name, arguments: call.arguments })),
    ],
  };
}
