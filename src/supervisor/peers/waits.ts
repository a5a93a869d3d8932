import type { TurnJob } from '../mail/turn-job.js';
import type { AgentRecord } from '../registry.js';

/** Which turns wait for which, so that an ask that could never be answered is refused at once. */
export class Waits {
  /** By agent, then by session: a session runs one turn at a time. */
  readonly #waiters = new Map<AgentRecord, Map<string, Set<TurnJob>>>();

  add(waiter: TurnJob, awaited: TurnJob): void {
    const sessions = this.#waiters.getOrInsert(waiter.agent, new Map());
    sessions.getOrInsert(waiter.sessionId, new Set()).add(awaited);
  }

  delete(waiter: TurnJob, awaited: TurnJob): void {
    const sessions = this.#waiters.get(waiter.agent);
    const turns = sessions?.get(waiter.sessionId);
    if (turns?.delete(awaited) && turns.size === 0) sessions?.delete(waiter.sessionId);
    if (sessions?.size === 0) this.#waiters.delete(waiter.agent);
  }

  /** Call it after `add`. True if `asked` goes back to an agent that is waiting for it, or waits on what waits for it. */
  closesCycle(asked: TurnJob): boolean {
    for (let waiter = asked.lineage?.waiter; waiter; waiter = waiter.lineage?.waiter) {
      if (waiter.agent === asked.agent) return true;
    }
    return this.#isStuck(asked, new Set(), new Set());
  }

  /** `path` holds the turns being looked at: one that is met again waits, in the end, for itself. */
  #isStuck(turn: TurnJob, path: Set<TurnJob>, free: Set<TurnJob>): boolean {
    if (path.has(turn)) return true;
    const sessions = this.#waiters.get(turn.agent);
    if (!sessions || free.has(turn)) return false;

    path.add(turn);
    const holdsUp = (awaited: Set<TurnJob> = new Set()): boolean =>
      [...awaited].some((next) => this.#isStuck(next, path, free));
    const fillsAgent = !turn.isStarted && sessions.size >= turn.agent.settings.concurrency;
    const isStuck = holdsUp(sessions.get(turn.sessionId)) || (fillsAgent && [...sessions.values()].every(holdsUp));
    path.delete(turn);
    if (!isStuck) free.add(turn);
    return isStuck;
  }
}
