import { EventEmitter } from 'eventemitter3';
import type { RookeryError } from '../protocol/errors.js';
import { invalidOption } from '../protocol/options.js';
import { callGuarded } from '../protocol/warn.js';
import type { Approval, Decider, Decision } from './approvals/approval.js';
import type { Origin, Outcome } from './turn-options.js';

export interface TurnInfo {
  agentId: string;
  turnId: string;
  sessionId: string;
  origin: Origin;
  /** Set for a sub-agent's turn, whose `agentId` is its parent's. */
  subagent?: string | undefined;
}

export type TurnEnded = TurnInfo & {
  /** From when it was sent, so with its wait in the mailbox. */
  durationMs: number;
} & (
    | { status: 'ok'; outcome: Outcome; error?: undefined }
    | { status: 'failed'; error: RookeryError; outcome?: undefined }
  );

export interface RuntimeEvents {
  'agent-created': (event: { agentId: string }) => void;
  /** Teardown, and any purge, has finished. */
  'agent-removed': (event: { agentId: string }) => void;
  /** The turn has left its mailbox. */
  'turn-started': (event: TurnInfo) => void;
  /** Once for every accepted message, even one that never started. */
  'turn-ended': (event: TurnEnded) => void;
  'approval-requested': (event: Approval) => void;
  'approval-decided': (event: Approval & { decision: Decision; by: Decider }) => void;
  /** `turns` is how many were running there. They start again. */
  'shard-crashed': (event: { reason: string; turns: number }) => void;
  'store-restarted': (event: { reason: string }) => void;
}

export type RuntimeEventName = keyof RuntimeEvents;

export const EVENT_NAMES: readonly RuntimeEventName[] = [
  'agent-created',
  'agent-removed',
  'turn-started',
  'turn-ended',
  'approval-requested',
  'approval-decided',
  'shard-crashed',
  'store-restarted',
];

type Listener = (event: never) => unknown;

/** The runtime's events. A listener that throws becomes a process warning, and the other listeners still run. */
export class EventBus {
  readonly #emitter = new EventEmitter();
  readonly #guards = new WeakMap<Listener, (event: never) => void>();

  on<Name extends RuntimeEventName>(name: Name, listener: RuntimeEvents[Name]): this {
    this.#emitter.on(name, this.#guard(name, listener) as () => void);
    return this;
  }

  once<Name extends RuntimeEventName>(name: Name, listener: RuntimeEvents[Name]): this {
    this.#emitter.once(name, this.#guard(name, listener) as () => void);
    return this;
  }

  off<Name extends RuntimeEventName>(name: Name, listener: RuntimeEvents[Name]): this {
    this.#emitter.off(name, this.#guard(name, listener) as () => void);
    return this;
  }

  /** For Node's `events.once` and `events.on`. */
  removeListener<Name extends RuntimeEventName>(name: Name, listener: RuntimeEvents[Name]): this {
    return this.off(name, listener);
  }

  listenerCount(name: RuntimeEventName): number {
    return this.#emitter.listenerCount(name);
  }

  /** @internal */
  emit<Name extends RuntimeEventName>(name: Name, event: Parameters<RuntimeEvents[Name]>[0]): void {
    this.#emitter.emit(name, event);
  }

  #guard(name: string, listener: Listener): (event: never) => void {
    // Node's `events.once` always listens for `error` too.
    if (!EVENT_NAMES.includes(name as RuntimeEventName) && name !== 'error') {
      throw invalidOption('runtime.events', `there is no event '${name}'. They are: ${EVENT_NAMES.join(', ')}.`);
    }
    if (typeof listener !== 'function') throw invalidOption('runtime.events', 'the listener must be a function.');
    let guard = this.#guards.get(listener);
    if (!guard) {
      guard = (event) => callGuarded('An event listener', listener, event);
      this.#guards.set(listener, guard);
    }
    return guard;
  }
}
