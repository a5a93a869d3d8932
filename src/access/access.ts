export type Tier = 'readonly' | 'full';

/** What an agent may do. */
export class Access {
  readonly tier: Tier;

  private constructor(tier: Tier) {
    this.tier = tier;
    Object.freeze(this);
  }

  static readonly #readonly = new Access('readonly');
  static readonly #full = new Access('full');

  /** Only `read` tools. The default. */
  static readonly(): Access {
    return Access.#readonly;
  }

  /** `read` and `write` tools, with nobody asked. */
  static full(): Access {
    return Access.#full;
  }
}
