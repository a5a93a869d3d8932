// Preloaded into every thread of a test run. It breaks a shard from the inside, on a broadcast or on a marked message.
const { BroadcastChannel, workerData } = require('node:worker_threads');

const faults = {
  throw: () =>
    process.nextTick(() => {
      throw new Error('injected fault');
    }),
  exit: () => process.exit(3),
  hang() {
    for (;;);
  },
  heap() {
    for (const hoard = []; ;) hoard.push(Array.from({ length: 10_000 }, () => ({})));
  },
};

if (workerData?.rookeryThread === 'shard') {
  if (process.env.SHARD_CANNOT_START) throw new Error('injected start-up fault');

  const channel = new BroadcastChannel('shard-faults');
  channel.onmessage = ({ data }) => faults[data]();
  channel.unref();

  const { stringify } = JSON;
  JSON.stringify = (...parameters) => {
    const text = stringify(...parameters);
    if (text?.includes('POISON:')) faults[/POISON:(\w+)/.exec(text)[1]]();
    return text;
  };
}
