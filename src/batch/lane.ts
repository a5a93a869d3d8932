import type { Agent, Outcome, Runtime, TurnOptions } from '../index.js';
import type { BatchOptions } from './options.js';
import type { RowRequest } from './task.js';

const SESSION = 'row';
/** The output limit is the least that OpenAI's Responses API takes. */
const PROBE = { message: 'Say OK.', maxOutputTokens: 16 };

/** An agent that takes one row at a time, so that its system prompt can be that row's. */
export class Lane {
  readonly #runtime: Runtime;
  readonly #agent: Agent;
  readonly #turnOptions: TurnOptions;
  #systemPrompt: string | undefined;
  #prober: Agent | undefined;

  constructor(runtime: Runtime, index: number, { tools, access, schema, temperature, maxOutputTokens }: BatchOptions) {
    this.#runtime = runtime;
    this.#agent = runtime.agent({ id: `lane-${index}`, tools, access });
    const options = Object.entries({ session: false, output: schema, temperature, maxOutputTokens });
    this.#turnOptions = Object.fromEntries(options.filter(([, value]) => value !== undefined));
  }

  /** Host tools get `context` as theirs. */
  async ask({ systemPrompt, history, message, options }: RowRequest, context: unknown): Promise<Outcome> {
    const agent = this.#agent;
    if (systemPrompt !== this.#systemPrompt) agent.update({ systemPrompt });
    this.#systemPrompt = systemPrompt;
    const turnOptions = { ...this.#turnOptions, context };
    if (options) Object.assign(turnOptions, options);
    if (!history?.length) return agent.run(message, turnOptions);

    await agent.sessions.delete(SESSION);
    await agent.sessions.append(SESSION, history);
    return agent.run(message, { ...turnOptions, session: SESSION });
  }

  /** Asks for a few tokens, with nothing of any row, to learn whether the server answers at all. */
  async probe(model: string | undefined): Promise<Outcome> {
    this.#prober ??= this.#runtime.agent({ id: `${this.#agent.id}-probe` });
    return this.#prober.run(PROBE.message, { session: false, model, maxOutputTokens: PROBE.maxOutputTokens });
  }
}
