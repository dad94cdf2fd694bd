import type { Type } from '@nestjs/common';
import type { ModulesContainer } from '@nestjs/core';

/**
 * Nest calls its hooks in the order of each module's `distance` from the root, which it does not document. Left alone,
 * it would destroy the root module's providers while handlers were still using them.
 */
export function orderHooks(modules: ModulesContainer, { first, last }: Record<'first' | 'last', Type>): void {
  for (const module of modules.values()) {
    if (module.metatype === first) module.distance = Number.POSITIVE_INFINITY;
    if (module.metatype === last) module.distance = -1;
  }
}
