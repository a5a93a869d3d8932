/** Where and how a shard reaches a model server. It holds secrets, so it is never logged, stored or emitted. */
export interface Endpoint {
  wire: 'chat' | 'responses';
  /** The API root, or for Azure the resource's URL. */
  baseUrl: string;
  /** Set for Azure, whose URLs and key header differ. */
  azure?: { apiVersion?: string | undefined } | undefined;
  headers?: Record<string, string> | undefined;
  query?: Record<string, string> | undefined;
  /** Merged into every request's body, under the turn's own `extraBody`. */
  extraBody?: Record<string, unknown> | undefined;
  /** The proxy that requests go through, already chosen from the options, `HTTPS_PROXY` and `NO_PROXY`. */
  proxyUrl?: string | undefined;
  /** PEM certificates that are trusted besides Node's own. */
  ca?: string | undefined;
  deadlines: Deadlines;
}

/** As much of an endpoint as it takes to reach any server. */
export type Address = Pick<Endpoint, 'baseUrl' | 'headers' | 'query' | 'proxyUrl' | 'ca'>;

/** The limits on one request. Keep-alive comments do not count as output. */
export interface Deadlines {
  /** From sending to the first output. */
  firstTokenMs: number;
  /** Between one output and the next. */
  silenceMs: number;
  totalMs: number;
}

/** A key, or where to ask for one before each request. */
export type KeySource = string | undefined | (() => Promise<string>);
