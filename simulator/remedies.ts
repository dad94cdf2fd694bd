import type { CustodyEntry, Incident } from 'quittance';
import { keyAfter } from '../packages/core/src/run/external/provider-key.ts';
import { type PersonParts, SIGNED, unlessRefused } from './person-parts.ts';
import { factOf, failureOf, nameOf, type OperationName, operationOf, type Release, subjectOf } from './releases.ts';
import type { Order } from './scenario.ts';

/** Calls that the ledger has lost may have gone on to new keys. */
function withLaterKeys(key: string, count = 10): string[] {
  return count === 0 ? [] : [key, ...withLaterKeys(keyAfter(key), count - 1)];
}

/** Tells the ledger what the provider says of the operation's calls. */
export async function resolve(operation: OperationName, parts: PersonParts): Promise<void> {
  const { ledger, facts, provider, note } = parts;
  const subject = subjectOf(operation);
  const { at: asOf } = await ledger['~store'].operating.attention();
  const evidence = await ledger.inspect(operation);
  if (!subject || !evidence) return;
  const fact = factOf(subject.step, subject.orderId);
  const keys = evidence.calls.map(({ providerKey }) => providerKey);
  const charge = facts.charges.find(({ providerKey }) => keys.some((key) => withLaterKeys(key).includes(providerKey)));
  const happened = charge !== undefined;
  if (charge ? !charge.isFinal() : provider.expects(fact)) return;
  note(`a person says that ${nameOf(operation)} ${happened ? 'happened' : 'did not happen'}`);
  const verdict = happened
    ? ({ outcome: 'happened', effectId: fact } as const)
    : ({ outcome: 'not-happened', newKey: provider.replaysError(keys.at(-1) ?? '') } as const);
  await unlessRefused(ledger.resolve(operation, { ...verdict, asOf: new Date(asOf.getTime() - 1), ...SIGNED }));
}

export async function abandon(operation: OperationName, { ledger, note }: PersonParts): Promise<void> {
  note(`a person abandons ${nameOf(operation)}`);
  await unlessRefused(ledger.resolve(operation, { outcome: 'abandoned', ...SIGNED }));
}

export async function redrive(entry: CustodyEntry, { ledger, note }: PersonParts): Promise<void> {
  note(`a person redrives ${entry.messageId} (${entry.cause})`);
  await ledger.redrive({ custodyId: entry.custodyId }, SIGNED);
}

export async function discard(entry: CustodyEntry, { ledger, note }: PersonParts): Promise<boolean> {
  note(`a person discards ${entry.messageId} (${entry.cause})`);
  return ledger.discard({ custodyId: entry.custodyId }, SIGNED);
}

/** Discards a message. If another of its operations needs it for an outside call, that is abandoned first. */
export async function giveUp(entry: CustodyEntry, parts: PersonParts): Promise<void> {
  if (await discard(entry, parts)) return;
  const { tables } = parts.facts;
  const row = tables.custody.get(Number(entry.custodyId));
  for (const { workflow, key, tenant } of row ? tables.operationsOf(row) : [])
    await abandon({ workflow, key, tenant: tenant || undefined }, parts);
}

/** Lets the message run only if its work was never done, and is not open under another name. */
export async function answerGap(entry: CustodyEntry, order: Order, parts: PersonParts): Promise<unknown> {
  const { ledger, facts, note } = parts;
  const handlers = facts.scenario.releases.flatMap((release) => release.handlers);
  // A reason that has a former name too says which handler a redrive is about.
  const [, redriven] = /runs it as ([\w-]+)/.exec(entry.reason) ?? [];
  const handler = handlers.findLast(({ workflow }) =>
    redriven ? workflow === redriven : entry.reason.includes(` ${workflow} `),
  );
  if (!handler) return discard(entry, parts);
  const namesakes = handlers.filter(({ step }) => step === handler.step);
  if (namesakes.every((namesake) => facts.hasEffect(namesake, order, facts.tables.effects))) {
    note(`a person says that ${entry.messageId} is past ${handler.workflow}`);
    return ledger.redrive({ custodyId: entry.custodyId }, { ...SIGNED, alreadyDone: true });
  }
  const fact = factOf(handler.step, order.id);
  let exists = [...facts.tables.effects, ...facts.charges].some((effect) =>
    [fact, failureOf(fact)].includes(effect.fact),
  );
  for (const namesake of namesakes) exists ||= (await ledger.inspect(operationOf(namesake, order.id))) !== undefined;
  return exists ? discard(entry, parts) : redrive(entry, parts);
}

export async function moveConsumer(from: string, to: string, { ledger, note }: PersonParts): Promise<void> {
  const result = await unlessRefused(ledger.move({ consumer: from }, { consumer: to }, SIGNED));
  note(`a person moves the consumer ${from} to ${to}: ${JSON.stringify(result)}`);
}

/** Gives one order's operations the names that a release has for them. */
export async function moveOrder(orderId: string, to: Release, finished: boolean, parts: PersonParts): Promise<void> {
  const { ledger, facts, note } = parts;
  for (const handler of facts.scenario.releases.flatMap((release) => release.handlers)) {
    const successor = to.handlers.find(({ step }) => step === handler.step) ?? handler;
    const [before, after] = [operationOf(handler, orderId), operationOf(successor, orderId)];
    if (nameOf(before) === nameOf(after)) continue;
    const result = await unlessRefused(
      ledger.move(
        { ...before, tenant: before.tenant ?? '' },
        { ...after, tenant: after.tenant ?? '' },
        { ...SIGNED, finished },
      ),
    );
    note(`a person moves ${nameOf(before)} to ${nameOf(after)}: ${JSON.stringify(result)}`);
  }
}

/** An operation with no message can be dismissed only once nothing about its calls is left open. */
export async function dismiss({ id, cause, operation }: Incident, parts: PersonParts): Promise<void> {
  const { ledger, facts, chance, note } = parts;
  note(`a person dismisses ${cause} ${operation ? nameOf(operation) : ''}`);
  facts.toldOfLoss ||= cause === 'lost-commits';
  const nothingLost = cause === 'lost-commits' && facts.rewind?.lostNothing;
  if (await unlessRefused(ledger.dismiss({ id }, { ...SIGNED, ...(nothingLost && { nothingLost }) }))) return;
  if (operation) await (chance.happens(0.5) ? resolve : abandon)(operation, parts);
}
