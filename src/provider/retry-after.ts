import type { Complaint } from './complaint.js';

const UNIT_MS: Record<string, number> = { ms: 1, s: 1000, m: 60_000, h: 3_600_000, d: 86_400_000 };
/** A number of seconds above this is a moment in Unix time, not a wait. */
const EPOCH_SECONDS = 1e9;

/** Reads seconds, a duration such as "2m59.56s", a date or a Unix time. A negative number means "not known". */
function waitMs(value: string | undefined): number | undefined {
  const text = value?.trim() ?? '';
  if (text === '' || text.length > 64 || text[0] === '-') return undefined;
  if (/^([\d.]+(ms|[smhd]))+$/.test(text)) {
    const parts = [...text.matchAll(/([\d.]+)(ms|[smhd])/g)];
    return parts.reduce((sum, [, amount, unit = '']) => sum + Number(amount) * (UNIT_MS[unit] ?? 0), 0) || undefined;
  }
  const number = Number(text);
  if (number < EPOCH_SECONDS) return number * 1000;
  const moment = Number.isNaN(number) ? Date.parse(text) : number * (number < EPOCH_SECONDS * 1000 ? 1000 : 1);
  return Number.isFinite(moment) ? Math.max(0, moment - Date.now()) : undefined;
}

/** When the limit that was hit resets. If the server does not say which that is, the first to reset. */
function resetMs(headers: Record<string, string>): number | undefined {
  const limits = ['-requests', '-tokens', ''].flatMap((suffix) => {
    const ms = waitMs(headers[`x-ratelimit-reset${suffix}`]);
    return ms === undefined ? [] : [{ ms, isSpent: headers[`x-ratelimit-remaining${suffix}`] === '0' }];
  });
  const spent = limits.filter(({ isSpent }) => isSpent);
  if (spent.length > 0) return Math.max(...spent.map(({ ms }) => ms));
  return limits.length > 0 ? Math.min(...limits.map(({ ms }) => ms)) : undefined;
}

/** How long a server asked to be left alone. Reset times come with every response, so they count only on a limit. */
export function retryAfterMs(
  headers: Record<string, string>,
  { retryDelay, words }: Complaint,
  isRateLimit: boolean,
): number | undefined {
  const exact = headers['retry-after-ms'] ?? headers['x-ms-retry-after-ms'];
  let ms = waitMs(exact && `${exact}ms`) ?? waitMs(headers['retry-after']) ?? waitMs(retryDelay);
  if (isRateLimit) {
    const inWords = /(?:try again|retry) (?:in|after) ((?:[\d.]+(?:ms|[smh]))+\b|\d+(?= second))/i.exec(words)?.[1];
    ms ??= waitMs(inWords) ?? resetMs(headers);
  }
  return ms === undefined ? undefined : Math.round(ms);
}
