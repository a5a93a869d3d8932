import { existsSync } from 'node:fs';
import { dirname, join, relative, resolve } from 'node:path';
import type { Grant, Scope } from '../protocol/builtin.js';
import { isCredentialPath } from './credentials.js';
import { isWithin } from './paths.js';
import { fromFolder, realPath } from './real-path.js';

/** A folder that has both is some runtime's workspace. */
export const WORKSPACE_FILES = ['rookery.lock', 'rookery.db'];
/** It shows the host's environment and memory, and so its keys. */
const PROCESS_FILES = '/proc';

/** A grant that passes through a symlink which the agent could replace is dropped, or the agent could aim it anywhere. */
export function realGrants(grants: readonly Grant[]): Grant[] {
  const resolved = grants.map(({ path, mode }) => ({ ...realPath(path), mode }));
  const isReplaceable = (link: string) => resolved.some(({ path, mode }) => mode === 'write' && isWithin(path, link));
  return resolved.filter(({ links }) => !links.some(isReplaceable));
}

/** Which files one call may touch, as the disk stands now. It blocks, so it is for worker threads. */
export class Reach {
  readonly cwd: string;
  readonly privateDir: string | undefined;
  /** Real paths that are closed whatever is granted. */
  readonly closed: string[] = [PROCESS_FILES];
  readonly #grants: Grant[];
  readonly #inWorkspace = new Map<string, boolean>();

  constructor({ cwd, grants, workspaceDir, privateDir }: Scope) {
    this.cwd = realPath(cwd).path;
    this.#grants = realGrants(grants);
    if (workspaceDir === undefined) return;
    const workspace = realPath(workspaceDir).path;
    this.closed.push(workspace);
    this.#inWorkspace.set(workspace, true);
    this.privateDir = privateDir && join(workspace, relative(workspaceDir, privateDir));
  }

  /** The real path of what the agent named. It throws the reason if that is out of reach. */
  locate(path: string, mode: Grant['mode']): string {
    if (path.includes('\0')) throw new Error('A path cannot have a NUL character in it.');
    // Taken as written, it would make a folder named ~, which is dangerous to remove from a shell.
    if (/^~(\/|$)/.test(path)) throw new Error("'~' is not expanded. Give an absolute or a relative path.");
    const real = realPath(fromFolder(this.cwd, path));
    const refusal = this.#refusal(real.path, mode, [resolve(this.cwd, path), ...real.links]);
    if (refusal) throw new Error(`Access denied: '${path}' ${refusal}.`);
    return real.path;
  }

  /** Whether a listing or a search may show this path, which has no symlink above its last name. */
  shows(path: string): boolean {
    return this.#refusal(path, 'read', []) === undefined;
  }

  /** A real path as the agent can give it back. */
  nameOf(path: string): string {
    return isWithin(this.cwd, path) ? relative(this.cwd, path) || '.' : path;
  }

  #refusal(path: string, mode: Grant['mode'], aliases: string[]): string | undefined {
    if ([path, ...aliases].some(isCredentialPath))
      return 'is a credential store or lies in one, and no tool may reach it';
    const grants = this.#grants.filter((grant) => isWithin(grant.path, path));
    if (grants.length === 0) {
      return `leads outside what this agent may use: ${this.#grants.map((grant) => grant.path).join(', ') || 'nothing'}`;
    }
    if (isWithin(PROCESS_FILES, path)) return `lies in ${PROCESS_FILES}, which no file tool may reach`;
    if (this.#isInWorkspace(path)) return 'lies in a Rookery workspace, which no tool may reach';
    if (mode === 'write' && !grants.some((grant) => grant.mode === 'write')) return 'may be read, but not written';
    return undefined;
  }

  #isInWorkspace(path: string): boolean {
    if (path === this.privateDir) return false;
    let verdict = this.#inWorkspace.get(path);
    if (verdict === undefined) {
      const parent = dirname(path);
      verdict =
        (parent !== path && this.#isInWorkspace(parent)) ||
        WORKSPACE_FILES.every((name) => existsSync(join(path, name)));
      this.#inWorkspace.set(path, verdict);
    }
    return verdict;
  }
}
