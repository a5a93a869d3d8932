import { RookeryError } from '../protocol/errors.js';
import type { ModelReply, ModelRequest } from '../protocol/model.js';

/** What a budget reserves for a reply, when the turn sets no limit: first enough for most, and then for any. */
const USUAL_TOKENS = 4096;
const MOST_TOKENS = 131_072;

/** The output limit of one model call, where a budget must bound what the turn itself left open. */
export class OutputLimit {
  /** How much the next request should reserve. */
  wanted: number;
  readonly #given: number | undefined;
  /** The given limit is the user's, and not Rookery's own. */
  readonly #isBinding: boolean;
  #granted: number | undefined;
  #sent: number | undefined;
  /** The model that refused the limit as too high. */
  #modestModel: string | undefined;

  constructor(given: number | undefined, isBinding: boolean) {
    this.#given = given;
    this.#isBinding = isBinding && given !== undefined;
    this.wanted = given ?? USUAL_TOKENS;
  }

  /** `granted` is what a budget has reserved, if there is one. `room` is what the window has left. */
  apply(request: ModelRequest, granted: number | undefined, room: number): ModelRequest {
    this.#granted = granted;
    const isAsGiven = granted === undefined || granted === this.#given;
    this.#sent = request.model === this.#modestModel ? undefined : isAsGiven ? this.#given : Math.min(granted, room);
    return this.#sent === this.#given
      ? request
      : { ...request, sampling: { ...request.sampling, maxOutputTokens: this.#sent } };
  }

  /** The server refused the limit as too high, so its own is lower and none need be sent. False if that is no help. */
  drop(model: string): boolean {
    if (this.#isBinding || this.#sent === undefined) return false;
    this.#modestModel = model;
    return true;
  }

  /** Whether only the reservation cut this reply short, so that it should be asked for again. Throws if none is left. */
  isOutgrownBy({ finishReason, usage }: ModelReply): boolean {
    const granted = this.#granted;
    if (finishReason !== 'length' || granted === undefined || granted !== this.#sent || granted === this.#given)
      return false;
    // A reply well short of the limit was stopped by something else.
    if (usage && usage.outputTokens < granted * 0.9) return false;
    if (granted < this.wanted) {
      throw new RookeryError('BUDGET_EXCEEDED', `The budget ran out in the middle of a reply. Raise 'budget'.`);
    }
    this.wanted = MOST_TOKENS;
    return granted < MOST_TOKENS;
  }
}
