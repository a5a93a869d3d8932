import { createInterface } from 'node:readline/promises';
import pLimit from 'p-limit';
import type { Approval, Decision, OnApproval } from '../index.js';
import { printable } from '../protocol/printable.js';

const ANSWERS: Record<string, Decision> = { y: 'approve', yes: 'approve', a: 'always', always: 'always' };

/** Puts approvals to the person at the terminal, one at a time. With no terminal, it denies them. */
export function askTerminal(isPending: (approval: Approval) => boolean, turnEnded: AbortSignal): OnApproval {
  const oneAtATime = pLimit(1);
  return (approval) =>
    oneAtATime(async () => {
      if (!isPending(approval)) return undefined;
      const call = printable(`${approval.tool} ${JSON.stringify(approval.input)}`);
      if (!process.stdin.isTTY) {
        console.error(`Denied, since there is no terminal to ask: ${call}`);
        return 'deny';
      }
      // Left in line mode, the terminal still turns Ctrl-C into a signal.
      const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
      const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
      const asked = terminal.question(`Allow ${call}? [y]es, [a]lways, [N]o: `, { signal: turnEnded }).catch(() => '');
      const answer = (await Promise.race([asked, closed])).trim().toLowerCase();
      terminal.close();
      return Object.hasOwn(ANSWERS, answer) ? ANSWERS[answer] : 'deny';
    });
}
