import { type ChildProcess, type ForkOptions, fork } from 'node:child_process';
import { once } from 'node:events';
import type { MockCall } from './mock-process.ts';
import type { Job, Measurement } from './scenario.ts';

export type Outcome = { measurement: Measurement } | { error: string };

export interface LaunchOptions {
  timeoutMs: number | undefined;
  /** Where each thread writes a V8 CPU profile. */
  profileDir: string | undefined;
}

/** No key, proxy or Node option of the user's reaches a subject, and no subject reports home. */
const env = {
  PATH: process.env.PATH,
  TMPDIR: process.env.TMPDIR,
  NODE_ENV: 'production',
  OPENAI_AGENTS_DISABLE_TRACING: '1',
  LANGSMITH_TRACING: 'false',
  MASTRA_TELEMETRY_DISABLED: '1',
  MASTRA_OFFLINE: '1',
};

function spawn(file: string, args: string[] = [], options: ForkOptions = {}): ChildProcess {
  // Whatever a child prints goes to stderr, which leaves stdout to the report.
  return fork(new URL(file, import.meta.url), args, { env, stdio: ['ignore', 2, 2, 'ipc'], ...options });
}

async function supervise(job: Job, mock: ChildProcess, { timeoutMs, profileDir }: LaunchOptions): Promise<Outcome> {
  const execArgv = ['--expose-gc', ...(profileDir ? ['--cpu-prof', `--cpu-prof-dir=${profileDir}`] : [])];
  const child = spawn('scenario-process.ts', [JSON.stringify(job)], {
    execArgv,
    timeout: timeoutMs,
    killSignal: 'SIGKILL',
  });
  let outcome: Outcome | undefined;
  const ignoreIfDead = () => {};
  mock.on('message', (answer) => child.send(answer, ignoreIfDead));
  mock.on('exit', () => {
    outcome ??= { error: "The mock's process died." };
    child.kill('SIGKILL');
  });
  child.on('message', (message: MockCall | Outcome) => {
    if ('command' in message) mock.send(message, ignoreIfDead);
    else outcome ??= message;
  });
  const [code, signal] = await once(child, 'close');
  if (outcome) return outcome;
  return { error: child.killed ? `Timed out after ${timeoutMs} ms.` : `The process ended with ${signal ?? code}.` };
}

/** Runs one job in a fresh process, against a fresh mock in another. */
export async function launch(job: Omit<Job, 'baseUrl'>, options: LaunchOptions): Promise<Outcome> {
  const mock = spawn('mock-process.ts');
  const exited = once(mock, 'exit');
  try {
    const [baseUrl] = await Promise.race([once(mock, 'message'), exited]);
    if (typeof baseUrl !== 'string') return { error: 'The mock did not start.' };
    return await supervise({ ...job, baseUrl }, mock, options);
  } finally {
    mock.kill();
    await exited;
  }
}
