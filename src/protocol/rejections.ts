export function ignore(): void {}

/** A rejection that does not crash the host if nobody awaits it. */
export function quietRejection(error: unknown): Promise<never> {
  const promise = Promise.reject(error);
  promise.catch(ignore);
  return promise;
}
