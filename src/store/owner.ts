import { readFileSync, readlinkSync, statSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { RookeryError } from '../protocol/errors.js';

export const OWNER_FILE = 'rookery.owner';
export const EPHEMERAL_PREFIX = 'rookery-ephemeral-';

/**
 * Who has a workspace open. The lock dies with the store thread, so this is what tells a runtime that is replacing
 * that thread from one that has crashed.
 */
export interface Owner {
  ephemeral: boolean;
  /** Of the folder, so that a copy of it has no owner. */
  inode: string;
  /** Where `pid` has its meaning: one container on one machine. */
  scope: string;
  pid: number;
  /** The supervisor's thread, on Linux. Its start time tells it from a later one with the same id. */
  thread?: { path: string; startTime: string } | undefined;
}

export function workspaceLocked(
  dir: string,
  wayOut = 'Close that runtime, or give this one a folder of its own.',
): RookeryError {
  return new RookeryError('WORKSPACE_LOCKED', `Another runtime has the workspace ${dir} open. ${wayOut}`);
}

function orUndefined<Value>(read: () => Value): Value | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function inodeOf(dir: string): string {
  return String(statSync(dir, { bigint: true }).ino);
}

function currentScope(): string {
  const boot = orUndefined(() => readFileSync('/proc/sys/kernel/random/boot_id', 'utf8').trim());
  return [hostname(), boot, orUndefined(() => readlinkSync('/proc/self/ns/pid'))].join(' ');
}

/** Undefined once the thread has ended, even if nobody has reaped it. The fields are those of proc_pid_stat(5). */
function startTimeOf(path: string): string | undefined {
  const stat = orUndefined(() => readFileSync(`/proc/${path}/stat`, 'utf8'));
  const fromState = stat?.slice(stat.lastIndexOf(')') + 2).split(' ');
  return fromState?.[0] === 'Z' ? undefined : fromState?.[19];
}

/** Records the calling thread as the owner of `dir`. */
export function writeOwner(dir: string, ephemeral: boolean): void {
  const path = orUndefined(() => readlinkSync('/proc/thread-self'));
  const startTime = path && startTimeOf(path);
  const thread = path && startTime ? { path, startTime } : undefined;
  const owner: Owner = { ephemeral, inode: inodeOf(dir), scope: currentScope(), pid: process.pid, thread };
  writeFileSync(join(dir, OWNER_FILE), JSON.stringify(owner), { mode: 0o600 });
}

export function readOwner(dir: string): Owner | undefined {
  return orUndefined(() => {
    const owner: Owner = JSON.parse(readFileSync(join(dir, OWNER_FILE), 'utf8'));
    return owner.inode === inodeOf(dir) ? owner : undefined;
  });
}

/** `unknown` for an owner in another container, and for a live pid that may have been reused. */
export function stateOf({ scope, pid, thread }: Owner): 'alive' | 'dead' | 'unknown' {
  if (scope !== currentScope()) return 'unknown';
  if (thread) return startTimeOf(thread.path) === thread.startTime ? 'alive' : 'dead';
  return orUndefined(() => process.kill(pid, 0)) ? 'unknown' : 'dead';
}
