import { Access, lowerTier, type Tier } from './access.js';

/** An agent's access, lowered to `ceiling` if it is higher. Its folders can all still be read. */
export function accessUnder(ceiling: Tier, own: Access): Access {
  const tier = lowerTier(ceiling, own.tier);
  if (tier === own.tier) return own;
  return own.grants.reduce(
    (access, { path, mode }) => access.trust(path, tier === 'readonly' ? 'read' : mode),
    Access[tier](),
  );
}
