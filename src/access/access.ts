import { resolve } from 'node:path';
import type { Grant } from '../protocol/builtin.js';
import { invalidOption, is, optionChecker, rule } from '../protocol/options.js';

/** From the least to the most. */
export const TIERS = ['readonly', 'supervised', 'full'] as const;
export type Tier = (typeof TIERS)[number];

export function lowerTier(a: Tier, b: Tier = 'full'): Tier {
  return TIERS.indexOf(a) < TIERS.indexOf(b) ? a : b;
}

export interface SupervisedOptions {
  /** No answer in this long is a denial. Default: ten minutes. */
  approvalTimeoutMs?: number | undefined;
}

const APPROVAL_TIMEOUT_MS = 600_000;
const checkSupervised = optionChecker<SupervisedOptions>('Access.supervised', { approvalTimeoutMs: is.delay() });

/** What an agent may do. It never changes: `trust` makes a new one. */
export class Access {
  readonly tier: Tier;
  readonly grants: readonly Grant[];
  readonly approvalTimeoutMs: number;

  private constructor(tier: Tier, grants: Grant[] = [], approvalTimeoutMs = APPROVAL_TIMEOUT_MS) {
    this.tier = tier;
    this.grants = Object.freeze(grants);
    this.approvalTimeoutMs = approvalTimeoutMs;
    Object.freeze(this);
  }

  static readonly #readonly = new Access('readonly');
  static readonly #supervised = new Access('supervised');
  static readonly #full = new Access('full');

  /** Only `read` tools. The default. */
  static readonly(): Access {
    return Access.#readonly;
  }

  /** Each `write` call waits for approval. */
  static supervised(options?: SupervisedOptions): Access {
    if (options === undefined) return Access.#supervised;
    checkSupervised(options);
    return new Access('supervised', [], options.approvalTimeoutMs);
  }

  /** `read` and `write` tools, with nobody asked. */
  static full(): Access {
    return Access.#full;
  }

  /** Adds a folder, besides `actionDir`, that the built-in tools may reach. */
  trust(path: string, mode: Grant['mode'] = 'read'): Access {
    if (!is.text.test(path) || (mode !== 'read' && mode !== 'write')) {
      throw invalidOption('trust', `it takes a folder's path, and 'read' or 'write'.`);
    }
    if (mode === 'write' && this.tier === 'readonly') {
      throw invalidOption(
        'trust',
        `readonly access cannot grant 'write'. Start from Access.supervised() or Access.full().`,
      );
    }
    return new Access(
      this.tier,
      [...this.grants, Object.freeze({ path: resolve(path), mode })],
      this.approvalTimeoutMs,
    );
  }
}

export const isAccess = rule(
  'made by Access.readonly(), Access.supervised() or Access.full()',
  (value) => value instanceof Access,
);
