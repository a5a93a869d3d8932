import { createRequire } from 'node:module';
import { MessageChannel, type MessagePort } from 'node:worker_threads';
import { type Remote, transfer, wrap } from 'comlink';
import type { Piscina } from 'piscina';
import { comlinkEndpoint } from '../../protocol/comlink.js';
import { messageOf } from '../../protocol/errors.js';
import type { ShardControl, ShardPorts } from '../../protocol/link.js';
import { ignore } from '../../protocol/rejections.js';
import { workerFile } from '../../protocol/worker-file.js';
import type { OpenWorkspace } from '../workspace/open.js';

export interface Supervision {
  /** A busy shard that shows no sign of life for this long is replaced. Default: 15,000. */
  hangTimeoutMs: number;
  /** A shard whose heap outgrows this is replaced. Default: 1,024. V8 lets more garbage pile up under a higher limit. */
  shardHeapMb: number;
}

const MISSED_PINGS = 5;
/** A thread that is still loading cannot answer, however short `hangTimeoutMs` is. */
const START_DEADLINE_MS = 60_000;
const YOUNG_HEAP_MB = 12;

/**
 * One life of a shard's thread. Each has a Piscina pool to itself, so that it starts only when it is needed, is
 * replaced only after a back-off, and keeps its sockets and cache while it is idle.
 */
export class ShardThread {
  /** Takes messages at once, and holds them until the thread has started. */
  readonly mail: MessagePort;
  /** Resolves, with the reason, once the thread is gone and nothing that it sent can still reach the store. */
  readonly ended: Promise<string>;
  /** Resolves once the thread serves, or is gone. */
  readonly started: Promise<void>;
  isServing = false;
  readonly #supervision: Supervision;
  readonly #control: Remote<ShardControl>;
  readonly #controlPort: MessagePort;
  #pool: Piscina | undefined;
  #storeLease: Promise<{ close(): Promise<void> } | undefined> | undefined;
  #startTimer: NodeJS.Timeout | undefined;
  #watchdog: NodeJS.Timeout | undefined;
  #silentChecks = 0;
  #isBusy = false;
  #endReason: string | undefined;

  constructor(workspace: Promise<OpenWorkspace>, supervision: Supervision, delayMs: number) {
    const mail = new MessageChannel();
    const control = new MessageChannel();
    this.mail = mail.port1;
    this.#supervision = supervision;
    this.#controlPort = control.port1;
    this.#control = wrap<ShardControl>(comlinkEndpoint(control.port1));
    control.port1.unref();

    const started = Promise.withResolvers<void>();
    const start = (): void => {
      this.#start(workspace, { mail: mail.port2, control: control.port2 }).then(started.resolve, (thrown) =>
        this.end(messageOf(thrown)),
      );
    };
    if (delayMs > 0) this.#startTimer = setTimeout(start, delayMs).unref();
    else start();

    // A port closes only after the last message from its thread has been delivered.
    this.ended = new Promise((resolve) => this.mail.once('close', resolve)).then(() => this.#cleanUp());
    this.started = Promise.race([started.promise, this.ended.then(ignore)]);
  }

  /** A busy thread keeps the process alive, and is watched. */
  set isBusy(isBusy: boolean) {
    this.#isBusy = isBusy;
    if (isBusy) {
      this.mail.ref();
      this.#watchdog ??= setInterval(() => this.#check(), this.#supervision.hangTimeoutMs / MISSED_PINGS).unref();
    } else {
      this.mail.unref();
    }
  }

  readonly noteLife = (): void => {
    this.#silentChecks = 0;
  };

  end(reason: string): void {
    this.#endReason ??= reason;
    this.mail.ref();
    this.mail.close();
  }

  async #start(workspace: Promise<OpenWorkspace>, ports: ShardPorts): Promise<void> {
    const filename = workerFile('shard');
    // Loaded only now, so that a bundled app gets the error above, and not one from inside Piscina. An `import()` would
    // hold up the thread's start until the host's next tick.
    const { Piscina } = createRequire(import.meta.url)('piscina') as typeof import('piscina');
    this.#pool = new Piscina({
      filename,
      minThreads: 1,
      maxThreads: 1,
      atomics: 'disabled',
      recordTiming: false,
      workerData: { rookeryThread: 'shard' },
      resourceLimits: {
        maxOldGenerationSizeMb: this.#supervision.shardHeapMb,
        maxYoungGenerationSizeMb: YOUNG_HEAP_MB,
      },
    });
    this.#pool.on('error', (thrown) => {
      this.#endReason ??= messageOf(thrown);
    });
    const deliver = (port: MessagePort): void => void this.#control.connectStore(transfer(port, [port]));
    this.#storeLease = workspace.then(
      (opened) => opened.connect(deliver),
      () => undefined,
    );
    this.#startTimer = setTimeout(
      () => this.end(`it did not start in ${START_DEADLINE_MS} ms`),
      START_DEADLINE_MS,
    ).unref();
    await this.#pool.run(ports, { transferList: [ports.mail, ports.control] as never });
    clearTimeout(this.#startTimer);
    this.isServing = true;
  }

  /** Counts checks and not time, so that a host that blocks its own event loop is not taken for a hung shard. */
  #check(): void {
    if (!this.#isBusy) this.#stopWatching();
    else if (!this.isServing) return;
    else if (++this.#silentChecks < MISSED_PINGS) void this.#control.ping().then(this.noteLife);
    else this.end(`it did not respond for ${this.#supervision.hangTimeoutMs} ms`);
  }

  #stopWatching(): void {
    clearInterval(this.#watchdog);
    this.#watchdog = undefined;
    this.#silentChecks = 0;
  }

  async #cleanUp(): Promise<string> {
    clearTimeout(this.#startTimer);
    this.#stopWatching();
    this.#controlPort.close();
    await this.#pool?.destroy();
    await (await this.#storeLease)?.close();
    return this.#endReason ?? 'its thread exited';
  }
}
