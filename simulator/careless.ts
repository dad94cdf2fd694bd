import { type PersonParts, SIGNED, unlessRefused } from './person-parts.ts';
import { nameOf, operationOf } from './releases.ts';
import { abandon, discard, dismiss, moveConsumer, moveOrder, redrive, resolve } from './remedies.ts';
import { LEASE_MS } from './timing.ts';

/** What a person in a hurry may do to everything in sight. None of it tells the ledger anything false. */
const ACTIONS = {
  'redrive all': ({ ledger }): Promise<unknown> => ledger.redriveAll({}, SIGNED),
  'discard all': ({ ledger }): Promise<unknown> => ledger.discardAll({}, SIGNED),
  'abandon all': ({ ledger }): Promise<unknown> => ledger.resolveAll({}, { outcome: 'abandoned', ...SIGNED }),
  prune: ({ ledger }): Promise<unknown> => ledger.prune(SIGNED),

  async 'resolve all'({ ledger, facts, clock }): Promise<void> {
    // The calls that it decides are older than the moment at which the provider had charged nothing.
    const since = clock.now();
    await clock.sleep(LEASE_MS + 1);
    if (facts.charges.length > 0) return;
    await ledger.resolveAll({ olderThan: clock.now() - since + LEASE_MS }, { outcome: 'not-happened', ...SIGNED });
  },

  async 'redrive each'(parts): Promise<void> {
    // To redrive a retention gap is to say that its work was never done.
    for (const entry of await parts.ledger.custody()) if (entry.cause !== 'retention-gap') await redrive(entry, parts);
  },

  async 'redrive by key'({ ledger }): Promise<void> {
    for (const { workflow, key, tenant } of await ledger.list())
      await ledger.redrive({ workflow, key, tenant }, SIGNED);
  },

  async 'discard each'(parts): Promise<void> {
    for (const entry of await parts.ledger.custody()) await discard(entry, parts);
  },

  async 'resolve each, and discard all'(parts): Promise<void> {
    for (const { workflow, key, tenant } of await parts.ledger.list()) await resolve({ workflow, key, tenant }, parts);
    await parts.clock.sleep(parts.chance.oneOf([0, 1_500]));
    await parts.ledger.discardAll({}, SIGNED);
  },

  async 'abandon each'(parts): Promise<void> {
    for (const { workflow, key, tenant } of await parts.ledger.list()) await abandon({ workflow, key, tenant }, parts);
  },

  async 'dismiss each'(parts): Promise<void> {
    for (const incident of await parts.ledger.incidents()) await dismiss(incident, parts);
  },

  async pause({ ledger, fleet, clock, chance }): Promise<void> {
    const { consumer, handlers } = fleet.release;
    const target = chance.oneOf([{ consumer }, ...handlers.map(({ workflow }) => ({ workflow }))]);
    await ledger.pause(target, SIGNED);
    // Workers hear of it at their next heartbeat, or when they start.
    await clock.sleep(chance.oneOf([LEASE_MS, 6_000]));
    await ledger.resume(target, SIGNED);
  },

  async 'move everything'(parts): Promise<void> {
    const { ledger, facts, chance } = parts;
    const releases = chance.happens(0.7) ? facts.scenario.releases : facts.scenario.releases.toReversed();
    const [from, to] = releases;
    if (!from || !to) return;
    const finished = chance.happens(0.5);
    if (from.consumer !== to.consumer) await moveConsumer(from.consumer, to.consumer, parts);
    for (const before of from.handlers) {
      const after = to.handlers.find(({ step }) => step === before.step) ?? before;
      if (before.keyPrefix !== after.keyPrefix || nameOf(operationOf(before, '')) === nameOf(operationOf(after, '')))
        continue;
      const target = { workflow: after.workflow, tenant: after.tenant ?? '' };
      await ledger.move({ workflow: before.workflow, tenant: before.tenant ?? '' }, target, { ...SIGNED, finished });
      return;
    }
    for (const id of new Set(facts.sent.flatMap(({ order }) => order?.id ?? [])))
      await moveOrder(id, to, finished, parts);
  },
} satisfies Record<string, (parts: PersonParts) => Promise<unknown>>;

export const CARELESS_ACTIONS = Object.keys(ACTIONS) as Array<keyof typeof ACTIONS>;

export async function actCarelessly(parts: PersonParts): Promise<void> {
  const { chance, facts, note } = parts;
  const moves = facts.scenario.releases.length > 1 && chance.happens(0.3);
  const name = moves ? 'move everything' : chance.oneOf(CARELESS_ACTIONS);
  note(`a careless person: ${name}`);
  await unlessRefused<unknown>(ACTIONS[name](parts));
}
