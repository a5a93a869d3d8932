import { type Agent, RookeryError, type Step, type ToolChoice, tool, type Usage } from '../../index.js';
import { addUsage, noUsage } from '../../protocol/usage.js';
import type { Settings } from '../options.js';
import { type Clock, now } from './clock.js';
import { Random } from './random.js';
import type { Texts } from './texts.js';

/** A model may call the tool this many more times than planned before its request fails with `STEP_LIMIT`. */
const SPARE_ROUNDS = 24;
/** A timer can fire a little early. */
const TIMER_SLACK_MS = 5;

/** What all the conversations of a test share. */
export interface Cast {
  agent: Agent;
  texts: Texts;
  clock: Clock;
  settings: Settings;
}

/** What came of one request. */
export interface Result {
  error: RookeryError | undefined;
  endedAt: number;
  steps: Step[];
  usage: Usage;
  roundsAsText: number;
}

export const lookUp = tool({
  name: 'look_up',
  description: 'Finds background for a story. Call it before you answer.',
  input: { type: 'object', properties: { topic: { type: 'string', enum: ['people', 'places'] } } },
  effect: 'read',
  timeoutMs: 2 ** 31 - 1,
  execute: (_input, { context }) => (context as Conversation).playTool(now()),
});

function endOf({ startedAt, durationMs }: Step): number {
  return startedAt + durationMs;
}

function endlessCalls(): RookeryError {
  return new RookeryError(
    'STEP_LIMIT',
    `The model was still calling the tool ${SPARE_ROUNDS} rounds after it was told to stop.`,
  );
}

function outOfTime(timeoutMs: number | undefined): RookeryError {
  return new RookeryError(
    'TIMEOUT',
    `The request had no answer after ${timeoutMs} ms. Raise 'timeoutMs' to wait longer.`,
  );
}

/** One simulated user and its agent. Its `index` and the seed fix all that it says. */
export class Conversation {
  readonly #cast: Cast;
  readonly #index: number;
  readonly #random: Random;
  readonly #session: string | false;
  #roundsLeft = 0;

  constructor(cast: Cast, index: number) {
    const { seed, turns, toolCalls } = cast.settings;
    this.#cast = cast;
    this.#index = index;
    this.#random = new Random(seed, index);
    this.#session = (turns > 1 || toolCalls > 0) && `conversation-${index}`;
  }

  thinkMs(): number {
    return this.#random.draw(this.#cast.settings.thinkMs);
  }

  /**
   * Makes one request, with all its tool rounds. Where the model answers in place of calling the tool, the result is
   * sent as a message, so the server gets the same pause and the same longer prompt. Never rejects.
   */
  async ask(turn: number, dueAt: number): Promise<Result> {
    const { texts, settings } = this.#cast;
    const result: Result = { error: undefined, endedAt: dueAt, steps: [], usage: noUsage(), roundsAsText: 0 };
    const deadline = dueAt + (settings.timeoutMs ?? Infinity);
    let message = texts.message(this.#index * settings.turns + turn, this.#random);
    try {
      for (;;) {
        this.#roundsLeft = settings.toolCalls - result.steps.length;
        const { steps, usage } = await this.#run(message, deadline);
        // All but the last called the tool, which a custom model does with no chunk.
        for (const step of steps.slice(0, -1)) if (!step.chunkTimesMs?.length) step.chunkTimesMs = [step.firstTokenMs];
        result.steps.push(...steps);
        result.endedAt = endOf(steps.at(-1) as Step);
        addUsage(result.usage, usage);
        if (result.steps.length > settings.toolCalls) return result;

        result.roundsAsText++;
        this.#roundsLeft = settings.toolCalls - result.steps.length + 1;
        message = `Result of ${lookUp.name}: ${await this.playTool(result.endedAt, deadline)}`;
      }
    } catch (thrown) {
      const error = thrown as RookeryError;
      if (error.usage) addUsage(result.usage, error.usage);
      return { ...result, error: this.#inOwnTerms(error, deadline), endedAt: now() };
    }
  }

  async playTool(calledAt: number, deadline = Infinity): Promise<string> {
    const { texts, clock, settings } = this.#cast;
    const found = texts.passage(this.#random.draw(settings.toolResultTokens), this.#random);
    const next = --this.#roundsLeft > 0 ? `Call ${lookUp.name} again.` : 'That is all. Answer now.';
    await clock.until(Math.min(calledAt + this.#random.draw(settings.toolLatencyMs), deadline));
    return `${found}. ${next}`;
  }

  /** Frees its transcript, so that a long test does not fill the disk. */
  async forget(): Promise<void> {
    if (this.#session) await this.#cast.agent.sessions.delete(this.#session);
  }

  /** The runtime's errors name the limits of one turn, which the user did not set. */
  #inOwnTerms(error: RookeryError, deadline: number): RookeryError {
    if (error.code === 'STEP_LIMIT') return endlessCalls();
    const isOverdue = error.code === 'TIMEOUT' && now() >= deadline - TIMER_SLACK_MS;
    return isOverdue ? outOfTime(this.#cast.settings.timeoutMs) : error;
  }

  #run(message: string, deadline: number) {
    const { agent, settings } = this.#cast;
    const timeoutMs = settings.timeoutMs && Math.ceil(deadline - now());
    if (timeoutMs !== undefined && timeoutMs < 1) throw outOfTime(settings.timeoutMs);
    return agent.run(message, {
      session: this.#session,
      maxOutputTokens: this.#random.draw(settings.outputTokens),
      maxSteps: this.#roundsLeft + 1 + SPARE_ROUNDS,
      toolChoice: this.#toolChoice(),
      extraBody: settings.extraBody,
      timeChunks: true,
      timeoutMs,
      signal: settings.signal,
      context: this,
    });
  }

  #toolChoice(): ToolChoice | undefined {
    if (!offersTool(this.#cast.settings)) return undefined;
    return this.#roundsLeft > 0 ? 'required' : 'none';
  }
}

export function offersTool({ toolCalls, toolMode }: Pick<Settings, 'toolCalls' | 'toolMode'>): boolean {
  return toolCalls > 0 && toolMode === 'native';
}
