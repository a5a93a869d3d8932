import { availableParallelism } from 'node:os';
import { type Agent, Runtime } from '../index.js';
import { messageOf } from '../protocol/errors.js';
import { clientTroubles, notesOn } from './measure/caveats.js';
import { Recorder } from './measure/recorder.js';
import type { Settings } from './options.js';
import type { LoadReport, Progress, ReportedSettings } from './report.js';
import { withErrorLimit } from './thresholds.js';
import { Clock } from './traffic/clock.js';
import { Conversation, lookUp, offersTool } from './traffic/conversation.js';
import { TrafficGenerator } from './traffic/generator.js';
import { rehearse } from './traffic/rehearsal.js';
import { Texts } from './traffic/texts.js';

const PROGRESS_MS = 1000;

/** A warm runtime with no admission limits. The tests that run on one never repeat each other's prompts. */
export class Rig implements AsyncDisposable {
  readonly #runtime: Runtime;
  readonly #agent: Agent;
  readonly #texts: Texts;
  #conversations = 0;

  private constructor(runtime: Runtime, settings: Settings) {
    this.#runtime = runtime;
    this.#texts = new Texts(settings);
    this.#agent = runtime.agent({
      id: 'load',
      provider: settings.provider,
      systemPrompt: this.#texts.systemPrompt,
      tools: offersTool(settings) ? [lookUp] : [],
      mailboxSize: Infinity,
      mailboxBytes: Infinity,
      maxRepeats: Infinity,
    });
  }

  static async start(settings: Settings): Promise<Rig> {
    const { workers = Math.min(availableParallelism(), 8) } = settings;
    const runtime = await Runtime.start({
      workers,
      maxActiveTurns: Infinity,
      maxQueuedBytes: Infinity,
      allowMultiple: true,
    });
    try {
      const rig = new Rig(runtime, settings);
      await rehearse(runtime, workers);
      return rig;
    } catch (error) {
      await runtime.close({ drainMs: 0 });
      throw error;
    }
  }

  async test(settings: Settings): Promise<LoadReport> {
    const { signal, onProgress } = settings;
    using clock = new Clock(signal);
    const cast = { agent: this.#agent, texts: this.#texts, clock, settings };
    const recorder = new Recorder(settings);
    const ticker = onProgress && setInterval(notify, PROGRESS_MS, onProgress, recorder);
    const generator = new TrafficGenerator(cast, recorder, () => new Conversation(cast, this.#conversations++));
    await generator.run().finally(() => clearInterval(ticker));

    const figures = recorder.figures();
    const thresholds = withErrorLimit(settings.thresholds).map(({ judge }) => judge(figures));
    const interrupted = signal?.aborted ?? false;
    return {
      passed: figures.ok > 0 && !interrupted && thresholds.every(({ passed }) => passed),
      interrupted,
      startedAt: new Date(recorder.startAt).toISOString(),
      settings: reported(settings),
      thresholds,
      notes: notesOn(figures, settings),
      ...figures,
      client: { wasBottleneck: clientTroubles(figures).length > 0, ...figures.client },
    };
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.#runtime.close({ drainMs: 0 });
  }
}

/** A listener that fails must not cost a long test its report. */
async function notify(onProgress: (progress: Progress) => unknown, recorder: Recorder): Promise<void> {
  try {
    await onProgress(recorder.progress());
  } catch (thrown) {
    process.emitWarning(`onProgress threw: ${messageOf(thrown)}`, 'RookeryWarning');
  }
}

function reported(settings: Settings): ReportedSettings {
  const { provider, prompts, extraBody, thresholds, signal, onProgress, ...plain } = settings;
  const { baseUrl, model, maxRetries } = provider;
  return { baseUrl, model, maxRetries, ...plain, prompts: prompts?.length };
}
