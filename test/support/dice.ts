import { hash } from 'node:crypto';

export const SEED = process.env.SEED ?? '1';

/** Random choices that depend on `SEED` and `key` alone, and not on the order in which threads get to ask. */
export function diceFor(...key) {
  let rolls = 0;
  const roll = () => hash('sha1', `${SEED} ${key} ${rolls++}`, 'buffer').readUInt32BE() / 2 ** 32;
  const below = (limit) => Math.floor(roll() * limit);
  return { below, chance: (odds) => roll() < odds, pick: (choices) => choices[below(choices.length)] };
}
