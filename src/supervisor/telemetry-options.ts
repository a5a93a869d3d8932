import { either, is, nested } from '../protocol/options.js';

export interface TelemetryOptions {
  /** Puts prompts, replies, and tools' inputs and results on the spans. Default: `false`. */
  captureContent?: boolean | undefined;
}

export const isTelemetry = either(is.boolean, nested<TelemetryOptions>('telemetry', { captureContent: is.boolean }));
