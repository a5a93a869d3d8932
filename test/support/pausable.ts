import { gate } from './fleet.js';

/** One runtime's way to a shared store. Other runtimes cannot tell a pause from a stopped process, or a cut from death. */
export function pausable(target) {
  let before = () => {};
  const store = new Proxy(target, {
    get: (_, method) =>
      typeof target[method] === 'function'
        ? async (...args) => {
            await before();
            return target[method](...args);
          }
        : target[method],
  });
  return {
    store,
    /** Each call fails from then on. */
    cutOff() {
      before = () => Promise.reject(new Error('cut off'));
    },
    /** Each call waits, until the result is called. */
    pause() {
      const { passed, open } = gate();
      before = () => passed;
      return open;
    },
  };
}
