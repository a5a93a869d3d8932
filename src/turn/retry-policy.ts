import { LONGEST_COOL_DOWN_MS } from '../protocol/attempt.js';
import type { ProviderDefinition } from '../protocol/link.js';
import type { ModelFailure } from '../protocol/model.js';

const FIRST_BACKOFF_MS = 250;
const LONGEST_BACKOFF_MS = 30_000;
/** There are only so many things to learn of a server. */
const MAX_ADAPTATIONS = 8;
/** Refusals that a request is forgiven because the endpoint was taking others. */
const MAX_PROBES = 16;

/** Whether a failure lies in what was sent, so that the same messages would fail again anywhere. */
export function refusesContent({ kind }: ModelFailure): boolean {
  return kind === 'overflow' || kind === 'refused';
}

/** Decides, for one model call to one provider, whether to try again. */
export class RetryPolicy {
  readonly #provider: ProviderDefinition;
  #retries = 0;
  #adaptations = 0;
  #probes = 0;
  #hasRenewedKey = false;

  constructor(provider: ProviderDefinition) {
    this.#provider = provider;
  }

  /** How long to wait before the next attempt, or undefined to give up on this provider. */
  delayAfter({ kind, status, retryAfterMs = 0 }: ModelFailure, wasProbing: boolean): number | undefined {
    if (kind === 'adapted') return this.#adaptations++ < MAX_ADAPTATIONS ? 0 : undefined;
    if (kind === 'auth' && status !== 403 && this.#provider.key === true && !this.#hasRenewedKey) {
      this.#hasRenewedKey = true;
      return 0;
    }
    if (kind !== 'transient' && kind !== 'rate-limit') return undefined;
    const { maxRetries } = this.#provider;
    if (maxRetries === 0 || retryAfterMs > LONGEST_COOL_DOWN_MS) return undefined;
    if (kind === 'rate-limit' && wasProbing && this.#probes++ < MAX_PROBES) return 0;
    if (this.#retries >= maxRetries) return undefined;
    const backoffMs = Math.min(FIRST_BACKOFF_MS * 2 ** this.#retries++, LONGEST_BACKOFF_MS);
    // After a 429 the next attempt needs a permit, and waits out the cool-down that the whole fleet shares.
    if (kind === 'rate-limit' && this.#provider.throttling !== 'never') return 0;
    return retryAfterMs + backoffMs * (0.5 + Math.random());
  }
}
