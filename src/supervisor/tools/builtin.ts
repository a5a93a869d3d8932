import type { BuiltinCall, BuiltinTool, Scope } from '../../protocol/builtin.js';
import { type Callable, DEFAULT_TIMEOUT_MS } from './callable.js';
import { anyObjectShownAs, compileSchema } from './schema.js';
import { scopeOf } from './scope.js';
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
