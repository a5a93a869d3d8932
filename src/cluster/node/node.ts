import type { Job, Worker } from 'bullmq';
import { ignore } from '../../protocol/rejections.js';
import { endsWithin } from '../../protocol/waits.js';
import { warn } from '../../protocol/warn.js';
import type { ModuleHost } from '../../supervisor/modules/module.js';
import { leasesByStore } from '../../supervisor/workspace/leases.js';
import type { QueueOptions } from '../options.js';
import { type Bell, Connection, QUEUE_NAME } from '../queue/connection.js';
import { importQueuePeers } from '../queue/redis.js';
import { ApprovalRelay } from './approval-relay.js';
import type { Site } from './delivery.js';
import { LineLease } from './lease.js';
import { LineServer } from './line-server.js';
import { sweep } from './sweep.js';

export interface NodeSettings {
  concurrency: number;
  leaseMs: number;
}

type BullMq = Awaited<ReturnType<typeof importQueuePeers>>;

/** A BullMQ worker, tied to a runtime. BullMQ decides which node has a line, and takes it from one that falls silent. */
export class ClusterNode {
  readonly #site: Site;
  readonly #settings: NodeSettings;
  readonly #lines: LineServer;
  readonly #worker: Worker<Bell>;
  #sweeper: NodeJS.Timeout | undefined;
  #isSweeping = false;
  #drained: Promise<void> | undefined;

  static async start(host: ModuleHost, queue: QueueOptions, settings: NodeSettings): Promise<ClusterNode> {
    const node = new ClusterNode(await importQueuePeers(), host, await Connection.open(queue), settings);
    try {
      await node.#start();
    } catch (error) {
      await node.stop();
      throw error;
    }
    return node;
  }

  private constructor({ Worker }: BullMq, host: ModuleHost, connection: Connection, settings: NodeSettings) {
    const { concurrency, leaseMs } = settings;
    const approvals = new ApprovalRelay(connection, host.runtime.events, (turns) => this.#makeRoomFor(turns));
    this.#site = { host, connection, approvals };
    this.#settings = settings;
    this.#lines = new LineServer(this.#site);
    this.#worker = new Worker<Bell>(QUEUE_NAME, (job, token) => this.#process(job, token as string), {
      connection: connection.redis,
      prefix: connection.prefix,
      autorun: false,
      concurrency,
      lockDuration: leaseMs,
      // A lapsed lock is found within two checks, so work resumes within 1.4 leases.
      stalledInterval: Math.ceil(leaseMs / 5),
      maxStalledCount: Number.MAX_SAFE_INTEGER,
      runRetryDelay: 250,
    });
    this.#worker.on('error', ignore).on('lockRenewalFailed', (jobIds) => this.#checkLeases(new Set(jobIds)));
  }

  /** Takes no more turns, and waits for those that it has. If Redis is out of reach for a lease, they are others' now. */
  async stop(): Promise<void> {
    const { connection, approvals } = this.#site;
    const drained = this.#drain();
    for (let downMs = 0; downMs < this.#settings.leaseMs && !(await endsWithin(drained, 100));) {
      downMs = connection.redis.status === 'ready' ? 0 : downMs + 100;
    }
    clearInterval(this.#sweeper);
    for (const delivery of this.#lines.deliveries()) delivery.abandon();
    approvals[Symbol.dispose]();
    await connection.close();
  }

  async #start(): Promise<void> {
    const { connection, host } = this.#site;
    await connection.listen({
      message: (ref) => this.#lines.takeOrders(ref),
      reopened: () => this.#lines.takeOrders(),
    });
    const persistence = await connection.redis.info('persistence').catch(() => '');
    if (persistence.includes('aof_enabled:0')) {
      warn('Redis has its append-only file off', `a restart loses the turns that wait. Set 'appendonly yes'.`);
    }
    if (host.closing.aborted) return;
    host.closing.addEventListener('abort', () => void this.#drain());
    this.#sweeper = setInterval(() => void this.#sweep(), this.#settings.leaseMs / 3);
    this.#worker.run().catch((thrown) => warn('The node stopped taking turns', thrown));
    await connection.countAsNode(true);
  }

  #process({ id, data }: Job<Bell>, token: string): Promise<void> {
    return this.#lines.serve(data.line, new LineLease(this.#site.connection, id as string, token));
  }

  /** A job may have come back here under a new lock since, so Redis is asked about each. */
  #checkLeases(jobIds: ReadonlySet<string>): void {
    for (const delivery of this.#lines.deliveries()) {
      const { lease } = delivery;
      if (jobIds.has(lease.jobId)) lease.check().catch(() => lease.isLost && delivery.abandon());
    }
  }

  /** A turn that waits for a person holds no slot. */
  #makeRoomFor(waitingTurns: number): void {
    const concurrency = this.#settings.concurrency + waitingTurns;
    const hasGrown = concurrency > this.#worker.concurrency;
    this.#worker.concurrency = concurrency;
    // A worker that was full looks at its limit again only when a job ends, or when it is resumed.
    if (hasGrown && !this.#drained) void this.#worker.pause(true).then(() => this.#drained ?? this.#worker.resume());
  }

  async #sweep(): Promise<void> {
    if (this.#isSweeping) return;
    this.#isSweeping = true;
    this.#lines.takeOrders();
    await sweep(this.#site, this.#settings.leaseMs / 3, leasesByStore.has(this.#site.host.store)).catch(ignore);
    this.#isSweeping = false;
  }

  #drain(): Promise<void> {
    this.#drained ??= Promise.all([this.#site.connection.countAsNode(false), this.#worker.close()]).then(
      ignore,
      ignore,
    );
    return this.#drained;
  }
}
