import { is, nested, rule } from '../../protocol/options.js';

export type JailKind = 'bubblewrap' | 'sandbox-exec' | 'docker' | 'podman';

/** How `shell` confines its commands. */
export interface JailOptions {
  /** Default: `bubblewrap` on Linux, `sandbox-exec` on macOS. */
  kind?: JailKind | undefined;
  /** For `docker` and `podman`, which need one. It must have `/bin/sh`, and be on the machine: it is never pulled. */
  image?: string | undefined;
  /** Whether commands may use the network. Default: false. */
  network?: boolean | undefined;
  /** Variables that commands get, besides a few harmless ones of the host's. It holds for `sandbox: 'none'` too. */
  env?: Record<string, string> | undefined;
}

const isEnvironment = rule(
  'an object of strings, whose keys are names of variables',
  (value) =>
    is.stringMap.test(value) &&
    Object.entries(value as Record<string, string>).every(
      ([name, text]) => /^[A-Z_]\w*$/i.test(name) && !text.includes('\0'),
    ),
);

const hasJailOptions = nested<JailOptions>('jail', {
  kind: is.oneOf('bubblewrap', 'sandbox-exec', 'docker', 'podman'),
  image: rule('the name of an image', (value) => typeof value === 'string' && /^\w\S*$/.test(value)),
  network: is.boolean,
  env: isEnvironment,
});

export const isJail = rule(
  "an object, with an 'image' if and only if its 'kind' is 'docker' or 'podman'",
  (value) => {
    if (!hasJailOptions.test(value)) return false;
    const { kind, image } = value as JailOptions;
    return (kind === 'docker' || kind === 'podman') === (image !== undefined);
  },
  hasJailOptions.schema,
);
