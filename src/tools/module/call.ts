export interface ModuleCall {
  /** A file URL. */
  module: string;
  input: unknown;
  site: object;
}

/** Only text crosses back, so a call that rejects has lost its thread or never reached it. */
export interface ModuleReply {
  text: string;
  isError: boolean;
}
