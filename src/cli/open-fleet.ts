import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Config } from '../config/config.js';
import { fleetOf, storageOf } from '../config/fleet.js';
import { type Module, Provider, RookeryError, Runtime } from '../index.js';
import { type AgentFlags, agentOf } from './agent-flags.js';
import { badUsage } from './exit.js';
import { findProvider, type ModelOptions, NAME_A_MODEL } from './model-options.js';
import { forgetAddress } from './server-files.js';

export interface FleetOptions extends ModelOptions, AgentFlags {
  workspace?: string;
  store?: string;
  workers?: number;
  maxActiveTurns?: number;
  maxQueuedTurns?: number;
}

export interface Manner {
  /** Only a server or a worker runs scheduled jobs and channels. */
  isServer?: boolean;
  /** With no workspace named, it keeps nothing. */
  isTransient?: boolean;
  /** It runs no turn, so it can do without a model. */
  needsNoModel?: boolean;
  /** They start before any that the configuration declares. */
  modules?: Module[];
}

export interface OpenFleet extends AsyncDisposable {
  runtime: Runtime;
  config: Config;
  /** The folder that lasts, if it has one. */
  workspace: string | undefined;
}

const DEFAULT_WORKSPACE = '.rookery';

const defaultWorkspace = (config: Config): string => join(config.document.dir, DEFAULT_WORKSPACE);

/** Where a server of these flags would have left its address. */
export function workspaceOf(config: Config, { workspace, store }: FleetOptions): string | undefined {
  return storageOf(config, { workspace, store, fallbackWorkspace: defaultWorkspace(config) }).workspace;
}

function noModel(): Provider {
  const generate = (): never => {
    throw new RookeryError('BACKEND_UNAVAILABLE', NAME_A_MODEL);
  };
  return Provider.custom({ name: 'none', model: 'none', maxRetries: 0, generate });
}

/** The fleet that a command's flags and configuration declare. One that declares no agents has one, `default`. */
export async function openFleet(options: FleetOptions, manner: Manner = {}): Promise<OpenFleet> {
  const config = await Config.read(options.config);
  const { hasModels } = config;
  const hasFlags = (options.system ?? options.dir ?? options.access) !== undefined;
  const hasAgents = Boolean(config.section('agents') ?? config.section('templates'));
  const model = await findProvider(options, config);
  try {
    if (!model && !hasModels && !config.section('modules') && !manner.needsNoModel) throw badUsage(NAME_A_MODEL);
    const declared = await fleetOf(config, {
      provider: model?.provider ?? (manner.needsNoModel && !hasModels ? noModel() : undefined),
      isOnlyProvider: options.mock,
      workspace: options.workspace,
      store: options.store,
      fallbackWorkspace: manner.isTransient ? undefined : defaultWorkspace(config),
      defaultAgent: hasFlags || !hasAgents ? agentOf(options) : undefined,
      isOneShot: !manner.isServer,
    });
    const {
      workers = declared.workers,
      maxActiveTurns = declared.maxActiveTurns,
      maxQueuedTurns = declared.maxQueuedTurns,
    } = options;
    const modules = [...(manner.modules ?? []), ...(declared.modules ?? [])];
    const runtime = await Runtime.start({ ...declared, modules, workers, maxActiveTurns, maxQueuedTurns });
    const workspace = declared.workspace?.kind === 'dir' ? declared.workspace.path : undefined;
    if (workspace) forgetAddress(workspace);
    // It lies in a project, and holds transcripts and a token.
    if (workspace?.endsWith(DEFAULT_WORKSPACE)) writeFileSync(join(workspace, '.gitignore'), '*\n');
    return {
      runtime,
      config,
      workspace,
      [Symbol.asyncDispose]: () => runtime.close().finally(model?.[Symbol.asyncDispose]),
    };
  } catch (error) {
    await model?.[Symbol.asyncDispose]();
    throw error;
  }
}
