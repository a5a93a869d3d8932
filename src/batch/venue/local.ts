import { Runtime } from '../../index.js';
import type { BatchOptions } from '../options.js';
import { DEFAULT_CONCURRENCY, PROBE, turnOptionsFor, type Venue } from './venue.js';

/** Rows run on a runtime of the job's own, which may spend `allowanceUsd`. */
export async function openLocalVenue(options: BatchOptions, allowanceUsd: number | undefined): Promise<Venue> {
  const { provider, tools, access, concurrency = DEFAULT_CONCURRENCY } = options;
  const runtime = await Runtime.start({
    provider,
    maxActiveTurns: concurrency,
    budget: allowanceUsd === undefined ? undefined : { maxCostUsd: allowanceUsd },
    allowMultiple: true,
  });
  try {
    // All the job's mail is this agent's, so it may have as much as a fleet.
    const agent = runtime.agent({ id: 'rows', tools, access, mailboxBytes: 2 ** 30 });
    const prober = runtime.agent({ id: 'probe' });
    return {
      ask(request, { id, input }) {
        const turn = turnOptionsFor(request, options);
        turn.instructions = request.systemPrompt;
        turn.context = { id, input };
        return agent.run(request.message, turn);
      },
      probe: (model) => prober.run(PROBE.message, { ...PROBE.options, model }),
      // Disposal awaits this same closing, and so reports its failure.
      drain: (drainMs) => void runtime.close({ drainMs }).catch(() => {}),
      [Symbol.asyncDispose]: () => runtime.close(),
    };
  } catch (error) {
    await runtime.close();
    throw error;
  }
}
