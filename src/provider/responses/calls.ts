import { type Loose, stringIn } from '../json.js';
import { argumentText, type WireCall } from '../reply-builder.js';

interface CallItem extends WireCall {
  /** Its `output_index`. */
  place: unknown;
  itemId: unknown;
  /** The arguments that it opened with, which stand if no others come. */
  opening: string;
  closed: boolean;
}

function isSameCall(a: CallItem, b: CallItem): boolean {
  return a.id === b.id && a.name === b.name && (a.id !== '' || a.place === b.place);
}

/**
 * Sorts events into calls. Any event may be missing or repeated, and calls may share a place. The methods that take
 * one return how many characters it added.
 */
export class CallItems {
  readonly #items: CallItem[] = [];
  readonly #byPlace = new Map<unknown, CallItem>();
  readonly #byItemId = new Map<unknown, CallItem>();

  get count(): number {
    return this.#items.length;
  }

  open(item: Loose, place: unknown): number {
    const [id, name, opening] = [stringIn(item.call_id), stringIn(item.name), argumentText(item.arguments)];
    const call = { id, name, arguments: '', place, itemId: item.id, opening, closed: false };
    this.#items.push(call);
    this.#byPlace.set(place, call);
    if (item.id) this.#byItemId.set(item.id, call);
    return id.length + name.length + opening.length;
  }

  addArguments(frame: Loose): number {
    const call = this.#addressed(frame);
    if (!call) return 0;
    const delta = stringIn(frame.delta);
    call.arguments += delta;
    return delta.length;
  }

  /** Arguments that contradict the deltas may be another call's, so they are left for the closing item to settle. */
  endArguments(frame: Loose): number {
    const call = this.#addressed(frame);
    const whole = argumentText(frame.arguments);
    return call && (call.arguments === '{}' || whole.startsWith(call.arguments)) ? setArguments(call, whole) : 0;
  }

  /** Undefined if the item is that of no open call. */
  close(item: Loose, place: unknown): number | undefined {
    const id = stringIn(item.call_id);
    const withId = this.#items.filter((call) => id !== '' && call.id === id);
    const open = (withId.length > 0 ? withId : this.#items).filter(({ closed }) => !closed);
    const call = open.find((each) => each.place === place) ?? (withId.length > 0 ? open[0] : undefined);
    if (!call) return undefined;
    call.closed = true;
    call.name ||= stringIn(item.name);
    call.id ||= id;
    return setArguments(call, argumentText(item.arguments));
  }

  /** Each call once, however often it was sent. */
  distinct(): WireCall[] {
    const calls: CallItem[] = [];
    for (const call of this.#items) {
      const text = call.arguments || call.opening;
      const twin = calls.find(
        (each) => isSameCall(each, call) && (!text || !each.arguments || each.arguments === text),
      );
      if (twin) twin.arguments ||= text;
      else calls.push({ ...call, arguments: text });
    }
    return calls;
  }

  /** The open call that an event about arguments is for. */
  #addressed({ output_index: place, item_id: itemId }: Loose): CallItem | undefined {
    const atPlace = this.#byPlace.get(place);
    const named = atPlace?.itemId === itemId ? atPlace : this.#byItemId.get(itemId);
    const call = named ?? atPlace ?? this.#items.at(-1);
    return call?.closed ? undefined : call;
  }
}

/** Empty arguments never replace real ones. */
function setArguments(call: CallItem, whole: string): number {
  if (whole === '' || (whole === '{}' && (call.arguments || call.opening) !== '')) return 0;
  const added = Math.max(0, whole.length - call.arguments.length);
  call.arguments = whole;
  return added;
}
