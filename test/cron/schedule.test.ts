import { expect, test } from 'vitest';
import { failure } from '../support/fleet.js';
import { freezeClock, iso, JOB, startNode } from './support.js';

test('schedules are taken as people write them', async () => {
  freezeClock('2030-01-04T10:20Z');
  const { cron } = await startNode();
  const cases = [
    ['0 9 * * mon-fri', '2030-01-07T09:00Z'],
    ['  0  9 * * Monday ', '2030-01-07T09:00Z'],
    ['30 * * * * *', '2030-01-04T10:20:30.000Z'],
    ['0/15 * * * *', '2030-01-04T10:30Z'],
    ['0 0 12 ? * SAT', '2030-01-05T12:00Z'],
    ['0 0 L february *', '2030-02-28T00:00Z'],
    ['0 0 29 2 *', '2032-02-29T00:00Z'],
    ['@daily', '2030-01-05T00:00Z'],
    ['Hourly', '2030-01-04T11:00Z'],
    ['every 15m', '2030-01-04T10:35Z'],
    ['Every 2 Hours', '2030-01-04T12:20Z'],
    ['every hour', '2030-01-04T11:20Z'],
    ['@every 1h30m', '2030-01-04T11:50Z'],
    ['every 1 hour and 5 minutes', '2030-01-04T11:25Z'],
    ['1.5h', '2030-01-04T11:50Z'],
    ['in an hour', '2030-01-04T11:20Z'],
    ['in 2d', '2030-01-06T10:20Z'],
    [new Date('2031-01-01T00:00Z'), '2031-01-01T00:00Z'],
    ['2030-07-01 09:00', '2030-07-01T07:00Z', 'Europe/Paris'],
    ['at 2030-07-01', '2030-06-30T18:30Z', 'Asia/Kolkata'],
    ['2030-07-01T09:00:00.000', '2030-07-01T07:00Z', 'Europe/Paris'],
    ['2030-07-01T09:00:00-0400', '2030-07-01T13:00Z', 'Europe/Paris'],
    ['2030-07-01 09:00 UTC', '2030-07-01T09:00Z', 'Europe/Paris'],
    ['2030-03-10 02:30', '2030-03-10T07:00Z', 'America/New_York'],
    ['2030-11-03 01:30', '2030-11-03T05:30Z', 'America/New_York'],
  ];
  for (const [schedule, next, timezone] of cases) {
    const { nextRunAt } = await cron.set({ ...JOB, schedule, timezone });
    expect.soft(iso(nextRunAt), String(schedule)).toBe(next);
  }
});

test('a bad job fails at set with its cause, and the one that it would replace stays', async () => {
  const { cron } = await startNode();
  const kept = await cron.set({ ...JOB, schedule: '0 0 1 1 *' });
  const cases = [
    [{ schedule: '61 * * * *' }, 'minute: 61'],
    [{ schedule: '* * * *' }, 'five, six, or seven'],
    [{ schedule: '0 0 30 2 *' }, 'no date to come'],
    [{ schedule: '0 0 0 * * * 2020' }, 'no date to come'],
    [{ schedule: '2020-01-01T00:00Z' }, 'has passed'],
    [{ schedule: '2090-02-30 09:00' }, 'no such date'],
    [{ schedule: '2090-02-03 09:00+99:00' }, 'no such offset'],
    [{ schedule: 'every 10ms' }, 'shortest interval'],
    [{ schedule: 'every 5' }, 'not a length of time'],
    [{ schedule: 'every 1h 5 parsecs' }, 'not a length of time'],
    [{ schedule: 'every month' }, 'not a length of time'],
    [{ schedule: 'every day at 9' }, 'not a length of time'],
    [{ schedule: 'every 1M' }, 'minutes or months'],
    [{ schedule: 'in 99999999999999d' }, '100 years'],
    [{ schedule: '09:00' }, 'a daily one as an expression'],
    [{ schedule: 5000 }, `'schedule' must be`],
    [{ schedule: new Date('no') }, 'a valid Date'],
    [{ timezone: 'Europe/Pariss' }, 'no such zone'],
    [{ timezone: 'BST' }, 'abbreviation'],
    [{ timeZone: 'UTC' }, `Did you mean 'timezone'`],
    [{ message: ' ' }, `'message' must be`],
    [{ name: 'a\0b' }, `'name' must be`],
  ];
  for (const [change, cause] of cases) {
    const error = await failure(cron.set({ ...JOB, ...change }));
    expect.soft(error).toMatchObject({ code: 'INVALID_OPTION', message: expect.stringContaining(cause) });
  }
  expect(await cron.list()).toEqual([kept]);
});

const NEW_YORK = 'America/New_York';

test.each([
  ['a skipped time runs as the gap ends', NEW_YORK, '30 2 * * *', '03-09T00:00 03-09T07:30 03-10T07:00 03-11T06:30'],
  ['two skipped times run once', NEW_YORK, '0,30 2 * * *', '03-10T00:00 03-10T07:00 03-11T06:00'],
  ['a repeated time runs once', NEW_YORK, '30 1 * * *', '11-02T00:00 11-02T05:30 11-03T05:30 11-04T06:30'],
  ['and so do two', NEW_YORK, '0,30 1 * * *', '11-03T00:00 11-03T05:00 11-03T05:30 11-04T06:00'],
  ['set in the repeated hour', NEW_YORK, '30 1 * * *', '11-03T06:10 11-04T06:30'],
  ['east of Greenwich too', 'Europe/Berlin', '30 2 * * *', '10-26T12:00 10-27T00:30 10-28T01:30'],
  ['and with half an hour', 'Australia/Lord_Howe', '45 1 * * *', '04-06T00:00 04-06T14:45 04-07T15:15'],
  ['a day with no midnight', 'America/Santiago', '@daily', '09-07T12:00 09-08T04:00 09-09T03:00'],
  ['every hour, in spring', NEW_YORK, '15 * * * *', '03-10T06:00 03-10T06:15 03-10T07:15 03-10T08:15'],
  ['every hour, in autumn', NEW_YORK, '15 * * * *', '11-03T05:00 11-03T05:15 11-03T06:15 11-03T07:15'],
  ['an interval takes no notice', NEW_YORK, 'every 1d', '03-09T12:00 03-10T12:00 03-11T12:00'],
])('daylight saving: %s', async (_, timezone, schedule, times) => {
  const [start, ...expected] = times.split(' ').map((time) => `2030-${time}Z`);
  freezeClock(start);
  const { cron, passTo, dueTimes } = await startNode();
  await cron.set({ ...JOB, schedule, timezone });
  for (const _ of expected) await passTo((await cron.list())[0].nextRunAt);
  expect(await dueTimes()).toEqual(expected);
});
