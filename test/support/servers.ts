import { type ChildProcess, execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { chownSync, existsSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { freePort } from './free-port.js';

const run = promisify(execFile);
const DEBIAN_POSTGRES = '/usr/lib/postgresql';

/** Debian keeps Postgres's programs off PATH, in a folder for each version. */
function postgresProgram(name) {
  const versions = existsSync(DEBIAN_POSTGRES) ? readdirSync(DEBIAN_POSTGRES).sort((a, b) => b - a) : [];
  return versions.map((version) => join(DEBIAN_POSTGRES, version, 'bin', name)).find(existsSync) ?? name;
}

/** Postgres refuses to run as root. */
async function unprivileged() {
  if (process.getuid() !== 0) return {};
  const [uid, gid] = await Promise.all(['-u', '-g'].map((flag) => run('id', [flag, 'nobody'])));
  return { uid: Number(uid.stdout), gid: Number(gid.stdout) };
}

/** Kills a server and its children, each of which leads a process group of its own in Postgres. */
async function killTree(server) {
  server.kill('SIGSTOP');
  // pgrep fails when it finds none.
  const { stdout } = await run('pgrep', ['-P', String(server.pid)]).catch(() => ({ stdout: '' }));
  for (const pid of stdout.match(/\d+/g) ?? []) process.kill(Number(pid), 'SIGKILL');
  server.kill('SIGKILL');
}

/** Runs a server until `stop()`, which also removes `folder`. It is up once its log matches `ready`. */
async function supervise({ program, args, user, folder, ready }) {
  let server: ChildProcess;
  let exited: Promise<unknown>;
  const abandon = () => server.kill('SIGQUIT');

  async function up() {
    server = spawn(program, args, { ...user, cwd: folder, stdio: ['ignore', 'pipe', 'pipe'] });
    await once(server, 'spawn');
    // The pipes close once every child has gone too.
    exited = once(server, 'close');
    let log = '';
    await new Promise<void>((resolve, reject) => {
      for (const stream of [server.stdout, server.stderr]) {
        stream.on('data', (text) => {
          log += text;
          if (ready.test(log)) resolve();
          log = log.slice(-2000);
        });
      }
      exited.then(() => reject(new Error(`${program} did not start: ${log}`)));
    });
  }

  async function down({ kill = false } = {}) {
    const isRunning = server.exitCode === null && server.signalCode === null;
    if (isRunning && kill) await killTree(server);
    else server.kill('SIGINT');
    await exited;
  }

  await up();
  process.once('exit', abandon);
  return {
    /** Ends the server and keeps its data: cleanly, or with `kill` as a crash does. */
    down,
    /** Starts it again after `down()`, on the same port and data. */
    up,
    async restart({ kill = false, downMs = 0 } = {}) {
      await down({ kill });
      await sleep(downMs);
      await up();
    },
    async stop() {
      process.off('exit', abandon);
      await down();
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** A Postgres of its own on loopback, which asks for the password in `url`. `settings` are postgresql.conf's. */
export async function startPostgres({ settings = {} } = {}) {
  const [port, user] = await Promise.all([freePort(), unprivileged()]);
  const folder = mkdtempSync(join(tmpdir(), 'test-postgres-'));
  if (user.uid) chownSync(folder, user.uid, user.gid);
  const password = 'pw-of-the-test-server';
  const options = '-D data -U rookery --pwfile=password -A scram-sha-256 -E UTF8 --locale=C --no-sync';
  writeFileSync(join(folder, 'password'), password, { mode: 0o644 });
  await run(postgresProgram('initdb'), options.split(' '), { ...user, cwd: folder });
  const all = { listen_addresses: '127.0.0.1', port, unix_socket_directories: '', ...settings };
  const server = await supervise({
    program: postgresProgram('postgres'),
    args: ['-D', 'data', ...Object.entries(all).flatMap(([name, value]) => ['-c', `${name}=${value}`])],
    ready: /ready to accept connections/,
    user,
    folder,
  });
  return { ...server, port, password, url: `postgres://rookery:${password}@127.0.0.1:${port}/postgres` };
}

/** A Redis of its own on loopback, with its append-only file on. `settings` are redis.conf's. */
export async function startRedis({ settings = {} } = {}) {
  const port = await freePort();
  const all = { bind: '127.0.0.1', port, appendonly: 'yes', save: '', 'maxmemory-policy': 'noeviction', ...settings };
  const server = await supervise({
    program: 'redis-server',
    args: Object.entries(all).flatMap(([name, value]) => [`--${name}`, String(value)]),
    ready: /Ready to accept connections/,
    folder: mkdtempSync(join(tmpdir(), 'test-redis-')),
  });
  return { ...server, port, url: `redis://127.0.0.1:${port}` };
}
