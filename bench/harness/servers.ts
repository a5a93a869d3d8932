// The tests' Redis and Postgres, and what they have used. Linux only.
import { readFileSync } from 'node:fs';
import { registerHooks } from 'node:module';

export interface Server extends AsyncDisposable {
  url: string;
  /** Of the server and all its children, ended ones included. */
  cpuMs(): number;
  /** Of its first process. */
  rss(): number;
}

const MS_A_TICK = 10;

// The tests name their TypeScript files as `.js`.
registerHooks({
  resolve: (specifier, context, next) =>
    next(
      context.parentURL?.includes('/test/support/') ? specifier.replace(/^(\..*)\.js$/, '$1.ts') : specifier,
      context,
    ),
});
const starters = await import(new URL('../../test/support/servers.ts', import.meta.url).href);

function childrenOf(pid: number): number[] {
  return readFileSync(`/proc/${pid}/task/${pid}/children`, 'utf8').split(' ').filter(Boolean).map(Number);
}

function treeCpuMs(pid: number): number {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1]?.split(' ') ?? [];
  const own = fields.slice(11, 15).reduce((sum, ticks) => sum + Number(ticks) * MS_A_TICK, 0);
  return childrenOf(pid).reduce((sum, child) => sum + treeCpuMs(child), own);
}

export async function startServer(name: 'Redis' | 'Postgres', settings = {}): Promise<Server> {
  const others = childrenOf(process.pid);
  const { url, stop } = await starters[`start${name}`]({ settings });
  const pid = childrenOf(process.pid).find((child) => !others.includes(child)) as number;
  return {
    url,
    cpuMs: () => treeCpuMs(pid),
    rss: () => 1024 * Number(/VmRSS:\s*(\d+)/.exec(readFileSync(`/proc/${pid}/status`, 'utf8'))?.[1]),
    [Symbol.asyncDispose]: stop,
  };
}
