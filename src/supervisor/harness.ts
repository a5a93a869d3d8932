import { is, optionChecker } from '../protocol/options.js';
import type { Agent } from './agent.js';
import { type AgentSettings, SETTINGS_RULES } from './agent-options.js';
import type { Approvals } from './approvals/approvals.js';
import { agentOptionRules } from './modules/agent-rules.js';
import { isModule, type Module, withIncluded } from './modules/module.js';
import { type CloseOptions, Runtime } from './runtime.js';
import { RUNTIME_RULES, type RuntimeOptions } from './runtime-options.js';
import type { Sessions } from './sessions.js';

export interface HarnessOptions extends RuntimeOptions, AgentSettings {
  /** The agent's. Default: `default`. */
  id?: string | undefined;
}

/** A runtime and one agent. */
export class Harness implements AsyncDisposable {
  readonly runtime: Runtime;
  readonly agent: Agent;
  readonly sessions: Sessions;
  readonly approvals: Approvals;
  readonly run: Agent['run'];
  readonly turn: Agent['turn'];
  readonly tell: Agent['tell'];

  private constructor(runtime: Runtime, agent: Agent) {
    this.runtime = runtime;
    this.agent = agent;
    this.sessions = agent.sessions;
    this.approvals = agent.approvals;
    this.run = agent.run.bind(agent);
    this.turn = agent.turn.bind(agent);
    this.tell = agent.tell.bind(agent);
  }

  static async start(options: HarnessOptions): Promise<Harness> {
    const { backend, modules } = Object(options) as HarnessOptions;
    const added = agentOptionRules(
      withIncluded([backend, modules].flat().filter((module) => isModule.test(module)) as Module[]),
    );
    optionChecker('Harness.start', { id: is.anything, ...SETTINGS_RULES, ...added, ...RUNTIME_RULES })(options);
    const entries = Object.entries(options);
    const runtime = await Runtime.start(Object.fromEntries(entries.filter(([name]) => name in RUNTIME_RULES)));
    try {
      const settings = Object.fromEntries(
        entries.filter(([name]) => (name in SETTINGS_RULES || name in added) && name !== 'budget'),
      );
      return new Harness(runtime, runtime.agent({ ...settings, id: options.id ?? 'default' }));
    } catch (error) {
      await runtime.close();
      throw error;
    }
  }

  close(options?: CloseOptions): Promise<void> {
    return this.runtime.close(options);
  }

  [Symbol.asyncDispose](): Promise<void> {
    return this.close();
  }
}
