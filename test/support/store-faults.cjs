// Preloaded into every thread of a test run. It breaks the store thread from the inside.
const { existsSync } = require('node:fs');
const { BroadcastChannel, MessagePort, workerData } = require('node:worker_threads');

const faults = {
  exit: () => process.exit(3),
  throw: () =>
    process.nextTick(() => {
      throw new Error('injected fault');
    }),
  // The worst moment: an append is committed, and nobody has been told.
  exitAfterCommit() {
    const { postMessage } = MessagePort.prototype;
    MessagePort.prototype.postMessage = function (message, ...rest) {
      if (Array.isArray(message) && message.some(([, value]) => value === true)) process.exit(3);
      postMessage.call(this, message, ...rest);
    };
  },
};

if (workerData?.rookeryThread === 'store') {
  if (existsSync(process.env.STORE_DOWN_WHILE ?? '')) throw new Error('injected start-up fault');

  const channel = new BroadcastChannel('store-faults');
  channel.onmessage = ({ data }) => faults[data]();
  channel.unref();
}
