import type { Turn } from '../index.js';
import { invalidOption } from '../protocol/options.js';
import { ignore } from '../protocol/rejections.js';

/** The turns that `turn.start` began, until they end. A caller's key is a turn's id, so sessions can share one. */
export class StartedTurns {
  readonly #bySession = new Map<string, Map<string, Turn>>();

  /** A repeat only waits for the first, which stays the one to steer. */
  add(agentId: string, turn: Turn): void {
    const key = `${agentId}/${turn.id}`;
    const turns = this.#bySession.getOrInsert(key, new Map());
    if (turns.has(turn.sessionId)) return;
    turns.set(turn.sessionId, turn);
    void turn.outcome.catch(ignore).then(() => {
      turns.delete(turn.sessionId);
      if (turns.size === 0) this.#bySession.delete(key);
    });
  }

  find(agentId: string, turnId: string, sessionId: string | undefined): Turn | undefined {
    const turns = this.#bySession.get(`${agentId}/${turnId}`);
    if (!turns || sessionId !== undefined) return turns?.get(sessionId as string);
    if (turns.size > 1) throw invalidOption('turn.steer', `turns of several sessions have that id. Give 'session'.`);
    return turns.values().next().value;
  }
}
