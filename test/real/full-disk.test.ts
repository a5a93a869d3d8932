import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { hostScript, inDir } from '../store/child.js';
import { chatter, deliveriesIn, expectKept } from '../store/deliveries.js';
import { tempFolder } from '../support/process.js';

const quoted = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

test('every delivered outcome survives a full disk, and work goes on once there is room', async () => {
  const [disk, copy] = [tempFolder(), tempFolder()];
  const host = async (body) =>
    [process.execPath, ...(await hostScript(inDir(`${disk}/state`), body)).args].map(quoted).join(' ');
  const die = `process.kill(process.pid, 'SIGKILL');`;
  const steps = [
    `head -c 400k /dev/zero >${disk}/ballast`,
    // It fills the disk, is given room, fills that too, and is killed.
    await host(`${chatter('first')} (await import('node:fs')).rmSync('${disk}/ballast'); ${chatter('second')} ${die}`),
    `cat /dev/zero >${disk}/ballast 2>/dev/null`,
    // The next starts with not a byte free, and can still read.
    await host(
      `console.log('read:', (await agent.sessions.messages('first-0'))[1].content); ${chatter('third')} await runtime.close();`,
    ),
    `cp -r ${disk}/state/. ${copy}`,
  ];
  // The disk is a tmpfs of 1 MiB, in a mount namespace that ends with the shell.
  const jail = ['--die-with-parent', '--dev-bind', '/', '/', '--size', `${2 ** 20}`, '--tmpfs', disk];
  const { stdout, stderr } = await promisify(execFile)('bwrap', [...jail, 'sh', '-c', steps.join('\n')]);

  expect(stderr.replace(/^.*Killed.*\n/m, '')).toBe('STORE_FAILED\n'.repeat(3 * 32));
  expect(stdout).toContain('read: re: 0\n');
  const delivered = deliveriesIn(stdout);
  expect([...delivered.keys()]).toEqual(expect.arrayContaining(['first-0', 'second-0']));
  await expectKept(copy, delivered);
});
