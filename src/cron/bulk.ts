import { setImmediate as nextTurnOfLoop } from 'node:timers/promises';

const LANES = 256;
const SLICE_MS = 10;

/** Does `work` for each item, a bounded number at a time. It settles only when all that it began has. */
export async function forEachJob<Item>(items: Iterable<Item>, work: (item: Item) => Promise<unknown>): Promise<void> {
  const list = [...items];
  const queue = list.values();
  const lanes = list.slice(0, LANES).map(async () => {
    for (const item of queue) await work(item);
  });
  await Promise.allSettled(lanes);
  await Promise.all(lanes);
}

/** Visits each item, and gives the host's event loop a turn now and then. */
export async function inSlices<Item>(
  items: Iterable<Item> | AsyncIterable<Item>,
  visit: (item: Item) => void,
): Promise<void> {
  let sliceStart = performance.now();
  for await (const item of items) {
    visit(item);
    if (performance.now() - sliceStart < SLICE_MS) continue;
    await nextTurnOfLoop();
    sliceStart = performance.now();
  }
}
