// Preloaded into a child process. The memory thread exits when it is told to, or as it answers its next call.
const { BroadcastChannel, MessagePort, workerData } = require('node:worker_threads');

if (workerData?.rookeryThread === 'memory') {
  const channel = new BroadcastChannel('memory-faults');
  channel.onmessage = ({ data }) => {
    channel.postMessage('heard');
    if (data === 'now') process.exit(3);
    MessagePort.prototype.postMessage = () => process.exit(3);
  };
  channel.unref();
}
