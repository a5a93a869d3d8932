import { RookeryError } from '../protocol/errors.js';
import { checkAgentId } from '../protocol/ids.js';
import { invalidOption } from '../protocol/options.js';
import { ignore } from '../protocol/rejections.js';
import type { Store } from '../protocol/store.js';
import { Agent } from './agent.js';
import { AgentLoader } from './agent-loader.js';
import type { AgentOptions, AgentSettings } from './agent-options.js';
import { ApprovalDesk } from './approvals/desk.js';
import { EventBus } from './event-bus.js';
import { AgentHolder, RuntimeServices } from './holder.js';
import { Scheduler } from './mail/scheduler.js';
import type { TurnJob } from './mail/turn-job.js';
import { openModuleWorkspace } from './modules/module-store.js';
import { Modules } from './modules/modules.js';
import { Waits } from './peers/waits.js';
import type { Provider } from './providers/provider.js';
import { type AgentRecord, agentRemoved, Registry } from './registry.js';
import { Reporter } from './reporter.js';
import { RetentionSweeper } from './retention.js';
import type { RuntimeSettings } from './runtime-options.js';
import { type Settings, SettingsMaker } from './settings.js';
import { ShardPool } from './shards/shard-pool.js';
import { SparedFolders } from './spared-folders.js';
import type { Stats } from './stats.js';
import { Telemetry } from './telemetry.js';
import { Ledger } from './traffic/budget.js';
import { Lanes } from './traffic/lanes.js';
import type { SharedLimits, Sharing } from './traffic/shared-limits.js';
import { type OpenWorkspace, openWorkspace } from './workspace/open.js';

/** The parts that take time to start. */
interface Foundations {
  events: EventBus;
  workspace: OpenWorkspace;
  shards: ShardPool;
  telemetry: Telemetry | undefined;
}

function runtimeClosed(): RookeryError {
  return new RookeryError('RUNTIME_CLOSED', 'The runtime has been closed. Start a new one.');
}

