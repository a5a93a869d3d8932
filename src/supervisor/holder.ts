import type { Holder, Service, Services } from '../protocol/builtin.js';
import { warn } from '../protocol/warn.js';

async function settleAll(what: string, releases: Iterable<() => unknown>): Promise<void> {
  await Promise.all(
    Array.from(releases, (release) =>
      Promise.resolve()
        .then(release)
        .catch((thrown) => warn(what, thrown)),
    ),
  );
}

/** The pools and connections that a runtime's tools share. */
export class RuntimeServices implements Services {
  readonly #made = new Map<new () => Service, Service>();

  get<Kind extends Service>(kind: new () => Kind): Kind {
    if (!this.#made.has(kind)) this.#made.set(kind, new kind());
    return this.#made.get(kind) as Kind;
  }

  close(): Promise<void> {
    return settleAll(
      'A tool service did not close',
      Array.from(this.#made.values(), (service) => () => service.close()),
    );
  }
}

/** An agent as its built-in tools see it. It is made when the agent first uses one. */
export class AgentHolder implements Holder {
  readonly agentId: string;
  readonly homeDir: string | undefined;
  readonly services: Services;
  readonly #releases: (() => unknown)[] = [];

  constructor(agentId: string, homeDir: string | undefined, services: Services) {
    this.agentId = agentId;
    this.homeDir = homeDir;
    this.services = services;
  }

  onRemove(release: () => unknown): void {
    this.#releases.push(release);
  }

  release(): Promise<void> {
    return settleAll(`A tool of agent '${this.agentId}' was not released`, this.#releases.splice(0));
  }
}
