export interface Usage {
  /** Every prompt token, cached ones included. */
  inputTokens: number;
  /** Every generated token, reasoning included. */
  outputTokens: number;
  cachedInputTokens?: number;
  reasoningTokens?: number;
  /** Present when the provider has a `price`. */
  costUsd?: number;
  /** Set when a server gave no count, so that part of this was estimated from the text's length. */
  estimated?: true;
}

/** Dollars for a million tokens. */
export interface Price {
  inputPerMTok: number;
  outputPerMTok: number;
  /** Default: `inputPerMTok`. */
  cachedInputPerMTok?: number;
}

export function noUsage(): Usage {
  return { inputTokens: 0, outputTokens: 0 };
}

export function addUsage(total: Usage, more: Usage): void {
  total.inputTokens += more.inputTokens;
  total.outputTokens += more.outputTokens;
  if (more.cachedInputTokens) total.cachedInputTokens = (total.cachedInputTokens ?? 0) + more.cachedInputTokens;
  if (more.reasoningTokens) total.reasoningTokens = (total.reasoningTokens ?? 0) + more.reasoningTokens;
  if (more.costUsd !== undefined) total.costUsd = (total.costUsd ?? 0) + more.costUsd;
  if (more.estimated) total.estimated = true;
}

export function costOf({ inputTokens, outputTokens, cachedInputTokens = 0 }: Usage, price: Price): number {
  const fresh = (inputTokens - cachedInputTokens) * price.inputPerMTok;
  const cached = cachedInputTokens * (price.cachedInputPerMTok ?? price.inputPerMTok);
  return (fresh + cached + outputTokens * price.outputPerMTok) / 1e6;
}
