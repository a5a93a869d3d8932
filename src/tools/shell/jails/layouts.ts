import { EventEmitter, once } from 'node:events';
import type { Service } from '../../../protocol/builtin.js';
import { SecretFinder } from '../secrets/finder.js';
import type { View } from '../view.js';
import { Layout } from './layout.js';

/** The layouts of a runtime's running commands. */
export class Layouts implements Service {
  readonly #finder = new SecretFinder();
  readonly #inUse = new Set<Layout>();
  readonly #events = new EventEmitter().setMaxListeners(0);

  /**
   * A layout for the files as they are now. If a store has appeared since a running command began, that command could
   * move it before it is hidden, so this waits for its end. The caller must `release` what it gets.
   */
  async acquire(view: View, system: readonly string[], signal: AbortSignal): Promise<Layout> {
    const search = { roots: view.grants.map(({ path }) => path), workspace: view.workspace };
    for (;;) {
      const layout = new Layout(view, await this.#finder.find(search), system);
      signal.throwIfAborted();
      if (![...this.#inUse].some((running) => running.canUnsettle(layout))) {
        this.#inUse.add(layout);
        return layout;
      }
      await once(this.#events, 'released', { signal });
    }
  }

  release(layout: Layout): void {
    this.#inUse.delete(layout);
    this.#events.emit('released');
  }

  close(): Promise<void> {
    return this.#finder.close();
  }
}