/** The supervisor's parts, wired together. `Runtime` and `Agent` are its public faces. */
export class Fleet {
  readonly events: EventBus;
  readonly reporter: Reporter;
  readonly approvals: ApprovalDesk;
  readonly waits = new Waits();
  readonly loader: AgentLoader;
  readonly modules: Modules;
  readonly provider: Provider | undefined;
  readonly maxHops: number;
  readonly workspace: OpenWorkspace;
  readonly registry: Registry;
  readonly scheduler: Scheduler;
  readonly lanes = new Lanes((lane, isOn) => this.#shards.throttle(lane, isOn));
  readonly ledger: Ledger | undefined;
  readonly telemetry: Telemetry | undefined;
  readonly #shards: ShardPool;
  readonly #services = new RuntimeServices();
  readonly #settingsMaker: SettingsMaker;
  readonly #sweeper: RetentionSweeper | undefined;
  readonly #sparedFolders: SparedFolders;
  #closed: Promise<void> | undefined;
  #isStoreOpen = true;

  static async start(settings: RuntimeSettings): Promise<Fleet> {
    const telemetry = settings.telemetry ? await Telemetry.load(settings.telemetry) : undefined;
    const events = new EventBus();
    // The first shard takes longest to start, so it goes first.
    const opening = Promise.resolve().then(() =>
      settings.storeKeeper
        ? openModuleWorkspace(settings.storeKeeper)
        : openWorkspace(settings.workspace, (reason) => events.emit('store-restarted', { reason })),
    );
    const shards = new ShardPool(settings.workers, opening, settings.supervision, (reason, turns) =>
      events.emit('shard-crashed', { reason, turns }),
    );
    try {
      const [workspace] = await Promise.all([opening, shards.start()]);
      return new Fleet(settings, { events, workspace, shards, telemetry });
    } catch (error) {
      await shards.close();
      await opening.then((workspace) => workspace.close(), ignore);
      throw error;
    }
  }

  private constructor(settings: RuntimeSettings, { events, workspace, shards, telemetry }: Foundations) {
    this.events = events;
    this.reporter = new Reporter(events);
    this.#sparedFolders = new SparedFolders(workspace);
    this.approvals = new ApprovalDesk(events);
    this.telemetry = telemetry;
    this.ledger = settings.budget && new Ledger('runtime', settings.budget);
    this.loader = new AgentLoader(this, settings.resolveAgent);
    this.modules = new Modules(workspace, (limits) => this.#shareLimits(limits), settings.toolGroups);
    this.provider = settings.provider;
    this.maxHops = settings.maxHops;
    this.workspace = workspace;
    this.registry = new Registry(settings.maxAgents);
    this.scheduler = new Scheduler(settings);
    this.#settingsMaker = new SettingsMaker(settings, this.modules);
    this.#shards = shards;
    this.#sweeper =
      settings.retention && new RetentionSweeper(workspace.store, settings.retention, () => this.#shards.oldestStart());
  }

  get isClosing(): boolean {
    return this.#closed !== undefined;
  }

  checkOpen(): void {
    if (this.isClosing) throw runtimeClosed();
  }

  checkAccepts(agent: AgentRecord): void {
    if (agent.isRemoved) throw agentRemoved(agent.id);
    this.checkOpen();
  }

  /** For reading, which goes on while the runtime drains, since running tools may need it. */
  storeFor(agent: AgentRecord): Store {
    if (agent.isRemoved) throw agentRemoved(agent.id);
    if (!this.#isStoreOpen) throw runtimeClosed();
    return this.workspace.store;
  }

  holderOf(agent: AgentRecord): AgentHolder {
    agent.holder ??= new AgentHolder(agent.id, this.workspace.homeDir(agent.id), this.#services);
    return agent.holder;
  }

  createAgent(options: AgentOptions): Agent {
    this.checkOpen();
    this.modules.checks.agent(options);
    checkAgentId(options.id);
    const record = this.registry.add(options.id, this.#checkFolders(this.#settingsMaker.make(options)));
    record.handle = new Agent(this, record);
    this.events.emit('agent-created', { agentId: record.id });
    return record.handle;
  }

  updateAgent(agent: AgentRecord, changes: AgentSettings): void {
    this.checkAccepts(agent);
    this.modules.checks.changes(changes);
    agent.settings = this.#checkFolders(this.#settingsMaker.change(agent.settings, changes));
    agent.ledger?.changeBudget(agent.settings.budget ?? {});
    this.scheduler.retry(agent);
  }

  async removeAgent(id: string, purge: boolean): Promise<boolean> {
    this.checkOpen();
    checkAgentId(id);
    const agent = this.registry.get(id);
    const stopped = Promise.withResolvers<void>();
    const removed = this.registry.remove(
      id,
      () => stopped.promise.then(() => this.#tearDown(id, agent, purge)),
      () => agent && this.events.emit('agent-removed', { agentId: id }),
    );
    this.loader.forget(id);
    // The agent is marked removed by now, so a listener that hears of its failed mail cannot send it more.
    if (agent) void this.scheduler.stopAgent(agent, agentRemoved(id)).then(stopped.resolve);
    else stopped.resolve();
    await removed;
    return agent !== undefined;
  }

  sendToShard(job: TurnJob): void {
    this.#shards.run(job);
  }

  stats(): Stats {
    return {
      agents: this.registry.size,
      activeTurns: this.scheduler.activeTurns,
      parkedTurns: this.scheduler.parkedTurns,
      queuedTurns: this.scheduler.waiting,
      ...this.reporter.totals,
      shards: this.#shards.loads.map((activeTurns) => ({ activeTurns })),
    };
  }

  /** Each call sets a deadline of its own, so a second, shorter one hurries the first. */
  async close(drainMs: number): Promise<void> {
    this.#closed ??= this.#shutDown();
    this.approvals.close();
    this.modules.announceClosing();
    const cancelRest = (): void => {
      const message = `The runtime closed before this turn ended. Give close() a longer 'drainMs'.`;
      this.scheduler.stopAll(new RookeryError('RUNTIME_CLOSED', message));
    };
    const deadline = drainMs === Infinity ? undefined : setTimeout(cancelRest, drainMs);
    await this.#closed.finally(() => clearTimeout(deadline));
  }

  #shareLimits(limits: SharedLimits): Sharing {
    return this.lanes.share(limits, () => {
      for (const job of this.#shards.jobs() as TurnJob[]) job.obstacle();
    });
  }

  async #tearDown(id: string, agent: AgentRecord | undefined, purge: boolean): Promise<void> {
    await agent?.holder?.release();
    const own = agent?.settings.actionDir;
    if (!purge) return;
    await this.workspace.purge(id, [...(await this.#sparedFolders.list()), ...(own ? [own] : [])]);
    await this.modules.purge(id);
  }

  async #shutDown(): Promise<void> {
    await this.scheduler.idle();
    await Promise.all([this.registry.allTornDown(), this.#sweeper?.stop(), this.#shards.close()]);
    await this.modules.stop();
    await this.#services.close();
    this.lanes.close();
    this.#isStoreOpen = false;
    await this.workspace.close();
  }

  #checkFolders(settings: Settings): Settings {
    const { actionDir, access, outfit } = settings;
    const { dir } = this.workspace;
    this.#sparedFolders.note(actionDir);
    if (!dir && !actionDir && access.grants.length === 0 && outfit?.toolGroups.some((group) => group !== 'web')) {
      throw invalidOption('The agent', `a stateless workspace has no folder to lend it. Give it an 'actionDir'.`);
    }
    return settings;
  }
}
