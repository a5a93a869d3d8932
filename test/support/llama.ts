import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { freePort } from './free-port.js';

/** Seeded random weights: its text is nonsense, but frames, usage, tool calls and errors are the server's own. */
const MODEL = fileURLToPath(new URL('../fixtures/tiny.gguf', import.meta.url));

/** Starts `llama-server` from PATH, with two slots that share `contextTokens`. `scripts/llama.sh` installs it. */
export async function startLlama({ contextTokens = 8192 } = {}) {
  const port = await freePort();
  const options = `--host 127.0.0.1 --port ${port} --jinja -c ${contextTokens} -np 2 -t 1 --offline`;
  const server = spawn('llama-server', ['-m', MODEL, ...options.split(' ')], { stdio: ['ignore', 'ignore', 'pipe'] });
  let log = '';
  server.stderr.on('data', (text) => {
    log = (log + text).slice(-2000);
  });
  await once(server, 'spawn');
  const exited = once(server, 'exit');
  const origin = `http://127.0.0.1:${port}`;
  while (!(await fetch(`${origin}/health`).catch(() => undefined))?.ok) {
    if (server.exitCode !== null || server.signalCode) throw new Error(`llama-server did not start: ${log}`);
    await sleep(50);
  }
  return {
    baseUrl: `${origin}/v1`,
    async close() {
      server.kill('SIGKILL');
      await exited;
    },
  };
}
