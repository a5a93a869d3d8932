import type { Tier } from '../access/access.js';
import { messageOf, RookeryError } from '../protocol/errors.js';
import { pause } from '../protocol/pause.js';
import { DEFAULT_LEASE_MS, Leases, pollMsOf } from '../store/leases.js';
import type { ModuleHost } from '../supervisor/modules/module.js';
import type { Binding } from './binding.js';
import { Doorkeeper, type RefusedSender } from './doorkeeper.js';
import { type ChannelCounts, Monitor } from './monitor.js';
import { type Post, Shift } from './shift.js';

export interface ChannelInfo extends ChannelCounts {
  name: string;
  kind: string;
  agent: string;
  access: Tier;
  /** `standby`: another runtime on this store has the channel, or it is changing hands. */
  status: 'running' | 'standby' | 'failing' | 'stopped';
  /** Why it is failing. */
  problem?: string | undefined;
  /** Messages that are stored, and not yet answered. On standby they are not counted. */
  pending: number;
}

const TAKEOVER = 'takeover';

/** A channel bound to an agent. Of the runtimes that share a store, the one that holds its lease serves it. */
export class BoundChannel {
  readonly name: string;
  readonly #post: Post;
  #shift: Shift | undefined;
  #isStarted = false;
  /** A shift takes no messages while it loads or stops. */
  #isServing = false;
  #watching: Promise<void> | undefined;

  constructor(name: string, binding: Binding, host: ModuleHost) {
    this.name = name;
    this.#post = { name, binding, host, doorkeeper: new Doorkeeper(name, binding), monitor: new Monitor(name) };
  }

  get refused(): RefusedSender[] {
    return this.#post.doorkeeper.refused;
  }

  describe(): ChannelInfo {
    const { name, binding, monitor, host } = this.#post;
    const { channel, agent, access = 'readonly' } = binding;
    const { counts, problem } = monitor;
    const working = problem ? 'failing' : this.#isServing ? 'running' : 'standby';
    const status = this.#isStarted && !host.closing.aborted ? working : 'stopped';
    const { kind = 'custom' } = channel;
    return { name, kind, agent, access, status, problem, pending: this.#shift?.pending ?? 0, ...counts };
  }

  /** In place of `start`: it counts what is stored, and does nothing with it. */
  inspect(): Promise<void> {
    this.#shift = new Shift(this.#post);
    return this.#shift.load();
  }

  async start(): Promise<void> {
    const { binding, host } = this.#post;
    const { channel, leaseMs = DEFAULT_LEASE_MS } = binding;
    // A folder is locked by its one runtime. Any other store may be in use by several.
    const leases = host.dir === undefined ? new Leases(host.store, 'channels', leaseMs) : undefined;
    try {
      await channel.check?.(host.closing);
      await this.#serveIfFree(leases);
    } catch (thrown) {
      const { code = 'CHANNEL_FAILED', status } = thrown instanceof RookeryError ? thrown : {};
      throw new RookeryError(code, `Channel '${this.name}' did not start: ${messageOf(thrown)}`, {
        status,
        cause: thrown,
      });
    }
    this.#isStarted = true;
    if (leases) this.#watching = this.#watch(leases, pollMsOf(leaseMs));
  }

  purge(agentId: string): void {
    if (agentId === this.#post.binding.agent) this.#shift?.purge();
  }

  /** Never rejects. What has not been answered stays in the store. */
  async stop(): Promise<void> {
    await this.#watching;
    await this.#endShift();
  }

  async #serveIfFree(leases: Leases | undefined): Promise<void> {
    const lease = await leases?.acquire(this.name);
    if (leases && !lease) return;
    this.#shift = new Shift(this.#post, lease);
    await this.#shift.load();
    await this.#shift.start();
    this.#isServing = true;
  }

  async #endShift(): Promise<void> {
    this.#isServing = false;
    await this.#shift?.stop();
    this.#shift = undefined;
  }

  /** Until the module closes: lets go of the channel when its lease is lost, and takes it when that is free. */
  async #watch(leases: Leases, pollMs: number): Promise<void> {
    const { host, monitor } = this.#post;
    while (await pause(pollMs, host.closing)) {
      if (this.#shift?.hasLease()) continue;
      await this.#endShift();
      try {
        if (!host.closing.aborted) await this.#serveIfFree(leases);
        monitor.clear(TAKEOVER);
      } catch (thrown) {
        if (!host.closing.aborted) monitor.report(TAKEOVER, 'receiving', messageOf(thrown));
        await this.#endShift();
      }
    }
  }
}
