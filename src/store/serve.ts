import type { MessagePort } from 'node:worker_threads';
import { toErrorData } from '../protocol/errors.js';
import { Outbox } from '../protocol/outbox.js';
import type { Store } from '../protocol/store.js';
import { type Answer, type Call, storeFailure } from './calls.js';

export interface Connection {
  /** The fence: takes no more calls, and resolves once all that were taken have settled. */
  close(): Promise<void>;
}

/** Answers a `StoreClient`. What `store` resolves to must be safe to clone. The port keeps no thread alive. */
export function serveStore(port: MessagePort, store: Store): Connection {
  const answers = new Outbox<Answer>(port);
  let unsettled = 0;
  let onSettled: (() => void) | undefined;
  let closed: Promise<void> | undefined;

  async function answer([id, method, ...args]: Call): Promise<void> {
    unsettled++;
    try {
      answers.send([id, await Reflect.apply(store[method], store, args)]);
    } catch (thrown) {
      answers.send([id, undefined, toErrorData(storeFailure(thrown, method))]);
    }
    if (--unsettled === 0) onSettled?.();
  }

  function take(calls: Call[]): void {
    for (const call of calls) void answer(call);
  }

  async function fence(): Promise<void> {
    port.off('message', take);
    if (unsettled > 0) await new Promise<void>((resolve) => (onSettled = resolve));
    answers.flush();
    port.close();
  }

  port.on('message', take).unref();
  return { close: () => (closed ??= fence()) };
}
