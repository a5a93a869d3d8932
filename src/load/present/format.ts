import type { Amount } from '../options.js';

const WHOLE = new Intl.NumberFormat('en-US', { maximumFractionDigits: 0 });
const FINE = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 3 });
const EXACT = new Intl.NumberFormat('en-US', { maximumSignificantDigits: 9 });
const NOTHING = '-';

export function formatNumber(value: number | null | undefined): string {
  if (value === null || value === undefined) return NOTHING;
  return (value >= 100 ? WHOLE : FINE).format(value);
}

/** For a value beside its limit, which rounding could put on the wrong side. */
export function formatExact(value: number | null): string {
  return value === null ? NOTHING : EXACT.format(value);
}

/** Only the whole is 100%. */
export function formatShare(share: number | null): string {
  return share === null ? NOTHING : `${FINE.format((share < 1 ? Math.min(share, 0.999) : share) * 100)}%`;
}

export function formatAmount(amount: Amount): string {
  return typeof amount === 'number'
    ? formatNumber(amount)
    : `${formatNumber(amount.min)} to ${formatNumber(amount.max)}`;
}
