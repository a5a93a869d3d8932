import { createInterface } from 'node:readline/promises';
import pLimit from 'p-limit';
import type { Approval, Decision, Runtime } from '../index.js';
import { spelledOut } from '../protocol/printable.js';

const ANSWERS: Record<string, Decision> = { y: 'approve', yes: 'approve', a: 'always', always: 'always' };

async function ask({ tool, input }: Approval, signal: AbortSignal): Promise<Decision> {
  const call = spelledOut(`${tool} ${JSON.stringify(input)}`);
  if (!process.stdin.isTTY) {
    console.error(`Denied, since there is no terminal to ask: ${call}`);
    return 'deny';
  }
  // Left in line mode, the terminal still turns Ctrl-C into a signal.
  const terminal = createInterface({ input: process.stdin, output: process.stderr, terminal: false });
  const closed = new Promise<string>((resolve) => terminal.once('close', () => resolve('')));
  const asked = terminal.question(`Allow ${call}? [y]es, [a]lways, [N]o: `, { signal }).catch(() => '');
  const answer = (await Promise.race([asked, closed])).trim().toLowerCase();
  terminal.close();
  return (Object.hasOwn(ANSWERS, answer) && ANSWERS[answer]) || 'deny';
}

/** Puts approvals to the person at the terminal, one at a time, until it is disposed of. With no terminal, it denies them. */
export function answerApprovals(runtime: Runtime): Disposable {
  const oneAtATime = pLimit(1);
  const ended = new AbortController();
  const isPending = ({ id }: Approval): boolean => runtime.pendingApprovals().some((other) => other.id === id);
  runtime.events.on('approval-requested', (approval) =>
    oneAtATime(async () => {
      const decision = isPending(approval) && (await ask(approval, ended.signal));
      if (decision && isPending(approval))
        await runtime.getAgent(approval.agentId)?.approvals.decide(approval.id, decision);
    }),
  );
  return { [Symbol.dispose]: () => ended.abort() };
}
