import type { JsonSchema } from './model.js';
import type { Effect } from './tool.js';

export interface Grant {
  /** Absolute, as the host gave it: symlinks in it are not yet resolved. */
  path: string;
  mode: 'read' | 'write';
}

/** Where one call may act. It is plain data, so it can go to another thread. */
export interface Scope {
  /** Absolute. Relative paths start here. As written it lies in a grant, but a symlink may lead out. */
  cwd: string;
  /** The agent's folder first. None is `write` where the agent may not write. */
  grants: Grant[];
  /** Out of reach even where a grant holds it, except for `privateDir`. */
  workspaceDir: string | undefined;
  /** The folder in the workspace that an agent with none of its own was given. It is among the grants, and exists. */
  privateDir: string | undefined;
}

/** Something that all of a runtime's agents share, such as a pool. While idle, it keeps the process alive no more than they do. */
export interface Service {
  close(): Promise<void>;
}

export interface Services {
  /** The runtime's one instance, made on first use and closed with the runtime. */
  get<Kind extends Service>(kind: new () => Kind): Kind;
}

/** One instance of an agent. It is the same object for the agent's whole life, so it can key a `WeakMap`. */
export interface Holder {
  readonly agentId: string;
  /** It may not exist yet. A stateless workspace has none. */
  readonly homeDir: string | undefined;
  readonly services: Services;
  /** `release` is awaited when the agent is removed, after its turns have ended and before any purge. */
  onRemove(release: () => unknown): void;
}

export interface BuiltinCall {
  /** Aborted when the call times out or its turn ends. */
  readonly signal: AbortSignal;
  readonly holder: Holder;
  /** Only for a tool of the `files` or `shell` group. */
  readonly scope: Scope;
}

/**
 * A tool that Rookery supplies. By the time that it runs, on the main thread, its input has passed `input` and any
 * approval has been given. The model gets what it returns, or the message of what it throws. Its identity keys caches,
 * so agents that have the same tool should get the same object.
 */
export interface BuiltinTool<Input = never> {
  readonly name: string;
  readonly description: string;
  readonly input: JsonSchema;
  /** `input` is then only shown to the model, and the tool gets any JSON object. */
  readonly checksOwnInput?: true;
  readonly effect: Effect;
  /** Default: ten minutes. */
  readonly timeoutMs?: number | undefined;
  /** Whether this call of a `write` tool plainly changes nothing, and so needs no approval. */
  isHarmless?(input: Input): boolean;
  /** What an approval of `always` covers. Default: every call of the tool. */
  approvalKey?(input: Input): string;
  execute(input: Input, call: BuiltinCall): Promise<string>;
}

/** What a subsystem adds to an agent's turn. */
export interface Equipment {
  tools: readonly BuiltinTool[];
  /** Goes after the system prompt. */
  prompt?: string | undefined;
}
