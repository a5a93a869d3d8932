import { mkdirSync } from 'node:fs';
import { join } from 'node:path';
import type { BuiltinCall, BuiltinTool, Scope } from '../../protocol/builtin.js';
import type { TurnJob } from '../mail/turn-job.js';
import { foldersOf } from '../policy.js';
import { type Callable, DEFAULT_TIMEOUT_MS } from './callable.js';
import { anyObjectShownAs, compileSchema } from './schema.js';
import type { ToolRun } from './tool-run.js';

const adapted = new WeakMap<BuiltinTool, Callable>();

export function fromBuiltin(tool: BuiltinTool): Callable {
  let callable = adapted.get(tool);
  if (!callable) {
    callable = {
      name: tool.name,
      description: tool.description,
      effect: tool.effect,
      schema: tool.checksOwnInput ? anyObjectShownAs(tool.input) : compileSchema(`Tool '${tool.name}'`, tool.input),
      timeoutMs: tool.timeoutMs ?? DEFAULT_TIMEOUT_MS,
      needsApproval: (input) => (tool.isHarmless?.(input as never) ? false : undefined),
      approvalKey: (input) => tool.approvalKey?.(input as never) ?? '',
      execute: (input, run) => tool.execute(input as never, callOf(run)),
    };
    adapted.set(tool, callable);
  }
  return callable;
}

function callOf({ job, signal }: ToolRun): BuiltinCall {
  let scope: Scope | undefined;
  return {
    signal,
    holder: job.fleet.holderOf(job.agent),
    get scope() {
      scope ??= scopeOf(job);
      return scope;
    },
  };
}

function scopeOf({ fleet, agent, principal, policy, cwd }: TurnJob): Scope {
  // A sub-agent that gave up its parent's grants gets no folder in their place.
  const { actionDir, access } = principal.settings;
  const privateDir = actionDir || access.grants.length > 0 ? undefined : privateDirIn(fleet.holderOf(agent).homeDir);
  const folders = foldersOf(policy, actionDir ?? privateDir);
  const [first] = folders;
  if (!first) throw new Error('this turn has no folder to work in.');
  return {
    cwd: cwd ?? first.path,
    grants: folders.map(({ path, mode }) => ({ path, mode: policy.tier === 'readonly' ? 'read' : mode })),
    workspaceDir: fleet.workspace.dir,
    privateDir,
  };
}

function privateDirIn(homeDir: string | undefined): string | undefined {
  const folder = homeDir && join(homeDir, 'files');
  if (folder) mkdirSync(folder, { recursive: true, mode: 0o700 });
  return folder;
}
