import { RookeryError } from '../protocol/errors.js';
import type { ToolCall } from '../protocol/message.js';
import type { JsonSchema, ModelReply, ToolDeclaration } from '../protocol/model.js';
import type { TurnOrder } from '../protocol/turn.js';
import type { TurnContext } from './context.js';
import type { Conversation } from './conversation.js';
import type { Question } from './model-call.js';

const FENCED = /^\s*```(?:json)?([\s\S]*)```\s*$/i;

type Framing = Omit<Question, 'messages'>;

/** The last list made from each list of tools. Its identity lets the wire reuse what it has serialised. */
const lastOffered = new WeakMap<object, { schemaText: string; tools: ToolDeclaration[] }>();

/**
 * Gets a turn an answer that fits its schema. Without tools, the server is asked to hold the reply to the schema. Some
 * servers then never call a tool, so with tools the answer is the input of one more tool.
 */
export class StructuredOutput {
  readonly #turn: TurnContext;
  readonly #schema: JsonSchema;
  readonly #maxRepairs: number;
  readonly #toolName: string | undefined;

  constructor(turn: TurnContext, { schema, maxRepairs }: NonNullable<TurnOrder['output']>) {
    this.#turn = turn;
    this.#schema = schema;
    this.#maxRepairs = maxRepairs;
    if (turn.tools.list.length === 0 || turn.order.sampling?.toolChoice === 'none') return;
    this.#toolName = 'final_answer';
    while (turn.tools.byName.has(this.#toolName)) this.#toolName += '_';
  }

  frame(framing: Framing): Framing {
    const schemaText = JSON.stringify(this.#schema);
    const instruction = this.#toolName
      ? `When you have the answer, give it by calling ${this.#toolName}, alone.`
      : `Reply with one JSON value, and nothing else. It must fit this JSON Schema:\n${schemaText}`;
    const systemPrompt = framing.systemPrompt ? `${framing.systemPrompt}\n\n${instruction}` : instruction;
    if (!this.#toolName) return { ...framing, systemPrompt, responseSchema: this.#schema };

    let offered = lastOffered.get(framing.tools);
    if (offered?.schemaText !== schemaText) {
      const finalAnswer = { name: this.#toolName, description: 'Gives your final answer.', parameters: this.#schema };
      offered = { schemaText, tools: [...framing.tools, finalAnswer] };
      lastOffered.set(framing.tools, offered);
    }
    return { ...framing, systemPrompt, tools: offered.tools };
  }

  isAnswer(call: ToolCall): boolean {
    return call.name === this.#toolName;
  }

  /**
   * Judges a reply that calls none of the agent's tools. If it fits, the conversation now ends with its JSON, which is
   * returned. If not, the conversation ends with what is wrong, or this throws.
   */
  async judge({ message, finishReason }: ModelReply, conversation: Conversation): Promise<string | undefined> {
    const calls = message.toolCalls ?? [];
    const text = calls.at(-1)?.arguments ?? unfenced(message.content);
    const problem = await this.#problemWith(text, finishReason).catch((reason) => {
      this.#answerCalls(calls, conversation, 'The turn ended before this was read.');
      throw reason;
    });
    if (problem === undefined) {
      this.#answerCalls(calls, conversation, 'Accepted.');
      if (calls.length > 0) conversation.add({ role: 'assistant', content: text });
      return text;
    }

    const way = this.#toolName
      ? `Call ${this.#toolName} with the whole answer.`
      : 'Reply again, with only the whole JSON value.';
    const complaint = `That answer was not accepted: ${problem}. ${way}`;
    this.#answerCalls(calls, conversation, complaint);
    const { progress } = this.#turn;
    progress.repairs = (progress.repairs ?? 0) + 1;
    if (progress.repairs > this.#maxRepairs || finishReason === 'content-filter') {
      const hint = finishReason === 'length' ? ` Raise 'maxOutputTokens'.` : '';
      throw new RookeryError(
        'INVALID_OUTPUT',
        `The model's answer does not fit 'output', after ${progress.repairs} tries: ${problem}.${hint}`,
      );
    }
    if (calls.length === 0) conversation.add({ role: 'user', content: complaint });
    this.#turn.emit({ type: 'retry', step: progress.steps.length - 1, reason: complaint });
    return undefined;
  }

  /** A reply that was cut short can still parse and fit, as a shortened number or list would. */
  async #problemWith(text: string, finishReason: ModelReply['finishReason']): Promise<string | undefined> {
    if (finishReason === 'length') return 'it was cut off before its end, so it must be shorter';
    if (finishReason === 'content-filter') return 'the model or its filter refused to give it';
    return this.#turn.ask('output', text);
  }

  #answerCalls(calls: ToolCall[], conversation: Conversation, content: string): void {
    for (const { id } of calls) conversation.add({ role: 'tool', toolCallId: id, content });
  }
}

/** Models often put JSON in a Markdown code block. */
export function unfenced(text: string): string {
  return FENCED.exec(text)?.[1]?.trim() ?? text;
}
