import { appendFileSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { isMainThread, threadId } from 'node:worker_threads';

const never = new Promise(() => {});
let release;

function fail(message) {
  throw new Error(message);
}

const acts = {
  report: (input, site) => ({ input, site, isMainThread }),
  thread: () => threadId,
  unclonable: () => ({ run() {}, count: 2n, tags: new Set(['a']) }),
  huge: () => 'x'.repeat(50_000_000),
  throw: () => fail('no such order'),
  throwNull: () => Promise.reject(null),
  exit: () => process.exit(3),
  crash() {
    setTimeout(fail, 0, 'from a timer');
    return never;
  },
  hoard() {
    for (const hoard = []; ;) hoard.push(new Array(100_000).fill(0.5));
  },
  /** Leaves a mark in `file` as long as it runs. */
  spin({ file }) {
    for (;;) {
      appendFileSync(file, '.');
      for (const until = Date.now() + 10; Date.now() < until;);
    }
  },
  throwLater: () => void setTimeout(fail, 0, 'too late'),
  /** Sets two errors to go off during the thread's next `springTrap`. */
  setTrap() {
    new Promise((resolve) => {
      release = resolve;
    }).then(() => {
      setTimeout(fail, 0, 'left behind');
      fail('rejected behind');
    });
  },
  springTrap() {
    release();
    return sleep(50, 'unharmed');
  },
};

export default (input, site) => acts[input.act](input, site);
