import type { AssistantMessage, ToolCall } from '../protocol/message.js';
import type { ModelRequest, ReplySink } from '../protocol/model.js';
import { type Dialect, Feature } from './dialect.js';
import { digest, type Loose, toJson } from './json.js';
import type { ReplyBuilder } from './reply-builder.js';
import type { Toolset } from './toolset.js';

/** One API's way to write a request and to read its reply. Transport, framing and errors are shared. */
export interface Wire {
  /** Under the API root. */
  path: string;
  encode(draft: Draft): string;
  reader(draft: Draft, sink: ReplySink): ReplyBuilder;
}

/** A request on its way to one server. It notes each feature that goes into the body, for judging a refusal. */
export class Draft {
  readonly request: ModelRequest;
  readonly dialect: Dialect;
  readonly extraBody: Loose | undefined;
  used = 0;

  constructor(request: ModelRequest, dialect: Dialect, endpointBody: Loose | undefined) {
    const turnBody = request.sampling.extraBody;
    this.request = request;
    this.dialect = dialect;
    this.extraBody = endpointBody && turnBody ? { ...endpointBody, ...turnBody } : (turnBody ?? endpointBody);
  }

  /** Whether to send `feature`. */
  use(feature: number): boolean {
    if (this.dialect.refusedIn(this.request) & feature) return false;
    this.used |= feature;
    return true;
  }

  /** The schema to hold the reply to, if the server takes it. */
  useSchema(): ModelRequest['responseSchema'] {
    const schema = this.request.responseSchema;
    return schema && this.dialect.takesSchema(schema) && this.use(Feature.responseFormat) ? schema : undefined;
  }

  /** The data of a message's extras, if this model made them and takes them back. */
  useExtras({ extras }: AssistantMessage): unknown {
    return extras && this.dialect.takesExtras(extras) && this.use(Feature.extras) ? extras.data : undefined;
  }

  /** Joins a body's fields, the user's `extraBody` and the tools, which are JSON already. */
  body(fields: object, toolset: Toolset): string {
    const { extraBody } = this;
    const json = toJson(extraBody ? { ...fields, ...extraBody } : fields);
    if (toolset.json === '' || (extraBody && 'tools' in extraBody)) return json;
    return `{"tools":${toolset.json},${json.slice(1)}`;
  }
}

/** Gives each call of one request its id on the wire. An id depends only on earlier calls, so prefixes stay stable. */
export class CallIds {
  readonly #draft: Draft;
  readonly #taken = new Set<string>();
  readonly #byOwnId = new Map<string, string>();

  constructor(draft: Draft) {
    this.#draft = draft;
  }

  assign({ id, providerId }: ToolCall): string {
    let onWire = providerId && this.#draft.use(Feature.providerIds) ? providerId : digest(id, 9);
    while (this.#taken.has(onWire)) onWire = digest(id + onWire, 9);
    this.#taken.add(onWire);
    this.#byOwnId.set(id, onWire);
    return onWire;
  }

  of(ownId: string): string {
    return this.#byOwnId.get(ownId) ?? digest(ownId, 9);
  }
}
