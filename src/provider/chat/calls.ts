import type { Loose } from '../json.js';
import type { WireCall } from '../reply-builder.js';
import type { Toolset } from '../toolset.js';

/** One entry of a delta's `tool_calls`. What the server left out is '' or undefined. */
export interface CallDelta extends WireCall {
  index: number | undefined;
}

/** No name on the wire is longer, so there is no use in joining more. */
const MAX_NAME = 256;

function opensObject(text: string): boolean {
  return text.trimStart().startsWith('{');
}

/** A tool call that is still arriving. */
class PartialCall {
  id = '';
  name = '';
  arguments = '';
  extras: Loose | null = null;
  /** The arguments so far are one whole JSON object. */
  closed = false;
  /** Every fragment of the name, for the name that looks like a repeat and is not, such as "go" + "go". */
  #joinedName = '';
  #depth = 0;
  #inString = false;
  #escaped = false;

  add({ id, name, arguments: text }: WireCall): void {
    this.id ||= id;
    if (name !== '' && this.name.length < MAX_NAME) {
      if (this.#joinedName.length < MAX_NAME) this.#joinedName += name;
      this.name = name.startsWith(this.name) ? name : this.name + name;
    }
    if (this.closed && text !== '') {
      // Some servers send the arguments again at the end, or `{}` before or after the real ones.
      if (text === '{}' || (text.length === this.arguments.length && text === this.arguments)) return;
      if (this.arguments === '{}' && text.trim() !== '') this.arguments = '';
    }
    this.arguments += text;
    this.#scan(text);
  }

  bestName(toolset: Toolset): string {
    return !toolset.offers(this.name) && toolset.offers(this.#joinedName) ? this.#joinedName : this.name;
  }

  #scan(text: string): void {
    for (let at = 0; at < text.length; at++) {
      const char = text[at];
      if (this.#escaped) this.#escaped = false;
      else if (char === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#escaped = char === '\\';
      else if (char === '{' || char === '}') {
        this.#depth += char === '{' ? 1 : -1;
        this.closed = this.#depth === 0;
      }
    }
  }
}

/** Sorts deltas into calls. No one of index, id and name can be trusted alone. */
export class CallSorter {
  calls: PartialCall[] = [];
  readonly #toolset: Toolset;
  readonly #byKey = new Map<number | string, PartialCall>();
  #last: PartialCall | undefined;

  constructor(toolset: Toolset) {
    this.#toolset = toolset;
  }

  add(delta: CallDelta): PartialCall {
    let call = this.#continued(delta);
    if (!call) {
      call = new PartialCall();
      this.calls.push(call);
    }
    call.add(delta);
    if (delta.index !== undefined) this.#byKey.set(delta.index, call);
    if (call.id !== '') this.#byKey.set(call.id, call);
    this.#last = call;
    return call;
  }

  /** Joins to each call the arguments that came at a later index, if no name or id ever came to claim them. */
  finish(): PartialCall[] {
    const calls: PartialCall[] = [];
    for (const call of this.calls) {
      const previous = calls.at(-1);
      if (previous && call.name === '' && call.id === '') previous.add(call);
      else calls.push(call);
    }
    this.calls = calls;
    return calls;
  }

  /** The call that a delta belongs to, unless it opens one. */
  #continued(delta: CallDelta): PartialCall | undefined {
    const { id, index, name } = delta;
    const byId = this.#byKey.get(id);
    const call = index === undefined ? (byId ?? this.#last) : this.#byKey.get(index);
    if (!call) return this.#continuedAtNewIndex(delta, byId);
    if (id === '' || call.id === '' || id === call.id) return this.#startsAnother(call, delta) ? undefined : call;
    if (byId) return byId;
    // A new id opens a call, except on servers that give each fragment of the arguments its own.
    const isFragment = index !== undefined && name === '' && delta.arguments !== '';
    return isFragment && call.name !== '' && !call.closed ? call : undefined;
  }

  /** A new index opens a call, except on servers that count fragments with it. */
  #continuedAtNewIndex({ id, name, arguments: text }: CallDelta, byId: PartialCall | undefined) {
    if (!byId) return id === '' && name === '' && !opensObject(text) ? this.#last : undefined;
    const isFragment = name === byId.name && text !== '' && (byId.arguments === '' || !opensObject(text));
    return name === '' || isFragment ? byId : undefined;
  }

  /** Tells calls apart where neither index nor id does. */
  #startsAnother(call: PartialCall, { id, name, arguments: text }: CallDelta): boolean {
    if (name === '' || call.name === '') return false;
    if (name !== call.name) {
      // With no id and no arguments to tie them, `get` and then `get_all` are two calls if both are tools.
      const hasGrown = !call.closed && name.startsWith(call.name) && (call.id !== '' || call.arguments !== '');
      if (hasGrown || this.#toolset.offers(call.name + name)) return false;
      return this.#toolset.offers(call.name) && (call.closed || this.#toolset.offers(name));
    }
    const isRepeat = id !== '' && (text === call.arguments || call.arguments === '{}');
    return call.closed && opensObject(text) && !isRepeat;
  }
}
