import type { Handler } from '../handler/handler.ts';
import type { Contract } from '../ports/ledger/contract.ts';
import type { FormerName } from '../ports/ledger/operation.ts';

/**
 * Where earlier code of its consumer would have put what this handler does, judged by the `contracts` that the consumer
 * has had. A new workflow is how a team asks for local work to be done again, so only an outside call is followed across one.
 */
export function formerNamesOf(
  { kind, policy }: Handler,
  siblings: readonly Handler[],
  contracts: readonly Contract[],
): FormerName[] {
  const own = policy.contract;
  const isRetired = ({ workflow }: Contract): boolean => siblings.every((each) => each.policy.workflow !== workflow);
  const former = contracts.filter((terms) =>
    terms.workflow === own.workflow
      ? terms.tenant !== own.tenant
      : kind === 'external' && terms.kind === 'external' && isRetired(terms),
  );
  const names = former.map(({ workflow, tenant }): FormerName => {
    if (tenant !== 'function') return { workflow: String(workflow), tenant: { fixed: String(tenant ?? '') } };
    return { workflow: String(workflow), tenant: own.tenant === 'function' ? 'same' : 'any' };
  });
  return [...new Map(names.map((name) => [JSON.stringify(name), name])).values()];
}
