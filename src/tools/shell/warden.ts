import { randomUUID } from 'node:crypto';
import { Output } from './output.js';

/**
 * The POSIX shell script that every command runs under. Its arguments are a mark, the command, and any program to run
 * the command through.
 *
 * - It kills all that the command started once its own input closes, which even a host killed outright brings about.
 * - It gives the command a real pipe: Node's are sockets, on which `/dev/stderr` cannot be opened.
 * - It ends the output with the mark and the exit status, so that nothing waits on what a background job holds open.
 * - It shrugs off the `kill 0` with which scripts clean up.
 */
const script = (sweep: string): string => `
rookery_mark=$1 rookery_command=$2; shift 2
exec 3<&0 </dev/null 2>/dev/null
trap '' HUP INT TERM
{ read -r _ <&3; ${sweep} kill -s KILL 0; } >/dev/null &
rookery_shell=/bin/bash; [ -x $rookery_shell ] || rookery_shell=/bin/sh
{
  (trap - HUP INT TERM; exec "$@" $rookery_shell -c -- "$rookery_command" 2>&1 3<&-)
  printf '\\036%s%03d' "$rookery_mark" $?
  read -r _ <&3
} | command -p cat
wait`;

/** Kills those that left the process group, as `timeout` does, but are still in its session or have an ancestor there. */
const KILL_STRAYS = `kill -s KILL $(command -p ps -A -o pid= -o ppid= -o pgid= -o sess= | command -p awk -v us=$$ '
  { parent[$1] = $2; group[$1] = $3; session[$1] = $4 }
  END {
    for (pid in group) if (group[pid] != us)
      for (up = pid; up in group; up = parent[up] == up ? -1 : parent[up])
        if (group[up] == us || session[up] == us) { print pid; break }
  }');`;

const STATUS_BYTES = 3;

/** Wraps one command, and reads what comes back. */
export class Warden {
  readonly output = new Output();
  /** Undefined until the command has ended by itself. */
  status: number | undefined;
  readonly #command: string;
  readonly #id = randomUUID();
  readonly #mark = Buffer.from(`\x1e${this.#id}`);
  /** The last bytes read, which may be the start of the mark. */
  #held: Buffer = Buffer.alloc(0);

  constructor(command: string) {
    this.#command = command;
  }

  /** The command line for a jail with its own process tree, which ends when the script does. */
  get inside(): [string, ...string[]] {
    return ['/bin/sh', '-c', script(''), 'sh', this.#id, this.#command];
  }

  /** The command line to run among the host's processes. */
  get outside(): [string, ...string[]] {
    return ['/bin/sh', '-c', script(KILL_STRAYS), 'sh', this.#id, this.#command];
  }

  read(chunk: Buffer): void {
    if (this.status !== undefined) return;
    const bytes = Buffer.concat([this.#held, chunk]);
    const found = bytes.indexOf(this.#mark);
    const end = found >= 0 ? found : Math.max(0, bytes.length - this.#mark.length);
    this.output.add(bytes.subarray(0, end));
    this.#held = bytes.subarray(end);
    const digits = this.#held.subarray(this.#mark.length, this.#mark.length + STATUS_BYTES);
    if (digits.length < STATUS_BYTES) return;
    this.status = Number(digits.toString());
    this.#held = Buffer.alloc(0);
  }

  /** To be called when there is no more to read. */
  end(): void {
    this.output.add(this.#held);
  }
}
