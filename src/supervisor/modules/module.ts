import type { JsonSchema } from '../../protocol/model.js';
import { is, nested, required, rule } from '../../protocol/options.js';
import type { Store } from '../../protocol/store.js';
import type { Domain, ToolGroup } from '../agent-options.js';
import type { Provider } from '../providers/provider.js';
import { isProvider } from '../providers/provider-options.js';
import type { Runtime } from '../runtime.js';
import type { Resolved } from '../runtime-options.js';
import { isTool, type Tool } from '../tools/tool.js';
import type { SharedLimits, Sharing } from '../traffic/shared-limits.js';
import { isOperation, type Operation } from './operation.js';

/** Something that is added to a runtime. Making one does nothing: its work begins in `start`. */
export interface Module {
  /** Lower-case letters, digits and `-`. A runtime has one module of each name. */
  name: string;
  /** Modules that it needs. Each starts before it, unless the runtime is given one of that name. */
  includes?: readonly Module[] | undefined;
  /** For agents that name none, on a runtime that names none. Only for a module that is given to `Runtime.start`. */
  provider?: Provider | undefined;
  /** Opens the store of a stateless workspace, which `stop` closes. Only for a module that is given to `Runtime.start`. */
  store?(): Store | Promise<Store>;
  /** An agent gets one by naming it in its `tools`. */
  tools?: readonly Tool[] | undefined;
  /** Options that agents can then be given, by name. */
  agentOptions?: Readonly<Record<string, AgentOption>> | undefined;
  /** For other modules, by kind and then by name, as in `{ search: { brave: engine } }`. */
  engines?: Readonly<Record<string, Readonly<Record<string, unknown>>>> | undefined;
  operations?: readonly Operation[] | undefined;
  /** A throw fails the set-up. `stop` is still called. */
  start?(host: ModuleHost): unknown;
  /** As the runtime's option of that name, which is asked first. */
  resolveAgent?(id: string): Resolved | Promise<Resolved>;
  /** Erases what it keeps of an agent, whose turns have ended. */
  purge?(agentId: string): unknown;
  /** When the runtime closes, it is called after the last turn has ended, while the store is still open. */
  stop?(): unknown;
}

/** What a module has of its runtime. */
export interface ModuleHost {
  readonly runtime: Runtime;
  /** Start each collection's name with the module's. A purge erases the records that an agent owns. */
  readonly store: Store;
  /**
   * A folder of its own in the workspace, for it to make when it has something to put there. While the folder exists
   * and the module is not loaded, a purge reports that it is incomplete. A stateless workspace has none.
   */
  readonly dir: string | undefined;
  /** What is stored ends with the runtime. */
  readonly isEphemeral: boolean;
  /** Aborted when the runtime begins to close, or the module is removed: the time to stop taking in work. */
  readonly closing: AbortSignal;
  /** The most that the runtime allows. A module refuses work of a group that is left out. */
  readonly toolGroups: readonly ToolGroup[];
  /** The engines of one kind, of all modules, by name. */
  engines(kind: string): ReadonlyMap<string, unknown>;
  /** From now on, rate limits and the budgets of the runtime and its agents are kept in `limits`. One module may do so. */
  shareLimits(limits: SharedLimits): Sharing;
}

/** The second argument of a module's default export, when `rookery.yaml` names the module. */
export interface ModuleContext {
  /** The file's folder, which relative paths start from. */
  baseDir: string;
  /** Set if the command was given no file, so that a section which is absent says nothing. */
  hasNoFile?: boolean | undefined;
  /** Set for a command that is no server or worker, and so should not set off scheduled work or take in messages. */
  isOneShot: boolean;
}

/** The types of the agent options that modules add. A module declares its own by augmenting this. */
// biome-ignore lint/suspicious/noEmptyInterface: only an interface can be augmented.
export interface ModuleOptions {}

export interface AgentOption {
  /** For editors of `rookery.yaml`. */
  schema?: JsonSchema | undefined;
  /** The subsystem that it belongs to, which `domains` can switch off. */
  domain?: Domain | undefined;
  /** Called when an agent is made or updated with a value other than `undefined` or `false`. It throws for a bad one. */
  prepare(value: unknown, host: ModuleHost): Equip;
}

/** Called at the start of each turn. Giving the same tool objects each time lets turns share their definitions. */
export type Equip = (turn: EquipContext) => Supply | Promise<Supply>;

export interface EquipContext {
  agentId: string;
  /** The turn was made read-only on purpose: by its own `access`, by the turn that sent it, or by `sandbox`. */
  isReadonly: boolean;
  signal: AbortSignal;
}

export interface Supply {
  /** Those that the turn's access or tool lists forbid are left out. */
  tools: readonly Tool[];
  /** Goes after the system prompt. */
  prompt?: string | undefined;
}

export const isModule = nested<Module>('A module', {
  name: required(
    rule(
      `lower-case letters, digits and '-'`,
      (name) => typeof name === 'string' && /^[a-z][a-z\d-]{0,63}$/.test(name),
    ),
  ),
  includes: is.arrayOf(rule('a module', (module): boolean => isModule.test(module))),
  provider: isProvider,
  store: is.function,
  tools: is.arrayOf(isTool),
  agentOptions: is.mapOf(
    nested<AgentOption>('An agent option', { schema: is.jsonObject, domain: is.text, prepare: required(is.function) }),
  ),
  engines: is.mapOf(is.object),
  operations: is.arrayOf(isOperation),
  start: is.function,
  resolveAgent: is.function,
  purge: is.function,
  stop: is.function,
});

/** Puts what each module includes before it, unless its name is among the others' or in `loaded`. */
export function withIncluded(modules: readonly Module[], loaded: Iterable<string> = []): Module[] {
  const names = new Set([...loaded, ...modules.map(({ name }) => name)]);
  const expand = (module: Module): Module[] => [
    ...(module.includes ?? []).flatMap((other) =>
      names.has(other.name) || !names.add(other.name) ? [] : expand(other),
    ),
    module,
  ];
  return modules.flatMap(expand);
}
