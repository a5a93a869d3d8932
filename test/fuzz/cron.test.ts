import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { freezeClock, JOB, startNode } from '../cron/support.js';
import { between, forAll, madeOf, oneOf, SLIP } from '../support/fuzz.js';

const MINUTE = 60_000;
const DAY = 1440 * MINUTE;

/** `setAt` sets the job at that time, and gives it or its refusal. No timer runs, so nothing fires. */
async function start() {
  freezeClock('2030-01-01');
  const { cron } = await startNode();
  return async (now, options) => {
    vi.setSystemTime(now);
    const job = await cron.set({ ...JOB, ...options }).catch((error) => error);
    await cron.remove(JOB.name);
    return job;
  };
}

/** A field of an expression, and the test of whether it names a number. */
function field(min, max) {
  const number = between(min, max);
  return fc.oneof(
    fc.constant(['*', () => true]),
    fc.array(number, { minLength: 1, maxLength: 3 }).map((list) => [list.join(), (n) => list.includes(n)]),
    fc
      .tuple(number, number)
      .map((ends) => ends.sort((a, b) => a - b))
      .map(([from, to]) => [`${from}-${to}`, (n) => n >= from && n <= to]),
    between(2, 6).map((step) => [`*/${step}`, (n) => (n - min) % step === 0]),
  );
}

const moments = between(0, 4 * 525_600).map((minutes) => Date.UTC(2030, 0) + minutes * MINUTE + 500);

test('an expression is next due at the first minute that it names, as a search by hand finds it', async () => {
  const setAt = await start();
  const fields = fc.tuple(field(0, 59), field(0, 23), field(1, 28), field(1, 12), field(0, 6));
  const zones = oneOf(['UTC', 0], ['Asia/Kolkata', 330], ['Pacific/Honolulu', -600]);
  await forAll(200, fields, moments, zones, async (all, now, [timezone, offset]) => {
    const [isMinute, isHour, isDate, isMonth, isWeekday] = all.map(([, names]) => names);
    const isEither = all[2][0] !== '*' && all[4][0] !== '*';
    const isDay = (at) => {
      const days = [isDate(at.getUTCDate()), isWeekday(at.getUTCDay())];
      return isMonth(at.getUTCMonth() + 1) && (isEither ? days.some(Boolean) : days.every(Boolean));
    };
    let wall = Math.ceil(now / MINUTE) * MINUTE + offset * MINUTE;
    for (
      let at = new Date(wall);
      !isDay(at) || !isHour(at.getUTCHours()) || !isMinute(at.getUTCMinutes());
      at = new Date(wall)
    ) {
      wall += isDay(at) ? MINUTE : DAY - (wall % DAY);
    }
    const { nextRunAt } = await setAt(now, { schedule: all.map(([text]) => text).join(' '), timezone });
    expect(new Date(nextRunAt)).toEqual(new Date(wall - offset * MINUTE));
  });
});

test('a daily job is due once on each day, while the clocks change too', async () => {
  const setAt = await start();
  const changes = oneOf(
    ...[
      ['America/New_York', '2030-03-10'],
      ['America/New_York', '2030-11-03'],
      ['Europe/Paris', '2030-03-31'],
    ],
    ...[
      ['Europe/Paris', '2030-10-27'],
      ['Australia/Lord_Howe', '2030-04-07'],
      ['America/Santiago', '2030-09-08'],
    ],
  );
  await forAll(30, changes, between(0, 3), between(0, 59), async ([timezone, date], hour, minute) => {
    const dateOf = new Intl.DateTimeFormat('en-CA', { timeZone: timezone }).format;
    const days = [];
    for (let now = Date.parse(date) - 2 * DAY; days.length < 4; days.push(Date.parse(dateOf(now)) / DAY)) {
      now = (await setAt(now, { schedule: `${minute} ${hour} * * *`, timezone })).nextRunAt;
    }
    expect(days.map((day) => day - days[0])).toEqual([0, 1, 2, 3]);
  });
});

test('a length of time is the sum of its parts', async () => {
  const setAt = await start();
  const UNITS = {
    s: 1000,
    ' seconds': 1000,
    m: MINUTE,
    ' min': MINUTE,
    h: 60 * MINUTE,
    ' Hours': 60 * MINUTE,
    d: DAY,
    ' weeks': 7 * DAY,
  };
  const parts = fc.array(
    fc.tuple(
      between(2, 400).map((n) => n / 2),
      oneOf(...Object.keys(UNITS)),
    ),
    { minLength: 1, maxLength: 3 },
  );
  await forAll(
    150,
    oneOf('every ', 'in ', ''),
    parts,
    oneOf('', ' ', ', ', ' and '),
    moments,
    async (lead, all, joint, now) => {
      const { nextRunAt } = await setAt(now, { schedule: lead + all.map((part) => part.join('')).join(joint) });
      expect(nextRunAt - now).toBe(all.reduce((sum, [count, unit]) => sum + count * UNITS[unit], 0));
    },
  );
});

test('any other text is due at some time to come, or is refused with its cause', async () => {
  const setAt = await start();
  const word = madeOf(
    [...'*/-,#?LW+0125:', '31', '60', 'mon', 'feb', 'every', 'in', 'h', '@', '2031-02-28', 'T'],
    3,
    1,
  );
  const words = fc.array(fc.oneof({ arbitrary: oneOf('*', '1'), weight: 3 }, word), { minLength: 1, maxLength: 7 });
  await forAll(500, words, moments, oneOf('UTC', 'Europe/Paris'), async (all, now, timezone) => {
    const { code, message, nextRunAt } = await setAt(now, { schedule: all.join(' '), timezone });
    if (!nextRunAt) expect([code, message]).toEqual(['INVALID_OPTION', expect.not.stringMatching(SLIP)]);
    else expect(nextRunAt).toBeGreaterThan(now);
  });
});
