import { is, nested, rule } from '../protocol/options.js';

export interface TelemetryOptions {
  /** Puts prompts, replies, and tools' inputs and results on the spans. Default: `false`. */
  captureContent?: boolean | undefined;
}

const telemetryOptions = nested<TelemetryOptions>('telemetry', { captureContent: is.boolean });
export const isTelemetry = rule(
  'true, false or an object',
  (value) => is.boolean.test(value) || telemetryOptions.test(value),
);
