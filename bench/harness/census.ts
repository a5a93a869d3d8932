// What this process holds. Linux only.
import { EventEmitter, getEventListeners } from 'node:events';
import { readdirSync, readFileSync } from 'node:fs';

export const countThreads = (): number => readdirSync('/proc/self/task').length;
export const countFiles = (): number => readdirSync('/proc/self/fd').length;

/** Its children, theirs, and so on, zombies included. */
export function countDescendants(pid = 'self'): number {
  try {
    return readdirSync(`/proc/${pid}/task`)
      .flatMap((task) => readFileSync(`/proc/${pid}/task/${task}/children`, 'utf8').match(/\d+/g) ?? [])
      .reduce((sum, child) => sum + 1 + countDescendants(child), 0);
  } catch (error) {
    if (pid === 'self') throw error;
    return 0; // It ended while it was being read.
  }
}

type Source = EventEmitter | EventTarget;

/**
 * Watches, weakly, every `EventEmitter` and `EventTarget` that gets a listener on this thread from now on. Returns a
 * function that counts the listeners of those that are still alive.
 */
export function watchListeners(): () => number {
  const sources = new Set<WeakRef<Source>>();
  const eventsOf = new WeakMap<Source, Set<string>>();
  const methods: [object, string][] = [
    [EventEmitter.prototype, 'on'],
    [EventEmitter.prototype, 'addListener'],
    [EventEmitter.prototype, 'prependListener'],
    [EventTarget.prototype, 'addEventListener'],
  ];
  for (const [prototype, method] of methods) {
    const listen = Reflect.get(prototype, method);
    Reflect.set(prototype, method, function (this: Source, event: string, ...rest: unknown[]) {
      if (!eventsOf.has(this)) sources.add(new WeakRef(this));
      eventsOf.set(this, (eventsOf.get(this) ?? new Set<string>()).add(event));
      return listen.call(this, event, ...rest);
    });
  }
  return () => {
    let listeners = 0;
    for (const reference of sources) {
      const source = reference.deref();
      if (!source) sources.delete(reference);
      else
        for (const event of eventsOf.get(source) ?? [])
          listeners += getEventListeners(source as EventTarget, event).length;
    }
    return listeners;
  };
}
