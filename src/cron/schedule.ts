import { Cron, CronPattern } from 'croner';
import { LRUCache } from 'lru-cache';
import parseDuration from 'parse-duration';
import { messageOf, type RookeryError } from '../protocol/errors.js';
import { invalidOption } from '../protocol/options.js';
import type { Job } from './job.js';
import { checkZone, zoneOf } from './zone.js';

/** The first due time later than `after`, if there is one. `since` is when the schedule was set. */
type Schedule = (after: number, since: number) => number | undefined;
type Search = (after: number) => number | undefined;

const SHORTEST_INTERVAL_MS = 1000;
const LONGEST_SPAN_MS = 100 * 365 * 86_400_000;
const UNIT = 'ms|milliseconds?|s|secs?|seconds?|m|mins?|minutes?|h|hrs?|hours?|d|days?|w|wks?|weeks?';
const SPAN = new RegExp(`^(?:\\d+(?:\\.\\d+)? ?(?:${UNIT})(?:,? (?:and )?)?)+$`);
const INTERVAL = /^(?:@?every (.+)|(\d[\d.]* ?[a-z].*))$/i;
const DELAY = /^in (.+)$/i;
const MOMENT = /^(?:at )?(\d{4}-\d\d-\d\d)(?:[t ](\d\d:\d\d)(:\d\d(?:\.\d+)?)? ?(z|utc|[+-]\d\d:?\d\d)?)?$/i;
const NICKNAME = /^(?:hourly|daily|midnight|weekly|monthly|yearly|annually)$/i;
const LONG_NAME =
  /\b(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|january|february|march|april|june|july|august|september|october|november|december)\b/gi;
const FORMS = `Write a cron expression ('0 9 * * mon-fri'), an interval ('every 15m') or a time ('2030-01-31 09:00', 'in 2h').`;

/** Many jobs share few schedules. */
const parsed = new LRUCache<string, Schedule>({ max: 2000 });

export function nextRunOf({ schedule, timezone, doneThrough, since }: Job, after = doneThrough): number | undefined {
  return scheduleOf(schedule, timezone)(after, since);
}

export function isRelative(schedule: string | Date): boolean {
  return typeof schedule === 'string' && DELAY.test(schedule.trim());
}

/** Checks a schedule and its zone, and gives the text to store, in which `in 2h` has become a time. */
export function settleSchedule(where: string, schedule: string | Date, timezone: string): string {
  checkZone(where, timezone);
  if (schedule instanceof Date) return settleSchedule(where, schedule.toISOString(), timezone);
  const text = schedule.trim().replace(/\s+/g, ' ');
  try {
    const delay = DELAY.exec(text)?.[1];
    if (delay) return new Date(Date.now() + spanOf(delay)).toISOString();
    scheduleOf(text, timezone);
    return text;
  } catch (thrown) {
    const cause = messageOf(thrown).replace(/^Cron\w*: |\.$/g, '');
    throw invalidOption(where, `'schedule' cannot be '${text}': ${cause}. ${FORMS}`);
  }
}

export function neverFires(where: string, { schedule, timezone }: Job): RookeryError {
  const cause = MOMENT.test(schedule) ? 'that time has passed' : 'no date to come matches it';
  return invalidOption(where, `'schedule' would never fire: it is '${schedule}' in ${timezone}, and ${cause}.`);
}

function scheduleOf(text: string, timezone: string): Schedule {
  const key = `${timezone} ${text}`;
  const schedule = parsed.get(key) ?? parse(text, timezone);
  parsed.set(key, schedule);
  return schedule;
}

function parse(text: string, timezone: string): Schedule {
  const moment = MOMENT.exec(text);
  if (moment) return once(moment, timezone);
  const [, every, bare] = INTERVAL.exec(text) ?? [];
  const span = every ?? bare;
  return span ? interval(spanOf(span)) : expression(text, timezone);
}

/** The parser passes over words that it does not know, so the form is checked first. */
function spanOf(text: string): number {
  if (/\d ?M\b/.test(text)) throw new Error(`'M' could be minutes or months`);
  const span = text.toLowerCase().replace(/^(?:an? )?(?=[a-z])/, '1 ');
  if (!SPAN.test(span)) throw new Error(`'${text}' is not a length of time in seconds, minutes, hours, days or weeks`);
  const ms = Math.round(parseDuration(span) ?? 0);
  if (ms > LONGEST_SPAN_MS) throw new Error('that is over 100 years');
  return ms;
}

function interval(ms: number): Schedule {
  if (ms < SHORTEST_INTERVAL_MS) throw new Error('the shortest interval is one second');
  return (after, since) => since + (Math.floor((after - since) / ms) + 1) * ms;
}

function once([, date, time = '00:00', seconds = ':00', offset]: RegExpExecArray, timezone: string): Schedule {
  const local = `${date}T${time}${seconds}`;
  // `Date` would roll the 30th of February over into March.
  if (!new Date(`${local}Z`).toJSON()?.startsWith(`${date}T${time}`)) throw new Error('there is no such date or time');
  const at = offset
    ? Date.parse(local + offset.replace(/^(?:z|utc)$/i, 'Z'))
    : zoneOf(timezone).firstReaches(Date.parse(`${local}Z`));
  if (Number.isNaN(at)) throw new Error('there is no such offset');
  return (after) => (at > after ? at : undefined);
}

function expression(text: string, timezone: string): Schedule {
  // Croner would try to read it as a date.
  if (text.includes(':')) throw new Error('a time is written as in 2030-01-31T09:00, and a daily one as an expression');
  const pattern = text.replace(NICKNAME, '@$&').replace(LONG_NAME, (name) => name.slice(0, 3));
  // `sloppyRanges` allows `0/15`.
  const options = { sloppyRanges: true };
  const next = (cron: Cron) => (after: number) => cron.nextRun(new Date(after))?.getTime();
  const inUtc = next(new Cron(pattern, { ...options, utcOffset: 0 }));
  if (timezone === 'UTC') return remembered(inUtc);
  const isForEveryHour = new CronPattern(pattern, undefined, options).hour.every(Boolean);
  return remembered(isForEveryHour ? next(new Cron(pattern, { ...options, timezone })) : onWall(inUtc, timezone));
}

/** Each wall time comes once. Given the zone, croner would drop `0,30 2` in spring and double `0,30 1` in autumn. */
function onWall(nextWallTime: Search, timezone: string): Search {
  const zone = zoneOf(timezone);
  return (after) => {
    for (let wall = nextWallTime(zone.wallTimeAt(after)); wall !== undefined; wall = nextWallTime(wall)) {
      const at = zone.firstReaches(wall);
      if (at > after) return at;
    }
    return undefined;
  };
}

/** Jobs that share an expression mostly ask about the same stretch of time. */
function remembered(search: Search): Search {
  let [from, next]: [number, number | undefined] = [Infinity, undefined];
  return (after) => {
    if (after < from || after >= (next ?? Infinity)) [from, next] = [after, search(after)];
    return next;
  };
}
