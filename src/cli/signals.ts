/** Resolves at the first SIGTERM or SIGINT, and calls `onAnother` at each one after it. */
export function askedToStop(onAnother: () => void): Promise<void> {
  return new Promise((resolve) => {
    let hasBeenAsked = false;
    const listener = (): void => {
      if (hasBeenAsked) onAnother();
      hasBeenAsked = true;
      resolve();
    };
    process.on('SIGTERM', listener).on('SIGINT', listener);
  });
}
