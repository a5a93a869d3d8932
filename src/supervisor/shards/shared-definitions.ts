import type { Definition, ToShard, Uses } from '../../protocol/link.js';
import type { Outbox } from '../../protocol/outbox.js';
import { keyring } from '../providers/keyring.js';
import type { Provider } from '../providers/provider.js';
import type { Kit } from '../settings.js';
import type { Toolbox } from '../tools/toolbox.js';

interface Shared {
  id: number;
  owner: object;
  users: number;
}

/** What one shard has been sent: each prompt, provider and toolbox goes once, and is released with its last user. */
export class SharedDefinitions {
  readonly #outbox: Outbox<ToShard>;
  readonly #byOwner = new Map<object, Shared>();
  readonly #byId = new Map<number, Shared>();
  #unused: Shared[] = [];
  #lastId = 0;

  constructor(outbox: Outbox<ToShard>) {
    this.#outbox = outbox;
  }

  acquire(kit: Kit): Uses {
    const { provider } = kit;
    return {
      prompt: this.#share(kit, definePrompt),
      providers: [provider, ...provider.fallbacks].map((each) => this.#share(each, defineProvider)),
      tools: this.#share(kit.tools, defineTools),
    };
  }

  release({ prompt, providers, tools }: Uses): void {
    this.#unshare(prompt);
    for (const id of providers) this.#unshare(id);
    this.#unshare(tools);
  }

  provider(id: number): Provider {
    return (this.#byId.get(id) as Shared).owner as Provider;
  }

  #share<Owner extends object>(owner: Owner, define: (owner: Owner) => Definition): number {
    let shared = this.#byOwner.get(owner);
    if (!shared) {
      shared = { id: ++this.#lastId, owner, users: 0 };
      this.#byOwner.set(owner, shared);
      this.#byId.set(shared.id, shared);
      this.#outbox.send({ type: 'define', id: shared.id, definition: define(owner) });
    }
    shared.users++;
    return shared.id;
  }

  #unshare(id: number): void {
    const shared = this.#byId.get(id) as Shared;
    // Waiting out the tick lets the turn that follows this one keep what they share.
    if (--shared.users === 0 && this.#unused.push(shared) === 1) setImmediate(this.#dropUnused);
  }

  readonly #dropUnused = (): void => {
    const ids: number[] = [];
    for (const { id, owner, users } of this.#unused) {
      if (users > 0 || !this.#byId.delete(id)) continue;
      this.#byOwner.delete(owner);
      ids.push(id);
    }
    this.#unused = [];
    if (ids.length > 0) this.#outbox.send({ type: 'release', ids });
  };
}

function definePrompt({ systemPrompt }: Kit): Definition {
  return { kind: 'prompt', text: systemPrompt };
}

function defineTools({ json }: Toolbox): Definition {
  return { kind: 'tools', json };
}

function defineProvider(provider: Provider): Definition {
  const { name, model, maxRetries, price, contextTokens, rateLimit } = provider;
  const { endpoint, key } = keyring.credentials(provider);
  return {
    kind: 'provider',
    provider: {
      name,
      model,
      account: keyring.account(provider),
      endpoint,
      key: typeof key === 'function' || key,
      maxRetries,
      price,
      contextTokens,
      throttling: rateLimit ? 'always' : rateLimit === false ? 'never' : 'after-push-back',
    },
  };
}
