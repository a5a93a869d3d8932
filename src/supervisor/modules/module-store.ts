import { asRookeryError } from '../../protocol/errors.js';
import { ignore } from '../../protocol/rejections.js';
import { type OpenWorkspace, openWorkspace } from '../workspace/open.js';
import { Workspace } from '../workspace/workspace.js';
import type { Module } from './module.js';
import { stopModule } from './modules.js';

/** A stateless workspace on a module's store. The module stops only once the workspace has closed. */
export async function openModuleWorkspace(module: Module): Promise<OpenWorkspace> {
  let workspace: OpenWorkspace;
  try {
    workspace = await openWorkspace(Workspace.stateless((await module.store?.()) as never), ignore);
  } catch (thrown) {
    await stopModule(module);
    throw asRookeryError(thrown, 'MODULE_FAILED', `Module '${module.name}' did not open its store`);
  }
  let closed: Promise<void> | undefined;
  return { ...workspace, close: () => (closed ??= workspace.close().finally(() => stopModule(module))) };
}
