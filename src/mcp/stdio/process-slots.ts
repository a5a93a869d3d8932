import { Overdue } from '../faults.js';

/** Server processes that run at once, across the fleet. A small one takes about 70 MiB. */
const MAX_PROCESSES = 64;
/** A server that was used this lately is likely in the middle of a turn, and is not stopped for another. */
const SPARED_MS = 5000;
const RECHECK_MS = 250;

export interface Tenant {
  /** On the clock of `performance.now()`. Nothing while it is in use. */
  readonly idleSince: number | undefined;
  /** Leads to the release of its slots. */
  disconnect(): unknown;
}

interface Slot {
  tenant: Tenant;
  isEvicted: boolean;
}

/** Caps server processes. At the cap, starts wait in order, and the servers that have been idle longest make room. */
export class ProcessSlots {
  readonly #taken = new Set<Slot>();
  readonly #waiting = new Set<() => void>();
  #timer: NodeJS.Timeout | undefined;

  readonly overdue = (): Error =>
    new Overdue(
      `all ${MAX_PROCESSES} server processes that a runtime may have stayed in use, so share servers between agents`,
    );

  /** Gives the function that releases the slot. */
  take(tenant: Tenant, signal: AbortSignal): Promise<() => void> {
    return new Promise((resolve, reject) => {
      const admit = (): void => {
        const slot = { tenant, isEvicted: false };
        signal.removeEventListener('abort', leave);
        this.#taken.add(slot);
        resolve(() => {
          this.#taken.delete(slot);
          this.#advance();
        });
      };
      const leave = (): void => {
        this.#waiting.delete(admit);
        reject(signal.reason);
      };
      signal.addEventListener('abort', leave);
      this.#waiting.add(admit);
      this.#advance();
    });
  }

  #advance(): void {
    for (const admit of this.#waiting) {
      if (this.#taken.size >= MAX_PROCESSES) break;
      this.#waiting.delete(admit);
      admit();
    }
    clearTimeout(this.#timer);
    if (this.#waiting.size === 0) return;
    this.#evict();
    this.#timer = setTimeout(() => this.#advance(), RECHECK_MS).unref();
  }

  #evict(): void {
    const staying = [...this.#taken].filter(({ isEvicted }) => !isEvicted);
    const wanted = this.#waiting.size - (this.#taken.size - staying.length);
    const idleSince = ({ tenant }: Slot): number => tenant.idleSince ?? Infinity;
    const idle = staying.filter((slot) => idleSince(slot) < performance.now() - SPARED_MS);
    for (const slot of idle.sort((a, b) => idleSince(a) - idleSince(b)).slice(0, Math.max(wanted, 0))) {
      slot.isEvicted = true;
      slot.tenant.disconnect();
    }
  }
}
