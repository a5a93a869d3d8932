export interface Queued<Item> {
  previous: Item | undefined;
  next: Item | undefined;
}

/** A FIFO that links its items to each other, so it allocates nothing and any item can leave at once. */
export class Queue<Item extends Queued<Item>> {
  #first: Item | undefined;
  #last: Item | undefined;

  get first(): Item | undefined {
    return this.#first;
  }

  has(item: Item): boolean {
    return item.previous !== undefined || item === this.#first;
  }

  push(item: Item): void {
    this.#link(this.#last, item);
    this.#link(item, undefined);
  }

  unshift(item: Item): void {
    this.#link(item, this.#first);
    this.#link(undefined, item);
  }

  shift(): Item | undefined {
    const first = this.#first;
    if (first) this.remove(first);
    return first;
  }

  remove(item: Item): void {
    if (!this.has(item)) return;
    this.#link(item.previous, item.next);
    item.previous = item.next = undefined;
  }

  #link(previous: Item | undefined, next: Item | undefined): void {
    if (previous) previous.next = next;
    else this.#first = next;
    if (next) next.previous = previous;
    else this.#last = previous;
  }
}
