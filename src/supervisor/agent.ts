import type { Access, Tier } from '../access/access.js';
import { quietRejection } from '../protocol/rejections.js';
import type { AgentSettings } from './agent-options.js';
import { Approvals } from './approvals/approvals.js';
import type { MessageInput } from './content.js';
import type { Fleet } from './fleet.js';
import { cancelled } from './mail/abort-watch.js';
import { TurnJob } from './mail/turn-job.js';
import { toTurnRequest } from './mail/turn-request.js';
import type { AgentRecord } from './registry.js';
import { Sessions } from './sessions.js';
import type { Schema } from './tools/schema.js';
import { hostCalls } from './tools/tool-run.js';
import { Turn } from './turn.js';
import type { Outcome, OutputOf, TurnOptions } from './turn-options.js';

/** What an agent is, and is doing. It holds no secret. */
export interface AgentInfo {
  id: string;
  /** Its provider's name. */
  provider: string;
  model: string;
  access: Tier;
  systemPrompt: string | undefined;
  /** The names of the tools that it was given, which leaves out the built-in ones and those of MCP servers. */
  tools: string[];
  /** The ids of the agents that it may message. */
  peers: string[];
  maxSteps: number;
  /** Turns that have started, parked ones included. */
  activeTurns: number;
  queuedTurns: number;
}

/** A handle on one agent. Once that agent is removed, the handle fails with `AGENT_REMOVED`, even if its id is reused. */
export class Agent implements AsyncDisposable {
  readonly id: string;
  readonly #fleet: Fleet;
  readonly #record: AgentRecord;

  /** @internal */
  constructor(fleet: Fleet, record: AgentRecord) {
    this.id = record.id;
    this.#fleet = fleet;
    this.#record = record;
  }

  /** What it may do, which a turn's `access` can narrow. */
  get access(): Access {
    return this.#record.settings.access;
  }

  /** The folder that it was given to work in. */
  get actionDir(): string | undefined {
    return this.#record.settings.actionDir;
  }

  /** Its own folder in the workspace, which exists only once something is put there. A purge deletes it. */
  get homeDir(): string | undefined {
    return this.#fleet.workspace.homeDir(this.id);
  }

  /** A stateless workspace has no folder. */
  get workspaceDir(): string | undefined {
    return this.#fleet.workspace.dir;
  }

  get sessions(): Sessions {
    return new Sessions(this.#fleet, this.#record);
  }

  get approvals(): Approvals {
    return new Approvals(this.#fleet, this.#record);
  }

  describe(): AgentInfo {
    const { settings, mailbox } = this.#record;
    const { provider, model = provider.model, access, systemPrompt, tools, maxSteps } = settings;
    return {
      id: this.id,
      provider: provider.name,
      model,
      access: access.tier,
      systemPrompt,
      tools: tools.list.map(({ name }) => name),
      peers: [...(settings.outfit?.options.peers ?? [])],
      maxSteps,
      activeTurns: mailbox?.activeTurns ?? 0,
      queuedTurns: mailbox?.waiting ?? 0,
    };
  }

  /** What it was given for an option that a module adds. */
  moduleOption(name: string): unknown {
    return this.#record.settings.outfit?.additions.find(({ option }) => option === name)?.value;
  }

  /** Runs one turn. Every failure, a bad option included, is a rejection. */
  run<S extends Schema | undefined = undefined>(
    message: MessageInput,
    options?: TurnOptions<S>,
  ): Promise<Outcome<OutputOf<S>>> {
    try {
      const job = this.#job(message, options);
      job.post();
      hostCalls.getStore()?.lendSlot();
      return job.outcome.promise as Promise<Outcome<OutputOf<S>>>;
    } catch (error) {
      return quietRejection(error);
    }
  }

  /** Starts a turn that can be read as it streams, steered and cancelled. Throws if the message is not accepted. */
  turn<S extends Schema | undefined = undefined>(message: MessageInput, options?: TurnOptions<S>): Turn<OutputOf<S>> {
    const job = this.#job(message, options);
    const turn = new Turn<OutputOf<S>>(job);
    job.post();
    hostCalls.getStore()?.lendSlot();
    return turn;
  }

  /** Sends mail with no answer awaited: its outcome goes to `turn-ended`. Throws if the message is not accepted. */
  tell(message: MessageInput, options?: TurnOptions): { turnId: string; sessionId: string } {
    const job = this.#job(message, options);
    job.isTold = true;
    job.post();
    return { turnId: job.id, sessionId: job.sessionId };
  }

  /** Cancels a turn that waits or runs, however it was sent. With no session, each that has this id. Returns whether there was one. */
  cancel(turnId: string, session?: string): boolean {
    const mail = [...(this.#record.mailbox?.newestFirst() ?? [])];
    const turns = mail.filter(
      (each) => each instanceof TurnJob && each.id === turnId && (session ?? each.sessionId) === each.sessionId,
    );
    for (const turn of turns) turn.stop(cancelled());
    return turns.length > 0;
  }

  /** Changes settings from the next turn to start. Running turns keep theirs, and sessions stay. */
  update(changes: AgentSettings): void {
    this.#fleet.updateAgent(this.#record, changes);
  }

  /** Removes the agent, and keeps its sessions. */
  async [Symbol.asyncDispose](): Promise<void> {
    if (!this.#record.isRemoved && !this.#fleet.isClosing) await this.#fleet.removeAgent(this.id, false);
  }

  #job(message: MessageInput, options: TurnOptions = {}): TurnJob {
    this.#fleet.checkAccepts(this.#record);
    return new TurnJob(this.#fleet, this.#record, toTurnRequest(this.#record.settings, message, options));
  }
}
