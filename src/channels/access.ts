import { Access, type Tier } from '../access/access.js';
import { lowerTier } from '../supervisor/policy.js';

/** An agent's access, lowered to `ceiling` if it is higher. Its folders can all still be read. */
export function accessUnder(ceiling: Tier, own: Access): Access {
  const tier = lowerTier(ceiling, own.tier);
  return own.grants.reduce(
    (access, { path, mode }) => access.trust(path, tier === 'readonly' ? 'read' : mode),
    Access[tier](),
  );
}
