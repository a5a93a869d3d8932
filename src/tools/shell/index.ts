import { LRUCache } from 'lru-cache';
import type { BuiltinCall, BuiltinTool } from '../../protocol/builtin.js';
import { RookeryError } from '../../protocol/errors.js';
import { baseEnvironment, commandPath } from './environment.js';
import { isPlainlyReadOnly } from './harmless.js';
import { bubblewrap } from './jails/bubblewrap.js';
import { container } from './jails/container.js';
import { type Jail, noJail, type Order } from './jails/jail.js';
import { sandboxExec } from './jails/sandbox-exec.js';
import { unjailed } from './jails/unjailed.js';
import type { JailKind, JailOptions } from './options.js';
import { run } from './run.js';
import { resolveView } from './view.js';
import { Warden } from './warden.js';

interface ShellInput {
  command: string;
  timeoutMs?: number;
}

const DEFAULT_TIMEOUT_MS = 120_000;
const MAX_TIMEOUT_MS = 1_800_000;
/** A command's own time starts when it does. This is for the wait before that. */
const WAIT_MS = 600_000;
/** Linux takes no argument over 128 KiB. */
const MAX_COMMAND_BYTES = 120_000;

const JAILS: Record<JailKind, Jail> = {
  bubblewrap,
  'sandbox-exec': sandboxExec,
  docker: container('docker'),
  podman: container('podman'),
};

const INPUT = {
  type: 'object',
  properties: {
    command: { type: 'string', minLength: 1 },
    timeoutMs: { type: 'integer', minimum: 1, maximum: MAX_TIMEOUT_MS, description: `Default: ${DEFAULT_TIMEOUT_MS}.` },
  },
  required: ['command'],
  additionalProperties: false,
};

function describe(kind: JailKind | undefined, { network }: JailOptions): string {
  const always =
    'Runs a shell command in your folder, and gives its output and exit status. Each call starts afresh, with no input, and background jobs end with it.';
  if (!kind) return always;
  return `${always} Only your folders and system programs are visible, credential files are hidden, and /tmp is not kept.${network ? '' : ' There is no network.'}`;
}

function checkCommand(command: string): void {
  if (process.platform === 'win32') throw new Error('The shell tool needs Linux or macOS. On Windows, use WSL.');
  if (command.includes('\0')) throw new Error('A command cannot hold a NUL character.');
  if (Buffer.byteLength(command) > MAX_COMMAND_BYTES) {
    throw new RookeryError(
      'TOO_LARGE',
      `A command can be at most ${MAX_COMMAND_BYTES} bytes. Put long text in a file.`,
    );
  }
}

/** With no `kind`, there is no jail. */
function makeTool(kind: JailKind | undefined, options: JailOptions): BuiltinTool<ShellInput> {
  const isHarmless = ({ command }: ShellInput): boolean => isPlainlyReadOnly(command, kind !== undefined);

  async function execute(input: ShellInput, { scope, holder, signal }: BuiltinCall): Promise<string> {
    const { command, timeoutMs = DEFAULT_TIMEOUT_MS } = input;
    checkCommand(command);
    const warden = new Warden(command);
    const view = resolveView(scope);
    const path = await commandPath(view.grants, isHarmless(input), options.env?.PATH);
    const env = { ...baseEnvironment(), ...options.env };
    if ('PATH' in env) env.PATH = path;
    const order: Order = { warden, view, options, path, env, holder, signal };
    const { timedOut, complaint } = await run(await (kind ? JAILS[kind] : unjailed)(order), order, timeoutMs);

    const { output, status } = warden;
    const report = (ending: string): string => `${String(output).replace(/[^\n]$/, '$&\n')}[${ending}]`;
    if (status !== undefined) return report(`Exit status ${status}.`);
    if (timedOut) return report(`Killed after ${timeoutMs} ms. If it needs longer, set timeoutMs.`);
    if (kind && complaint && output.isEmpty) throw noJail(kind, complaint);
    return report('Killed before it could give an exit status.');
  }

  return {
    name: 'shell',
    description: describe(kind, options),
    input: INPUT,
    effect: 'write',
    timeoutMs: MAX_TIMEOUT_MS + WAIT_MS,
    isHarmless,
    approvalKey: ({ command }) => command,
    execute,
  };
}

const tools = new LRUCache<string, BuiltinTool>({ max: 1024 });

/** The same tool for equal options. */
export function shellTool(sandbox: 'none' | 'sandboxed', jail: JailOptions | undefined): BuiltinTool {
  const { kind = process.platform === 'darwin' ? 'sandbox-exec' : 'bubblewrap', image, network, env } = jail ?? {};
  const key = JSON.stringify([sandbox, kind, image, network, env]);
  let tool = tools.get(key);
  if (!tool) {
    tool = makeTool(sandbox === 'none' ? undefined : kind, { image, network, env: { ...env } });
    tools.set(key, tool);
  }
  return tool;
}
